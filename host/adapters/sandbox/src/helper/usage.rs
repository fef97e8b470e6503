//! Measures the total memory, threads and disk space that a run uses. An unprivileged user cannot
//! have the kernel limit those totals, so the warden polls several times a second.

use std::{
    collections::HashMap, fs, os::unix::fs::MetadataExt, path::PathBuf, thread::sleep,
    time::Duration,
};

use cas_ports::Exceeded;

use crate::Limits;

const INTERVAL: Duration = Duration::from_millis(100);
/// A run that has used more than this much of a disk is stopped when less than this is free.
const DISK_RESERVE: u64 = 512 << 20;

pub struct Process {
    id: u32,
    parent: u32,
    pub name: String,
    threads: u64,
    resident_bytes: u64,
    pub has_ended: bool,
}

/// Parses `/proc/PID/stat`. See `proc_pid_stat(5)` for the fields.
fn process(entry: fs::DirEntry) -> Option<Process> {
    let id = entry.file_name().to_str()?.parse().ok()?;
    let stat = fs::read(entry.path().join("stat")).ok()?;
    // A process chooses its own name, which may contain parentheses.
    let stat = String::from_utf8_lossy(&stat);
    let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
    let fields = Vec::from_iter(fields.split_whitespace());
    let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
    Some(Process {
        id,
        parent: number(4)? as u32,
        name: name.into(),
        threads: number(20)?,
        resident_bytes: number(24)? * rustix::param::page_size() as u64,
        has_ended: fields[0] == "Z",
    })
}

fn all_processes() -> impl Iterator<Item = Process> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(process)
}

pub fn children() -> impl Iterator<Item = u32> {
    all_processes().filter(|it| it.parent == std::process::id()).map(|it| it.id)
}

pub fn descendants() -> Vec<Process> {
    let mut by_parent = HashMap::<_, Vec<_>>::new();
    all_processes().for_each(|process| by_parent.entry(process.parent).or_default().push(process));
    let (mut all, mut waiting) = (Vec::new(), vec![std::process::id()]);
    while let Some(parent) = waiting.pop() {
        let children = by_parent.remove(&parent).unwrap_or_default();
        waiting.extend(children.iter().map(|child| child.id));
        all.extend(children);
    }
    all
}

/// Returns the sum, in bytes, of the named kB fields of a `/proc` file.
fn bytes_in(file: &str, fields: &[&str]) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let size = |line: &str| {
        let value = fields.iter().find_map(|field| line.strip_prefix(field)?.strip_prefix(':'))?;
        value.trim().strip_suffix(" kB")?.parse::<u64>().ok()
    };
    Some(text.lines().filter_map(size).sum::<u64>() << 10)
}

/// Returns whether the processes exceed `limit`. RSS is cheap to read but counts mapped files and
/// shared pages too often, so the slow, exact PSS is read only to confirm it.
fn uses_more_memory(processes: &[Process], shared_at_start: u64, limit: u64) -> bool {
    let resident: u64 = processes.iter().map(|it| it.resident_bytes).sum();
    let exact = |field| {
        let bytes = |it: &Process| bytes_in(&format!("/proc/{}/smaps_rollup", it.id), &[field]);
        processes.iter().filter_map(bytes).sum::<u64>()
    };
    resident + shared_bytes().saturating_sub(shared_at_start) > limit
        && exact("Pss_Anon") + exact("Pss_Shmem").max(bytes_in_memory_files(processes)) > limit
}

/// Returns the shared memory in use on the whole machine.
fn shared_bytes() -> u64 {
    bytes_in("/proc/meminfo", &["Shmem"]).unwrap_or(0)
}

