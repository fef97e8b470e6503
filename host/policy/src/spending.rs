//! A policy's limits on what models may cost.
//!
//! Prices come from the policy, since users can set their own to zero. The day's sum is kept in a
//! ledger and not in the store, so that another store or a deleted session does not reset it.

use std::io::{self, Read, Seek, Write};

use cas_api::{Code, Error, dollars};
use cas_ports::Price;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::{
    Denial, File, Policy, PolicyStore,
    audit::Log,
    file::{Fault, Key, Spending},
};

const FORMAT: u32 = 1;
const LEDGER: &str = "spending.json";
/// The ledger is padded to this length, so that one write replaces all of it.
const LEDGER_BYTES: usize = 128;

#[derive(Serialize, Deserialize)]
struct Ledger {
    format: u32,
    /// The day in UTC, since a user can choose their time zone.
    day: String,
    usd: f64,
}

impl Spending {
    pub(crate) fn limits(&self) -> [(&'static str, &Key<f64>); 3] {
        [("turn", &self.turn_usd), ("session", &self.session_usd), ("day", &self.day_usd)]
    }

    pub(crate) fn check(&self) -> Result<(), Fault> {
        let limits = self.limits().into_iter().filter_map(|(_, limit)| limit.as_ref());
        if let Some(limit) = limits.clone().next().filter(|_| self.prices.is_empty()) {
            let why =
                "this key needs `[spending.prices]`, since users can set any price of their own";
            return Err((limit.span(), why.into()));
        }
        let prices = self.prices.values().flat_map(|price| {
            let Price { input, output, cache_read, cache_write } = *price.get_ref();
            let all = [Some(input), Some(output), cache_read, cache_write];
            all.into_iter().flatten().map(|amount| (price.span(), amount))
        });
        let mut amounts = limits.map(|limit| (limit.span(), *limit.get_ref())).chain(prices);
        match amounts.find(|(_, amount)| !amount.is_finite() || *amount < 0.0) {
            Some((span, amount)) => Err((span, format!("{amount} must be a number from 0 up"))),
            None => Ok(()),
        }
    }

    /// Returns the price under the longest pattern that matches.
    fn price(&self, model: &str) -> Option<Price> {
        let fitting =
            self.prices.iter().filter(|it| WildMatch::new_case_insensitive(it.0).matches(model));
        fitting.max_by_key(|(pattern, _)| pattern.len()).map(|(_, price)| *price.get_ref())
    }
}

impl Policy {
    /// Returns the highest price that the files give each kind of token of this model.
    pub fn price(&self, model: &str) -> Option<Price> {
        let prices = self.files().iter().filter_map(|file| file.body.spending.price(model));
        prices.reduce(|one, other| {
            let higher = |of: fn(&Price) -> Option<f64>| {
                Some(of(&one).unwrap_or(one.input).max(of(&other).unwrap_or(other.input)))
            };
            Price {
                input: one.input.max(other.input),
                output: one.output.max(other.output),
                cache_read: higher(|it| it.cache_read),
                cache_write: higher(|it| it.cache_write),
            }
        })
    }

    /// Fails if `model` may not be used when the turn, the session and the day have cost `spent`.
    pub fn check_spending(&self, model: &str, spent: [f64; 3]) -> Result<(), Denial> {
        for file in self.files() {
            let price = file.body.spending.price(model);
            for ((period, limit), spent) in file.body.spending.limits().into_iter().zip(spent) {
                let Some(limit) = limit else { continue };
                let action = match price {
                    None => format!("use the model {model}, which `spending.prices` does not list"),
                    Some(price)
                        if price.input + price.output == 0.0 || spent < *limit.get_ref() =>
                    {
                        continue;
                    }
                    Some(_) => {
                        let whose = if period == "day" {
                            "today, in UTC,".into()
                        } else {
                            format!("this {period}")
                        };
                        format!(
                            "spend more than {}, and {whose} has cost {}",
                            dollars(*limit.get_ref()),
                            dollars(spent)
                        )
                    }
                };
                let (key, right) = (format!("spending.{period}-usd"), format!("{period}-usd"));
                return Err(Denial::new("cas", action, right, file.rule(&key, limit)));
            }
        }
        Ok(())
    }

