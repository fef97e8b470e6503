//! The libFuzzer binary. `CAS_FUZZ` names its target, so that all of them take one link.

#![no_main]

use std::{env, sync::LazyLock};

use cas_fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = env::var("CAS_FUZZ").unwrap_or_default();
    let found = TARGETS.iter().find(|(name, _)| *name == wanted);
    found.expect("CAS_FUZZ must name a folder of fuzz/seeds").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| (*TARGET)(bytes));
