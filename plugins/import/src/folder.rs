//! Reads the folder that is being imported.

use cas_sdk::{Error, files, text};
use serde_json::Value;

const DEEPEST: usize = 5;

/// Returns a path as the package has it, or `None` if it leads out of the folder.
pub fn relative(path: &str) -> Option<String> {
    let path = path.strip_prefix("${CLAUDE_PLUGIN_ROOT}/").unwrap_or(path);
    let steps = Vec::from_iter(path.split('/').filter(|step| !matches!(*step, "" | ".")));
    let is_inside = !path.starts_with(['/', '~', '$']) && !steps.contains(&"..");
    is_inside.then(|| if steps.is_empty() { ".".into() } else { steps.join("/") })
}

/// Returns `file`, `folder` or `link`, without following a link.
pub fn kind_of(path: &str) -> Option<String> {
    let (parent, name) = path.rsplit_once('/').unwrap_or((".", path));
    if path == "." {
        return Some("folder".into());
    }
    kind_of(parent).filter(|it| it == "folder")?;
    files::entries(parent).ok()?.into_iter().find(|it| it.name == name).map(|it| it.kind)
}

pub fn bytes(path: &str) -> Result<Option<Vec<u8>>, Error> {
    kind_of(path).map(|_| files::read(path)).transpose()
}

pub fn json(path: &str) -> Result<Option<Value>, Error> {
    let parse = |bytes: Vec<u8>| serde_json::from_str(&text::of_file(&bytes));
    bytes(path)?
        .map(parse)
        .transpose()
        .map_err(|cause| Error::invalid(format!("{path} is not JSON: {cause}")))
}

/// Lists the files at or beneath `path` whose name ends with `ending`, which is in lower case.
pub fn files_ending(path: &str, ending: &str) -> Vec<String> {
    let mut waiting = Vec::from_iter(kind_of(path).map(|kind| (path.to_owned(), kind, 0)));
    let mut found = Vec::new();
    while let Some((path, kind, depth)) = waiting.pop() {
        if kind != "folder" {
            found.extend(path.to_lowercase().ends_with(ending).then_some(path));
        } else if depth <= DEEPEST {
            let inner = files::entries(&path).unwrap_or_default().into_iter();
            let inner = inner.filter(|it| !matches!(&*it.name, ".git" | "node_modules"));
            waiting.extend(inner.map(|it| (format!("{path}/{}", it.name), it.kind, depth + 1)));
        }
    }
    found
}
