//! Gives tools and arguments names that every provider accepts.

use cas_ports::{OfferedTool, Toolbox};
use sha2::{Digest, Sha256};

const LONGEST_NAME: usize = 64;

/// Replaces the characters that some provider rejects, and cuts the name to the shortest limit.
pub fn plain_name(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = name.chars().map(plain).take(LONGEST_NAME).collect();
    if name.is_empty() { "_".into() } else { name }
}

/// Returns a name that providers accept. A changed one ends in a hash, so that names stay distinct.
pub fn unique_plain_name(whole: &str) -> String {
    match plain_name(whole) {
        plain if plain == whole => plain,
        plain => format!("{plain:.55}_{}", hex::encode(&Sha256::digest(whole)[..4])),
    }
}

/// Returns a tool's name with that of its plugin or server before it.
pub fn qualified(owner: &str, tool: &str) -> String {
    unique_plain_name(&format!("{}__{tool}", plain_name(owner)))
}

/// Returns each tool of a server, with the name that the model knows it by.
pub fn server_tool_names(server: &dyn Toolbox) -> impl Iterator<Item = (String, &OfferedTool)> {
    server.tools().iter().map(|offered| (qualified(server.name(), &offered.tool.name), offered))
}
