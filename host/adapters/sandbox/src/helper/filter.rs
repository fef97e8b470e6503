//! The seccomp filters, which deny the system calls that path rules and namespaces do not cover.

use std::collections::BTreeMap;

use libc::c_long;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

/// The `libc` crate lacks these on some processors. Their numbers are the same on all.
pub const SYS_FCHMODAT2: c_long = 452;
pub const SYS_SETXATTRAT: c_long = 463;

const NEVER: &[c_long] = &[
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    libc::SYS_unshare,
    libc::SYS_setns,
    libc::SYS_mount,
    libc::SYS_open_by_handle_at,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
    // The user's kernel keyrings.
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    // io_uring can open a socket without calling `socket`.
    libc::SYS_io_uring_setup,
];

/// Calls that Landlock does not keep from the user's files and processes. They need namespaces.
const ONLY_ISOLATED: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    SYS_SETXATTRAT,
    466, // removexattrat
    469, // file_setattr
    libc::SYS_inotify_add_watch,
    libc::SYS_ioprio_set,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];
#[cfg(target_arch = "x86_64")]
const ONLY_ISOLATED_LEGACY: &[c_long] = &[
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const ONLY_ISOLATED_LEGACY: &[c_long] = &[];

const ONLY_ON_ITSELF: [c_long; 5] = [
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];

const X32_CALLS_FROM: u32 = 0x4000_0000;
const SOCKET_TYPE_BITS: u64 = 0xf;

/// Installs the filters. `sockets_guarded` means that Unix sockets cannot reach outside the run.
pub fn apply(
    isolated: bool,
    network: bool,
    sockets_guarded: bool,
) -> Result<(), seccompiler::Error> {
    let argument = |index, test, value: libc::c_int| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
    };
    let mut denied: BTreeMap<_, _> = NEVER.iter().map(|&call| (call, Vec::new())).collect();
    if !isolated {
        let unguarded = ONLY_ISOLATED.iter().chain(ONLY_ISOLATED_LEGACY);
        denied.extend(unguarded.map(|&call| (call, Vec::new())));

        // Deny changes to the limits and priorities of any process but the caller (pid 0).
        let on_others = |index| SeccompRule::new(vec![argument(index, SeccompCmpOp::Ne, 0)?]);
        for call in ONLY_ON_ITSELF {
            denied.insert(call, vec![on_others(0)?]);
        }
        denied.insert(libc::SYS_setpriority, vec![on_others(0)?, on_others(1)?]);
    }

    let new_user = SeccompCmpOp::MaskedEq(libc::CLONE_NEWUSER as u64);
    let nests = SeccompRule::new(vec![argument(0, new_user, libc::CLONE_NEWUSER)?])?;
    denied.insert(libc::SYS_clone, vec![nests]);

    let mut families = Vec::new();
    if network || isolated {
        families.extend([libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]);
    }
    if sockets_guarded {
        families.push(libc::AF_UNIX);
    } else {
        // One end of a datagram pair can send to any named socket. SOCK_RAW means datagram here.
        let of_type = |kind| {
            SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(SOCKET_TYPE_BITS), kind)?])
        };
        let datagrams = vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?];
        denied.insert(libc::SYS_socketpair, datagrams);
    }
    let others = families.iter().map(|&family| argument(0, SeccompCmpOp::Ne, family));
    let others = others.collect::<Result<Vec<_>, _>>()?;
    let rules = if others.is_empty() { Vec::new() } else { vec![SeccompRule::new(others)?] };
    denied.insert(libc::SYS_socket, rules);

    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let machine = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(denied, SeccompAction::Allow, refuse, machine)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?;
    seccompiler::apply_filter(&unknown_calls())
}

/// Builds a filter that returns ENOSYS for two ways around the main one: x32 system call numbers,
/// and `clone3`, whose flags a filter cannot read. The C library then falls back to `clone`.
fn unknown_calls() -> BpfProgram {
    let step = |code: u32, jt, jf, k| sock_filter { code: code as u16, jt, jf, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 2, 0, X32_CALLS_FROM),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, 0, libc::SYS_clone3 as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, 0, libc::SECCOMP_RET_ALLOW),
        step(libc::BPF_RET | libc::BPF_K, 0, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}