/// Returns the size of the run's memfds and `/dev/shm`, which use memory even when not mapped.
fn bytes_in_memory_files(processes: &[Process]) -> u64 {
    let open = processes.iter().flat_map(|it| fs::read_dir(format!("/proc/{}/fd", it.id)));
    let open = open.flatten().flatten().map(|entry| entry.path());
    let nameless = open
        .filter(|it| it.read_link().is_ok_and(|it| it.to_string_lossy().starts_with("/memfd:")));
    let sizes = nameless.flat_map(fs::metadata).map(|about| (about.ino(), about.blocks() * 512));
    // /dev/shm is private to the run only with namespaces, where the warden is process 1.
    let own = rustix::fs::statvfs("/dev/shm").ok().filter(|_| std::process::id() == 1);
    HashMap::<_, _>::from_iter(sizes).values().sum::<u64>()
        + own.map_or(0, |it| (it.f_blocks - it.f_bfree) * it.f_frsize)
}

/// Counts the connections in this network namespace that found no route or no listener.
pub fn failed_connections() -> Option<u64> {
    let counted =
        |name: &str| ["OutNoRoutes", "AttemptFails", "NoPorts"].iter().any(|it| name.ends_with(it));
    let number = |text: &str| text.parse::<u64>().unwrap_or(0);
    // For IPv4 a line of names comes before each line of numbers. For IPv6 a line has one of each.
    let ipv4 = fs::read_to_string("/proc/net/snmp").ok()?;
    let ipv6 = fs::read_to_string("/proc/net/snmp6").unwrap_or_default();
    let tables = ipv4.lines().step_by(2).zip(ipv4.lines().skip(1).step_by(2));
    let fields = tables.flat_map(|(names, numbers)| names.split(' ').zip(numbers.split(' ')));
    let fields = fields.chain(ipv6.lines().filter_map(|line| line.split_once('\t')));
    Some(fields.filter(|it| counted(it.0.trim())).map(|it| number(it.1.trim())).sum())
}

/// Polls a run's resource usage against its limits.
pub struct Meter {
    limits: Limits,
    shared_at_start: u64,
    /// A folder on each disk that the run can write to, and the free bytes there at the start.
    disks: Vec<(PathBuf, u64)>,
}

fn free_bytes(folder: &PathBuf) -> Option<u64> {
    rustix::fs::statvfs(folder).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

impl Meter {
    pub fn start(limits: Limits, writable: impl Iterator<Item = PathBuf>) -> Self {
        let disk = |folder: PathBuf| {
            let about = rustix::fs::stat(&folder).ok().filter(|_| folder.is_dir())?;
            free_bytes(&folder).map(|free| (about.st_dev, (folder, free)))
        };
        let disks = HashMap::<_, _>::from_iter(writable.filter_map(disk));
        Self { limits, shared_at_start: shared_bytes(), disks: disks.into_values().collect() }
    }

    /// Blocks until the run exceeds a limit, and returns that limit.
    pub fn wait(self) -> Exceeded {
        let Limits { memory_mib, processes: most_processes, disk_mib } = self.limits;
        let usual_memory = || bytes_in("/proc/meminfo", &["MemTotal"]).map(|all| all / 4 * 3);
        let memory = memory_mib.map(|mib| u64::from(mib.get()) << 20).or_else(usual_memory);
        loop {
            sleep(INTERVAL);
            let processes = descendants();
            if processes.iter().map(|it| it.threads).sum::<u64>() > most_processes.get().into() {
                return Exceeded::Processes(most_processes.get());
            } else if let Some(limit) = memory
                && uses_more_memory(&processes, self.shared_at_start, limit)
            {
                return Exceeded::MemoryMib((limit >> 20) as u32);
            }
            for (folder, at_start) in &self.disks {
                let free = free_bytes(folder).unwrap_or(*at_start);
                let taken = at_start.saturating_sub(free);
                if taken >= u64::from(disk_mib.get()) << 20 {
                    return Exceeded::DiskMib(disk_mib.get());
                } else if taken > DISK_RESERVE && free < DISK_RESERVE {
                    return Exceeded::FreeDisk;
                }
            }
        }
    }
}
