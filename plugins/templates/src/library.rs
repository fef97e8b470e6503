//! Finds the templates: the included ones, and the user's own, which take precedence.

use std::{collections::BTreeMap, path::Path};

use cas_sdk::{Error, contents, files};

const OWN_FOLDER: &str = "$CAS_HOME/templates";

/// The paths of the files that have each name.
pub struct Library(BTreeMap<String, Vec<String>>);

impl Library {
    pub fn find() -> Self {
        let mut paths = BTreeMap::<String, Vec<String>>::new();
        // Most users have no such folder.
        for entry in files::entries(OWN_FOLDER).unwrap_or_default() {
            // Skip the hidden files and backups that editors create.
            let is_litter = entry.name.starts_with('.') || entry.name.ends_with('~');
            if matches!(entry.kind.as_str(), "file" | "link") && !is_litter {
                let path = format!("{OWN_FOLDER}/{}", entry.name);
                paths.entry(name_of(&path)).or_default().push(path);
            }
        }
        for path in contents::paths() {
            paths.entry(name_of(&path)).or_insert_with(|| vec![path]);
        }
        Self(paths)
    }

    /// Returns the templates' names, sorted and in lower case.
    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// Returns a template's file name and its text.
    pub fn read(&self, name: &str) -> Result<(String, String), Error> {
        let paths: &[String] = self.0.get(name).map_or(&[], Vec::as_slice);
        let [path] = paths else {
            return Err(Error::usage(format!("{} have the same name", paths.join(" and "))));
        };
        let bytes =
            if path.starts_with(OWN_FOLDER) { files::read(path)? } else { contents::read(path)? };
        let text =
            String::from_utf8(bytes).map_err(|_| Error::failed(format!("{path} is not UTF-8")))?;
        let file_name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
        Ok((file_name, text.trim_start_matches('\u{feff}').replace("\r\n", "\n")))
    }
}

fn name_of(path: &str) -> String {
    Path::new(path).file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}
