//! The catalogue of models' windows and prices.
//!
//! It is text with one line for each model, so that a lookup is one search and needs no parsing. The
//! fields are separated by tabs: the provider, the model, the window, and the prices of input, output,
//! cache reads and cache writes. `cas catalogue refresh` writes it.

use std::{collections::BTreeMap, fmt::Write, path::PathBuf, sync::OnceLock};

use cas_ports::{ModelFacts, Price};
use serde::Deserialize;

pub const FILE_NAME: &str = "catalogue.tsv";
pub const MAX_BYTES: usize = 64 << 20;
const FIRST_LINE: &str = "# cas catalogue 1\n";

pub struct Catalogue {
    path: PathBuf,
    text: OnceLock<String>,
}

impl Catalogue {
    /// The file is read at the first lookup.
    pub fn new(path: PathBuf) -> Self {
        Self { path, text: OnceLock::new() }
    }

    pub fn look_up(&self, provider: &str, model: &str) -> Option<ModelFacts> {
        let read = || cas_os::files::read_text(&self.path, MAX_BYTES).ok();
        let text = self
            .text
            .get_or_init(|| read().filter(|it| it.starts_with(FIRST_LINE)).unwrap_or_default());
        let start = format!("\n{provider}\t{model}\t");
        let (_, rest) = text.split_once(&start)?;
        let mut fields = rest.lines().next()?.split('\t');
        let window = fields.next()?.parse().ok().filter(|tokens| *tokens > 0);
        let [input, output, cache_read, cache_write] =
            [(); 4].map(|()| fields.next()?.parse().ok());
        let price = input.zip(output).map(|(input, output)| Price {
            input,
            output,
            cache_read,
            cache_write,
        });
        Some(ModelFacts { window, price })
    }
}

#[derive(Deserialize)]
struct Service {
    models: BTreeMap<String, Model>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Model {
    limit: Limit,
    cost: Cost,
}

#[derive(Default, Deserialize)]
struct Limit {
    context: Option<f64>,
}

#[derive(Default, Deserialize)]
struct Cost {
    input: Option<f64>,
    output: Option<f64>,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

/// Converts data in the form of models.dev's `api.json`, for the `wanted` providers. Returns the
/// catalogue and the number of its models.
pub fn convert(json: &[u8], wanted: &[String], credit: &str) -> Result<(String, usize), String> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let all: BTreeMap<String, Service> =
        serde_json::from_slice(json).map_err(|it| it.to_string())?;
    let (mut text, mut count) = (format!("{FIRST_LINE}# {credit}\n"), 0);
    for (provider, service) in all.iter().filter(|(name, _)| wanted.contains(name)) {
        for (name, Model { limit, cost }) in
            service.models.iter().filter(|it| !it.0.contains(char::is_control))
        {
            let numbers =
                [limit.context, cost.input, cost.output, cost.cache_read, cost.cache_write];
            let fields = numbers
                .map(|it| it.filter(|it| *it >= 0.0).map(|it| it.to_string()).unwrap_or_default());
            let _ = writeln!(text, "{provider}\t{name}\t{}", fields.join("\t"));
            count += 1;
        }
    }
    if count == 0 {
        Err("it has no model of any provider that cas knows".into())
    } else {
        Ok((text, count))
    }
}
