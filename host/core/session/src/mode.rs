//! A session's mode: whether its messages go to the agent, and with which autonomy.

use cas_api::{Autonomy, Error, Mode, Outcome};
use cas_ports::Services;
use cas_store as store;
use cas_tabs::transaction::Transaction;

/// Returns the autonomy for a message that sets none, before the policy limits it. A message that
/// `continues` the conversation gets no more than the last message that did set one.
pub fn usual_autonomy(own: &store::Session, services: &Services, continues: bool) -> Autonomy {
    let level = own.autonomy.unwrap_or(services.settings.autonomy);
    own.last_autonomy.filter(|_| continues).map_or(level, |last| last.min(level))
}

/// Returns the mode as clients show it, with the autonomy that the policy allows.
pub fn current(own: &store::Session, services: &Services) -> Mode {
    let allowed = services.policy.autonomy(usual_autonomy(own, services, true), false);
    Mode { agent: own.agent, autonomy: allowed.unwrap_or(Autonomy::Suggest) }
}

/// Sets the given parts of the mode and describes the result. Fails if the policy forbids the level.
pub fn set(
    tx: &mut Transaction,
    services: &Services,
    agent: Option<bool>,
    autonomy: Option<Autonomy>,
) -> Result<Outcome, Error> {
    if let Some(level) = autonomy {
        services.policy.autonomy(level, true)?;
        (tx.session.autonomy, tx.session.last_autonomy) = (Some(level), None);
    }
    tx.session.agent = agent.unwrap_or(tx.session.agent);
    let level = current(&tx.session, services).autonomy;
    let text = match agent {
        Some(true) => format!("Messages go to the agent, which {}.", level.meaning()),
        Some(false) => "Messages go to the workbench.".into(),
        None => format!("{level}: the agent {}", level.meaning()),
    };
    Ok(Outcome::Text { text })
}
