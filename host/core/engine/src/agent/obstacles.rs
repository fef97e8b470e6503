//! Works out whether the sandbox was the cause of a command's failure, and says how to allow what it
//! stopped. The model and the user get the same sentences.

use std::path::{Path, PathBuf};

use cas_api::Ending;
use cas_os::paths;
use cas_ports::{Finished, Permit, Phrases, Restriction, Shell, View, fill};

/// Only this much output is examined, from its start and its end, where programs report errors.
const EXAMINED_BYTES: usize = 64 << 10;
const MOST_EXAMINED_LINES: usize = 200;
const MOST_NAMED_PATHS: usize = 3;
const LONGEST_PATH: usize = 4096;

/// A finished command, with all that is needed to explain why it failed.
pub struct EndedCommand<'r> {
    pub command: &'r str,
    pub output: &'r str,
    pub finished: &'r Finished,
    pub permit: &'r dyn Permit,
    pub had_network: bool,
    /// Whether its connections went through the gateway, which has its own notes on those.
    pub had_gateway: bool,
    pub root: &'r Path,
    pub shell: &'r Shell,
}

/// Returns the possible paths in a line: each piece between quotes or punctuation, and each word.
fn paths_in(line: &str) -> impl Iterator<Item = &str> {
    let pieces = line.split(['\'', '"', '`', ':', '‘', '’', '(', ')', '=', ';', '<', '>', '|']);
    let words = pieces.flat_map(|piece| [piece.trim()].into_iter().chain(piece.split_whitespace()));
    words.map(|word| word.trim_end_matches(',')).filter(|it| (2..LONGEST_PATH).contains(&it.len()))
}

