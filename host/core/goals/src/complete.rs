//! Judges a task that has ended normally. This is the only place where that is decided.

use cas_api::Checks;

use crate::{Event, Goal, Item, Kind, MOST_ITEMS, Task, Verdict};

/// How much of a reply or an output the log keeps. Checks see all of a reply.
const KEPT_BYTES: usize = 8000;
const POLL_BYTES: usize = 120;

/// The result of a task, as its worker reports it.
#[derive(Clone, Default)]
pub struct Report {
    pub reply: String,
    /// Why the turn was abandoned, if it was.
    pub complaint: Option<String>,
    /// The todos that the agent proposed, and below, its questions. It cannot add checks.
    pub todos: Vec<String>,
    pub gates: Vec<(String, crate::Ask)>,
    /// The protected files that have been changed.
    pub tampered: Vec<String>,
    pub check_runs: Vec<CheckRun>,
}

/// One run of a check's or a monitor's command.
#[derive(Clone)]
pub struct CheckRun {
    pub command: String,
    pub has_passed: bool,
    pub output: String,
}

impl Report {
    /// Builds the report for a poll or a check whose commands could not be run at all.
    pub fn unable(task: Task, goal: &Goal, why: &dyn std::fmt::Display) -> Self {
        let check_run = |command| CheckRun { command, has_passed: false, output: why.to_string() };
        let commands = goal.commands(task, &Self::default());
        Self { check_runs: commands.into_iter().map(check_run).collect(), ..Self::default() }
    }
}

fn kept(text: &str) -> String {
    cas_text::excerpt(text, KEPT_BYTES, "…")
}

/// Returns whether `text` contains `words`, in any letter case.
fn mentions(text: &str, words: &str) -> bool {
    text.to_lowercase().contains(&words.to_lowercase())
}

impl Goal {
    /// Returns the task's own checks, and the goal's checks if no other item is left open.
    pub fn checks(&self, task: Task, report: &Report) -> [Option<&Checks>; 2] {
        let own = task.item().and_then(|number| self.entry(number));
        let own = own.and_then(|entry| {
            if let Kind::Todo(checks) = &entry.item.kind { Some(checks) } else { None }
        });
        let is_last =
            self.numbered().all(|(number, entry)| entry.is_closed || Some(number) == task.item());
        let is_due = is_last && report.todos.is_empty();
        [own, Some(&self.charter.checks).filter(|it| is_due && !it.is_empty())]
    }

    /// Returns the commands to run before `complete`. Run them in order until one fails.
    pub fn commands(&self, task: Task, report: &Report) -> Vec<String> {
        let mut commands: Vec<_> = match task {
            Task::Poll(number) => Vec::from_iter(self.entry(number).map(|it| it.item.text.clone())),
            _ if !report.gates.is_empty() || report.complaint.is_some() => Vec::new(),
            _ => {
                self.checks(task, report).into_iter().filter_map(|it| it?.verify.clone()).collect()
            }
        };
        commands.dedup();
        commands
    }

    /// Judges the worker's task, and returns the events to write, or none if it lost its lease.
    pub fn complete(&self, worker: &str, report: &Report) -> Vec<Event> {
        let Some(task) = self.task_of(worker) else { return Vec::new() };
        let verdict = match task {
            _ if !report.gates.is_empty() => Verdict::Held,
            Task::Poll(number) => self.judge_poll(number, report),
            _ => self.judge(task, report),
        };
        let is_new = |text: &&String| self.entries.iter().all(|entry| entry.item.text != **text);
        let todos =
            report.todos.iter().filter(is_new).take(MOST_ITEMS.saturating_sub(self.entries.len()));
        let todos = todos
            .map(|text| Item { after: Vec::from_iter(task.item()), ..Item::todo(text.clone()) });
        let gates = report.gates.iter().cloned();
        let gates = gates.map(|(text, ask)| Item::gate(text, ask, task.item()));
        [Event::Ended(verdict)].into_iter().chain(todos.chain(gates).map(Event::Added)).collect()
    }

    fn judge(&self, task: Task, report: &Report) -> Verdict {
        let ([own, whole], Report { reply, check_runs, tampered, .. }) =
            (self.checks(task, report), report);
        let has_run = |checks: &&Checks| {
            checks.verify.iter().all(|it| check_runs.iter().any(|run| run.command == *it))
        };
        // If the goal changed after these commands were chosen, a separate check follows.
        let whole = whole.filter(has_run);
        let earlier = self.todos().filter(|it| it.is_closed && !it.is_skipped).map(|it| &*it.note);
        let all: Vec<_> = earlier.chain([&**reply]).collect();
        let lacking = |checks: Option<&Checks>, texts: &[&str]| {
            let is_lacking = |words: &&String| !texts.iter().any(|text| mentions(text, words));
            let words = checks?.accept.iter().find(is_lacking)?;
            Some(format!("The reply lacks the words `{words}`."))
        };
        let failed = check_runs.iter().find(|check_run| !check_run.has_passed);
        let faults = [
            report.complaint.clone(),
            (task != Task::Check && reply.trim().is_empty()).then(|| "The reply is empty.".into()),
            (!tampered.is_empty())
                .then(|| format!("These must be put back as they were: {}", tampered.join(", "))),
            failed.map(|it| format!("The check `{}` failed:\n{}", it.command, kept(&it.output))),
            own.filter(|it| failed.is_none() && !has_run(it))
                .map(|_| "The check was not run.".into()),
            lacking(own, &[reply]),
            lacking(whole, &all),
        ];
        let why = faults.into_iter().flatten().collect::<Vec<_>>().join("\n");
        if !why.is_empty() {
            let print = crc32fast::hash(format!("{reply}{why}").as_bytes());
            return Verdict::Rejected { why, print };
        }
        // Keep the goal's acceptance words in the evidence, since later checks search it.
        let mut evidence = kept(reply);
        for words in self.charter.checks.accept.iter().filter(|words| mentions(reply, words)) {
            evidence.extend((!mentions(&evidence, words)).then(|| format!("\n… {words} …")));
        }
        Verdict::Passed { evidence, verifies: whole.is_some() }
    }

    fn judge_poll(&self, number: u64, report: &Report) -> Verdict {
        let (Some(entry), [run]) = (self.entry(number), &report.check_runs[..]) else {
            return Verdict::Interrupted;
        };
        let CheckRun { has_passed, output, .. } = run;
        // A failed command does not show whether the monitored thing has changed.
        let print = has_passed.then(|| crc32fast::hash(output.as_bytes()));
        let has_come = match entry.item.kind {
            Kind::Monitor { on_change: true, .. } => {
                entry.print.zip(print).is_some_and(|(before, now)| before != now)
            }
            _ => *has_passed,
        };
        if has_come {
            Verdict::Passed { evidence: kept(output), verifies: false }
        } else {
            let output = output.trim_end();
            Verdict::Quiet { print, ending: cas_text::tail(output, POLL_BYTES).to_owned() }
        }
    }
}
