//! Asks the advisor plugins for notes to add to the prompt.

use cas_api::Error;
use cas_ports::{AdviceRequest, Advisor};
use cas_store::Tab;

use crate::{
    plugins::host::{PluginHost, run_plugin},
    turn::Turn,
};

const MOST_NOTE_BYTES: usize = 1000;

/// Puts each advisor's note before the user's words, where it keeps the cached prefix valid. If an
/// advisor fails, the user is told and the message is sent without its note.
pub async fn advise(
    turn: &Turn,
    request: &mut String,
    action: &'static str,
    tab: Option<&Tab>,
    message: &str,
) {
    let (services, kind) = (turn.services.clone(), tab.map(|tab| tab.kind));
    let language = tab.and_then(|tab| tab.language.clone());
    let advice_request = AdviceRequest { action, kind, language, message: message.to_owned() };
    for advisor in &services.advisors {
        match consult(turn, &**advisor, advice_request.clone()).await {
            Ok(Some(note)) => {
                let note = note[..note.floor_char_boundary(MOST_NOTE_BYTES)].trim();
                *request = format!("{note}\n\n{request}");
            }
            Err(error) if !turn.cancel.is_cancelled() => {
                turn.notice(format!("{error}\nThe message went without that plugin's note."))
            }
            _ => {}
        }
    }
}

async fn consult(
    turn: &Turn,
    advisor: &dyn Advisor,
    advice_request: AdviceRequest,
) -> Result<Option<String>, Error> {
    let mut host = PluginHost::new(turn, advisor.plugin(), Vec::new(), None);
    let note = run_plugin(turn, &mut host, |link| advisor.advise(advice_request, link)).await?;
    turn.advisor_changes.lock().push(host.changes);
    Ok(note)
}
