//! The values of the manifest's `[[settings]]`.

capability!(
    "cas:sdk/uses-settings",
    "package cas:sdk; world uses-settings { import cas:types/types@0.1.0; import cas:plugin/settings@0.1.0; }"
);

/// Returns the settings as a type of the plugin's own, whose fields have the settings' names.
pub fn all<T: serde::de::DeserializeOwned>() -> Result<T, crate::Error> {
    serde_json::from_str(&bindings::cas::plugin::settings::all()).map_err(|cause| {
        crate::Error::invalid(format!("the settings do not fit their type: {cause}"))
    })
}
