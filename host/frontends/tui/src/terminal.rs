//! Puts the terminal in full-screen raw mode, and restores it on exit, panic, signal or suspend.

use std::{
    io::{self, BufWriter, Stdout, Write},
    mem::ManuallyDrop,
    num::NonZeroU16,
    sync::{
        Once,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use cas_api::CleanText;
use cas_os::{Signal as Sent, process};
use crossterm::{
    clipboard::CopyToClipboard,
    cursor::Show,
    event::{
        DisableBracketedPaste, DisableFocusChange, DisableMouseCapture, EnableBracketedPaste,
        EnableFocusChange, EnableMouseCapture,
    },
    execute,
    style::{Print, ResetColor},
    terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen},
};
use parking_lot::Mutex;
use ratatui::{
    Frame, Terminal,
    backend::CrosstermBackend,
    buffer::{Buffer, CellDiffOption, CellWidth},
};

static TAKEN: AtomicBool = AtomicBool::new(false);
/// Whether another program has the terminal. Keyboard signals are then meant for that program.
static LENT: AtomicBool = AtomicBool::new(false);
/// Limits mouse motion reports to drags. Other motion would wake cas for nothing.
const NO_MOTION_REPORTS: &str = "\x1b[?1003l\x1b[?1002h";
/// Panic messages from other threads, held until the terminal is restored to keep the screen clean.
static HELD_PANICS: Mutex<String> = Mutex::new(String::new());

type Canvas = Terminal<CrosstermBackend<BufWriter<Stdout>>>;

/// The terminal while cas owns it. `canvas` is never dropped, as that would panic after a hang-up.
pub struct Screen {
    canvas: ManuallyDrop<Canvas>,
    has_mouse: bool,
}

pub(crate) enum Signal {
    Suspend,
    End(i32),
}

impl Signal {
    pub(crate) const HANG_UP: Self = Self::End(1);
}

impl Screen {
    pub fn enter(has_mouse: bool) -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let (report, drawing) = (std::panic::take_hook(), thread::current().id());
            std::panic::set_hook(Box::new(move |panic| {
                if thread::current().id() != drawing && TAKEN.load(Ordering::SeqCst) {
                    *HELD_PANICS.lock() += &format!("{panic}\n");
                } else {
                    restore();
                    report(panic);
                }
            }));
        });
        // Create this first, so that its drop also undoes a partial failure of `take`.
        let screen = Self { canvas: ManuallyDrop::new(canvas()?), has_mouse };
        take(has_mouse).map(|()| screen)
    }

    pub(crate) fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> io::Result<()> {
        let whole = |frame: &mut Frame| {
            render(frame);
            pin_clusters(frame.buffer_mut());
        };
        self.canvas.draw(whole).map(drop)
    }

    /// Makes the next frame draw every cell.
    pub(crate) fn repaint(&mut self) -> io::Result<()> {
        *self.canvas = canvas()?;
        execute!(io::stdout(), Clear(ClearType::All))
    }

    /// Restores the terminal, stops the process with `stop`, and takes the terminal back on resume.
    pub(crate) fn suspend(&mut self, stop: fn() -> io::Result<()>) -> io::Result<()> {
        restore();
        stop()?;
        take(self.has_mouse)?;
        self.repaint()
    }

    /// Restores the terminal while `work` runs, and then takes it back.
    pub(crate) fn lend<T>(&mut self, work: impl FnOnce() -> T) -> io::Result<T> {
        restore();
        LENT.store(true, Ordering::SeqCst);
        let value = work();
        LENT.store(false, Ordering::SeqCst);
        take(self.has_mouse)?;
        self.repaint().map(|()| value)
    }

    /// Copies `text` with OSC 52, so that it reaches the user's local clipboard even over SSH.
    pub(crate) fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }

    /// Sends a desktop notification with OSC 9, and rings the bell for terminals that lack it.
    pub(crate) fn notify(&mut self, text: &CleanText) -> io::Result<()> {
        let line = text.replace(char::is_control, " ");
        execute!(io::stdout(), Print(format!("\x1b]9;{line}\x1b\\\x07")))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

/// Terminals disagree on the width of multi-character emoji. This draws each over two blanks and
/// positions the following cell explicitly, so that width errors do not accumulate.
fn pin_clusters(buffer: &mut Buffer) {
    let columns = (1..=buffer.area.width).cycle();
    for (cell, column) in buffer.content.iter_mut().zip(columns) {
        let is_cluster = cell.symbol().chars().nth(1).is_some();
        if is_cluster
            && let Some(width) = NonZeroU16::new(cell.cell_width()).filter(|it| it.get() > 1)
        {
            let pinned = format!("  \x1b[{column}G{}", cell.symbol());
            cell.set_symbol(&pinned).set_diff_option(CellDiffOption::ForcedWidth(width));
        }
    }
}

fn canvas() -> io::Result<Canvas> {
    Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout())))
}

/// Enters raw mode. Enhanced key reports stay off: over SSH, a late one would reach the shell.
fn take(has_mouse: bool) -> io::Result<()> {
    TAKEN.store(true, Ordering::SeqCst);
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste, EnableFocusChange)?;
    if has_mouse {
        execute!(io::stdout(), EnableMouseCapture, Print(NO_MOTION_REPORTS))?;
    }
    Ok(())
}

/// Restores the terminal. Every step is attempted, even if an earlier one fails.
fn restore() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(io::stdout(), DisableMouseCapture, DisableFocusChange);
        let _ =
            execute!(io::stdout(), DisableBracketedPaste, ResetColor, LeaveAlternateScreen, Show);
        // Keys that were meant for cas must not reach the shell.
        process::discard_input();
        let _ = terminal::disable_raw_mode();
        let held = std::mem::take(&mut *HELD_PANICS.lock());
        let _ = io::stderr().write_all(held.as_bytes());
    }
}

/// Forwards signals to `notify`. The first termination signal requests an orderly exit. A second
/// exits at once, unless it is a hang-up, which both the terminal and the shell send.
pub(crate) fn on_signal(notify: impl Fn(Signal) + Send + 'static) -> io::Result<()> {
    let mut is_ending = false;
    process::on_signal(move |sent| match (sent, LENT.load(Ordering::SeqCst)) {
        // Stop along with the other program, since the shell has to see the whole job stop.
        (Sent::Suspend, true) => drop(process::suspend()),
        (Sent::Suspend, false) => notify(Signal::Suspend),
        (Sent::Key(_), true) => {}
        (Sent::HangUp, _) => {
            is_ending = true;
            notify(Signal::HANG_UP);
        }
        (Sent::Key(number) | Sent::Terminate(number), _) => {
            if std::mem::replace(&mut is_ending, true) {
                restore();
                std::process::exit(128 + number);
            }
            notify(Signal::End(number));
        }
    })
}