impl EndedCommand<'_> {
    /// Returns a note for each restriction that the command ran into. It reads files, so it blocks.
    pub fn obstacles(&self, phrases: &Phrases) -> Vec<String> {
        let (words, finished) = (&phrases.obstacles, self.finished);
        let mut notes = Vec::new();
        if finished.ending == Ending::TimedOut {
            let [limit, most] =
                [finished.elapsed, self.shell.longest_time].map(|it| it.as_secs().to_string());
            notes.push(fill(&words.time_limit, &[("seconds", &limit), ("most", &most)]));
        }
        for (template, names) in [
            (&words.background, &finished.left_running),
            (&words.git_moved_secret, &finished.cleanup_output.lines().map(Into::into).collect()),
            (&words.git_setting, &self.permit.refused_settings()),
        ] {
            if !names.is_empty() {
                notes.push(fill(template, &[("names", &names.join(", "))]));
            }
        }
        notes.extend(self.permit.cleanup().map(|_| words.git_marks.clone()));
        if let Some(view) = &finished.view {
            notes.extend(self.complaints(&**view, phrases));
        }
        notes
    }

    /// Returns one sentence for each restriction that the command is known to have run into.
    pub fn restrictions(&self, phrases: &Phrases) -> Vec<String> {
        let Some(view) = &self.finished.view else { return Vec::new() };
        let (mut notes, network) = (self.complaints(&**view, phrases), &phrases.obstacles.network);
        if self.finished.has_failed_to_connect == Some(true) && !notes.contains(network) {
            notes.push(network.clone());
        }
        notes.iter().map(|note| note.split(". ").next().unwrap_or(note).to_owned()).collect()
    }

    /// Returns notes on the restrictions that show in the output. It also examines a command that
    /// ended with status 0, since that may have continued after an error.
    fn complaints(&self, view: &dyn View, phrases: &Phrases) -> Vec<String> {
        let (words, patterns) = (&phrases.obstacles, &phrases.patterns);
        let output = cas_text::excerpt(self.output, EXAMINED_BYTES, "");
        let has_failed = self.finished.ending != Ending::Exit(0);
        let find = |lines: Vec<&str>, wanted: &[Restriction]| {
            let paths = lines.into_iter().rev().take(MOST_EXAMINED_LINES).flat_map(paths_in);
            let seen = paths.filter_map(|path| view.at(path.as_ref()));
            let mut found = Vec::from_iter(seen.filter(|it| wanted.contains(&it.1)).map(|it| it.0));
            found.sort();
            found.dedup();
            found
        };
        // After a success the output may be any text, so only the system's error messages count.
        // After a failure, a line that is just a path also counts, as in Git's lists.
        let is_about_a_path = |line: &&str| match has_failed {
            true => {
                patterns.unreadable.is_match(line)
                    || (line.starts_with('\t') && !line.contains(' '))
            }
            false => patterns.missing.is_match(line) || patterns.denied.is_match(line),
        };
        let has_complaint = has_failed && patterns.unreadable.is_match(&output);
        let may_be_a_hook = has_complaint && self.command.contains("git");
        let hooks = if may_be_a_hook { self.permit.hooks() } else { Vec::new() };
        let hooks = hooks.iter().flat_map(|it| cas_os::files::read_text(it, EXAMINED_BYTES));
        let hooks = String::from_iter(hooks);
        let named = hooks.lines().chain(self.command.lines()).filter(|_| has_failed);
        let lines = output.lines().filter(is_about_a_path).chain(named);
        let secrets = self.permit.secret_files();
        let unseen = find(lines.collect(), &[Restriction::Hidden]);
        let (mut secret, mut hidden): (Vec<_>, Vec<_>) =
            unseen.into_iter().partition(|it| secrets.contains(it));
        hidden.retain(|path| !self.root.starts_with(path));
        // Copying the project fails at the device file that the sandbox puts in place of a secret.
        if secret.is_empty() && has_failed && patterns.special_file.is_match(&output) {
            secret = secrets;
        }
        let refusals = output
            .lines()
            .filter(|it| patterns.unwritable.is_match(it) || patterns.denied.is_match(it));
        // Skip the program's name, which starts an error message.
        let refusals = refusals.map(|line| line.split_once(": ").map_or(line, |it| it.1));
        let mut read_only = find(refusals.collect(), &[Restriction::ReadOnly, Restriction::Hidden]);
        read_only.retain(|path| !secret.contains(path) && !hidden.contains(path));
        let (guarded, outside): (Vec<_>, Vec<_>) = read_only.into_iter().partition(|path| {
            path.starts_with(self.root) || cas_checkpoint::repository_of(path).is_some()
        });

        let mut notes = Vec::new();
        for (template, paths) in [
            (&words.secret, secret),
            (&words.hidden, hidden),
            (&words.guarded, guarded),
            (&words.read_only, outside),
        ] {
            if !paths.is_empty() {
                notes.push(fill(template, &[("names", &self.list(&paths))]));
            }
        }
        if notes.is_empty() && has_failed && patterns.unwritable.is_match(&output) {
            notes.push(words.unwritable.clone());
        }
        // A test may well connect to a closed port, and an output may only quote such an error.
        let lacked_network = match self.finished.has_failed_to_connect {
            _ if self.had_gateway => false,
            Some(true) if has_failed && output.trim().is_empty() => true,
            Some(false) => false,
            _ => !self.had_network && patterns.no_network.is_match(&output),
        };
        notes.extend(lacked_network.then(|| words.network.clone()));
        let by_pattern = [
            (true, &patterns.half_updated, &words.git_half_updated),
            (has_failed, &patterns.refused_by_wrapper, &words.git_refused),
            (self.had_network, &patterns.no_login, &words.login),
            (has_failed, &patterns.no_signature, &words.signature),
            (has_failed, &patterns.no_socket, &words.socket),
        ];
        let fitting = by_pattern.into_iter().filter(|it| it.0 && it.1.is_match(&output));
        notes.extend(fitting.map(|it| it.2.clone()));
        notes
    }

    fn list(&self, paths: &[PathBuf]) -> String {
        let relative = |path: &PathBuf| paths::relative(path, self.root);
        Vec::from_iter(paths.iter().take(MOST_NAMED_PATHS).map(relative)).join(", ")
    }
}
