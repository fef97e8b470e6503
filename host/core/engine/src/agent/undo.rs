//! Undoes or redoes an agent turn. Each change is merged into the current text. Where somebody has
//! changed the same lines since, their version stays.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use cas_api::{Author, Code, Completed, Error, Outcome, RequestId, SessionId, TabId};
use cas_checkpoint::{Change, Direction, Recorded, Restored};
use cas_os::paths;
use cas_session::{blocking::blocking, environment::Environment};
use cas_store::{
    Read,
    agent::{Effect, UndoRecord},
};
use cas_tabs::{
    binding,
    contracts::Approved,
    disk, query,
    transaction::{Step, Transaction, WriteOptions},
};

use crate::{
    agent::{
        project::project,
        undo_log::{checkpoint_error, shown_as},
    },
    turn::Turn,
};

/// The report lists at most this many changes, this many problems and this many remarks.
const MOST_NAMED: usize = 20;
const CLASHED: &str = "except where it has been changed since";

/// Returns the undo records of the last turn that is not undone or, for a redo, of the next turn.
/// Turns can overlap, so they are ordered by their last records.
fn records_of_turn(
    read: &Read,
    session: &SessionId,
    step: Step,
) -> Result<Vec<(u64, UndoRecord)>, Error> {
    let mut undo_records = read.undo_records(session, |_| false)?;
    let last_done = undo_records.iter().rposition(|(_, record)| !record.is_undone);
    let later = &undo_records[last_done.map_or(0, |at| at + 1)..];
    let is_last_of_its_turn =
        |at: &usize| later[at + 1..].iter().all(|(_, it)| it.request != later[*at].1.request);
    let wanted = match step {
        Step::Undo => last_done.map(|at| undo_records[at].1.request),
        Step::Redo => (0..later.len()).find(is_last_of_its_turn).map(|at| later[at].1.request),
    };
    undo_records.retain(|(_, record)| Some(record.request) == wanted);
    Ok(undo_records)
}

/// Collects the lines that an undo or a redo reports to the user.
struct Report {
    noun: &'static str,
    verb: &'static str,
    done: Vec<String>,
    problems: Vec<String>,
    remarks: Vec<String>,
}

impl Report {
    fn new(step: Step) -> Self {
        let (noun, verb) = if step == Step::Undo { ("undo", "undid") } else { ("redo", "redid") };
        Self { noun, verb, done: Vec::new(), problems: Vec::new(), remarks: Vec::new() }
    }

    fn add(&mut self, name: &str, restored: Restored) {
        let (noun, verb) = (self.noun, self.verb);
        let why = match restored {
            Restored::Whole => return self.done.push(format!("{verb} the change to {name}")),
            Restored::Partly => {
                return self.done.push(format!("{verb} the change to {name}, {CLASHED}"));
            }
            Restored::SetAside(aside) => {
                self.remarks.push(format!("what was in {name} is now in {}", aside.display()));
                return self.add(name, Restored::Whole);
            }
            Restored::Already => return,
            Restored::ChangedSince => "it has been changed since".into(),
            Restored::RemovedSince => "it has been removed since".into(),
            Restored::RepositoryMovedOn => {
                "its branches have changed since, so it has only got back what was missing".into()
            }
            Restored::Lost(why) => format!("no copy was kept, because {why}"),
            Restored::Left(why) => format!("it stays, since there is no copy of it, because {why}"),
            Restored::Failed(why) => why,
        };
        self.problems.push(format!("cannot {noun} the change to {name}: {why}"));
    }

    fn add_files(&mut self, root: &Path, outcomes: &BTreeMap<PathBuf, Restored>) {
        let mut outcomes = outcomes.iter().peekable();
        while let Some((path, restored)) = outcomes.next() {
            let is_whole = matches!(restored, Restored::Whole | Restored::Already);
            // Do not list a folder if its contents are listed.
            if !(is_whole && outcomes.peek().is_some_and(|(next, _)| next.starts_with(path))) {
                let path = if is_whole { shown_as(path) } else { path };
                let name = paths::relative(path, root);
                self.add(&name, restored.clone());
            }
        }
    }

    fn lines(self) -> Vec<String> {
        let shortened = |mut lines: Vec<String>| {
            let mut seen = std::collections::HashSet::new();
            lines.retain(|line| seen.insert(line.clone()));
            let more = lines.len().saturating_sub(MOST_NAMED);
            lines.splice(lines.len() - more.., (more > 0).then(|| format!("and {more} more")));
            lines
        };
        [self.done, self.problems, self.remarks].map(shortened).concat()
    }

