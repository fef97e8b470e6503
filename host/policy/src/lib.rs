//! The one gate that every effect of a plugin passes.
//!
//! A plugin may do what every [`Layer`] allows: its manifest and the user's grant. [`decide`] is a
//! pure function of those layers, and [`Gate`] adds the record of what it decided.

mod audit;
mod decide;

use std::sync::Arc;

pub use audit::Audit;
use cas_signing::{Capabilities, PluginName, RunRights, VerifiedPackage};
pub use decide::{Effect, Layer, decide};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{plugin} may not {effect}: {layer} does not allow it")]
pub struct Denial {
    plugin: PluginName,
    effect: String,
    layer: &'static str,
}

pub struct Gate {
    plugin: PluginName,
    layers: [Layer; 2],
    audit: Arc<Audit>,
}

impl Gate {
    pub fn new(package: &VerifiedPackage, granted: Capabilities, audit: Arc<Audit>) -> Self {
        let manifest = package.manifest();
        let layers = [
            Layer { name: "its manifest", rights: manifest.capabilities.clone() },
            Layer { name: "its grant", rights: granted },
        ];
        Self { plugin: manifest.name.clone(), layers, audit }
    }

    pub fn check(&self, effect: &Effect) -> Result<(), Denial> {
        let refuser = decide(&self.layers, effect).err().map(|layer| layer.name);
        self.audit.record(&self.plugin, effect, refuser);
        refuser.map_or(Ok(()), |layer| {
            Err(Denial { plugin: self.plugin.clone(), effect: effect.to_string(), layer })
        })
    }

    /// The paths and variables that every layer lets a run have.
    pub fn run_rights(&self) -> RunRights {
        let [first, others @ ..] = &self.layers;
        let mut rights = first.rights.run.clone();
        for Layer { rights: Capabilities { run, .. }, .. } in others {
            rights.programs.retain(|name| run.programs.contains(name));
            rights.toolchains.retain(|path| run.toolchains.contains(path));
            rights.env.retain(|name| run.env.contains(name));
            rights.installs.retain(|marker, entries| run.installs.get(marker) == Some(entries));
        }
        rights
    }
}
