//! The settings that a project carries in `.cas/config.toml`.

use std::{path::Path, sync::Arc};

use cas_api::{Autonomy, Error};
use cas_text::hosts::HostPattern;

use crate::SpendingCaps;

/// Returns the settings for a session in this directory, if it has any. It may block.
pub type ProjectSettingsReader =
    Arc<dyn Fn(&Path) -> Result<Option<ProjectSettings>, Error> + Send + Sync>;

#[derive(Default)]
pub struct ProjectSettings {
    /// The SHA-256 of the file, in hexadecimal. The user's consent is for this content.
    pub digest: String,
    pub autonomy: Option<Autonomy>,
    pub max_rounds: Option<usize>,
    pub command_seconds: Option<u32>,
    pub spending: SpendingCaps,
    pub allow: Vec<String>,
    /// Each pattern with the text that it was written as.
    pub hosts: Vec<(String, HostPattern)>,
    pub read: Vec<String>,
    pub write: Vec<String>,
    /// The keys in the file that a project cannot set.
    pub ignored: Vec<String>,
}
