//! What the models were used for. A turn has one row for its day and one for its session, so that a
//! deleted session still counts for the day.

use cas_api::{SessionId, TurnUsage};
use serde::{Deserialize, Serialize};

use crate::{
    Read, Result, Writer,
    tables::{ALL, USAGE},
};

/// A row's number is its day, followed by this many random bits.
const RANDOM_BITS: u32 = 36;

/// A local date, written as the number `YYYYMMDD`.
pub type Day = u32;

/// One turn's use of one model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub provider: String,
    pub model: String,
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub usd: Option<f64>,
}

impl Spent {
    pub fn usage(&self) -> TurnUsage {
        let Self { input, cached, output, usd, .. } = *self;
        TurnUsage { rounds: 0, input, cached, output, usd }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct UsageRow {
    pub number: u64,
    pub spent: Vec<Spent>,
}

impl UsageRow {
    pub fn new(day: Day) -> Self {
        let random = cas_api::RequestId::random().0 % (1 << RANDOM_BITS);
        Self { number: u64::from(day) << RANDOM_BITS | random, spent: Vec::new() }
    }

    pub fn day(&self) -> Day {
        (self.number >> RANDOM_BITS) as Day
    }

    pub fn add(&mut self, provider: &str, model: &str, mut usage: TurnUsage) {
        let same = self.spent.extract_if(.., |it| it.provider == provider && it.model == model);
        same.for_each(|earlier| usage.add(earlier.usage()));
        let TurnUsage { input, cached, output, usd, .. } = usage;
        self.spent.push(Spent {
            provider: provider.into(),
            model: model.into(),
            input,
            cached,
            output,
            usd,
        });
    }
}

fn rows(all: Vec<(u64, Vec<Spent>)>) -> Vec<UsageRow> {
    all.into_iter().map(|(number, spent)| UsageRow { number, spent }).collect()
}

impl Read<'_> {
    /// Returns the rows of all sessions from this day on, ordered by day.
    pub fn usage_since(&self, day: Day) -> Result<Vec<UsageRow>> {
        USAGE.back_until(self.0, "", u64::from(day) << RANDOM_BITS..=u64::MAX, |_| false).map(rows)
    }

    pub fn usage_of(&self, session: &SessionId) -> Result<Vec<UsageRow>> {
        USAGE.all(self.0, &session.0).map(rows)
    }
}

impl Writer<'_> {
    pub fn put_usage(&self, session: &SessionId, row: &UsageRow) -> Result<()> {
        USAGE.put(self.transaction, "", row.number, &row.spent)?;
        USAGE.put(self.transaction, &session.0, row.number, &row.spent)
    }

    pub(crate) fn remove_usage_of(&self, session: &SessionId) -> Result<()> {
        USAGE.remove(self.transaction, &session.0, ALL)
    }
}
