//! The terminal front end: chat on the left, tabs on the right.
//!
//! This thread only handles keys and draws. Whatever can be slow is a request to the engine, so
//! the first frame does not wait for the store or for a plugin.

mod app;
mod autosave;
mod chat;
mod composer;
mod editor;
mod external;
mod field;
mod history;
mod input;
mod motion;
mod page;
mod pane;
mod panes;
mod picker;
mod plugin_panes;
mod proposal;
mod question;
mod review;
mod rows;
mod search;
mod sheet;
pub mod terminal;
mod text;
mod theme;
mod view;

use std::{
    io,
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use app::TerminalAction;
pub use app::Workbench;
use cas_api::{Client, Code, Error, SessionChoice, Update};
use terminal::{Screen, Signal};
pub use theme::{Colours, Theme};

/// Internals exported for the targets in `fuzz/`.
#[doc(hidden)]
pub mod parsers {
    pub use crate::{
        editor::{Clipboard, Editor},
        field::Field,
        rows::paint,
        sheet::{Form, Sheet},
    };
}

/// The minimum time between frames while a reply streams. A key press is drawn at once.
const FRAME_TIME: Duration = Duration::from_millis(16);

pub struct Options {
    pub directory: PathBuf,
    pub session: SessionChoice,
    /// Whether to start the session in agent mode.
    pub agent: bool,
    pub autonomy: Option<cas_api::Autonomy>,
    pub theme: Theme,
    pub colours: Colours,
    pub vim: bool,
    pub mouse: bool,
    /// The shell command for the external editor. The file name is appended to it.
    pub editor: Option<String>,
    /// Saves a setting for future starts. It may block.
    pub remember: Arc<dyn Fn(Setting) -> Result<(), Error> + Send + Sync>,
}

pub enum Setting {
    Theme(String),
    Vim(bool),
}

enum Input {
    Terminal(Vec<crossterm::event::Event>),
    Signal(Signal),
    Engine(Box<cas_api::Event>),
    EngineGone,
    /// There is something new to draw.
    Wake,
    BackgroundError(Error),
}

enum Ended {
    ByUser,
    BySignal(i32),
    EngineGone,
}

struct Loop {
    app: Workbench,
    screen: Screen,
    inputs: Sender<Input>,
    /// Tells the input thread that its batch is handled, so that it can read again.
    taken: Sender<()>,
    /// The thread that is saving the latest setting. Each such thread waits for the previous one.
    remembering: Option<thread::JoinHandle<()>>,
}

/// How the user left the workbench.
pub struct Exit {
    /// The number of the signal that ended the workbench, if any.
    pub signal: Option<i32>,
    /// The tabs with changes that are not saved to their files.
    pub unsaved: Vec<cas_api::Tab>,
}

/// Runs the TUI. Returns once the terminal is restored and the engine has stored everything.
pub fn run(client: Client, options: Options) -> Result<Exit, Error> {
    let failed =
        |cause: io::Error| Error::failed(Code::Terminal, format!("the terminal failed: {cause}"));
    let Client { requests, mut events } = client;
    let ((inputs, inbox), (taken, is_taken)) = (mpsc::channel(), mpsc::channel());
    let [for_signals, for_keys, for_events, for_colours] = [(); 4].map(|()| inputs.clone());
    terminal::on_signal(move |signal| drop(for_signals.send(Input::Signal(signal))))
        .map_err(failed)?;
    let screen = Screen::enter(options.mouse).map_err(failed)?;
    thread::spawn(move || {
        if input::read(|batch| drop(for_keys.send(Input::Terminal(batch))), &is_taken).is_err() {
            let _ = for_keys.send(Input::Signal(Signal::HANG_UP));
        }
    });
    thread::spawn(move || {
        while let Some(event) = events.blocking_recv() {
            let _ = for_events.send(Input::Engine(event.into()));
        }
        let _ = for_events.send(Input::EngineGone);
    });

    let app = Workbench::new(requests, options, move || drop(for_colours.send(Input::Wake)));
    let mut running = Loop { app, screen, inputs, taken, remembering: None };
    let ended = running.interact(&inbox);
    let Loop { mut app, screen, remembering, .. } = running;
    drop(screen);
    remembering.map(thread::JoinHandle::join);

    // However the session ended, store the user's edits before the process exits.
    app.begin_shutdown();
    let mut engine = inbox.iter().take_while(|input| !matches!(input, Input::EngineGone));
    let is_engine_there = !matches!(ended, Ok(Ended::EngineGone));
    while is_engine_there
        && app.is_storing()
        && let Some(input) = engine.next()
    {
        if let Input::Engine(event) = input {
            app.on_event(*event);
        }
    }
    let (unsaved, result) = (app.unsaved_tabs(), app.into_result());
    if is_engine_there {
        engine.for_each(drop);
    }
    result?;
    match ended.map_err(failed)? {
        Ended::ByUser => Ok(Exit { signal: None, unsaved }),
        Ended::BySignal(number) => Ok(Exit { signal: Some(number), unsaved }),
        Ended::EngineGone => Err(Error::engine_stopped()),
    }
}

impl Loop {
    fn interact(&mut self, inbox: &Receiver<Input>) -> io::Result<Ended> {
        loop {
            let next_save = self.app.on_time(Instant::now());
            self.screen.draw(|frame| self.app.draw(frame))?;
            let mut due = Instant::now() + FRAME_TIME;
            let mut next = match next_save {
                Some(time) => {
                    inbox.recv_timeout(time.saturating_duration_since(Instant::now())).ok()
                }
                None => inbox.recv().ok(),
            };
            while let Some(input) = next {
                match input {
                    Input::Terminal(events) => {
                        self.app.on_input(&events);
                        self.run_terminal_actions()?;
                        let _ = (!self.app.is_quitting()).then(|| self.taken.send(()));
                        due = Instant::now();
                    }
                    Input::Engine(event) => {
                        // Draw these at once: they are rare, and start-up waits to show them.
                        if matches!(event.update, Update::Workspace(_) | Update::Model { .. }) {
                            due = Instant::now();
                        }
                        self.app.on_event(*event);
                        self.run_terminal_actions()?;
                    }
                    Input::Signal(Signal::Suspend) => {
                        self.screen.suspend(cas_os::process::suspend)?
                    }
                    Input::Signal(Signal::End(number)) => return Ok(Ended::BySignal(number)),
                    Input::EngineGone => return Ok(Ended::EngineGone),
                    Input::Wake => {}
                    Input::BackgroundError(error) => self.app.show_error(&error),
                }
                if self.app.is_quitting() {
                    return Ok(Ended::ByUser);
                }
                // Batch queued input into this frame, but do not let a flood delay it for ever.
                next = (Instant::now() < due + FRAME_TIME / 4)
                    .then(|| inbox.recv_timeout(due.saturating_duration_since(Instant::now())).ok())
                    .flatten();
            }
        }
    }

    fn run_terminal_actions(&mut self) -> io::Result<()> {
        for action in self.app.take_terminal_actions() {
            match action {
                TerminalAction::Repaint => self.screen.repaint()?,
                TerminalAction::Suspend => self.screen.suspend(cas_os::process::suspend_job)?,
                TerminalAction::Copy(text) => self.screen.copy(&text)?,
                TerminalAction::Notify(text) => self.screen.notify(&text)?,
                TerminalAction::Edit { tab, text, extension } => {
                    let editor = self.app.options.editor.clone();
                    let edit = || external::edit(editor.as_deref(), &text, &extension);
                    let edited = self.screen.lend(edit)?;
                    self.app.take_back(tab, edited);
                }
                TerminalAction::Revise { question, text, extension } => {
                    let editor = self.app.options.editor.clone();
                    let edited = self
                        .screen
                        .lend(|| external::edit(editor.as_deref(), &text, &extension))?;
                    self.app.on_revised(question, &text, edited);
                }
                TerminalAction::Remember(setting) => {
                    let (remember, inputs) =
                        (self.app.options.remember.clone(), self.inputs.clone());
                    let earlier = self.remembering.take();
                    self.remembering = Some(thread::spawn(move || {
                        earlier.map(thread::JoinHandle::join);
                        if let Err(error) = remember(setting) {
                            let _ = inputs.send(Input::BackgroundError(error));
                        }
                    }));
                }
            }
        }
        Ok(())
    }
}
