//! Counts what requests cost, keeps to the caps, and implements `/cost` and `cas usage`.

use std::collections::BTreeMap;

use cas_api::{Code, DayUsage, Error, Outcome, TurnUsage, Usage, dollars};
use cas_ports::{BYTES_PER_TOKEN, Price, Provider, SpendingCaps};
use cas_store::{
    Read,
    usage::{Day, UsageRow},
};

use crate::turn::Turn;

const REFRESH: &str = "`cas catalogue refresh` downloads the current prices.";

fn today() -> Day {
    let date = jiff::Zoned::now().date();
    date.year() as Day * 10_000 + date.month() as Day * 100 + date.day() as Day
}

/// Returns the dollars in these rows, leaving out what has no known price.
fn known_cost(rows: &[UsageRow]) -> f64 {
    rows.iter().flat_map(|row| &row.spent).filter_map(|it| it.usd).fold(0.0, |sum, usd| sum + usd)
}

/// Adds the turn's own rows to stored ones, which may lack them or have older copies.
fn with_own(turn: &Turn, mut stored: Vec<UsageRow>, since: Day) -> Vec<UsageRow> {
    let own = turn.record.lock().usage.clone();
    stored.retain(|row| own.iter().all(|it| it.number != row.number));
    stored.extend(own.into_iter().filter(|row| row.day() >= since));
    stored
}

fn of_session(turn: &Turn) -> Result<Vec<UsageRow>, Error> {
    Ok(with_own(turn, turn.session.read_now(|read, own| Ok(read.usage_of(&own.id)?))?, 0))
}

fn of_today(turn: &Turn) -> Result<Vec<UsageRow>, Error> {
    let day = today();
    Ok(with_own(turn, turn.session.read_now(|read, _| Ok(read.usage_since(day)?))?, day))
}

/// Returns the dollars that the session has cost, as far as prices are known.
pub fn session_cost(turn: &Turn) -> Result<f64, Error> {
    of_session(turn).map(|rows| known_cost(&rows))
}

fn price(turn: &Turn, provider: &dyn Provider, model: &str) -> Option<Price> {
    turn.services.policy.price(model, (provider.profile().facts)(model).price)
}

/// Fails if a cap has been reached, or could not be kept because the model has no known price.
pub fn check_caps(turn: &Turn, provider: &dyn Provider, model: &str) -> Result<(), Error> {
    let (caps, profile) = (turn.services.settings.spending, provider.profile());
    let of_turn = *turn.usd.lock();
    turn.services.policy.check_spending(model, of_turn, &|| session_cost(turn))?;
    if caps == SpendingCaps::default() {
        return Ok(());
    }
    let Some(price) = price(turn, provider, model) else {
        let why = format!("there is a spending cap, and the price of {model} is unknown");
        let hint = format!(
            "{REFRESH} Or set `price = {{ input = 3, output = 15 }}` under [providers.{}] in config.toml, in dollars for a million tokens. A cap comes from --max-usd, from your config.toml or from the project's .cas/config.toml.",
            profile.name
        );
        return Err(Error::usage(Code::Budget, why).hint(hint));
    };
    let check =
        |cap: Option<f64>, whose: &str, setting: &str, spent: &dyn Fn() -> Result<f64, Error>| {
            let Some(cap) = cap.filter(|_| price.input + price.output > 0.0) else { return Ok(()) };
            let spent = spent()?;
            let why =
                format!("{whose} has cost {}, and its cap is {}", dollars(spent), dollars(cap));
            let hint = format!("{setting} under [spending] in config.toml sets that.");
            Code::Budget.require(spent < cap, why).map_err(|error| error.hint(hint))
        };
    let of_turn = caps.turn_usd.filter(|_| !turn.is_unprompted);
    check(of_turn, "this turn", "--max-usd, or `turn-usd`", &|| Ok(*turn.usd.lock()))?;
    check(caps.session_usd, "this session", "`session-usd`", &|| session_cost(turn))?;
    check(caps.day_usd, "today", "`day-usd`", &|| of_today(turn).map(|rows| known_cost(&rows)))
}

