//! Two clients of one session edit, run commands, type, reject and undo at random. Each piece of work
//! is a mark on a line of its own, and must be wherever it belongs until somebody takes it back.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use cas_grpc::pb;
use serde_json::{Value, json};

use crate::harness::{
    Cas,
    backend::Rpc,
    model::{Model, Move, bash, replace},
};

const SEEDS: u64 = 4;
const STEPS: usize = 60;
const FILES: [&str; 2] = ["a.txt", "b.txt"];

/// The numbers of the lines that have a mark.
type Marks = BTreeSet<usize>;

fn blank(line: usize) -> String {
    format!("<blank {line}>")
}

fn mark(line: usize) -> String {
    format!("<mark {line}>")
}

/// A file with these marks. The lines between them keep any two changes apart.
fn text(marks: &Marks) -> String {
    let line =
        |it| if marks.contains(&it) { mark(it) } else { blank(it) } + &format!("\n{it}\n.\n");
    (0..2 * STEPS).map(line).collect()
}

#[derive(Default)]
struct Expected {
    on_disk: Marks,
    /// Those that are only in the tab.
    unsaved: Marks,
}

struct World {
    cas: Cas,
    /// The call that the model makes when it is next asked.
    next_call: Arc<Mutex<Option<Value>>>,
    clients: [Rpc; 2],
    /// What each client last saw of each tab.
    seen: [[pb::TabState; 2]; 2],
    files: [Expected; 2],
    /// The file and the line of each of the agent's turns that stands.
    turns: Vec<(usize, usize)>,
    free_lines: Vec<usize>,
    requests: u64,
}

impl World {
    async fn start(&mut self, client: usize, text: &str) -> u64 {
        self.requests += 1;
        self.clients[client].send(self.requests, text).await.unwrap();
        self.requests
    }

    async fn say(&mut self, client: usize, text: &str) -> tonic::Result<pb::outcome::Of> {
        let request = self.start(client, text).await;
        self.clients[client].wait(request).await
    }

    async fn read(&mut self, client: usize, file: usize) -> pb::TabState {
        let rpc = &mut self.clients[client];
        let request =
            pb::ReadTabRequest { context: rpc.context(0), tab: FILES[file].into(), version: None };
        rpc.client.read_tab(request).await.unwrap().into_inner()
    }

    /// It types into what it last saw, however old that is.
    async fn type_a_mark(&mut self, client: usize, file: usize) {
        let (line, seen) = (self.free_lines.pop().unwrap(), &self.seen[client][file]);
        let request = pb::WriteTabRequest {
            context: self.clients[client].context(0),
            tab: FILES[file].into(),
            base: seen.tab.as_ref().unwrap().version,
            text: seen.content.replace(&blank(line), &mark(line)),
            writer: client as u64 + 1,
            ..Default::default()
        };
        let state = self.clients[client].client.write_tab(request).await.unwrap().into_inner();
        assert!(!state.clashed);
        self.seen[client][file] = state;
        self.files[file].unsaved.insert(line);
    }

    /// The other client types meanwhile.
    async fn agent_edits(&mut self, client: usize, file: usize, by_command: bool) {
        let (line, name) = (self.free_lines.pop().unwrap(), FILES[file]);
        let call = match by_command {
            true => bash(&format!("sed -i 's/{}/{}/' {name}", blank(line), mark(line))),
            false => replace(name, &blank(line), &mark(line)),
        };
        *self.next_call.lock().unwrap() = Some(call);
        let request = self.start(client, "/agent go").await;
        self.type_a_mark(1 - client, file).await;
        self.clients[client].wait(request).await.unwrap();
        self.files[file].on_disk.insert(line);
        self.turns.push((file, line));
    }

    async fn destroy_and_undo(&mut self, client: usize, file: usize, command: &str) {
        *self.next_call.lock().unwrap() = Some(bash(&format!("{command} {}", FILES[file])));
        self.say(client, "/agent go").await.unwrap();
        self.say(1 - client, "/undo --agent").await.unwrap();
    }

    async fn undo(&mut self, client: usize) {
        let stands =
            self.turns.pop().is_some_and(|(file, line)| self.files[file].on_disk.remove(&line));
        let outcome = self.say(client, "/undo --agent").await;
        assert_eq!(outcome.is_ok(), stands, "{outcome:?}");
    }

