//! Holds an answer to the schema of `--output-schema`.

use cas_api::{Code, Error};
use cas_ports::fill;
use cas_tabs::extract::fences::unfenced;
use serde_json::Value;

use crate::turn::Turn;

/// How often the model is told what is wrong with its answer.
const MOST_RETRIES: usize = 2;

pub enum Judged {
    /// The answer to give, which is compact JSON if there is a schema.
    Fits(String),
    /// What to tell the model so that it answers again.
    Again(String),
}

/// Returns what to tell the model about the form of its answer, if anything.
pub fn instructions(turn: &Turn) -> Option<String> {
    let schema = turn.services.settings.output_schema.as_ref()?;
    Some(fill(&turn.services.phrases.prompts.output_schema, &[("text", &schema.text)]))
}

/// Judges the model's answer. It fails if that does not fit after the last of the `retries`.
pub fn judge(turn: &Turn, text: String, retries: usize) -> Result<Judged, Error> {
    let Some(schema) = &turn.services.settings.output_schema else { return Ok(Judged::Fits(text)) };
    let fault = match unfenced(&text, "").parse::<Value>() {
        Ok(value) => match (schema.fault)(&value) {
            None => return Ok(Judged::Fits(value.to_string())),
            Some(fault) => fault,
        },
        Err(cause) => format!("it is not JSON: {cause}"),
    };
    Code::ReplyComplete
        .require(retries < MOST_RETRIES, format!("the answer does not fit the schema: {fault}"))?;
    Ok(Judged::Again(fill(&turn.services.phrases.prompts.output_unfit, &[("reason", &fault)])))
}
