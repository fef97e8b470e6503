//! The user's time zone. `std::time::SystemTime` has the time itself.

capability!(
    "cas:sdk/uses-zone",
    "package cas:sdk; world uses-zone { import cas:types/types@0.1.0; import cas:time/zone@0.1.0; }"
);

pub use bindings::cas::time::zone::utc_offset;
