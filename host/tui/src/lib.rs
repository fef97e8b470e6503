//! The terminal front end: chat on the left, tabs on the right.
//!
//! This thread only handles keys and draws. Whatever can be slow is a request to the engine, so
//! the first frame does not wait for the store or for a plugin.

mod app;
mod chat;
mod composer;
mod editor;
mod page;
mod panes;
mod question;
pub mod terminal;
mod view;

use std::{
    io,
    path::PathBuf,
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use app::App;
use cas_api::{Client, Error, SessionChoice};
use terminal::{Screen, Signal};

/// While a reply streams, frames are at least this far apart. A key is drawn at once.
const FRAME_TIME: Duration = Duration::from_millis(16);

pub struct Options {
    pub directory: PathBuf,
    pub session: SessionChoice,
    /// Where Ctrl+E writes.
    pub exports: PathBuf,
    pub colour: bool,
}

enum Input {
    Terminal(crossterm::event::Event),
    Signal(Signal),
    Engine(cas_api::Event),
    EngineGone,
}

/// Returns once the terminal is restored and the engine has stored everything, with the number of
/// the signal that ended it, if one did.
pub fn run(client: Client, options: Options) -> Result<Option<i32>, Error> {
    let failed =
        |cause: io::Error| Error::failed("terminal", format!("the terminal failed: {cause}"));
    let Client { requests, mut events } = client;
    let (inputs, inbox) = mpsc::channel();
    let sender = inputs.clone();
    terminal::on_signal(move |signal| drop(sender.send(Input::Signal(signal)))).map_err(failed)?;
    let mut screen = Screen::enter().map_err(failed)?;
    let sender = inputs.clone();
    thread::spawn(move || {
        while let Ok(event) = crossterm::event::read() {
            let _ = sender.send(Input::Terminal(event));
        }
        let _ = sender.send(Input::Signal(Signal::HANG_UP));
    });
    thread::spawn(move || {
        while let Some(event) = events.blocking_recv() {
            let _ = inputs.send(Input::Engine(event));
        }
        let _ = inputs.send(Input::EngineGone);
    });

    let mut app = App::new(requests, options);
    let ended = interact(&mut app, &mut screen, &inbox);
    drop(screen);

    // Whatever ended the session, the user's typing is saved before the process goes.
    app.leave_editor();
    let mut engine = inbox.iter().map_while(|input| match input {
        Input::EngineGone => None,
        Input::Engine(event) => Some(Some(event)),
        _ => Some(None),
    });
    if !matches!(ended, Ok(Ended::EngineGone)) {
        while app.is_saving()
            && let Some(event) = engine.next()
        {
            event.into_iter().for_each(|event| app.on_event(event));
        }
        let result = app.into_result();
        engine.for_each(drop);
        result?;
    }
    match ended.map_err(failed)? {
        Ended::ByUser => Ok(None),
        Ended::BySignal(number) => Ok(Some(number)),
        Ended::EngineGone => Err(Error::failed("bug", "the engine stopped")),
    }
}

enum Ended {
    ByUser,
    BySignal(i32),
    EngineGone,
}

fn interact(app: &mut App, screen: &mut Screen, inbox: &Receiver<Input>) -> io::Result<Ended> {
    loop {
        if std::mem::take(&mut app.repaint) {
            screen.repaint()?;
        }
        screen.draw(|frame| view::draw(frame, app))?;
        let mut due = Instant::now() + FRAME_TIME;
        let mut next = inbox.recv().ok();
        while let Some(input) = next {
            match input {
                Input::Terminal(event) => {
                    app.on_terminal(event);
                    due = Instant::now();
                }
                Input::Engine(event) => app.on_event(event),
                Input::Signal(Signal::Suspend) => screen.suspend()?,
                Input::Signal(Signal::End(number)) => return Ok(Ended::BySignal(number)),
                Input::EngineGone => return Ok(Ended::EngineGone),
            }
            if app.quitting {
                return Ok(Ended::ByUser);
            }
            // What is waiting joins this frame, but a flood must not put the frame off for good.
            next = (Instant::now() < due + FRAME_TIME)
                .then(|| inbox.recv_timeout(due.saturating_duration_since(Instant::now())).ok())
                .flatten();
        }
    }
}
