//! After each reply, shows how full the model's context is, what the session has cost, and what was cached.

use cas_sdk::{
    Error,
    hook::{Event, Guest, Reply, Usage, Verdict},
    screen::{self, Tone},
};

/// The item becomes a warning when the context is this full.
const WARNING_PERCENT: u64 = 80;

struct UsageItem;
cas_sdk::export!(hook, UsageItem);

impl Guest for UsageItem {
    fn handle(event: Event) -> Result<Verdict, Error> {
        let reply: Reply = event.fields()?;
        // A subagent and a plugin's question have contexts of their own.
        let is_shared = event.subagent.is_none() && reply.purpose != "plugin";
        if let Some(usage) = reply.usage.filter(|_| is_shared) {
            show(usage)?;
        }
        Ok(Verdict::default())
    }
}

fn show(Usage { input, cached, output, window, session_usd, .. }: Usage) -> Result<(), Error> {
    let (used, window) = (input + output, window.map(u64::from));
    let context = match window {
        Some(window) => format!("{}% of {}", percent(used, window), short(window)),
        None => format!("{} tokens", short(used)),
    };
    let cost = session_usd.filter(|usd| *usd > 0.0).map(|usd| format!(" · ${:.2}", usd.max(0.01)));
    let (cost, cache) = (cost.unwrap_or_default(), percent(cached, input));
    let text = format!("{context}{cost} · cache {cache}% · {} out", short(output));
    let is_nearly_full = window.is_some_and(|window| percent(used, window) >= WARNING_PERCENT);
    screen::set_status("usage", &text, if is_nearly_full { Tone::Warning } else { Tone::Muted })
}

fn percent(part: u64, whole: u64) -> u64 {
    part * 100 / whole.max(1)
}

fn short(tokens: u64) -> String {
    match tokens {
        ..1000 => tokens.to_string(),
        1000..10_000 => format!("{:.1}k", tokens as f64 / 1000.0),
        _ => format!("{}k", tokens / 1000),
    }
}
