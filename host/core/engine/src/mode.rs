//! A session's mode: whether its messages go to the agent, and with which autonomy.

use cas_api::{Autonomy, Error, Mode, Outcome, Prompt};
use cas_store as store;

use crate::{Services, desk::Transaction, session::Session};

/// The autonomy of a message that names none, before the policy has its say. A message that
/// `continues` the conversation gets no more than the last one that did name one.
pub fn usual_autonomy(own: &store::Session, parts: &Services, continues: bool) -> Autonomy {
    let level = own.autonomy.unwrap_or(parts.settings.autonomy);
    own.last_autonomy.filter(|_| continues).map_or(level, |last| last.min(level))
}

/// The mode as clients show it.
pub fn current(own: &store::Session, parts: &Services) -> Mode {
    let allowed = parts.policy.autonomy(usual_autonomy(own, parts, true), false);
    Mode { agent: own.agent, autonomy: allowed.unwrap_or(Autonomy::Suggest) }
}

/// Sends a message that continues the conversation to the agent, if the session is in agent mode.
pub fn direct(prompt: &mut Prompt, session: &Session) -> Result<(), Error> {
    prompt.agent |=
        prompt.history && !prompt.workbench && session.glance(|_, own| Ok(own.agent))?;
    Ok(())
}

/// What follows a task is most likely about it, so the session goes into agent mode.
pub async fn follow_task(prompt: &Prompt, session: &Session) -> Result<(), Error> {
    let (named, continues) = (prompt.autonomy, prompt.history);
    let last = move |own: &store::Session| named.or(own.last_autonomy.filter(|_| continues));
    if session.glance(|_, own| Ok(own.agent && own.last_autonomy == last(own)))? {
        return Ok(());
    }
    let follow = move |desk: &mut Transaction| {
        (desk.session.agent, desk.session.last_autonomy) = (true, last(&desk.session));
        Ok(())
    };
    session.write(follow).await
}

/// Changes what is given, and says what then holds. It fails if the policy forbids the autonomy.
pub fn set(
    desk: &mut Transaction,
    parts: &Services,
    agent: Option<bool>,
    autonomy: Option<Autonomy>,
) -> Result<Outcome, Error> {
    if let Some(level) = autonomy {
        parts.policy.autonomy(level, true)?;
        (desk.session.autonomy, desk.session.last_autonomy) = (Some(level), None);
    }
    desk.session.agent = agent.unwrap_or(desk.session.agent);
    let level = current(&desk.session, parts).autonomy;
    let text = match agent {
        Some(true) => format!("Messages go to the agent, which {}.", level.meaning()),
        Some(false) => "Messages go to the workbench.".into(),
        None => format!("{level}: the agent {}", level.meaning()),
    };
    Ok(Outcome::Text { text })
}
