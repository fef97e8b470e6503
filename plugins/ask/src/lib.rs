//! The `ask` tool. The user picks one of the model's options, or types another answer.

use cas_sdk::{
    Error,
    form::{self, Field, Input, Value},
    tool::{Call, Guest, Output},
    ui,
};
use serde::Deserialize;

/// With the one for another answer, each option has a single digit.
const MOST_OPTIONS: usize = 8;
const DECLINED: &str = "The user has declined to answer. Use your own judgement, or stop.";

#[derive(Deserialize)]
struct Arguments {
    question: String,
    options: Option<Vec<String>>,
}

struct Ask;
cas_sdk::export!(tool, Ask);

impl Guest for Ask {
    fn run(call: Call) -> Result<Output, Error> {
        let Arguments { question, options } = call.parse()?;
        let answer =
            ask(&question, options.unwrap_or_default())?.filter(|it| !it.trim().is_empty());
        Ok(answer
            .map_or(DECLINED.into(), |answer| format!("The user has answered: {answer}"))
            .into())
    }
}

fn ask(question: &str, options: Vec<String>) -> Result<Option<String>, Error> {
    if options.len() > MOST_OPTIONS {
        return Err(Error::invalid(format!("a question has at most {MOST_OPTIONS} options")));
    } else if !options.is_empty() {
        let all = [&options[..], &["something else".into()]].concat();
        let Some(choice) = ui::choose(question, &all)? else { return Ok(None) };
        if let Some(option) = options.get(choice as usize) {
            return Ok(Some(option.clone()));
        }
    }
    let field = Field { label: "Your answer".into(), input: Input::Text(String::new()) };
    Ok(match form::fill(question, &[field])?.and_then(|mut values| values.pop()) {
        Some(Value::Text(text)) => Some(text),
        _ => None,
    })
}
