//! One JSON line for each decision of the gate. It never holds a prompt, a body or a secret.

use std::{fs::OpenOptions, io::Write, path::PathBuf};

const FORMAT: u32 = 1;

/// `None` records nothing.
pub struct Audit(pub Option<PathBuf>);

impl Audit {
    /// A log that cannot be written does not stop the user's work.
    pub(crate) fn record(&self, plugin: &str, effect: &str, refuser: Option<&str>) {
        let Some(path) = &self.0 else { return };
        let line = serde_json::json!({
            "format": FORMAT,
            "time": jiff::Timestamp::now().to_string(),
            "plugin": plugin,
            "effect": effect,
            "allowed": refuser.is_none(),
            "refused_by": refuser,
        });
        // One write to a file opened for appending keeps the lines of several processes apart.
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.append(true).create(true).open(path);
        let _ = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()));
    }
}
