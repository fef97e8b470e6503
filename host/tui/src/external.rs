//! Hands a text to the user's own editor.

use std::{fs, io, path::Path, process::Command};

use cas_api::MAX_TEXT_BYTES;

/// The new text, or why there is none.
pub fn edit(editor: Option<&str>, text: &str, extension: &str) -> Result<String, String> {
    let editor = editor.unwrap_or(if cfg!(windows) { "notepad" } else { "vi" });
    let failed = |cause: io::Error| format!("cannot hand the text to {editor}: {cause}");
    let file = tempfile::Builder::new().prefix("cas-").suffix(&format!(".{extension}")).tempfile();
    let path = file.map_err(failed)?.into_temp_path();
    fs::write(&path, text).map_err(failed)?;
    let status = command(editor, &path).status().map_err(failed)?;
    let edited = fs::read(&path).map_err(failed)?;
    if edited == text.as_bytes() {
        return if status.success() {
            Ok(text.to_owned())
        } else {
            Err(format!("{editor} ended with {status}"))
        };
    }
    let why = match String::from_utf8(edited) {
        _ if !status.success() => format!("{editor} ended with {status}"),
        Ok(new) if new.len() > MAX_TEXT_BYTES || new.contains('\0') => {
            "the text is binary or over 16 MiB".into()
        }
        // Most editors add a final line end of their own accord.
        Ok(new) if !text.is_empty() && !text.ends_with('\n') => {
            return Ok(new
                .strip_suffix('\n')
                .map_or(&*new, |it| it.strip_suffix('\r').unwrap_or(it))
                .to_owned());
        }
        Ok(new) => return Ok(new),
        Err(_) => "the text is not UTF-8".into(),
    };
    let kept = path.keep().map_err(|error| failed(error.error))?;
    Err(format!("{why}, so nothing changed here. What it wrote is in {}", kept.display()))
}

/// As git does it: the variable is a line for the shell, and the path is never part of that line.
#[cfg(unix)]
fn command(editor: &str, path: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{editor} \"$@\""), editor]).arg(path);
    command
}

#[cfg(windows)]
fn command(editor: &str, path: &Path) -> Command {
    let mut command = Command::new("cmd");
    std::os::windows::process::CommandExt::raw_arg(
        command.arg("/C"),
        format!("\"{editor} \"{}\"\"", path.display()),
    );
    command
}
