//! Tab templates: the bundled ones, and the user's own, which take precedence.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
};

use cas_api::{Code, Error};
use cas_ports::{Template, Templates};

const BUNDLED: [(&str, &str); 3] = [
    ("meeting-agenda.md", include_str!("../../templates/meeting-agenda.md")),
    ("paper.md", include_str!("../../templates/paper.md")),
    ("python-cli.py", include_str!("../../templates/python-cli.py")),
];

pub struct Folder(pub PathBuf);

fn name_of(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Folder {
    fn own(&self) -> BTreeMap<String, Vec<PathBuf>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for path in fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path())
        {
            // Skip the hidden files and backups that editors create.
            let is_litter =
                name_of(&path).starts_with('.') || path.to_string_lossy().ends_with('~');
            if path.is_file() && !is_litter {
                all.entry(name_of(&path)).or_default().push(path);
            }
        }
        all
    }
}

impl Templates for Folder {
    fn names(&self) -> Vec<String> {
        let mut all = self.own();
        all.extend(BUNDLED.map(|(file, _)| (name_of(file.as_ref()), Vec::new())));
        all.into_keys().collect()
    }

    fn read(&self, name: &str) -> Result<Template, Error> {
        let bad = |why: String| Error::usage(Code::Template, why);
        match &self.own().remove(name).unwrap_or_default()[..] {
            [] => {
                let found = BUNDLED.iter().find(|(file, _)| name_of(file.as_ref()) == name);
                let (file, text) =
                    found.ok_or_else(|| bad(format!("the template {name} is gone")))?;
                Ok(Template { file_name: (*file).into(), text: (*text).into() })
            }
            [path] => {
                let file = File::open(path)
                    .map_err(|cause| bad(format!("{}: {cause}", path.display())))?;
                let text = cas_engine::read_text(file, path.display())?;
                let file_name =
                    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
                let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
                Ok(Template { file_name, text })
            }
            [one, other, ..] => {
                Err(bad(format!("{} and {} have the same name", one.display(), other.display())))
            }
        }
    }
}
