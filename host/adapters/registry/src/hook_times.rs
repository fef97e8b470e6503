//! How long each plugin's hooks have taken, added up over all processes of this user.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::PathBuf,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::PluginRegistry;

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

/// The times by plugin, and then by the hook's right, such as `steer:tool-call`.
pub type Times = BTreeMap<String, BTreeMap<String, HookTime>>;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct HookTime {
    pub calls: u64,
    pub total_micros: u64,
    pub longest_micros: u64,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    plugins: Times,
}

impl HookTime {
    fn add(&mut self, more: Self) {
        self.calls = self.calls.saturating_add(more.calls);
        self.total_micros = self.total_micros.saturating_add(more.total_micros);
        self.longest_micros = self.longest_micros.max(more.longest_micros);
    }

    pub fn words(&self) -> String {
        let time = |micros| format!("{:.1?}", Duration::from_micros(micros));
        let (total, longest) = (time(self.total_micros), time(self.longest_micros));
        match self.calls {
            0 => "not called yet".into(),
            1 => format!("1 call, {total}"),
            calls => {
                let mean = time(self.total_micros / calls);
                format!("{calls} calls, {total} in all, {mean} each, {longest} at most")
            }
        }
    }
}

/// Reads the times. They are only statistics, so a damaged file counts as empty.
fn read(file: &File) -> Times {
    let mut bytes = Vec::new();
    let _ = file.take(MAX_BYTES).read_to_end(&mut bytes);
    let stored = serde_json::from_slice::<Stored>(&bytes).ok();
    stored.filter(|it| it.format == FORMAT).map(|it| it.plugins).unwrap_or_default()
}

fn merge(all: &mut Times, more: Times) {
    for (plugin, hooks) in more {
        let own = all.entry(plugin).or_default();
        hooks.into_iter().for_each(|(right, time)| own.entry(right).or_default().add(time));
    }
}

impl PluginRegistry {
    fn hook_times_file(&self) -> PathBuf {
        self.options.home.join("cache/hook-times.json")
    }

    pub(crate) fn note_hook_time(&self, plugin: &str, right: String, time: Duration) {
        let micros = time.as_micros() as u64;
        let mut all = self.hook_times.lock();
        let own = all.entry(plugin.to_owned()).or_default().entry(right).or_default();
        own.add(HookTime { calls: 1, total_micros: micros, longest_micros: micros });
    }

    /// Adds this process's new times to the stored ones.
    pub(crate) fn save_hook_times(&self) -> io::Result<()> {
        if !self.options.keeps_hook_times || self.hook_times.lock().is_empty() {
            return Ok(());
        }
        let path = self.hook_times_file();
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        file.lock()?;
        let mut plugins = read(&file);
        merge(&mut plugins, std::mem::take(&mut *self.hook_times.lock()));
        let bytes = serde_json::to_vec(&Stored { format: FORMAT, plugins })?;
        file.rewind()?;
        file.write_all(&bytes)?;
        file.set_len(bytes.len() as u64)
    }

    pub(crate) fn hook_times(&self, plugin: &str) -> BTreeMap<String, HookTime> {
        let file = File::open(self.hook_times_file()).ok().filter(|it| it.lock_shared().is_ok());
        let mut all = file.as_ref().map(read).unwrap_or_default();
        merge(&mut all, self.hook_times.lock().clone());
        all.remove(plugin).unwrap_or_default()
    }
}