    /// It rejects the mark of the agent's last turn, if review has that.
    async fn reject(&mut self, client: usize) -> bool {
        let Some(&(file, line)) = self.turns.last() else { return false };
        let (rpc, tab) = (&mut self.clients[client], FILES[file].to_owned());
        let request = pb::TabRequest { context: rpc.context(0), tab: tab.clone() };
        let changes = rpc.client.review_tab(request).await.unwrap().into_inner();
        let without = |hunk: &pb::Hunk, change: pb::Change| {
            let pieces = hunk.pieces.iter().filter(|piece| piece.change() != change);
            String::from_iter(pieces.map(|piece| &*piece.text))
        };
        let is_meant = |hunk: &&pb::Hunk| without(hunk, pb::Change::Removed).contains(&mark(line));
        let Some(hunk) = changes.hunks.iter().find(is_meant) else { return false };
        let request = pb::SpliceTabRequest {
            context: rpc.context(0),
            tab,
            base: changes.to,
            bytes: hunk.new,
            text: without(hunk, pb::Change::Added),
            note: "rejected".into(),
        };
        rpc.client.splice_tab(request).await.unwrap();
        self.files[file].on_disk.remove(&line)
    }

    async fn save(&mut self, client: usize, file: usize) {
        let rpc = &mut self.clients[client];
        let request = pb::SaveTabRequest {
            context: rpc.context(0),
            tab: FILES[file].into(),
            ..Default::default()
        };
        rpc.client.save_tab(request).await.unwrap();
        let Expected { on_disk, unsaved } = &mut self.files[file];
        on_disk.append(unsaved);
    }

    async fn check(&mut self, story: &str) {
        for (file, name) in FILES.iter().enumerate() {
            let state = self.read(0, file).await;
            let Expected { on_disk, unsaved } = &self.files[file];
            assert_eq!(self.cas.read(&format!("project/{name}")), text(on_disk), "{name}: {story}");
            assert_eq!(state.content, text(&(on_disk | unsaved)), "the tab {name}: {story}");
            assert_eq!(state.tab.unwrap().modified, !unsaved.is_empty(), "{name}: {story}");
        }
    }
}

#[tokio::test]
async fn nothing_is_lost_whatever_two_clients_do() {
    let mut rejections = 0;
    for seed in 0..SEEDS {
        let next_call = Arc::new(Mutex::new(None::<Value>));
        let calls = next_call.clone();
        let say = move |_| {
            Move::Say(calls.lock().unwrap().take().map_or(json!("Done."), |it| json!([it])))
        };
        let (cas, mut random) = (Model::new("groq", say).user(), fastrand::Rng::with_seed(seed));
        cas.write("home/.cas/config.toml", "agent.autonomy = 'run'");
        for name in FILES {
            cas.write(&format!("project/{name}"), text(&Marks::new()));
            cas.run(&["ws", "open", name]).ok();
        }
        let (_backend, clients) = (cas.serve(), [cas.rpc().await, cas.rpc().await]);
        let (seen, files, turns, requests) = Default::default();
        let mut world = World {
            cas,
            next_call,
            clients,
            seen,
            files,
            turns,
            free_lines: (0..2 * STEPS).collect(),
            requests,
        };
        random.shuffle(&mut world.free_lines);
        for (client, file) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            world.seen[client][file] = world.read(client, file).await;
        }

        let mut story = format!("seed {seed}");
        for _ in 0..STEPS {
            let (client, file, step) = (random.usize(..2), random.usize(..2), random.u8(..12));
            story += &format!(", step {step} by {client} on {file}");
            match step {
                0..=3 => world.agent_edits(client, file, step % 2 == 0).await,
                4 => world.type_a_mark(client, file).await,
                5 => world.destroy_and_undo(client, file, "rm").await,
                6 if client == 0 => world.destroy_and_undo(client, file, "echo gone >").await,
                // The file stays empty for long enough that cas notices.
                6 => world.destroy_and_undo(client, file, "(sleep 0.3; echo gone) >").await,
                7 | 8 => world.undo(client).await,
                9 | 10 => rejections += usize::from(world.reject(client).await),
                _ => world.save(client, file).await,
            }
            world.check(&story).await;
        }
        for file in 0..FILES.len() {
            world.save(0, file).await;
        }
        world.check(&story).await;
    }
    assert!(rejections >= 10, "only {rejections} hunks were rejected");
}
