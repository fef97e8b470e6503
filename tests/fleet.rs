//! Many machines under one policy: remote policies, required plugins, revocations, the log and telemetry.

mod audit;
mod collector;
mod guide;
mod limits;
mod remote;
mod required;
mod revocations;
mod telemetry;

use std::fs::{self, File};

use serde_json::Value;

use crate::harness::{Cas, Ran, eventually};

impl Cas {
    /// `cas policy`, with arguments that are separated by spaces.
    fn policy(&self, args: &str) -> Ran {
        self.run(&["policy"].into_iter().chain(args.split(' ')).collect::<Vec<_>>())
    }

    fn report(&self) -> Value {
        self.policy("report --json").ok().json()
    }

    /// Returns the copy of the one remote policy, as it is stored.
    fn policy_copy(&self) -> Option<(std::path::PathBuf, Value)> {
        let mut files =
            fs::read_dir(self.path("home/.cas/remote-policies")).ok()?.map(|it| it.unwrap().path());
        let path = files.find(|path| path.extension().is_some_and(|it| it == "json"))?;
        Some((path.clone(), serde_json::from_slice(&fs::read(path).ok()?).ok()?))
    }

    /// Keeps a background task from running until the result is dropped.
    fn hold(&self, task: &str) -> Held {
        let lock = File::create(self.path(&format!("home/.cas/{task}.lock"))).unwrap();
        lock.lock().unwrap();
        Held(lock)
    }

    /// Makes it look as if the policy had last been fetched this many days ago.
    fn let_days_pass(&self, days: i64) {
        let _idle = self.hold("refresh");
        let (path, mut copy) = self.policy_copy().unwrap();
        copy["confirmed"] = (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days))
            .to_string()
            .into();
        fs::rename(self.write("copy.new", copy.to_string()), path).unwrap();
    }

    /// Lets the time between refreshes pass, uses cas, and waits for the refresh that this has started.
    fn refresh_in_background(&self) {
        let stamp = self.path("home/.cas/last-refresh");
        drop((self.hold("refresh"), fs::remove_file(&stamp)));
        self.run(&["devices"]);
        eventually("a refresh", || stamp.exists());
        drop(self.hold("refresh"));
    }
}

struct Held(File);

impl Drop for Held {
    /// Unlocks explicitly, since a child that another test is starting may hold a copy of the file.
    fn drop(&mut self) {
        self.0.unlock().unwrap();
    }
}
