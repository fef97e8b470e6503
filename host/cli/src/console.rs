//! Console I/O. Results go to stdout and all else to stderr, cleaned of control sequences.

use std::{
    io::{self, IsTerminal, Write},
    sync::atomic::{AtomicBool, Ordering},
};

use cas_api::{CleanText, Code, Error, Progress, is_unsafe};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

/// Reads stdin to its end. If a pipe stays open, maybe by mistake, it explains the wait on stderr.
pub fn read_input(what: &str) -> Result<String, Error> {
    const QUIET_WAIT: std::time::Duration = std::time::Duration::from_secs(2);
    let (_reading, has_ended) = std::sync::mpsc::channel::<()>();
    std::thread::spawn(move || {
        let is_late =
            has_ended.recv_timeout(QUIET_WAIT) == Err(std::sync::mpsc::RecvTimeoutError::Timeout);
        if is_late && !io::stdin().is_terminal() {
            note(
                "cas is waiting for the end of its input on stdin. If there is none, close stdin or add </dev/null.",
            );
        }
    });
    cas_engine::read_text(io::stdin(), what)
}

pub fn print(text: &CleanText) -> Result<(), Error> {
    write(text)
}

/// Prints `text` with its control characters shown as symbols.
pub fn print_visible(text: &str) -> Result<(), Error> {
    print(&CleanText::visible(text))
}

/// Prints `text` byte for byte, unless stdout is a terminal, for which it is cleaned.
pub fn print_exact(text: &str) -> Result<(), Error> {
    if io::stdout().is_terminal() { print_visible(text) } else { write(text) }
}

/// Prints `value` as one line of JSON.
pub fn print_json(value: &impl Serialize) -> Result<(), Error> {
    let json = serde_json::to_string(value).map_err(|cause| Error::failed(Code::Json, cause))?;
    write(&(escaped(&json) + "\n"))
}

/// Escapes the control characters that JSON allows but that are unsafe for a terminal.
fn escaped(json: &str) -> String {
    let mut line = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if is_unsafe(c) { line += &format!("\\u{:04x}", u32::from(c)) } else { line.push(c) }
    }
    line
}

/// Writes JSON log lines to stderr, escaping control characters. Each write must be a whole line.
pub struct JsonLog;

impl Write for JsonLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = escaped(String::from_utf8_lossy(line).trim_end()) + "\n";
        io::stderr().write_all(text.as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn print_table<const N: usize>(
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<(), Error> {
    let clean = |cell: String| CleanText::visible(&cell.replace('\n', " "));
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(clean)).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    let line = |row: &[CleanText; N]| {
        let pad = |at: usize| format!("{}{}  ", row[at], " ".repeat(widths[at] - row[at].width()));
        format!("{}\n", (0..N).map(pad).collect::<String>().trim_end())
    };
    write(&rows.iter().map(line).collect::<String>())
}

/// Prints a line for the user on stderr.
pub fn note(text: &str) {
    erase_progress();
    note_part(&CleanText::stripped(&format!("{}\n", text.trim_end())));
}

/// Tells the user what was done, and with `json` also prints `facts`.
pub fn report(words: &str, facts: serde_json::Value, json: bool) -> Result<(), Error> {
    note(words);
    if json { print_json(&facts) } else { Ok(()) }
}

/// Asks a question on the terminal; anything but yes means no. Returns `None` without a terminal.
pub fn confirm(question: &str) -> Option<bool> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return None;
    }
    erase_progress();
    note_part(&CleanText::visible(&format!("{question} [y/N] ")));
    Some(matches!(&*read_line().trim().to_lowercase(), "y" | "yes"))
}

pub fn read_line() -> String {
    let mut line = String::new();
    let _ = io::stdin().read_line(&mut line);
    line
}

pub fn note_part(text: &CleanText) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Updates the progress line if stderr is a terminal. Otherwise prints nothing, to keep logs clean.
pub fn progress(progress: &Progress) {
    erase_progress();
    if !progress.finished && io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "{} {}", CleanText::stripped(&progress.label), progress.bar());
        PROGRESS_SHOWN.store(true, Ordering::Relaxed);
    }
}

static PROGRESS_SHOWN: AtomicBool = AtomicBool::new(false);

fn erase_progress() {
    if PROGRESS_SHOWN.swap(false, Ordering::Relaxed) {
        let _ = io::stderr().write_all(b"\r\x1b[K");
    }
}

fn write(text: &str) -> Result<(), Error> {
    erase_progress();
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_err(|cause| {
        let code =
            if cause.kind() == io::ErrorKind::BrokenPipe { Code::ClosedPipe } else { Code::Stdout };
        Error::failed(code, format!("cannot write the result: {cause}"))
    })
}
