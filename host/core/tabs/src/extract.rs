//! Takes the content of a tab out of a model's reply. Where two readings are possible it refuses,
//! because the wrong one would cost the user part of their text.

pub mod code;
pub mod fences;
pub mod lines;
pub mod patch;
pub mod preview;
pub mod prose;
pub mod task;
pub mod whole_file;
