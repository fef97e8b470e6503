//! What the model has seen of each file and tab.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::TabId;
use cas_ports::Snapshot;

const MOST_BYTES: usize = 128 << 20;
const MOST_VERSIONS: usize = 2000;

#[derive(Default)]
pub struct ReadTracker {
    /// The file versions that have been read, with the most recent one last.
    versions: VecDeque<Version>,
    pub tabs: HashMap<TabId, u64>,
    /// The ranges in results that the model has yet to get. A write in the same reply has not seen
    /// them.
    on_the_way: Vec<(PathBuf, String, Range<usize>)>,
    pub tabs_on_the_way: Vec<(TabId, u64)>,
    horizon: String,
}

struct Version {
    path: PathBuf,
    file: Snapshot,
    shown: Vec<Range<usize>>,
}

impl ReadTracker {
    fn position(&self, path: &Path, digest: &str) -> Option<usize> {
        self.versions.iter().position(|it| it.path == path && it.file.digest == digest)
    }

    pub fn note(&mut self, path: &Path, file: Snapshot) {
        let known = self.position(path, &file.digest).and_then(|at| self.versions.remove(at));
        let version = known.unwrap_or(Version { path: path.into(), file, shown: Vec::new() });
        self.versions.push_back(version);
        let bytes =
            |all: &VecDeque<Version>| all.iter().map(|it| it.file.content.len()).sum::<usize>();
        while self.versions.len() > MOST_VERSIONS || bytes(&self.versions) > MOST_BYTES {
            self.versions.pop_front();
        }
    }

    /// Records that a pending result shows these bytes of the file's most recently noted version.
    pub fn will_show(&mut self, path: &Path, bytes: Range<usize>) {
        let version = self.versions.iter().rfind(|it| it.path == path);
        self.on_the_way.extend(version.map(|it| (path.into(), it.file.digest.clone(), bytes)));
    }

    pub fn show(&mut self, path: &Path, digest: &str, bytes: Range<usize>) {
        let Some(at) = self.position(path, digest) else { return };
        let shown = &mut self.versions[at].shown;
        shown.push(bytes);
        shown.sort_by_key(|range| range.start);
        shown.dedup();
    }

    pub fn deliver(&mut self) {
        for (path, digest, bytes) in std::mem::take(&mut self.on_the_way) {
            self.show(&path, &digest, bytes);
        }
        self.tabs.extend(self.tabs_on_the_way.drain(..));
    }

    pub fn keep_within(&mut self, horizon: String) {
        if std::mem::replace(&mut self.horizon, horizon) != self.horizon {
            self.forget_what_was_shown();
        }
    }

    pub fn has_shown(&self, path: &Path) -> bool {
        self.versions.iter().any(|it| it.path == path && !it.shown.is_empty())
    }

    pub fn recall(&self, path: &Path, tag: &str) -> Option<Arc<[u8]>> {
        let found = self.versions.iter().rfind(|it| it.path == path && it.file.tag() == tag);
        found.map(|it| it.file.content.clone())
    }

    /// Whether the model has been shown every byte of this version of the file.
    pub fn knows(&self, path: &Path, file: &Snapshot) -> bool {
        let found = self.position(path, &file.digest);
        let shown = found.into_iter().flat_map(|at| &self.versions[at].shown);
        shown.fold(0, |end, range| if range.start <= end { end.max(range.end) } else { end })
            >= file.content.len()
    }

    /// Forgets what the model was shown. Call it when the model's context no longer holds that.
    pub fn forget_what_was_shown(&mut self) {
        self.versions.iter_mut().for_each(|version| version.shown.clear());
        (self.tabs, self.on_the_way, self.tabs_on_the_way) = Default::default();
    }
}
