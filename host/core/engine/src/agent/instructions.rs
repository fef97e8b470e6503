//! Builds the agent's system prompt, and reads the project's AGENTS.md files.

use std::{
    collections::BTreeSet,
    io::Read,
    path::{Path, PathBuf},
};

use cas_ports::{Disk, Prompts, fill};
use cas_text::{credentials::mask, secrets::is_secret};

const MOST_BYTES: usize = 32 << 10;

/// Returns the system prompt, and notices about files that were cut or skipped. The prompt includes
/// the AGENTS.md of each folder from the top of the repository down to `root`.
pub fn system(disk: &dyn Disk, root: &Path, prompts: &Prompts) -> (String, Vec<String>) {
    let values = [("directory", &*root.to_string_lossy()), ("system", std::env::consts::OS)];
    let (mut system, mut notices) = (fill(&prompts.agent, &values), Vec::new());
    let top = root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(root);
    let folders: Vec<_> = root.ancestors().take_while(|folder| folder.starts_with(top)).collect();
    for file in folders.into_iter().rev().filter_map(find) {
        match read(disk, &file, top, prompts) {
            Ok((text, is_whole)) => {
                system.extend(["\n\n", &text]);
                if !is_whole {
                    let (kib, name) = (MOST_BYTES >> 10, file.display());
                    notices.push(format!("The agent gets only the first {kib} KiB of {name}."));
                }
            }
            Err(why) => notices.push(skipped(&file, &why)),
        }
    }
    (system, notices)
}

/// Returns each AGENTS.md between `root` and `paths`, or a notice that says why it was skipped.
pub fn nested(
    disk: &dyn Disk,
    root: &Path,
    paths: &[PathBuf],
    prompts: &Prompts,
) -> Vec<Result<String, String>> {
    let folders = paths.iter().flat_map(|path| path.ancestors());
    let folders: BTreeSet<_> = folders.filter(|it| it.starts_with(root) && *it != root).collect();
    let text =
        |file: PathBuf| Ok(read(disk, &file, root, prompts).map_err(|why| skipped(&file, &why))?.0);
    folders.into_iter().filter_map(find).map(text).collect()
}

/// Finds a folder's AGENTS.md, also in the spellings that a case-insensitive system would accept.
fn find(folder: &Path) -> Option<PathBuf> {
    let names = ["AGENTS.md", "Agents.md", "agents.md", "AGENTS.MD"];
    names.into_iter().map(|name| folder.join(name)).find(|file| file.exists())
}

fn skipped(file: &Path, why: &str) -> String {
    format!("The agent goes without {}: {why}", file.display())
}

fn read(
    disk: &dyn Disk,
    path: &Path,
    top: &Path,
    prompts: &Prompts,
) -> Result<(String, bool), String> {
    let (real, file) = cas_tabs::disk::open_regular(disk, path).map_err(|error| error.message)?;
    let mut bytes = Vec::new();
    file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|cause| cause.to_string())?;
    let is_whole = bytes.len() <= MOST_BYTES;
    let bytes = cas_os::encoding::decode_start(bytes);
    // A repository that was only cloned must not be able to send the user's files to the model.
    let is_text = real.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
    if !real.starts_with(top) || !is_text || is_secret(&real, &bytes) {
        return Err("it is a link to something other than a Markdown file of the project".into());
    } else if bytes.contains(&0) {
        return Err("it is not UTF-8 text".into());
    }
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MOST_BYTES)]).replace("\r\n", "\n");
    let text = mask(&text);
    let name = path.strip_prefix(top).unwrap_or(path).to_string_lossy();
    let values = [("name", &*name), ("text", text.trim_start_matches('\u{feff}').trim())];
    Ok((fill(&prompts.instructions, &values), is_whole && bytes.len() <= MOST_BYTES))
}
