//! `cas goal`, for the goal `g1`.

use serde_json::{Value, json};

use super::{
    Cas, Ran, eventually,
    model::{Model, Move},
};

/// A model that makes the call that a todo spells out as JSON, or else runs the todo as a command,
/// and then replies with the result.
pub fn obedient() -> Model {
    Model::heeding(|brief, results| match results {
        [] if todo(brief).starts_with('[') => {
            Move::Say(json!([todo(brief).parse::<Value>().unwrap()]))
        }
        [] => Move::Say(json!([super::model::bash(todo(brief))])),
        [.., last] => Move::Say(json!(format!("It gave: {last}"))),
    })
}

pub fn todo(brief: &str) -> &str {
    brief
        .rsplit_once("evidence that it works:\n")
        .map_or(brief, |(_, todo)| todo)
        .lines()
        .next()
        .unwrap()
}

impl Cas {
    pub fn goal(&self, args: &[&str]) -> Ran {
        self.run(&[&["goal"], args].concat())
    }

    pub fn shown(&self) -> Value {
        self.goal(&["show", "g1", "--json"]).ok().json()
    }

    #[track_caller]
    pub fn await_status(&self, status: &str) -> Value {
        eventually(status, || self.shown()["status"] == status);
        self.shown()
    }

    pub fn item_states(&self) -> Vec<String> {
        let state = |item: &Value| item["state"].as_str().unwrap().to_owned();
        self.shown()["items"].as_array().unwrap().iter().map(state).collect()
    }
}
