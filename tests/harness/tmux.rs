//! The TUI in a real terminal.

use std::time::{Duration, Instant};

use super::{BINARY, Cas, PATIENCE, Ran};

pub struct Tmux<'a>(&'a Cas);

impl<'a> Tmux<'a> {
    pub fn start(cas: &'a Cas) -> Self {
        let tmux = Self::running(cas, &format!("'{BINARY}'"));
        tmux.wait("Chat");
        tmux
    }

    /// It keeps every byte that cas writes, for `written`.
    pub fn recording(cas: &'a Cas) -> Self {
        let script = format!(
            "tmux pipe-pane 'cat > {}'; exec '{BINARY}'",
            cas.write("written", "").display()
        );
        let tmux =
            Self::running(cas, &format!("sh '{}'", cas.write("recorded.sh", script).display()));
        tmux.wait("Chat");
        tmux
    }

    pub fn written(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.0.path("written")).unwrap()).into_owned()
    }

    pub fn resize(&self, columns: u16, rows: u16) -> &Self {
        self.control(&["resize-window", "-x", &columns.to_string(), "-y", &rows.to_string()]);
        self
    }

    /// With `is_marked`, the terminal says that it is a paste.
    pub fn paste(&self, text: &str, is_marked: bool) -> &Self {
        self.control(&["load-buffer", self.0.write("pasted", text).to_str().unwrap()]);
        self.control(&["paste-buffer", if is_marked { "-p" } else { "-d" }]);
        self
    }

    /// A report of the mouse at a column and row, from 1. Button 0 is the left one, 32 a drag with it,
    /// and 64 and 65 the wheel.
    pub fn mouse(&self, button: u8, column: usize, row: usize) -> &Self {
        self.type_text(&format!("\x1b[<{button};{column};{row}M"))
    }

    /// Runs a command in a shell that stays, and that notes the terminal's settings before and after.
    pub fn running(cas: &'a Cas, command: &str) -> Self {
        let script = format!(
            "stty -g > ../before; sh -c 'echo $$ > ../pid; exec \"$@\"' - {command}; status=$?\n\
             stty -g > ../after; echo \"ended with $status\"; exec sleep 600"
        );
        let script = cas.write("session.sh", script);
        // A new socket each time, since the last server may still be going away.
        let socket = tempfile::Builder::new().tempdir_in(cas.path("")).unwrap().keep().join("s");
        cas.write("socket", socket.to_str().unwrap());
        let tmux = Self(cas);
        tmux.control(&[
            "-f",
            "/dev/null",
            "new-session",
            "-d",
            "-x",
            "110",
            "-y",
            "30",
            "sh",
            script.to_str().unwrap(),
        ]);
        tmux
    }

    pub fn control(&self, args: &[&str]) -> String {
        let mut tmux = self.0.command("tmux");
        Ran::from(tmux.args(["-u", "-S", &self.0.read("socket")]).args(args).spawn().unwrap())
            .ok()
            .stdout
    }

    /// Keys by their tmux names, separated by spaces.
    pub fn press(&self, keys: &str) -> &Self {
        self.control(&[vec!["send-keys"], keys.split(' ').collect()].concat());
        self
    }

    pub fn type_text(&self, text: &str) -> &Self {
        self.control(&["send-keys", "-l", "--", text]);
        self
    }

    pub fn send(&self, message: &str) -> &Self {
        self.type_text(message).press("Enter")
    }

    pub fn screen(&self) -> String {
        self.control(&["capture-pane", "-p"])
    }

    /// One of tmux's variables, such as `#{cursor_x}`.
    pub fn variable(&self, format: &str) -> String {
        self.control(&["display-message", "-p", format]).trim().to_owned()
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> &Self {
        let start = Instant::now();
        while !holds(&self.screen()) {
            assert!(start.elapsed() < PATIENCE, "never saw {what}:\n{}", self.screen());
            std::thread::sleep(Duration::from_millis(30));
        }
        self
    }

    #[track_caller]
    pub fn wait(&self, text: &str) -> &Self {
        self.until(text, |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn wait_gone(&self, text: &str) -> &Self {
        self.until(&format!("the end of {text}"), |screen| !screen.contains(text))
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        let pid = rustix::process::Pid::from_raw(self.0.read("pid").trim().parse().unwrap());
        rustix::process::kill_process(pid.unwrap(), signal).unwrap();
    }

    /// Waits for the program to end, and checks that it left the terminal as it found it.
    #[track_caller]
    pub fn ended(&self, status: i32) {
        self.wait(&format!("ended with {status}"));
        assert_eq!(self.0.read("before"), self.0.read("after"));
        assert_eq!(self.variable("#{alternate_on} #{cursor_flag} #{mouse_any_flag}"), "0 1 0");
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let _ = self.0.command("tmux").args(["-S", &self.0.read("socket"), "kill-server"]).output();
    }
}
