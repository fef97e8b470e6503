//! Edits a text in the user's external editor.

use std::{fs, io};

use cas_api::MAX_TEXT_BYTES;
use cas_os::process;
use tempfile::TempPath;

const UNFIT: &str = "the text is binary or over 16 MiB";

/// Opens `text` in `editor` and waits for it to exit. Returns the new text or an error message.
pub fn edit(editor: Option<&str>, text: &str, extension: &str) -> Result<String, String> {
    let editor = editor.unwrap_or(process::DEFAULT_EDITOR);
    let failed = |cause: io::Error| format!("cannot open the text in {editor}: {cause}");
    let file = tempfile::Builder::new().prefix("cas-").suffix(&format!(".{extension}")).tempfile();
    let path = file.map_err(failed)?.into_temp_path();
    fs::write(&path, text).map_err(failed)?;
    let status = process::with_path(editor, &path).status().map_err(failed)?;
    let edited = match cas_os::files::read(&path, MAX_TEXT_BYTES) {
        Err(cause) if cause.kind() == io::ErrorKind::FileTooLarge => return keep(path, UNFIT),
        read => read.map_err(failed)?,
    };
    let failure = format!("{editor} ended with {status}");
    if edited == text.as_bytes() {
        return if status.success() { Ok(text.to_owned()) } else { Err(failure) };
    }
    let why = match String::from_utf8(edited) {
        _ if !status.success() => failure,
        Ok(new) if new.contains('\0') => UNFIT.into(),
        // Most editors add a final line ending, so remove it if the original had none.
        Ok(new) if !text.is_empty() && !text.ends_with('\n') => {
            let body = new.strip_suffix("\r\n").or(new.strip_suffix('\n'));
            return Ok(body.unwrap_or(&new).to_owned());
        }
        Ok(new) => return Ok(new),
        Err(_) => "the text is not UTF-8".into(),
    };
    keep(path, &why)
}

fn keep(path: TempPath, why: &str) -> Result<String, String> {
    let kept = path.keep().map_err(|error| format!("{why}, and its file is lost: {error}"))?;
    Err(format!("{why}, so nothing changed here. What it wrote is in {}", kept.display()))
}

/// Keeps an edited text that cannot be used, and returns a message that says where it is.
pub fn rescue(text: &str, why: &str) -> String {
    let file = tempfile::Builder::new().prefix("cas-").tempfile();
    let written = file.and_then(|file| fs::write(&file, text).map(|()| file.into_temp_path()));
    let (Ok(message) | Err(message)) = match written {
        Ok(path) => keep(path, why),
        Err(cause) => Err(format!("{why}, and your text could not be kept: {cause}")),
    };
    message
}