    fn limits_spending(&self, key: fn(&Spending) -> &Key<f64>) -> bool {
        self.all_files().any(|file: &File| key(&file.body.spending).is_some())
    }
}

impl PolicyStore {
    /// Checks the next request to `model` against the limits, and logs a denial.
    pub fn check_spending(
        &self,
        model: &str,
        turn_usd: f64,
        session_usd: &dyn Fn() -> Result<f64, Error>,
    ) -> Result<(), Error> {
        let policy = self.policy()?;
        let session = policy.limits_spending(|it| &it.session_usd).then(session_usd).transpose()?;
        let spent = [turn_usd, session.unwrap_or(0.0), self.count_spending(0.0)?];
        policy.check_spending(model, spent).map_err(|denial| self.deny(&policy, denial))?;
        self.try_out(&policy, |trial| trial.check_spending(model, spent));
        Ok(())
    }

    /// Returns a sentence for each period that the policy limits, with its lowest limit.
    pub fn describe_spending(&self) -> Result<Vec<String>, Error> {
        let policy = self.last_policy()?;
        let lowest = |key: fn(&Spending) -> &Key<f64>| {
            let limits = policy.files().iter().filter_map(|it| key(&it.body.spending).as_ref());
            limits.map(|limit| *limit.get_ref()).reduce(f64::min).map(dollars)
        };
        let spent = dollars(self.count_spending(0.0)?);
        let limits = [
            lowest(|it| &it.turn_usd).map(|most| format!("{most} for a turn")),
            lowest(|it| &it.session_usd).map(|most| format!("{most} for a session")),
            lowest(|it| &it.day_usd)
                .map(|most| format!("{most} for a day in UTC, and today has cost {spent}")),
        ];
        Ok(limits.iter().flatten().map(|limit| format!("The policy allows {limit}.")).collect())
    }

    /// Adds to the day's sum if a file limits that, and returns the sum.
    pub fn count_spending(&self, usd: f64) -> Result<f64, Error> {
        let policy = self.last_policy()?;
        if !policy.limits_spending(|it| &it.day_usd) {
            return Ok(0.0);
        }
        // A user can give CAS_HOME a new value at will, but not the home in the system's user database.
        let is_the_system_s = policy.system().any(|file| file.body.spending.day_usd.is_some());
        let home =
            is_the_system_s.then(cas_os::access::recorded_home).flatten().filter(|it| it.is_dir());
        let log = match home.filter(|_| policy.audit_folder().is_none()) {
            Some(home) => Log::at(home.join(".cas")),
            None => self.log(&policy),
        };
        let count = || {
            let (mut locked, mut text) = (log.lock_file(LEDGER)?, String::new());
            (&locked.0).take(LEDGER_BYTES as u64).read_to_string(&mut text)?;
            let day = jiff::Timestamp::now().strftime("%F").to_string();
            let known = serde_json::from_str::<Ledger>(&text).ok().filter(|it| it.day == day);
            let ledger = Ledger { format: FORMAT, day, usd: known.map_or(0.0, |it| it.usd) + usd };
            if usd > 0.0 {
                locked.0.rewind()?;
                let padded = format!("{:<LEDGER_BYTES$}", serde_json::to_string(&ledger)?);
                locked.0.write_all(padded.as_bytes())?;
            }
            io::Result::Ok(ledger.usd)
        };
        count().map_err(|cause| {
            let path = log.file().with_file_name(LEDGER);
            Error::failed(
                Code::Budget,
                format!("cannot count the day's cost in {}: {cause}", path.display()),
            )
        })
    }
}
