//! What a message may show the model. Credentials are masked, and a secret tab takes a yes.

use std::borrow::Cow;

use cas_api::{Code, Error, Selection};
use cas_store::Tab;
use cas_text::credentials::{mask, mask_with, private_key_lines};

use super::Turn;
use crate::secrets::is_secret_tab;

impl Turn {
    /// Returns `excerpt`, a part of the tab's `text`, as the model may see it. It fails for a secret
    /// tab that the user does not agree to send.
    pub(super) async fn disclose(
        &mut self,
        tab: &Tab,
        text: &str,
        excerpt: &str,
    ) -> Result<String, Error> {
        if !is_secret_tab(tab, text) {
            let known =
                if excerpt.len() < text.len() { private_key_lines(text) } else { Vec::new() };
            return Ok(
                self.tell_of_masks(mask_with(excerpt, &known), &format!("\"{}\"", tab.title))
            );
        } else if !self.disclosed.contains(&tab.id) {
            let question = format!("\"{}\" holds secrets. Send it to the model?", tab.title);
            let why = format!("\"{}\" holds secrets, and was not sent to the model", tab.title);
            let refusal = Error::refused(Code::NotApproved, why)
                .hint("In a terminal, cas asks before it sends one.");
            self.confirm(question, refusal).await?;
            self.disclosed.push(tab.id.clone());
        }
        Ok(excerpt.to_owned())
    }

    /// The same for a tab that is only context. A secret one is left out, unless the message names it
    /// and the user agrees.
    pub(super) async fn disclose_context(
        &mut self,
        tab: &Tab,
        text: &str,
    ) -> Result<Option<String>, Error> {
        let is_named = self.prompt.text.to_lowercase().contains(&tab.title.to_lowercase());
        if !is_secret_tab(tab, text) || is_named || self.disclosed.contains(&tab.id) {
            match self.disclose(tab, text, text).await {
                Err(error) if error.code == Code::NotApproved => {}
                shown => return shown.map(Some),
            }
        }
        let title = &tab.title;
        self.notice(format!(
            "\"{title}\" holds secrets, and was not sent. Name it with @ to be asked."
        ));
        Ok(None)
    }

    /// The text that the user has selected, if there is any.
    pub(super) async fn disclose_passage(&mut self) -> Result<Option<String>, Error> {
        let Some(passage) = self.prompt.passage.clone() else { return Ok(None) };
        let selected = self.prompt.selected.clone();
        let tab = self.session.read(move |read, own| {
            let id =
                if let Some(Selection::Tab(id)) = selected { Some(id) } else { own.active.clone() };
            let Some(tab) = id.map(|id| read.tab(&id)).transpose()?.flatten() else {
                return Ok(None);
            };
            Ok(Some((read.content(&tab.id, tab.version)?, tab)))
        });
        Ok(Some(match tab.await? {
            Some((text, tab)) => self.disclose(&tab, &text, &passage.text).await?,
            None => self.tell_of_masks(mask(&passage.text), "the selection"),
        }))
    }

    pub(super) fn disclose_attachment(&mut self) -> Option<String> {
        let text = self.prompt.attachment.clone()?;
        Some(match self.record.exchange.shares_secrets {
            true => text,
            false => self.tell_of_masks(mask(&text), "the attached text"),
        })
    }

    fn tell_of_masks(&mut self, masked: Cow<str>, what: &str) -> String {
        let notice = format!("The credentials in {what} are masked for the model.");
        let is_told = self.record.exchange.messages.iter().any(|message| message.text == notice);
        if matches!(masked, Cow::Owned(_)) && !is_told {
            self.notice(notice);
        }
        masked.into_owned()
    }
}
