//! The default configuration, embedded from `defaults.toml`.

use std::collections::BTreeMap;

use cas_api::{Code, Error, YesNoWords};
use cas_ports::{Obstacles, Patterns, Prompts};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defaults {
    pub provider: String,
    pub relays: BTreeMap<String, Vec<String>>,
    pub prompts: Prompts,
    pub obstacles: Obstacles,
    pub patterns: Patterns,
    pub answers: YesNoWords,
    pub shell: ShellDefaults,
}

/// The default settings of the agent's shell. `defaults.toml` documents each field.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ShellDefaults {
    /// For each OS family, the candidate shell programs and their leading arguments.
    pub programs: BTreeMap<String, [Vec<String>; 2]>,
    pub variables: Vec<String>,
    pub toolchains: Vec<String>,
    pub unsearched: Vec<String>,
    pub build_folders: Vec<String>,
    pub ignored_build_folders: Vec<String>,
    pub host_groups: Vec<Vec<String>>,
    pub caches: BTreeMap<String, String>,
    pub tool: String,
    pub read_tool: String,
    pub read_plainly: String,
    pub write_tool: String,
    pub write_content: String,
    pub simple_edit_tools: Vec<String>,
    pub basic_tools: Vec<String>,
    pub advanced_tools: Vec<String>,
    pub harmless: Vec<String>,
    pub risky_options: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub locations: BTreeMap<String, Vec<String>>,
    pub installs: BTreeMap<String, Vec<String>>,
}

impl Defaults {
    pub fn load() -> Result<Self, Error> {
        toml::from_str(include_str!("../defaults.toml"))
            .map_err(|cause| Error::failed(Code::Bug, cause))
    }
}
