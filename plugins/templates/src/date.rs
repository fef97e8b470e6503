//! Today's date by the user's clock.

use std::time::UNIX_EPOCH;

use cas_sdk::zone;

const SECONDS_PER_DAY: i64 = 24 * 60 * 60;

/// Returns the date as `YYYY-MM-DD`.
pub fn today() -> String {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
    let mut days = (now + i64::from(zone::utc_offset(now))) / SECONDS_PER_DAY;
    let (mut year, mut month) = (1970, 1);
    while days >= days_in(year, month) {
        days -= days_in(year, month);
        (year, month) = if month == 12 { (year + 1, 1) } else { (year, month + 1) };
    }
    format!("{year}-{month:02}-{:02}", days + 1)
}

fn days_in(year: i64, month: i64) -> i64 {
    match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}