    /// Returns the report as an outcome, or as an error if nothing was changed.
    fn conclude(self) -> Result<Outcome, Error> {
        let (changed_nothing, noun, report) = (self.done.is_empty(), self.noun, self.lines());
        if !changed_nothing {
            return Ok(Completed::Rewound { lines: report }.into());
        }
        let why = format!("the {noun} has changed nothing");
        let same = "Its files are already as they would be.";
        let hint = if report.is_empty() { same.into() } else { report.join("\n") };
        Err(Error::failed(Code::NothingUndone, why).hint(hint))
    }
}

/// Returns all changes that the turn has made to files, in order.
fn changes(
    env: &Environment,
    session: &SessionId,
    undo_records: &[(u64, UndoRecord)],
) -> io::Result<Recorded> {
    let mut recorded = match undo_records.iter().find(|(_, record)| record.effect == Effect::Files)
    {
        Some((_, record)) => env.checkpoints.recorded(&session.0, record.request.0)?,
        None => Recorded::default(),
    };
    for (_, record) in undo_records {
        if let Effect::File { path, before, after } = &record.effect {
            let before =
                before.as_ref().map(|it| env.checkpoints.keep(it.as_slice())).transpose()?;
            let after = Some(env.checkpoints.keep(after.as_slice())?);
            recorded.changes.push(Change { path: path.clone(), before, after });
        }
    }
    Ok(recorded)
}

fn rewind_files(
    env: &Environment,
    session: &SessionId,
    undo_records: &[(u64, UndoRecord)],
    step: Step,
    report: &mut Report,
) -> Result<BTreeMap<PathBuf, Restored>, Error> {
    let Recorded { changes, overlapped } = match changes(env, session, undo_records) {
        Err(gone) if gone.kind() == io::ErrorKind::NotFound => {
            let why = "their checkpoints are gone; `undo-mib` under [agent] sets how much is kept";
            report.add("its files", Restored::Failed(why.into()));
            Recorded::default()
        }
        recorded => recorded.map_err(checkpoint_error)?,
    };
    if changes.is_empty() {
        return Ok(BTreeMap::new());
    } else if overlapped {
        let remark =
            "another turn's command ran at the same time, and some of these changes may be its";
        report.remarks.push(remark.into());
    }
    let direction = if step == Step::Undo { Direction::Undo } else { Direction::Redo };
    let permit = |path: &Path| env.disk.admit_write(path).map_err(|error| error.message);
    env.checkpoints.restore(changes, direction, &permit).map_err(checkpoint_error)
}

fn rewind_tab(
    tx: &mut Transaction,
    id: &TabId,
    version: u64,
    step: Step,
) -> Result<Restored, Error> {
    let tab = tx.tab(id)?;
    if version == 1 {
        // The turn created this tab. Closing it undoes that and loses no text.
        let closes = step == Step::Undo && tab.open;
        return if closes { tx.close(id) } else { tx.reopen(id) }.map(|_| Restored::Whole);
    }
    let [mut from, mut to] = [tx.store.content(id, version)?, tx.store.content(id, version - 1)?];
    if step == Step::Redo {
        std::mem::swap(&mut from, &mut to);
    }
    let merged = cas_text::merge(&from, &tx.store.content(id, tab.version)?, &to);
    let options =
        WriteOptions { note: "the agent's turn, undone or redone", ..WriteOptions::default() };
    tx.write_as(&tab, &Approved::by_user(merged.text)?, options)?;
    Ok(if merged.alternative.is_some() { Restored::Partly } else { Restored::Whole })
}

/// Updates the tabs of the restored files to match those files.
fn follow(
    tx: &mut Transaction,
    env: &Environment,
    restored: &BTreeMap<PathBuf, Restored>,
) -> Result<(), Error> {
    for tab in query::open_tabs(tx.store, &tx.session)? {
        let path = tab.file.as_ref().map(|it| &it.path);
        let Some(path) = path.filter(|it| restored.contains_key(*it)) else { continue };
        // The file has been restored, so a failure to update its tab is ignored.
        let _ = match disk::read_bound(&*env.disk, path) {
            Ok(text) => binding::follow(tx, path.clone(), (None, text), Author::User, None),
            Err(_) if !path.exists() && !tab.is_unsaved() => tx.close(&tab.id).map(drop),
            Err(_) => Ok(()),
        };
    }
    Ok(())
}

