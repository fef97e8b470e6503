//! The commands that run in the background while a session is open, and `/jobs`.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::Ipv4Addr,
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use async_trait::async_trait;
use cas_api::{Code, Error, RequestId};
use cas_ports::{Connection, Egress, Permit, Route, RunPorts, relay};
use cas_text::{credentials::mask, excerpt, tail};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncWriteExt, DuplexStream, WriteHalf},
    net::TcpListener,
    sync::Semaphore,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

const MOST_RUNNING: usize = 16;
/// How much of the end of a job's output is kept.
const KEPT_BYTES: usize = 1 << 20;
const SHOWN_BYTES: usize = 4000;
const TITLE_BYTES: usize = 80;
const MOST_OPEN_CONNECTIONS: usize = 200;
const WRITE_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Jobs {
    /// A job's id is its place in this list, counted from 1.
    all: Mutex<Vec<Arc<Job>>>,
    /// The jobs that have ended by themselves, until the hooks have been told.
    ended: Mutex<Vec<(u32, Option<i32>)>>,
}

pub struct Job {
    pub command: String,
    /// The plugin that has started it, and the turn in which it did.
    pub owner: String,
    pub request: RequestId,
    /// Whether the user has given it more than the sandbox's usual rights.
    pub has_extra_access: bool,
    pub shows_secrets: bool,
    pub permit: Arc<dyn Permit>,
    pub egress: Arc<dyn Egress>,
    pub input: tokio::sync::Mutex<WriteHalf<DuplexStream>>,
    pub output: Mutex<Output>,
    pub ports: OnceLock<Arc<dyn RunPorts>>,
    /// The ports that a status has had, each with the port of the user's machine that leads to it.
    pub known_ports: Mutex<BTreeMap<u16, Option<u16>>>,
    pub stop: CancellationToken,
    /// Its exit status, if it has ended by itself.
    pub status: OnceLock<i32>,
    /// It is cancelled when no process is left and the job's changes are recorded.
    pub has_ended: CancellationToken,
}

/// The end of a job's output.
#[derive(Default)]
pub struct Output {
    text: String,
    /// How many bytes at the end of the output its owner has not had. They may exceed the text.
    unread: usize,
}

impl Output {
    pub fn push(&mut self, text: &str) {
        self.text += text;
        self.unread += text.len();
        if self.text.len() > 2 * KEPT_BYTES {
            self.text = tail(&self.text, KEPT_BYTES).to_owned();
        }
    }

    /// Adds a remark of cas's own, on a line by itself.
    pub fn note(&mut self, note: &str) {
        let start = if self.text.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
        self.push(&format!("{start}[{note}]\n"));
    }

    pub fn unread(&self) -> &str {
        tail(&self.text, self.unread)
    }

    pub fn take_unread(&mut self) -> String {
        let text = self.unread().to_owned();
        match std::mem::take(&mut self.unread) - text.len() {
            0 => text,
            lost => format!("[{lost} earlier bytes are no longer kept]\n{text}"),
        }
    }
}

impl Job {
    pub fn is_running(&self) -> bool {
        !self.has_ended.is_cancelled()
    }

    /// Returns the command on one short line.
    pub fn title(&self) -> String {
        let words = Vec::from_iter(self.command.split_whitespace()).join(" ");
        excerpt(&words, TITLE_BYTES, "…").replace('\n', "")
    }

    pub fn listening(&self) -> Vec<u16> {
        self.ports.get().filter(|_| self.is_running()).map(|it| it.listening()).unwrap_or_default()
    }

    pub async fn end(&self) {
        self.stop.cancel();
        self.has_ended.cancelled().await;
    }

    pub async fn send(&self, input: &str) -> Result<(), Error> {
        let written = timeout(WRITE_TIME, async {
            self.input.lock().await.write_all(input.as_bytes()).await
        });
        match written.await {
            Ok(written) => written.map_err(|_| Error::failed(Code::Closed, "the job has ended")),
            Err(_) => Err(Error::failed(Code::Timeout, "the job does not read its input")),
        }
    }

    /// Returns the ports that [`open`](Self::open) would open, and fails if there is none.
    pub fn ports_to_open(&self) -> Result<Vec<u16>, Error> {
        let none = Error::failed(Code::Closed, "the job listens on no port inside the sandbox");
        Some(self.listening()).filter(|ports| !ports.is_empty()).ok_or(none)
    }

