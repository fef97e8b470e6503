//! Finds and reads AGENTS.md files.

use std::path::Path;

use cas_sdk::{Error, project};

const MOST_BYTES: usize = 32 << 10;
/// The usual name, and the spellings that a case-insensitive system would accept too.
const NAMES: [&str; 4] = ["AGENTS.md", "Agents.md", "agents.md", "AGENTS.MD"];

#[derive(Default)]
pub struct Instructions {
    pub texts: Vec<String>,
    /// A line for each file that was cut or left out.
    pub notice: Option<String>,
}

impl Instructions {
    /// Reads the file of each folder from `highest` down to `deepest`. None may lead out of `top`.
    pub fn down_to(deepest: &Path, highest: &Path, top: &Path) -> Result<Self, Error> {
        let mut found = Self::default();
        let folders = Vec::from_iter(deepest.ancestors().take_while(|it| it.starts_with(highest)));
        for folder in folders.into_iter().rev() {
            for file in NAMES.map(|name| folder.join(name)) {
                let Some(place) = project::locate(&file.to_string_lossy())? else { continue };
                if let Err(why) = found.add(&file, place, top) {
                    found.tell(format!("The agent goes without {}: {why}", file.display()));
                }
                break;
            }
        }
        Ok(found)
    }

    fn add(&mut self, file: &Path, place: project::Place, top: &Path) -> Result<(), String> {
        // A repository that was only cloned must not be able to send the user's files to the model.
        let is_own = |target: &String| {
            Path::new(target).starts_with(top) && target.to_lowercase().ends_with(".md")
        };
        let foreign = "it is a link to something other than a Markdown file of the project, or cannot be read";
        let target = place.target.filter(|it| is_own(it) && !place.is_folder).ok_or(foreign)?;
        let bytes = project::read(&target).map_err(|error| error.message)?.content;
        let kept = &bytes[..bytes.len().min(MOST_BYTES)];
        if kept.contains(&0) {
            return Err("it is not UTF-8 text".into());
        } else if kept.len() < bytes.len() {
            self.tell(format!(
                "The agent gets only the first {} KiB of {}.",
                MOST_BYTES >> 10,
                file.display()
            ));
        }
        let text = String::from_utf8_lossy(kept).replace("\r\n", "\n");
        let (name, text) = (
            file.strip_prefix(top).unwrap_or(file).display(),
            text.trim_start_matches('\u{feff}').trim(),
        );
        self.texts.push(format!("The project's instructions, from {name}:\n{text}"));
        Ok(())
    }

    fn tell(&mut self, line: String) {
        self.notice.get_or_insert_default().extend([&line, "\n"]);
    }
}
