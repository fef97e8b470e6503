//! Converts a tab to Markdown, or to a web page.

mod page;

use cas_sdk::{
    Error,
    hook::{Event, Export, Guest, Verdict},
};

struct Exporter;
cas_sdk::export!(hook, Exporter);

impl Guest for Exporter {
    fn handle(event: Event) -> Result<Verdict, Error> {
        let Export { title, kind, language, format, text, .. } = event.fields()?;
        let markdown = if kind == "code" { code_block(&text, language) } else { text };
        let result = if format == "html" { page::page(&title, &markdown) } else { markdown };
        Ok(Verdict { result: Some(result), ..Verdict::default() })
    }
}

fn code_block(code: &str, language: Option<String>) -> String {
    let code = code.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let most_backticks = code.split(|c| c != '`').map(str::len).fold(2, usize::max);
    let fence = "`".repeat(most_backticks + 1);
    format!("{fence}{}\n{}\n{fence}\n", language.unwrap_or_default(), code.trim_end_matches('\n'))
}
