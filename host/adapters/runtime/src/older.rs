//! The earlier released versions of WIT packages. Each file here converts one to the newest, so the
//! rest of the host knows only that.

pub mod command_0_1;
pub mod intent_0_1;
pub mod project_0_1;
pub mod tool_0_1;
