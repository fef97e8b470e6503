//! A session's own choice of provider and reasoning effort.

use cas_api::Error;
use cas_ports::{ModelSource, Services};
use cas_store::ProviderChoice;

use crate::session::Session;

/// Returns the session's choice, which is empty if it has none or if that has lapsed.
pub fn choice(session: &Session, services: &Services) -> Result<ProviderChoice, Error> {
    let selection = services.providers.selection().to_owned();
    let stored = session.read_now(|_, own| Ok(own.provider.clone()))?;
    Ok(stored
        .filter(|it| it.selection == selection)
        .unwrap_or(ProviderChoice { selection, ..Default::default() }))
}

/// Returns the provider that the session's requests go to.
pub fn current(session: &Session, services: &Services) -> ModelSource {
    let chosen = choice(session, services).and_then(|choice| match choice {
        ProviderChoice { name: None, effort: None, .. } => Ok(services.model.clone()),
        ProviderChoice { name, effort, .. } => {
            services.providers.get(name.as_deref(), effort.as_deref())
        }
    });
    // The user may have left the default provider so that it sees nothing, so it never stands in.
    chosen.unwrap_or_else(|error| ModelSource { provider: Err(error), ..services.model.clone() })
}
