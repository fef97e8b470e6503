//! Decides what the model may see. Credentials are masked, and a secret tab needs approval.

use std::borrow::Cow;

use cas_api::{Code, Error, Selection, Topic};
use cas_store::Tab;
use cas_tabs::secrets::is_secret_tab;
use cas_text::credentials::{mask, mask_with, private_key_lines};

use crate::turn::Turn;

/// Returns `excerpt`, a part of the tab's `text`, as the model may see it. It fails for a secret
/// tab that the user does not agree to send.
pub async fn disclose(turn: &Turn, tab: &Tab, text: &str, excerpt: &str) -> Result<String, Error> {
    if !is_secret_tab(tab, text) {
        let known = if excerpt.len() < text.len() { private_key_lines(text) } else { Vec::new() };
        return Ok(report_masking(turn, mask_with(excerpt, &known), &format!("\"{}\"", tab.title)));
    } else if !turn.disclosed.lock().contains(&tab.id) {
        let why = format!("\"{}\" holds secrets, and was not sent to the model", tab.title);
        let refusal = Error::refused(Code::NotApproved, why)
            .hint("In a terminal, cas asks before it sends one.");
        turn.confirm(Topic::SendTab { title: tab.title.clone() }, refusal).await?;
        turn.disclosed.lock().push(tab.id.clone());
    }
    Ok(excerpt.to_owned())
}

/// Returns the text of a tab that is only context, as the model may see it. A secret tab gives
/// `None`, unless the message names it and the user agrees.
pub async fn disclose_context(turn: &Turn, tab: &Tab, text: &str) -> Result<Option<String>, Error> {
    let is_named = turn.prompt.text.to_lowercase().contains(&tab.title.to_lowercase());
    if !is_secret_tab(tab, text) || is_named || turn.disclosed.lock().contains(&tab.id) {
        match disclose(turn, tab, text, text).await {
            Err(error) if error.code == Code::NotApproved => {}
            shown => return shown.map(Some),
        }
    }
    let why = format!("\"{}\" holds secrets, and was not sent.", tab.title);
    turn.notice(format!("{why} Name it with @ to be asked."));
    Ok(None)
}

/// Returns the text that the user has selected, if any, as the model may see it.
pub async fn disclose_passage(turn: &Turn) -> Result<Option<String>, Error> {
    let Some(passage) = turn.prompt.passage.clone() else { return Ok(None) };
    let selected = turn.prompt.selected.clone();
    let tab = turn.session.read(move |read, own| {
        let id =
            if let Some(Selection::Tab(id)) = selected { Some(id) } else { own.active.clone() };
        let Some(id) = id else { return Ok(None) };
        let Some(tab) = read.tab(&id)? else { return Ok(None) };
        Ok(Some((read.content(&tab.id, tab.version)?, tab)))
    });
    Ok(Some(match tab.await? {
        Some((text, tab)) => disclose(turn, &tab, &text, &passage.text).await?,
        None => report_masking(turn, mask(&passage.text), "the selection"),
    }))
}

pub fn disclose_attachment(turn: &Turn) -> Option<String> {
    let text = turn.prompt.attachment.clone()?;
    let shares_secrets = turn.record.lock().exchange.shares_secrets;
    Some(match shares_secrets {
        true => text,
        false => report_masking(turn, mask(&text), "the attached text"),
    })
}

fn report_masking(turn: &Turn, masked: Cow<str>, what: &str) -> String {
    let notice = format!("The credentials in {what} are masked for the model.");
    let is_reported = turn.record.has_message(&notice);
    if matches!(masked, Cow::Owned(_)) && !is_reported {
        turn.notice(notice);
    }
    masked.into_owned()
}