    /// Listens on the machine's loopback interface for `port`, until the job ends. It takes the same
    /// number if that is free. Returns the number.
    pub async fn open(self: &Arc<Self>, port: u16) -> Result<u16, Error> {
        if let Some(Some(outside)) = self.known_ports.lock().get(&port) {
            return Ok(*outside);
        }
        let failed = |cause: io::Error| {
            Error::failed(Code::Sandbox, format!("cannot open port {port}: {cause}"))
        };
        let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
            Ok(listener) => listener,
            Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?,
        };
        let address = listener.local_addr().map_err(failed)?;
        self.egress.admit_listener(&address.to_string())?;
        self.known_ports.lock().insert(port, Some(address.port()));
        let (route, ended) = (Arc::new(OneJob(self.clone(), port)), self.has_ended.clone());
        let limit = Semaphore::new(MOST_OPEN_CONNECTIONS).into();
        tokio::spawn(ended.run_until_cancelled_owned(relay(listener, route, None, limit)));
        Ok(address.port())
    }

    fn describe(&self, id: usize) -> String {
        let (ports, known) = (self.listening(), self.known_ports.lock());
        let port = |port: &u16| match known.get(port) {
            Some(Some(outside)) => format!(", http://localhost:{outside}"),
            _ => format!(", port {port}"),
        };
        let state = match self.status.get() {
            _ if self.is_running() => {
                format!("running{}", String::from_iter(ports.iter().map(port)))
            }
            Some(status) => format!("exit {status}"),
            None => "stopped".into(),
        };
        format!("{id}  {}  ({state})\n", self.title())
    }
}

/// The route to a port of one job.
struct OneJob(Arc<Job>, u16);

#[async_trait]
impl Route for OneJob {
    async fn connect(&self) -> io::Result<Connection> {
        self.0.ports.get().ok_or(io::ErrorKind::ConnectionRefused)?.connect(self.1).await
    }
}

/// The route to whichever job of a plugin's listens on a port, so that it survives a server's restart.
struct AnyJob(Weak<Jobs>, String, u16);

#[async_trait]
impl Route for AnyJob {
    async fn connect(&self) -> io::Result<Connection> {
        let job = self.0.upgrade().and_then(|jobs| jobs.listener(&self.1, self.2));
        OneJob(job.ok_or(io::ErrorKind::ConnectionRefused)?, self.2).connect().await
    }
}

impl Jobs {
    pub fn running(&self) -> Vec<Arc<Job>> {
        self.all.lock().iter().filter(|job| job.is_running()).cloned().collect()
    }

    pub fn owners(&self) -> BTreeSet<String> {
        self.running().iter().map(|job| job.owner.clone()).collect()
    }

    pub fn check_room(&self) -> Result<(), Error> {
        let why = format!("{MOST_RUNNING} jobs are running, so stop one first");
        Code::Limit.require(self.running().len() < MOST_RUNNING, why)
    }

    /// Returns the job's id.
    pub fn add(&self, job: Arc<Job>) -> u32 {
        let mut all = self.all.lock();
        all.push(job);
        all.len() as u32
    }

    /// Returns a job of `owner`'s, or of anyone's for the user.
    pub fn find(&self, id: u32, owner: Option<&str>) -> Result<Arc<Job>, Error> {
        let job = self.all.lock().get((id as usize).wrapping_sub(1)).cloned();
        let none = Error::usage(Code::Command, format!("there is no job {id}"));
        let job = job.filter(|job| owner.is_none_or(|it| it == job.owner));
        job.ok_or(none.hint("A job lasts only as long as the cas that has started it."))
    }

    fn listener(&self, owner: &str, port: u16) -> Option<Arc<Job>> {
        self.running().into_iter().rfind(|it| it.owner == owner && it.listening().contains(&port))
    }

    /// Returns the route to a loopback port, if a job of `owner`'s listens on it.
    pub fn route(self: &Arc<Self>, owner: &str, port: u16) -> Option<Arc<dyn Route>> {
        self.listener(owner, port)?;
        Some(Arc::new(AnyJob(Arc::downgrade(self), owner.into(), port)))
    }

    /// Stops the running jobs that are `wanted`, and returns them when they have ended.
    pub async fn stop_where(&self, wanted: impl Fn(&Job) -> bool) -> Vec<Arc<Job>> {
        let jobs = Vec::from_iter(self.running().into_iter().filter(|job| wanted(job)));
        jobs.iter().for_each(|job| job.stop.cancel());
        for job in &jobs {
            job.end().await;
        }
        jobs
    }

    pub fn note_end(&self, id: u32, status: Option<i32>) {
        self.ended.lock().push((id, status));
    }

    pub fn take_ended(&self) -> Vec<(u32, Option<i32>)> {
        std::mem::take(&mut *self.ended.lock())
    }

    /// Implements `/jobs`, given the words that follow it.
    pub async fn command(&self, words: &str) -> Result<String, Error> {
        let usage = || Error::usage(Code::Command, "usage: /jobs [N | stop N | stop all | open N]");
        let find = |id: &str| self.find(id.parse().map_err(|_| usage())?, None);
        match Vec::from_iter(words.split_whitespace())[..] {
            [] | ["list"] => {}
            ["stop", "all"] => drop(self.stop_where(|_| true).await),
            ["stop", id] => find(id)?.end().await,
            ["open", id] => {
                let job = find(id)?;
                for port in job.ports_to_open()? {
                    job.open(port).await?;
                }
            }
            [id] => {
                let text = mask(tail(&find(id)?.output.lock().text, SHOWN_BYTES)).into_owned();
                return Ok(if text.is_empty() { "It has printed nothing.".into() } else { text });
            }
            _ => return Err(usage()),
        }
        let all = self.all.lock().clone();
        let text = String::from_iter(all.iter().zip(1..).map(|(job, id)| job.describe(id)));
        Ok(if text.is_empty() { "No job has run in the background.".into() } else { text })
    }
}
