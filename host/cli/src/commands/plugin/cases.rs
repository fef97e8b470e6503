//! `cas plugin test`. Each case runs in the real engine, behind the real gate, in a home of its own.
//! The model, the network, programs and the user are the case's.

use std::{
    collections::{BTreeMap, VecDeque},
    fs,
    path::{Component, Path},
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use cas_api::{
    Action, CleanText, Client, Error, Kind, Outcome, Prompt, Question, SessionChoice, Stream,
    TabAction, Update,
};
use cas_library::{Origin, Person, Shelf, read_bytes, read_text};
use cas_ports::{Profile, Provider};
use cas_runtime::{Endpoint, ProviderPlugin};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{
    fakes::{Fakes, Program},
    project::Project,
};
use crate::{
    commands::engine_gone,
    console,
    wiring::{Pretence, Setup},
};

const MAX_CASES_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cases {
    case: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Case {
    name: String,
    /// Messages that go first, and must succeed.
    before: Vec<String>,
    message: String,
    input: Option<String>,
    tabs: Vec<Tab>,
    files: BTreeMap<String, String>,
    model: Vec<String>,
    answers: VecDeque<String>,
    http: Vec<Page>,
    exec: Vec<Program>,
    expect: Expected,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tab {
    title: String,
    kind: Option<Kind>,
    content: String,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Page {
    url: Url,
    method: Option<String>,
    /// Part of the request's body.
    #[serde(default)]
    sent: String,
    status: Option<u16>,
    #[serde(default)]
    body: String,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Expected {
    reply: Option<String>,
    contains: Option<String>,
    error: Option<String>,
    intent: Option<String>,
    log: Option<String>,
    tabs: BTreeMap<String, String>,
}

enum Subject {
    Package(Vec<u8>),
    Script(String, Vec<u8>),
}

/// Grants everything.
struct Author;

impl Person for Author {
    fn tell(&self, _: &str) {}

    fn confirm(&self, _: &str) -> Option<bool> {
        Some(true)
    }
}

pub async fn run(setup: &Setup, path: &Path, json: bool) -> Result<ExitCode, Error> {
    let (cases, subject) = if path.is_file() {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let source = read_bytes(path, MAX_CASES_BYTES)?;
        (read(&path.with_extension("cases.toml"))?, Subject::Script(name, source))
    } else {
        let project = Project::open(path)?;
        (read(&path.join("cases.toml"))?, Subject::Package(project.build(false).await?))
    };
    let (total, mut results) = (cases.len(), Vec::new());
    for case in cases {
        let name = if case.name.is_empty() { case.message.clone() } else { case.name.clone() };
        let Report { faults, log } = try_case(setup, &subject, case).await?;
        if !json {
            let mut text = format!("{} {name}\n", if faults.is_empty() { "ok  " } else { "FAIL" });
            let details = faults.iter().chain(log.iter().filter(|_| !faults.is_empty()));
            text.extend(details.flat_map(|it| it.lines()).map(|line| format!("     {line}\n")));
            console::print(&CleanText::visible(&text))?;
        }
        results
            .push(json!({ "name": name, "ok": faults.is_empty(), "faults": faults, "log": log }));
    }
    if json {
        console::print_json(&results)?;
    }
    let passed = results.iter().filter(|result| result["ok"] == true).count();
    console::note(&format!("{passed} of {total} passed"));
    Ok(if passed == total { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read(path: &Path) -> Result<Vec<Case>, Error> {
    let bad =
        |why: String| Error::usage("cases", format!("{}: {}", path.display(), why.trim_end()));
    let text = read_text(path, MAX_CASES_BYTES)?.replace("\r\n", "\n");
    let cases = toml::from_str::<Cases>(&text).map_err(|why| bad(why.to_string()))?.case;
    match cases
        .iter()
        .position(|case| case.message.is_empty() || case.expect == Expected::default())
    {
        Some(at) => {
            Err(bad(format!("case {} needs a `message` and something to `expect`", at + 1)))
        }
        None if cases.is_empty() => Err(bad("it has no [[case]]".into())),
        None => Ok(cases),
    }
}

#[derive(Default)]
struct Report {
    faults: Vec<String>,
    log: Vec<String>,
}

async fn try_case(user: &Setup, subject: &Subject, case: Case) -> Result<Report, Error> {
    let failed = |cause| Error::failed("file", format!("cannot set the case up: {cause}"));
    let scratch = tempfile::tempdir().map_err(failed)?;
    let [home, project, cas_home] =
        ["home", "project", "cas"].map(|name| scratch.path().join(name));
    [&home, &project, &cas_home].into_iter().try_for_each(fs::create_dir).map_err(failed)?;
    for (name, text) in &case.files {
        let (root, rest) =
            name.strip_prefix("~/").map_or((&project, &**name), |rest| (&home, rest));
        if !Path::new(rest)
            .components()
            .all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
        {
            return Err(Error::usage("cases", format!("`{name}` is not under `~` or the project")));
        }
        let path = root.join(rest);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, text))
            .map_err(failed)?;
    }

    let pages: Arc<[_]> =
        case.http.iter().map(|page| (page.clone(), AtomicBool::new(false))).collect();
    let served = pages.clone();
    let respond = move |method: &str, url: &Url, sent: &[u8]| {
        let (page, used) = served.iter().find(|(page, _)| {
            page.url == *url
                && page.method.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(method))
                && String::from_utf8_lossy(sent).contains(&page.sent)
        })?;
        used.store(true, Ordering::Relaxed);
        Some((page.status.unwrap_or(200), page.body.clone()))
    };
    let pretence = Pretence {
        cache: user.library.runtime().options().cache.clone(),
        responder: Arc::new(respond),
        variable: |_| Some("a-secret-for-tests".into()),
    };
    let setup = Setup::at(home, cas_home, None, Some(pretence))?;
    let mut development = setup.library.develop()?;
    let shelf = setup.shelf()?;
    match subject {
        Subject::Package(package) => {
            development.offer(package, &project, false, &Author).await?;
            step_back(&*setup.shelf()?).await?;
        }
        Subject::Script(name, source) => {
            let none = || Error::usage("cases", format!("{name} is no project and no script"));
            let engine = shelf.engine_for(name.as_ref()).ok_or_else(none)?;
            (shelf.adopt_script(engine, Some(name.clone()), source.clone()).await?.apply)()?;
        }
    }

    let fakes = Arc::new(Fakes::new(case.model.clone(), case.exec.clone()));
    let given = fakes.clone();
    let client = setup.start_engine_with(fakes.clone(), move |_, shelf| {
        Ok((own_provider(shelf).unwrap_or(Ok(fakes.clone())), fakes.clone()))
    });
    let mut player = Player { client, answers: case.answers.clone(), seen: Seen::default() };
    player
        .request(Action::Open { directory: project, session: SessionChoice::New, watch: false })
        .await?;
    let mut report = player.play(case).await?;
    let unsent = pages.iter().filter(|(_, used)| !used.load(Ordering::Relaxed));
    let unused = given
        .unused()
        .into_iter()
        .chain(unsent.map(|(page, _)| format!("`http` for {}", page.url)));
    report.faults.extend(unused.map(|what| format!("{what} was never used")));
    Ok(report)
}

/// Disables the bundled plugins that have a role of the subject's, so that it is the one to answer.
async fn step_back(shelf: &Shelf) -> Result<(), Error> {
    let (bundled, own): (Vec<_>, Vec<_>) = shelf.packages().iter().partition(|it| it.is_bundled());
    for entry in bundled {
        if own.iter().any(|own| own.roles().iter().any(|role| entry.roles().contains(role))) {
            (shelf.switch(&entry.name, false).await?.apply)()?;
        }
    }
    Ok(())
}

/// If the subject is a provider, it is the model, and talks to the case's `http`.
fn own_provider(shelf: &Shelf) -> Option<Result<Arc<dyn Provider>, Error>> {
    let plugin = shelf.packages().iter().find(|it| matches!(it.origin, Origin::Development(_)))?;
    let entry = plugin.manifest()?.providers.first()?;
    let url = entry.endpoint.clone().or(Url::parse("https://provider.test").ok())?;
    let profile =
        Profile { name: entry.name.clone(), setup: String::new(), can_pull: false, context: None };
    let endpoint = Endpoint { url, secret: None };
    Some(
        shelf
            .plugin(plugin)
            .map(|plugin| Arc::new(ProviderPlugin::new(plugin, profile, endpoint)) as _),
    )
}

struct Player {
    client: Client,
    answers: VecDeque<String>,
    seen: Seen,
}

#[derive(Default)]
struct Seen {
    report: Report,
    intent: String,
    output: String,
}

impl Player {
    async fn play(mut self, case: Case) -> Result<Report, Error> {
        for Tab { title, kind, content } in case.tabs {
            let kind = kind.or(Some(Kind::Document));
            self.request(Action::Put { title, kind, text: content }).await?;
        }
        let send = |text, attachment| {
            Action::Send(Prompt { text, attachment, attended: true, ..Prompt::default() })
        };
        for message in case.before {
            if let Err(error) = self.request(send(message.clone(), None)).await {
                self.seen.report.faults.push(format!("\"{message}\" failed: {error}"));
            }
        }
        self.seen.output.clear();
        let reply =
            self.request(send(case.message, case.input)).await.map(|outcome| match outcome {
                Outcome::Command { text, .. }
                | Outcome::Reply { text }
                | Outcome::Text { text } => text,
                Outcome::Tab { content, .. } => content,
                Outcome::Report { report } => report,
                _ => self.seen.output.clone(),
            });

        let (expect, mut faults) = (case.expect, Vec::new());
        let mut compare = |what: &str, wanted: &str, got: &str, holds: bool| {
            faults
                .extend((!holds).then(|| format!("expected {what} {wanted:?}\n     got {got:?}")));
        };
        match (&reply, &expect.error) {
            (Err(error), Some(words)) => {
                // As it will read once the plugin is installed.
                let error = error.to_string().replacen("@dev", "", 1);
                compare("an error with", words, &error, error.contains(words))
            }
            (Ok(reply), Some(words)) => compare("an error with", words, reply, false),
            (Err(error), None) => self.seen.report.faults.push(error.to_string()),
            (Ok(_), None) => {}
        }
        if let Some(reply) = reply.as_ref().ok().map(|reply| reply.trim_end()) {
            expect
                .reply
                .iter()
                .for_each(|it| compare("the reply", it, reply, it.trim_end() == reply));
            expect
                .contains
                .iter()
                .for_each(|it| compare("a reply with", it, reply, reply.contains(it)));
        }
        let intent = self.seen.intent.clone();
        expect.intent.iter().for_each(|it| compare("the intent", it, &intent, *it == intent));
        let log = self.seen.report.log.join("\n");
        expect.log.iter().for_each(|it| compare("a log with", it, &log, log.contains(it)));
        for (name, wanted) in expect.tabs {
            let read =
                Action::Tab { name: name.clone(), action: TabAction::Read { version: None } };
            match self.request(read).await {
                Ok(Outcome::Tab { content, .. }) => {
                    compare(&name, &wanted, &content, wanted == content)
                }
                _ => compare(&name, &wanted, "no such tab", false),
            }
        }
        faults.extend(
            self.answers.iter().map(|answer| format!("the answer {answer:?} was never used")),
        );
        self.seen.report.faults.extend(faults);
        Ok(self.seen.report)
    }

    async fn request(&mut self, action: Action) -> Result<Outcome, Error> {
        let id = self.client.requests.send(action);
        while let Some(event) = self.client.events.recv().await {
            match event.update {
                Update::Done(outcome) if event.request == Some(id) => return Ok(outcome),
                Update::Failed(error) if event.request == Some(id) => return Err(error),
                Update::Routed(route) => self.seen.intent = route.intent,
                Update::Output { stream: Stream::Stdout, text } => self.seen.output += &text,
                Update::Notice { text } => self.seen.report.log.push(text),
                Update::Question(question) => {
                    let choice = self.answer(&question);
                    self.client.requests.send(Action::Answer { question: question.id, choice });
                }
                _ => {}
            }
        }
        Err(engine_gone())
    }

    /// `yes`, `no`, or the text of an option.
    fn answer(&mut self, Question { text, options, .. }: &Question) -> Option<usize> {
        let answer = self.answers.pop_front().unwrap_or_default();
        let chosen = options.iter().position(|option| *option == answer);
        match (chosen, &*answer.to_lowercase()) {
            (Some(at), _) => Some(at),
            (None, "yes") if options.is_empty() => Some(0),
            (None, "no") => None,
            _ => {
                self.seen
                    .report
                    .faults
                    .push(format!("`answers` has nothing that fits: {text} {options:?}"));
                None
            }
        }
    }
}
