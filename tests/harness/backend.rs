//! A running `cas serve`, and a gRPC client of its socket.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::Child,
};

use cas_grpc::{
    local::Folder,
    pb::{self, event::Update, workbench_client::WorkbenchClient},
};
use cas_remote::{Channel, Connection};
use serde_json::Value;
use tonic::Streaming;

use super::{Cas, PATIENCE, eventually};

/// Dropping it is a `kill -9`.
pub struct Backend {
    pub child: Child,
    /// What `cas web --json` printed.
    pub link: Value,
    log: PathBuf,
}

impl Cas {
    pub fn serve(&self) -> Backend {
        let backend = self.start_backend(&["serve"]);
        eventually("the backend", || self.status()["running"] == true);
        backend
    }

    /// On a free port, unless `args` name one.
    pub fn web(&self, args: &[&str]) -> Backend {
        let port: &[_] = if args.contains(&"--port") { &[] } else { &["--port", "0"] };
        let (mut backend, mut line) =
            (self.start_backend(&[&["web", "--json"], port, args].concat()), String::new());
        BufReader::new(backend.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        backend.link = line.parse().unwrap_or_else(|_| panic!("{}", self.read("backend.log")));
        backend
    }

    pub fn status(&self) -> Value {
        self.run(&["serve", "status", "--json"]).json()
    }

    pub async fn connect(&self) -> Connection {
        Connection::open(&Folder::of(&self.path("home/.cas"))).await.unwrap().unwrap()
    }

    /// A connection of its own to the project's latest session.
    pub async fn rpc(&self) -> Rpc {
        Rpc::open(self, false).await
    }

    /// It runs elsewhere than its clients do.
    fn start_backend(&self, args: &[&str]) -> Backend {
        let (log, mut command) = (self.path("backend.log"), self.binary());
        command.args(args).current_dir(self.path("tmp")).stderr(File::create(&log).unwrap());
        Backend { child: command.spawn().unwrap(), link: Value::Null, log }
    }
}

impl Backend {
    pub fn told(&self, key: &str) -> &str {
        self.link[key].as_str().unwrap()
    }

    /// Its host and port.
    pub fn address(&self) -> &str {
        self.told("url").split_once("://").unwrap().1
    }

    pub fn port(&self) -> String {
        self.address().rsplit_once(':').unwrap().1.to_owned()
    }

    /// Every line must be JSON.
    pub fn log(&self) -> Vec<Value> {
        std::fs::read_to_string(&self.log)
            .unwrap()
            .lines()
            .map(|line| line.parse().unwrap())
            .collect()
    }

    pub fn logged(&self, event: &str) -> usize {
        self.log().iter().filter(|line| line["event"] == event).count()
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[derive(Clone)]
pub struct Rpc {
    pub client: WorkbenchClient<Channel>,
    pub session: String,
    /// Where the events were when it opened.
    pub start: pb::Cursor,
}

impl Rpc {
    pub async fn open(cas: &Cas, create: bool) -> Self {
        let (mut client, directory) =
            (cas.connect().await.workbench(), cas.path("project").display().to_string());
        let context = Some(pb::Context { directory, ..Default::default() });
        let opened = client
            .open_session(pb::OpenSessionRequest { context, create })
            .await
            .unwrap()
            .into_inner();
        Self { client, session: opened.session, start: opened.cursor.unwrap() }
    }

    pub fn context(&self, request_id: u64) -> Option<pb::Context> {
        Some(pb::Context { session: self.session.clone(), request_id, directory: String::new() })
    }

    pub async fn send(&mut self, id: u64, text: &str) -> tonic::Result<pb::Accepted> {
        let prompt = Some(pb::Prompt { text: text.into(), attended: true, ..Default::default() });
        Ok(self
            .client
            .send(pb::PromptRequest { context: self.context(id), prompt })
            .await?
            .into_inner())
    }

    pub async fn wait(&mut self, id: u64) -> tonic::Result<pb::outcome::Of> {
        Ok(self
            .client
            .wait(pb::SessionRequest { context: self.context(id) })
            .await?
            .into_inner()
            .of
            .unwrap())
    }

    pub async fn put(&mut self, title: &str, text: String) -> tonic::Result<pb::TabState> {
        let (context, kind) = (self.context(0), Some(pb::Kind::Document.into()));
        Ok(self
            .client
            .put_tab(pb::PutTabRequest { context, title: title.into(), kind, text })
            .await?
            .into_inner())
    }

    pub async fn watch(&mut self, after: Option<pb::Cursor>) -> Events {
        let request =
            pb::WatchRequest { context: self.context(0), after, heartbeat: false, patches: false };
        Events(self.client.watch(request).await.unwrap().into_inner())
    }
}

pub struct Events(pub Streaming<pb::Event>);

impl Events {
    pub async fn next(&mut self) -> pb::Event {
        tokio::time::timeout(PATIENCE, self.0.message()).await.unwrap().unwrap().unwrap()
    }

    /// With the one that `is_last` accepts.
    pub async fn until(&mut self, is_last: impl Fn(&Update) -> bool) -> Vec<pb::Event> {
        let mut events = vec![self.next().await];
        while !is_last(events.last().unwrap().update.as_ref().unwrap()) {
            events.push(self.next().await);
        }
        events
    }

    pub async fn snapshot(&mut self) -> pb::Snapshot {
        match self.next().await.update {
            Some(Update::Snapshot(snapshot)) => snapshot,
            other => panic!("{other:?}"),
        }
    }
}
