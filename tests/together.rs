//! The user and the model edit one tab at once, through the real workbench, engine and provider.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use cas_api::{Change, Client, Event, Update};
use cas_tui::Workbench;
use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyModifiers};
use ratatui::{Terminal, backend::TestBackend};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::harness::{Cas, PATIENCE, Reply, Server, server::Gate, wire};

const ROUNDS: u64 = 12;
const STEPS: usize = 250;

/// Each thing that the user types, and each that the model writes, is a character of its own.
fn mark(first: char, number: usize) -> char {
    char::from_u32(first as u32 + number as u32).unwrap()
}

/// It changes, adds and deletes lines of the text that it was shown, but none of the marks in it.
fn model(seed: u64, gate: Arc<Mutex<Gate>>, marks: Arc<Mutex<Vec<char>>>) -> Server {
    let random = Mutex::new(fastrand::Rng::with_seed(seed));
    Server::new(move |request| {
        let asked = request.body["messages"].as_array().unwrap().last().unwrap()["content"]
            .as_str()
            .unwrap();
        let shown = asked.split("```markdown\n").nth(1).unwrap().split("\n```").next().unwrap();
        let (mut lines, mut random) =
            (Vec::from_iter(shown.lines().map(str::to_owned)), random.lock().unwrap());
        let mut marks = marks.lock().unwrap();
        for _ in 0..3 {
            let (at, new) = (random.usize(..lines.len()), mark('가', marks.len()));
            match random.u8(..4) {
                0 if lines[at].is_ascii() && lines.len() > 6 => drop(lines.remove(at)),
                0 | 1 => (lines.insert(at, new.into()), marks.push(new)).0,
                _ => (lines[at].push(new), marks.push(new)).0,
            }
        }
        Reply::body("").hold(&gate.lock().unwrap()).then(wire::completion(&lines.join("\n")))
    })
}

struct Rig {
    app: Workbench,
    events: UnboundedReceiver<Event>,
    terminal: Terminal<TestBackend>,
    offered: String,
    turns: usize,
}

impl Rig {
    fn press(&mut self, code: KeyCode, modifiers: KeyModifiers) {
        self.app.on_input(&[Input::Key(KeyEvent::new(code, modifiers))]);
    }

    fn take(&mut self, event: Event) {
        match &event.update {
            Update::Workspace(workspace) => {
                let hunks = workspace.offers.iter().flat_map(|offer| &offer.hunks);
                self.offered.extend(hunks.map(|hunk| hunk.without(Change::Removed)));
            }
            Update::Exchange(exchange) if exchange.messages.len() > 1 => self.turns += 1,
            Update::Failed(error) => panic!("{error}"),
            _ => {}
        }
        self.app.on_event(event);
    }

    fn screen(&mut self) -> String {
        let frame = self.terminal.draw(|frame| self.app.draw(frame)).unwrap();
        frame.buffer.content.iter().map(|cell| cell.symbol()).collect()
    }

    async fn until(&mut self, holds: impl Fn(&mut Self) -> bool) {
        while !holds(self) {
            self.app.on_time(Instant::now() + Duration::from_secs(60));
            let event = tokio::time::timeout(PATIENCE, self.events.recv()).await;
            self.take(event.unwrap().unwrap());
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn however_their_edits_interleave_no_character_that_the_user_typed_is_lost() {
    let (mut merged, mut offered) = (0, 0);
    for seed in 0..ROUNDS {
        let (gate, marks) = (Arc::<Mutex<Gate>>::default(), Arc::<Mutex<Vec<char>>>::default());
        let cas = Cas::configured_for(&model(seed, gate.clone(), marks.clone()));
        let end = if seed % 2 == 0 { "\n" } else { "\r\n" };
        cas.put(
            "Text",
            "document",
            &Vec::from_iter((0..8).map(|n| format!("line {}", n % 5))).join(end),
        );
        let Client { requests, events } = cas.engine();
        let (app, terminal) = (
            Workbench::new(requests, cas.workbench_options(), || {}),
            Terminal::new(TestBackend::new(120, 200)),
        );
        let mut rig =
            Rig { app, events, terminal: terminal.unwrap(), offered: String::new(), turns: 0 };
        rig.until(|rig| rig.screen().contains("version 1")).await;
        [KeyCode::Tab, KeyCode::Char('e')]
            .into_iter()
            .for_each(|key| rig.press(key, KeyModifiers::NONE));

        let (mut random, mut typed, mut asked) = (fastrand::Rng::with_seed(seed), Vec::new(), 0);
        let moves = [
            KeyCode::Up,
            KeyCode::Down,
            KeyCode::Down,
            KeyCode::Left,
            KeyCode::Home,
            KeyCode::End,
            KeyCode::Enter,
        ];
        for _ in 0..STEPS {
            match random.u8(..20) {
                0..5 => {
                    typed.push(mark('一', typed.len()));
                    rig.press(KeyCode::Char(mark('一', typed.len() - 1)), KeyModifiers::NONE);
                }
                5..9 => rig.press(moves[random.usize(..moves.len())], KeyModifiers::NONE),
                9..11 => _ = rig.app.on_time(Instant::now() + Duration::from_secs(60)),
                11 if asked == rig.turns => {
                    asked += 1;
                    rig.press(KeyCode::Char('k'), KeyModifiers::CONTROL);
                    [KeyCode::Char('x'), KeyCode::Enter]
                        .into_iter()
                        .for_each(|key| rig.press(key, KeyModifiers::NONE));
                }
                12 => std::mem::take(&mut *gate.lock().unwrap()).open(),
                _ => {
                    if let Ok(Some(event)) =
                        tokio::time::timeout(Duration::from_millis(5), rig.events.recv()).await
                    {
                        rig.take(event);
                    }
                }
            }
        }
        gate.lock().unwrap().open();
        rig.until(|rig| rig.turns >= asked && !rig.app.is_storing()).await;

        let (stored, screen) = (cas.cat("Text"), rig.screen());
        for mark in typed {
            assert!(
                stored.matches(mark).count() == 1 && screen.contains(mark),
                "seed {seed}: {mark} in {stored:?}"
            );
        }
        for &mark in marks.lock().unwrap().iter() {
            assert!(
                stored.contains(mark) || rig.offered.contains(mark),
                "seed {seed}: {mark} in {stored:?}"
            );
            *if stored.contains(mark) { &mut merged } else { &mut offered } += 1;
        }
        assert_eq!(stored.matches('\n').count(), stored.matches(end).count());
    }
    assert!(merged > 0 && offered > 0, "{merged} merged, {offered} offered");
}
