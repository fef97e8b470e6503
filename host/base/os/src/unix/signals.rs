//! Delays termination signals so that they cannot interrupt a write.
#![allow(unsafe_code, reason = "no library tells or restores what a signal does")]

use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicI32, Ordering},
};

const ENDING: [libc::c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];

/// The number of writes in progress.
static WRITES: Mutex<usize> = Mutex::new(0);
static POSTPONED: AtomicI32 = AtomicI32::new(0);

extern "C" fn postpone(signal: libc::c_int) {
    POSTPONED.store(signal, Ordering::SeqCst);
}

fn handler_of(signal: libc::c_int) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction
    }
}

/// Returns whether cas was started with SIGHUP ignored, as under `nohup`.
pub fn ignores_hang_up() -> bool {
    handler_of(libc::SIGHUP) == libc::SIG_IGN
}

/// Runs `write`, and delays until it returns any signal that would kill the process. Signals that
/// cas handles or ignores are not affected.
pub fn uninterrupted<T>(write: impl FnOnce() -> T) -> T {
    let ours = postpone as *const () as libc::sighandler_t;
    let exchange = |old, new| {
        for signal in ENDING.into_iter().filter(|signal| handler_of(*signal) == old) {
            // SAFETY: the new handler is the default one, or `postpone`, which only stores a number.
            unsafe { libc::signal(signal, new) };
        }
    };
    let count = || WRITES.lock().unwrap_or_else(PoisonError::into_inner);
    *count() += 1;
    exchange(libc::SIG_DFL, ours);
    let result = write();
    let mut writes = count();
    *writes -= 1;
    if *writes == 0 {
        exchange(ours, libc::SIG_DFL);
        let signal = POSTPONED.swap(0, Ordering::SeqCst);
        // A handler that was installed meanwhile also calls `postpone`, and has handled the signal.
        if signal != 0 && handler_of(signal) == libc::SIG_DFL {
            let _ = signal_hook::low_level::raise(signal);
        }
    }
    result
}
