//! Waits for files to change, by the system's notifications and not by polling.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex, Weak},
    time::Duration,
};

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use crate::paths::RealPath;

/// A change is reported this long after it began, so that a burst of writes is reported once.
const SETTLING_TIME: Duration = Duration::from_millis(120);
/// The time between reports while something is going on, or if the system refuses to watch.
const RECHECK_INTERVAL: Duration = Duration::from_millis(500);

/// The process's one watcher, since a user may have only a few, with the users of each folder.
static WATCHER: LazyLock<Mutex<Shared>> = LazyLock::new(|| {
    // Otherwise every read of a file in a watched folder would wake this process.
    let config = Config::default().with_event_kinds(EventKindMask::CORE);
    let watcher = RecommendedWatcher::new(on_event, config).ok();
    Mutex::new(Shared { watcher, folders: BTreeMap::new() })
});
static SUBSCRIBERS: Mutex<Vec<Weak<Subscriber>>> = Mutex::new(Vec::new());

struct Shared {
    watcher: Option<RecommendedWatcher>,
    folders: BTreeMap<PathBuf, usize>,
}

#[derive(Default)]
struct Subscriber {
    /// The watched paths, also with their links followed.
    paths: Mutex<Vec<PathBuf>>,
    changed: Notify,
}

/// Watches some files, and the entries of some folders. They need not exist yet.
#[derive(Default)]
pub struct FileWatch {
    subscriber: Option<Arc<Subscriber>>,
    paths: Vec<PathBuf>,
    folders: BTreeSet<PathBuf>,
    is_complete: bool,
    /// When the next report is due, and whether another is to follow it.
    due: Option<(Instant, bool)>,
}

impl FileWatch {
    /// Returns when one of `paths` may have changed since the last return, and soon after they are first
    /// given. If `is_busy`, it also returns twice a second. Dropping the future loses nothing.
    pub async fn changed(&mut self, paths: impl AsRef<[PathBuf]>, is_busy: bool) {
        if paths.as_ref() != self.paths {
            self.paths = paths.as_ref().into();
            self.due = Some((Instant::now() + SETTLING_TIME, true));
        }
        if self.due.is_none() && (is_busy || !self.is_complete) {
            self.due = Some((Instant::now() + RECHECK_INTERVAL, false));
        }
        let subscriber = self.subscriber.get_or_insert_with(subscribe).clone();
        loop {
            let time = self.due.map(|(time, _)| time);
            tokio::select! {
                () = sleep_until(time.unwrap_or_else(Instant::now)), if time.is_some() => break,
                () = subscriber.changed.notified() => {
                    let soon = Instant::now() + SETTLING_TIME;
                    self.due = Some((time.map_or(soon, |time| time.min(soon)), true));
                }
            }
        }
        // One more report follows, for a writer that had not finished or still held its lock.
        self.due = self.due.filter(|it| it.1).map(|_| (Instant::now() + RECHECK_INTERVAL, false));
        self.watch_folders(&subscriber);
    }

    /// Watches the nearest folder that exists for each path, so that a replaced file is still seen.
    fn watch_folders(&mut self, subscriber: &Subscriber) {
        let real = self.paths.iter().flat_map(|path| path.real_path());
        let paths = Vec::from_iter(self.paths.iter().cloned().chain(real));
        let nearest =
            |path: &PathBuf| path.ancestors().skip(1).find(|it| it.is_dir()).map(Path::to_owned);
        let own = paths.iter().filter(|path| path.is_dir()).cloned();
        let mut folders: BTreeSet<_> = paths.iter().filter_map(nearest).chain(own).collect();
        // A folder further up may be replaced too, but the busy ones at the top are not.
        let busy = [env::home_dir().unwrap_or_default(), env::temp_dir(), "/tmp".into()];
        let above = folders.iter().flat_map(|folder| folder.ancestors().map(Path::to_owned));
        let above = Vec::from_iter(above.filter(|it| !busy.iter().any(|top| top.starts_with(it))));
        *lock(&subscriber.paths) = paths;
        let mut shared = lock(&WATCHER);
        let Shared { watcher, folders: users } = &mut *shared;
        // A folder that was deleted and made again has lost its watch, so each is added anew.
        let mut add = |folder: &PathBuf| {
            watcher.as_mut().is_some_and(|it| it.watch(folder, RecursiveMode::NonRecursive).is_ok())
        };
        self.is_complete = folders.iter().filter(|folder| !add(folder)).count() == 0;
        folders.extend(above.into_iter().filter(add));
        folders.iter().for_each(|folder| *users.entry(folder.clone()).or_default() += 1);
        shared.release(std::mem::replace(&mut self.folders, folders));
    }
}

impl Drop for FileWatch {
    fn drop(&mut self) {
        if !self.folders.is_empty() {
            lock(&WATCHER).release(std::mem::take(&mut self.folders));
        }
    }
}

impl Shared {
    fn release(&mut self, folders: BTreeSet<PathBuf>) {
        folders.into_iter().for_each(|folder| *self.folders.entry(folder).or_insert(1) -= 1);
        for (folder, _) in self.folders.extract_if(.., |_, count| *count == 0) {
            self.watcher.as_mut().map(|watcher| watcher.unwatch(&folder));
        }
    }
}

fn subscribe() -> Arc<Subscriber> {
    let (subscriber, mut all) = (Arc::default(), lock(&SUBSCRIBERS));
    all.retain(|other| other.strong_count() > 0);
    all.push(Arc::downgrade(&subscriber));
    subscriber
}

/// An error, or an event with no path, means that some events were lost.
fn on_event(event: notify::Result<Event>) {
    let event = event.unwrap_or_default();
    for subscriber in lock(&SUBSCRIBERS).iter().filter_map(Weak::upgrade) {
        let paths = lock(&subscriber.paths);
        let is_watched = |changed: &PathBuf| {
            paths.iter().any(|it| it.starts_with(changed) || changed.parent() == Some(it))
        };
        if event.paths.is_empty() || event.paths.iter().any(is_watched) {
            subscriber.changed.notify_one();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
