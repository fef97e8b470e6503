//! Finds and reads AGENTS.md and CLAUDE.md files, and the files that they import with `@`.

use std::path::{Path, PathBuf};

use cas_sdk::{Error, project, text};

const MOST_BYTES: usize = 32 << 10;
const DEEPEST_IMPORT: usize = 5;
const MOST_IMPORTS: usize = 30;
/// A folder's instructions are in the first of these that it has. The list has the spellings that a
/// case-insensitive system would accept too.
const NAMES: [&str; 8] = [
    "AGENTS.md",
    "Agents.md",
    "agents.md",
    "AGENTS.MD",
    "CLAUDE.md",
    "Claude.md",
    "claude.md",
    ".claude/CLAUDE.md",
];

#[derive(Default)]
pub struct Instructions {
    pub texts: Vec<String>,
    /// A line for each file that was cut or left out.
    pub notice: Option<String>,
    /// The real paths of the files so far.
    seen: Vec<String>,
    imports: usize,
}

/// Whose a file is, which decides where it may lead.
#[derive(Clone, Copy)]
enum Owner<'p> {
    /// The project with this top folder. One that was only cloned must not be able to send the user's
    /// files to the model.
    Project(&'p Path),
    /// The user, who has lent these paths.
    User(&'p [project::LentPath]),
}

impl Instructions {
    /// Reads the user's own file, which holds for every project.
    pub fn add_global(&mut self, lent: &[project::LentPath]) -> Result<(), Error> {
        let is_named =
            |it: &&project::LentPath| NAMES.iter().any(|name| Path::new(&it.path).ends_with(name));
        lent.iter()
            .find(is_named)
            .map_or(Ok(false), |it| self.add(it.path.as_ref(), Owner::User(lent), 0))
            .map(drop)
    }

    /// Reads the file of each folder from `highest` down to `deepest`. None may lead out of `top`.
    pub fn add_down_to(&mut self, deepest: &Path, highest: &Path, top: &Path) -> Result<(), Error> {
        let folders = Vec::from_iter(deepest.ancestors().take_while(|it| it.starts_with(highest)));
        for folder in folders.into_iter().rev() {
            for name in NAMES {
                if self.add(&folder.join(name), Owner::Project(top), 0)? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Adds a file and its imports, or says why it cannot. Returns whether the file exists.
    fn add(&mut self, file: &Path, owner: Owner, depth: usize) -> Result<bool, Error> {
        let Some(place) = project::locate(&file.to_string_lossy())? else { return Ok(false) };
        if (place.is_folder && depth > 0)
            || place.target.as_ref().is_some_and(|it| self.seen.contains(it))
        {
            return Ok(true);
        }
        match self.read(file, place, owner, depth > 0) {
            Ok(text) => self.add_imports(file, &text, owner, depth + 1)?,
            Err(why) => self.tell(format!("The agent goes without {}: {why}", file.display())),
        }
        Ok(true)
    }

    fn read(
        &mut self,
        file: &Path,
        place: project::Place,
        owner: Owner,
        is_import: bool,
    ) -> Result<String, &'static str> {
        let is_own = |target: &String| match owner {
            Owner::Project(top) => {
                let is_inside =
                    Path::new(target).strip_prefix(top).is_ok_and(|it| !it.starts_with(".git"));
                is_inside && (is_import || target.to_lowercase().ends_with(".md"))
            }
            Owner::User(_) => true,
        };
        let foreign = match is_import {
            true => "it is a secret, or it is outside the project",
            false => {
                "it is a link to something other than a Markdown file of the project, or cannot be read"
            }
        };
        let target = place.target.filter(|it| is_own(it) && !place.is_folder).ok_or(foreign)?;
        let bytes = project::read(&target).map_err(|_| "it cannot be read")?.content;
        let kept = &bytes[..bytes.len().min(MOST_BYTES)];
        if kept.contains(&0) {
            return Err("it is not UTF-8 text");
        } else if kept.len() < bytes.len() {
            self.tell(format!(
                "The agent gets only the first {} KiB of {}.",
                MOST_BYTES >> 10,
                file.display()
            ));
        }
        let text = text::of_file(kept);
        let (whose, name) = match owner {
            Owner::Project(top) => ("project", file.strip_prefix(top).unwrap_or(file)),
            Owner::User(_) => ("user", file),
        };
        self.texts.push(format!(
            "The {whose}'s instructions, from {}:\n{}",
            name.display(),
            text.trim()
        ));
        self.seen.push(target);
        Ok(text)
    }

    fn add_imports(
        &mut self,
        file: &Path,
        text: &str,
        owner: Owner,
        depth: usize,
    ) -> Result<(), Error> {
        for name in text::mentioned_paths(text) {
            if depth > DEEPEST_IMPORT || self.imports == MOST_IMPORTS {
                self.tell(format!(
                    "The agent goes without the further imports of {}.",
                    file.display()
                ));
                break;
            }
            let path = match (name.strip_prefix("~/"), owner) {
                (Some(rest), Owner::User(lent)) => {
                    lent.iter().map(|it| PathBuf::from(&it.path)).find(|it| it.ends_with(rest))
                }
                (Some(_), Owner::Project(_)) => None,
                (None, _) => Some(file.with_file_name(name.trim_start_matches("./"))),
            };
            let is_there = path.map_or(Ok(false), |path| self.add(&path, owner, depth))?;
            self.imports += usize::from(is_there);
            // Any other word with an @ is a person or a package.
            if !is_there && (name.starts_with(['~', '/', '.']) || name.ends_with(".md")) {
                self.tell(format!(
                    "The agent goes without @{name} in {}: it is missing or out of reach.",
                    file.display()
                ));
            }
        }
        Ok(())
    }

    fn tell(&mut self, line: String) {
        self.notice.get_or_insert_default().extend([&line, "\n"]);
    }
}
