//! `[[servers]]`: the MCP servers that a plugin brings.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    checks::{check_variable, check_word},
    is_default,
};
use crate::Right;

const MAX_PLACE_BYTES: usize = 2000;

/// An MCP server. The keys mean what they do under `[mcp.NAME]` in the user's configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ServerEntry {
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<Url>,
    #[serde(skip_serializing_if = "is_default")]
    pub secret: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub header: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub command: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub variables: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub network: bool,
}

impl ServerEntry {
    fn place(&self) -> String {
        self.url.as_ref().map_or_else(|| self.command.join(" "), Url::to_string)
    }

    /// Returns the right to offer the server at all.
    pub fn right(&self) -> Right {
        Right::Server(format!("{}@{}", self.name, self.place()))
    }

    pub fn secret_right(&self) -> Option<Right> {
        let origin = self.url.as_ref()?.origin().ascii_serialization();
        Some(Right::Secret(format!("{}@{origin}", self.secret.as_ref()?)))
    }

    pub(crate) fn rights(&self) -> impl Iterator<Item = Right> {
        let network = self.network.then(|| Right::ServerNetwork(self.name.clone()));
        let variables = self.variables.iter().cloned().map(Right::Variable);
        [self.right()].into_iter().chain(network).chain(self.secret_right()).chain(variables)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let (Self { name, url, command, .. }, place) = (self, self.place());
        // Other tools' hooks and agents know a server's tools by this name, so it keeps their spelling.
        check_word(&name.to_ascii_lowercase().replace('_', "-"), "the server name")?;
        self.variables.iter().chain(&self.secret).try_for_each(|name| check_variable(name))?;
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
        if url.is_some() != command.is_empty() || !url.iter().all(is_web) {
            Err(format!("the server `{name}` needs either an http or https `url`, or a `command`"))
        } else if url.is_none() && place.starts_with("http") && place.contains("://") {
            Err(format!("the `command` of the server `{name}` looks like an address"))
        } else if place.len() > MAX_PLACE_BYTES || place.contains(char::is_control) {
            Err(format!("the server `{name}` must be one line of at most {MAX_PLACE_BYTES} bytes"))
        } else {
            Ok(())
        }
    }
}
