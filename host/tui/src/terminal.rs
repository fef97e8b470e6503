//! Takes the terminal over, and gives it back on exit, panic, signal and suspension alike.

use std::{
    io::{self, BufWriter, Stdout, Write},
    mem::ManuallyDrop,
    sync::{
        Mutex, Once, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use crossterm::{
    cursor::Show,
    event::{DisableBracketedPaste, EnableBracketedPaste},
    execute,
    terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen},
};
use ratatui::{Frame, Terminal, backend::CrosstermBackend};

static TAKEN: AtomicBool = AtomicBool::new(false);
/// Panics of other threads, which would otherwise be printed over the screen.
static HELD_PANICS: Mutex<String> = Mutex::new(String::new());

type Canvas = Terminal<CrosstermBackend<BufWriter<Stdout>>>;

/// The canvas is never dropped: on a terminal that has hung up, its drop would panic.
pub struct Screen(ManuallyDrop<Canvas>);

pub(crate) enum Signal {
    #[cfg_attr(not(unix), allow(dead_code))]
    Suspend,
    End(i32),
}

impl Signal {
    pub(crate) const HANG_UP: Self = Self::End(1);
}

impl Screen {
    pub fn enter() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let (report, drawing) = (std::panic::take_hook(), thread::current().id());
            std::panic::set_hook(Box::new(move |panic| {
                if thread::current().id() != drawing && TAKEN.load(Ordering::SeqCst) {
                    *HELD_PANICS.lock().unwrap_or_else(PoisonError::into_inner) +=
                        &format!("{panic}\n");
                } else {
                    restore();
                    report(panic);
                }
            }));
        });
        // Made first, so that a failure half-way through `take` is undone too.
        let screen = Self(ManuallyDrop::new(canvas()?));
        take().map(|()| screen)
    }

    pub(crate) fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.0.draw(render).map(drop)
    }

    /// Makes the next frame draw every cell.
    pub(crate) fn repaint(&mut self) -> io::Result<()> {
        *self.0 = canvas()?;
        execute!(io::stdout(), Clear(ClearType::All))
    }

    /// Stops the process until it is continued.
    pub(crate) fn suspend(&mut self) -> io::Result<()> {
        restore();
        #[cfg(unix)]
        signal_hook::low_level::emulate_default_handler(signal_hook::consts::SIGTSTP)?;
        take()?;
        self.repaint()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn canvas() -> io::Result<Canvas> {
    Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout())))
}

fn take() -> io::Result<()> {
    TAKEN.store(true, Ordering::SeqCst);
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)
}

/// Each step is tried whatever became of the others.
fn restore() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, Show);
        // Keys that were meant for cas must not reach the shell.
        #[cfg(unix)]
        let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
        let _ = terminal::disable_raw_mode();
        let held = std::mem::take(&mut *HELD_PANICS.lock().unwrap_or_else(PoisonError::into_inner));
        let _ = io::stderr().write_all(held.as_bytes());
    }
}

/// The first signal to end asks for an orderly exit. A second one gets its way at once, unless it
/// is a hang-up, which both the terminal and the shell send.
#[cfg(unix)]
pub(crate) fn on_signal(notify: impl Fn(Signal) + Send + 'static) -> io::Result<()> {
    use signal_hook::{consts::*, iterator::Signals};

    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?;
    let mut ending = false;
    let listen = move || {
        for number in signals.forever() {
            if number == SIGTSTP {
                notify(Signal::Suspend);
            } else if std::mem::replace(&mut ending, true) && number != SIGHUP {
                restore();
                std::process::exit(128 + number);
            } else {
                notify(Signal::End(number));
            }
        }
    };
    thread::Builder::new().name("signals".into()).spawn(listen).map(drop)
}

#[cfg(not(unix))]
pub(crate) fn on_signal(_: impl Fn(Signal) + Send + 'static) -> io::Result<()> {
    Ok(())
}