fn rewind_the_rest(
    tx: &mut Transaction,
    undo_records: &[(u64, UndoRecord)],
    step: Step,
    report: &mut Report,
) -> Result<(), Error> {
    let mut in_order = Vec::from_iter(undo_records);
    (step == Step::Undo).then(|| in_order.reverse());
    for (number, record) in in_order {
        match &record.effect {
            Effect::Tab { tab, version } => {
                let name = tx.tab(tab).map_or("a tab".into(), |tab| format!("\"{}\"", tab.title));
                let restored = rewind_tab(tx, tab, *version, step);
                report.add(&name, restored.unwrap_or_else(|error| Restored::Failed(error.message)));
            }
            Effect::Other(what) => {
                report.remarks.insert(0, format!("cannot {} {what}", report.noun))
            }
            Effect::Files | Effect::File { .. } => {}
        }
        let record = UndoRecord { is_undone: step == Step::Undo, ..record.clone() };
        tx.store.put_undo_record(&tx.session.id, Some(*number), &record)?;
    }
    Ok(())
}

/// Returns the undo records of the turn to undo or redo. Fails if that turn is still running.
fn turn_to_rewind(turn: &Turn, step: Step) -> Result<Vec<(u64, UndoRecord)>, Error> {
    let undo_records = turn.session.read_now(|read, own| records_of_turn(read, &own.id, step))?;
    let (rule, noun) = match step {
        Step::Undo => (Code::HasEarlierVersion, "undo"),
        Step::Redo => (Code::HasLaterVersion, "redo"),
    };
    let Some(RequestId(request)) = undo_records.first().map(|(_, record)| record.request) else {
        let error = Error::failed(rule, format_args!("the agent has done nothing to {noun}"));
        return Err(error.hint(format!("/{noun} TAB is for a tab's own changes.")));
    };
    match turn.session.env.checkpoints.is_at_work(&turn.session.id().0, request) {
        true => Err(Error::failed(Code::Busy, "that turn is still at work in another cas")
            .hint("Stop it there first.")),
        false => Ok(undo_records),
    }
}

/// Returns the changes to files that the next undo would take back.
pub async fn last_changes(turn: &Turn) -> Result<Vec<Change>, Error> {
    let env = turn.session.env.clone();
    let recorded = turn.session.read(move |read, own| {
        changes(&env, &own.id, &records_of_turn(read, &own.id, Step::Undo)?)
            .map_err(checkpoint_error)
    });
    Ok(recorded.await?.changes)
}

/// Implements `/undo` and `/redo` for the agent's turns.
pub async fn undo_turn(turn: &Turn, step: Step) -> Result<Outcome, Error> {
    let request = turn_to_rewind(turn, step)?[0].1.request;
    stop_jobs(turn, &[request]).await;
    turn.answer(take_step(turn, step).await?.conclude()?).await
}

/// Undoes all that these turns have changed, the latest first, and returns the lines of a report.
pub async fn undo_turns(turn: &Turn, requests: &[RequestId]) -> Result<Vec<String>, Error> {
    stop_jobs(turn, requests).await;
    let mut all = Report::new(Step::Undo);
    loop {
        let last = turn.session.read_now(|read, own| records_of_turn(read, &own.id, Step::Undo))?;
        if !last.first().is_some_and(|(_, record)| requests.contains(&record.request)) {
            return Ok(all.lines());
        }
        let Report { done, problems, remarks, .. } = take_step(turn, Step::Undo).await?;
        all.done.extend(done);
        all.problems.extend(problems);
        all.remarks.extend(remarks);
    }
}

/// Stops the jobs of these turns, since what a job has changed is recorded only when it ends.
async fn stop_jobs(turn: &Turn, requests: &[RequestId]) {
    for job in turn.plugins.jobs.stop_where(|job| requests.contains(&job.request)).await {
        turn.notice(format!("stopped the job `{}`, which that turn had started", job.title()));
    }
}

async fn take_step(turn: &Turn, step: Step) -> Result<Report, Error> {
    let (session, root) = (turn.session.clone(), project(turn)?.root.clone());
    let _files_lock = session.files.lock().await;
    let (undo_records, env, id) =
        (turn_to_rewind(turn, step)?, session.env.clone(), session.id().clone());
    let restore = move || {
        let mut report = Report::new(step);
        let restored = rewind_files(&env, &id, &undo_records, step, &mut report)?;
        report.add_files(&root, &restored);
        Ok((env, undo_records, restored, report))
    };
    let (env, undo_records, restored, mut report) = blocking(restore).await?;
    // Mark the turn as undone even if nothing changed, so that the next undo goes further back.
    let store = move |tx: &mut Transaction| {
        rewind_the_rest(tx, &undo_records, step, &mut report)?;
        follow(tx, &env, &restored)?;
        // Keep the next undo aimed at the agent, or it would revert this undo in a tab.
        let own = &mut tx.session;
        (own.undoes_agent, own.redoes_agent, own.just_closed) = (true, true, None);
        Ok(report)
    };
    session.write(store).await
}