/// Gives `reported` its cost, and counts it for the turn, the session and the day. Without it, a priced
/// request is estimated from the bytes that were sent and received, so that the caps still hold.
pub async fn count(
    turn: &Turn,
    (provider, model): (&dyn Provider, &str),
    reported: Option<&mut Usage>,
    [sent, received]: [usize; 2],
) {
    let price = price(turn, provider, model);
    let [input, output] = [sent, received].map(|bytes| (bytes / BYTES_PER_TOKEN) as u32);
    let mut estimate = Usage { input, output, ..Usage::default() };
    let is_paid = received > 0 && price.is_some_and(|it| it.input + it.output > 0.0);
    let Some(usage) = reported.or(is_paid.then_some(&mut estimate)) else { return };
    usage.usd = price.map(|price| price.of(usage));
    *turn.usd.lock() += usage.usd.unwrap_or(0.0);
    turn.usage.lock().add((*usage).into());
    {
        let (rows, day) = (&mut turn.record.lock().usage, today());
        let mut row = rows.pop_if(|row| row.day() == day).unwrap_or_else(|| UsageRow::new(day));
        row.add(&provider.profile().name, model, (*usage).into());
        rows.push(row);
    }
    let counted = turn.services.policy.count_spending(usage.usd.unwrap_or(0.0));
    if let Err(error) = turn.record.store_usage().await.and(counted) {
        turn.notice(format!("The cost of a request could not be stored: {error}"));
    }
}

/// Sums rows for each `key` of a row, and each provider and model.
fn totals<K: Ord>(
    rows: &[UsageRow],
    key: impl Fn(&UsageRow) -> K,
) -> BTreeMap<(K, &str, &str), TurnUsage> {
    let mut all = BTreeMap::<_, TurnUsage>::new();
    for row in rows {
        for spent in &row.spent {
            all.entry((key(row), &*spent.provider, &*spent.model)).or_default().add(spent.usage());
        }
    }
    all
}

pub fn list_usage(read: &Read) -> Result<Outcome, Error> {
    let rows = read.usage_since(0)?;
    let days =
        totals(&rows, UsageRow::day).into_iter().map(|((day, provider, model), usage)| DayUsage {
            day: format!("{}-{:02}-{:02}", day / 10_000, day / 100 % 100, day % 100),
            provider: provider.into(),
            model: model.into(),
            input_tokens: usage.input,
            output_tokens: usage.output,
            cached_tokens: usage.cached,
            usd: usage.usd,
        });
    Ok(Outcome::Days { days: days.collect() })
}

/// Implements `/cost`.
pub async fn cost_command(turn: &Turn) -> Result<Outcome, Error> {
    let (caps, mut text) = (turn.services.settings.spending, String::new());
    for (title, rows, cap) in [
        ("this session", of_session(turn)?, caps.session_usd),
        ("today", of_today(turn)?, caps.day_usd),
    ] {
        let cap = cap.map(|cap| format!(" of at most {}", dollars(cap))).unwrap_or_default();
        text += &format!("{title}: {}{cap}\n", dollars(known_cost(&rows)));
        for (((), provider, model), TurnUsage { input, cached, output, usd, .. }) in
            totals(&rows, |_| ())
        {
            let cost = usd.map_or("price unknown".into(), dollars);
            text += &format!(
                "  {model} at {provider}: {input} tokens in ({cached} cached), {output} out, {cost}\n"
            );
        }
    }
    text.extend(turn.services.policy.describe_spending()?.into_iter().map(|line| line + "\n"));
    if of_session(turn)?.iter().flat_map(|row| &row.spent).any(|it| it.usd.is_none()) {
        text += REFRESH;
    }
    turn.answer(Outcome::Text { text }).await
}
