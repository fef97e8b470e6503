//! The one gate that every effect of a plugin passes.
//!
//! A plugin may do what every [`Layer`] allows: its manifest and the user's grant. [`decide`] is a
//! pure function of those layers, and [`Gate`] adds the record of what it decided.

mod audit;
mod decide;

use std::sync::Arc;

pub use audit::Audit;
use cas_signing::Rights;
pub use decide::{Effect, Layer, decide};

const MAX_EFFECT_BYTES: usize = 1000;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{plugin} may not {effect}: {layer} does not allow it")]
pub struct Denial {
    plugin: String,
    effect: String,
    layer: String,
    /// What would get past that layer.
    pub remedy: Option<String>,
}

pub struct Gate {
    plugin: String,
    layers: Vec<Layer>,
    effective: Rights,
    audit: Arc<Audit>,
}

impl Gate {
    pub fn new(plugin: &str, request: Layer, limits: Vec<Layer>, audit: Arc<Audit>) -> Self {
        let effective = limits
            .iter()
            .fold(request.rights.clone(), |rights, layer| rights.within(&layer.rights));
        let layers = [request].into_iter().chain(limits).collect();
        Self { plugin: plugin.to_owned(), layers, effective, audit }
    }

    pub fn check(&self, effect: &Effect) -> Result<(), Denial> {
        let refuser = decide(&self.layers, effect).err();
        // Its words are the plugin's, and may be of any length.
        let mut effect = effect.to_string();
        effect.truncate(effect.floor_char_boundary(MAX_EFFECT_BYTES));
        self.audit.record(&self.plugin, &effect, refuser.map(|layer| &*layer.name));
        refuser.map_or(Ok(()), |layer| {
            Err(Denial {
                plugin: self.plugin.clone(),
                effect,
                layer: layer.name.clone(),
                remedy: layer.remedy.clone(),
            })
        })
    }

    /// What every layer allows.
    pub fn rights(&self) -> &Rights {
        &self.effective
    }
}
