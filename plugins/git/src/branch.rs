//! Shows the current branch in the status line.

use cas_sdk::{
    Error,
    fixed_commands::{self, Job},
    screen::{self, Tone},
};

pub fn show() -> Result<(), Error> {
    // Without Git or a sandbox there is no branch to show, which is no fault.
    let ran = fixed_commands::run(&Job::new("git branch --show-current")).ok();
    let branch = ran.filter(|it| it.status == Some(0)).map(|it| it.stdout).unwrap_or_default();
    screen::set_status("branch", branch.trim(), Tone::Muted)
}
