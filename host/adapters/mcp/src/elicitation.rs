//! Puts a server's question to the user, as a form under the server's name.

use cas_api::{CleanText, Error};
use cas_ports::{Answer, FormField, FormInput, FormValue, HostRequest, Sink};
use rmcp::model::{ElicitResult, ElicitationAction};
use serde_json::{Map, Value};
use tokio::sync::{Notify, oneshot};

const LINE_CHARS: usize = 2000;
const MOST_FIELDS: usize = 50;
const MOST_TRIES: usize = 3;
const LEAVE_OUT: &str = "(leave it out)";

/// Makes a server's text one clean line, so that none of it can pass for the host's words.
fn line(text: &Value) -> String {
    let clean = CleanText::stripped(text.as_str().unwrap_or_default());
    format!("{:.LINE_CHARS$}", Vec::from_iter(clean.split_whitespace()).join(" "))
}

struct Asker<'a> {
    host: &'a Sink<HostRequest>,
    activity: &'a Notify,
    title: String,
}

/// Returns the user's answer. With nobody to ask, the question is cancelled.
pub async fn ask(host: &Sink<HostRequest>, request: &Value, activity: &Notify) -> ElicitResult {
    let asker = Asker { host, activity, title: line(&request["message"]) };
    let answer = match &request["url"] {
        Value::Null => {
            asker.fill(&request["requestedSchema"]).await.map(|it| it.map(|own| Some(own.into())))
        }
        url => {
            let text =
                format!("{} Open {} in a browser if you trust it. Go on?", asker.title, line(url));
            let choice = asker
                .request(|answer| HostRequest::Question { text, options: Vec::new(), answer })
                .await;
            choice.map(|it| it.map(|_| None))
        }
    };
    let mut result = ElicitResult::new(match &answer {
        Ok(Some(_)) => ElicitationAction::Accept,
        Ok(None) => ElicitationAction::Decline,
        Err(_) => ElicitationAction::Cancel,
    });
    result.content = answer.ok().flatten().flatten();
    result
}

impl Asker<'_> {
    async fn request<T>(&self, request: impl FnOnce(Answer<T>) -> HostRequest) -> Result<T, Error> {
        let (answer, answered) = oneshot::channel();
        // The call is not polled while the user thinks, so this is seen only after the answer.
        self.activity.notify_one();
        let _ = self.host.send(request(answer));
        answered.await.unwrap_or_else(|_| Err(Error::cancelled()))
    }

    /// Asks for each property, and again for those whose answer does not fit. `None` is a refusal.
    async fn fill(&self, schema: &Value) -> Result<Option<Map<String, Value>>, Error> {
        let is_required = |name: &str| {
            schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name))
        };
        let properties = schema["properties"].as_object().into_iter().flatten().take(MOST_FIELDS);
        let mut open = Vec::from_iter(properties.map(|(name, schema)| Property {
            name,
            schema,
            is_required: is_required(name),
        }));
        let mut content = Map::new();
        if open.is_empty() {
            let question = |answer| HostRequest::Question {
                text: self.title.clone(),
                options: Vec::new(),
                answer,
            };
            return Ok(self.request(question).await?.map(|_| content));
        }
        for _ in 0..MOST_TRIES {
            let fields = open.iter().map(Property::field).collect();
            let Some(values) = self
                .request(|answer| HostRequest::Form(self.title.clone(), fields, answer))
                .await?
            else {
                return Ok(None);
            };
            let mut values = values.into_iter();
            open.retain(|property| match values.next().and_then(|it| property.value(it)) {
                Some(Value::Null) => property.is_required,
                Some(value) => content.insert(property.name.into(), value).is_some(),
                None => true,
            });
            if open.is_empty() {
                return Ok(Some(content));
            }
        }
        Ok(None)
    }
}

struct Property<'s> {
    name: &'s str,
    schema: &'s Value,
    is_required: bool,
}

/// Returns the values that a schema allows, each with its title.
fn choices(schema: &Value) -> Vec<(&Value, String)> {
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let titled = list("oneOf")
        .chain(list("anyOf"))
        .map(|it| (&it["const"], line(it.get("title").unwrap_or(&it["const"]))));
    let plain = list("enum")
        .enumerate()
        .map(|(at, it)| (it, line(schema["enumNames"].get(at).unwrap_or(it))));
    titled.chain(plain).collect()
}

impl Property<'_> {
    fn field(&self) -> FormField {
        let (schema, options) = (self.schema, choices(self.schema));
        let takes = match schema["type"].as_str().unwrap_or_default() {
            "number" | "integer" => "a number".into(),
            "array" => format!(
                "any of {}, with commas between",
                Vec::from_iter(choices(&schema["items"]).into_iter().map(|it| it.1)).join(", ")
            ),
            _ => String::new(),
        };
        let title = line(schema.get("title").unwrap_or(&self.name.into()));
        let parts =
            [title, line(&schema["description"]), takes].into_iter().filter(|it| !it.is_empty());
        let input = match &schema["default"] {
            _ if schema["type"] == "boolean" => FormInput::YesOrNo,
            _ if !options.is_empty() => FormInput::Choice(
                options
                    .into_iter()
                    .map(|it| it.1)
                    .chain((!self.is_required).then(|| LEAVE_OUT.into()))
                    .collect(),
            ),
            Value::Number(default) => FormInput::Text(default.to_string()),
            default => FormInput::Text(line(default)),
        };
        FormField { label: Vec::from_iter(parts).join("; "), input }
    }

    /// Returns an answer as JSON, which is null if it is left out, or `None` if it does not fit.
    fn value(&self, answer: FormValue) -> Option<Value> {
        let text = match answer {
            FormValue::YesOrNo(yes) => return Some(yes.into()),
            FormValue::Choice(at) => {
                return Some(choices(self.schema).get(at).map_or(Value::Null, |it| it.0.clone()));
            }
            FormValue::Text(text) => text,
        };
        match self.schema["type"].as_str().unwrap_or_default() {
            _ if text.trim().is_empty() => Some(Value::Null),
            "integer" => text.trim().parse::<i64>().ok().map(Value::from),
            "number" => text.trim().parse().ok().map(Value::Number),
            "array" => {
                let all = choices(&self.schema["items"]);
                let named = |word: &str| {
                    all.iter()
                        .find(|it| it.1.eq_ignore_ascii_case(word.trim()))
                        .map(|it| it.0.clone())
                };
                text.split(',').map(named).collect()
            }
            _ => Some(text.into()),
        }
    }
}
