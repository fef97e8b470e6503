//! The advisors' notes for the model.

use std::pin::pin;

use cas_api::Error;
use cas_ports::{AdviceRequest, Advisor};
use cas_store::Tab;
use tokio::sync::mpsc::unbounded_channel;

use super::{Turn, brief::Brief, command::Changes};

const MOST_NOTE_BYTES: usize = 1000;

impl Turn {
    /// A note goes before the user's words and not in the system prompt, so that a new one costs no
    /// cached prefix. A message is worth more than a note, so a failure is only told.
    pub(super) async fn advise(
        &mut self,
        brief: &mut Brief,
        action: &'static str,
        tab: Option<&Tab>,
        message: &str,
    ) {
        let (parts, kind) = (self.parts.clone(), tab.map(|tab| tab.kind));
        let language = tab.and_then(|tab| tab.language.clone());
        let advice_request = AdviceRequest { action, kind, language, message: message.to_owned() };
        for advisor in &parts.advisors {
            match self.consult(&**advisor, advice_request.clone()).await {
                Ok(Some(note)) => {
                    let note = note[..note.floor_char_boundary(MOST_NOTE_BYTES)].trim();
                    brief.request = format!("{note}\n\n{}", brief.request);
                }
                Err(error) if !self.cancel.is_cancelled() => {
                    self.notice(format!("{error}\nThe message went without that plugin's note."))
                }
                _ => {}
            }
        }
    }

    async fn consult(
        &mut self,
        advisor: &dyn Advisor,
        advice_request: AdviceRequest,
    ) -> Result<Option<String>, Error> {
        let (session, phrases) = (self.session.clone(), self.parts.phrases.clone());
        let mut changes = Changes::new(advisor.plugin(), session, phrases, Vec::new(), None);
        let ((sink, mut needs), cancel) = (unbounded_channel(), self.cancel.clone());
        let mut advising = pin!(advisor.advise(advice_request, sink));
        let note = loop {
            tokio::select! {
                biased;
                () = cancel.cancelled() => return Err(Error::cancelled()),
                Some(need) = needs.recv() => self.serve(need, &mut changes, &mut None).await,
                note = &mut advising => break note?,
            }
        };
        self.learnt.push(changes);
        Ok(note)
    }
}
