//! Puts a plugin's questions and forms to the user, under the plugin's name.

use cas_api::{Code, Error, Question, Topic};
use cas_ports::{FormField, FormInput, FormValue, Order};
use cas_session::blocking::blocking;
use serde_json::json;

use crate::{
    hooks::{
        event::{About, Event},
        watch::watch,
    },
    turn::Turn,
};

/// Fails if nobody is there to answer. Otherwise it tells the watchers that a question waits.
async fn begin(turn: &Turn, plugin: &str, text: &str) -> Result<(), Error> {
    if !turn.prompt.attended {
        let why = format!("nobody is there to answer \"{text}\"");
        return Err(Error::refused(Code::Unattended, why).hint("Run it in a terminal."));
    }
    let fields = || json!({ "kind": "question", "plugin": plugin, "text": text, "attended": true });
    watch(turn, Event::Approval, About::Session, fields).await;
    Ok(())
}

pub async fn choose(
    turn: &Turn,
    plugin: String,
    text: String,
    options: Vec<String>,
) -> Result<Option<usize>, Error> {
    begin(turn, &plugin, &text).await?;
    let yes = options.iter().position(|option| option.to_lowercase().starts_with("yes"));
    turn.ask_user(Topic::FromPlugin { plugin, text }, options, yes).await
}

/// Asks for each field in turn. Returns `None` as soon as the user declines one.
pub async fn fill_form(
    turn: &Turn,
    plugin: String,
    title: String,
    fields: Vec<FormField>,
) -> Result<Option<Vec<FormValue>>, Error> {
    begin(turn, &plugin, &title).await?;
    let (total, mut values) = (fields.len(), Vec::new());
    for (FormField { label, input }, number) in fields.into_iter().zip(1..) {
        let (plugin, title) = (plugin.clone(), title.clone());
        let topic = |default| Topic::FormField { plugin, title, label, number, total, default };
        let value = match input {
            FormInput::Text(default) => {
                let question = Question::new(
                    &turn.session.env.yes_no,
                    topic(default.clone()),
                    Vec::new(),
                    None,
                );
                let _only_question = turn.question_lock.lock().await;
                let typed = turn
                    .until_cancelled(async { Ok(turn.events.ask_for_text(question).await) })
                    .await?;
                typed.map(|text| {
                    FormValue::Text(if text.trim().is_empty() { default } else { text })
                })
            }
            FormInput::YesOrNo => Some(FormValue::YesOrNo(
                turn.ask_user(topic(String::new()), Vec::new(), None).await?.is_some(),
            )),
            FormInput::Choice(options) => {
                turn.ask_user(topic(String::new()), options, None).await?.map(FormValue::Choice)
            }
        };
        let Some(value) = value else { return Ok(None) };
        values.push(value);
    }
    Ok(Some(values))
}

/// Asks whether a plugin may connect to an origin. A no is an error.
pub async fn consent(turn: &Turn, plugin: &str, origin: &str) -> Result<(), Error> {
    let refusal = Error::refused(Code::NotApproved, format!("{origin} was not approved"))
        .hint(format!("`cas plugin grant {plugin} http:{origin}` allows it from now on."));
    let options = ["no", "yes, this time", "yes, always"].map(str::to_owned).into();
    let topic = Topic::Connect { plugin: plugin.into(), origin: origin.into() };
    match turn.ask_user(topic, options, Some(1)).await?.unwrap_or(0) {
        0 => Err(refusal),
        1 => Ok(()),
        _ => {
            let order = Order::Grant(plugin.to_owned(), vec![format!("http:{origin}")]);
            blocking(turn.services.catalog.prepare(order).await?.apply).await.map(drop)
        }
    }
}
