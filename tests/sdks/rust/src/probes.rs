//! The commands of the shared cases.

use std::time::Duration;

use cas_sdk::{
    Error, ErrorKind, channel,
    command::{Block, Guest, Invocation, Reply, say},
    contents, conversation, exec, files, fixed_commands,
    form::{self, Field, Input},
    handoff,
    http::Request,
    jobs,
    model::{self, Question},
    notifications, process, project, provider,
    screen::{self, Tone, Widget},
    settings, state, subagent, timers, ui,
    websocket::{self, Message},
    workspaces, zone,
};
use serde_json::{Value, json};

use crate::{Probe, caught, or_none, text};

const PAGE: &str = "https://api.test/page";
const FIXED: &str = r#"cat - "$NOTE"; printf err >&2; exit 3"#;
const JOB: &str = r#"printf ready; read -r word; printf "got $word"; exit 3"#;
const PARAMETERS: &str = r#"{"a": {"c": [3], "d": null}, "e": {"f": 4}}"#;

impl Guest for Probe {
    fn run(Invocation { command, text, args, input }: Invocation) -> Reply {
        if command == "Two Words" {
            return say(format!("{command}|{text}|{}|{}", args.join("|"), or_none(input)));
        } else if command == "juggle" {
            return say(format!("{command}: {text}"));
        }
        probe(&args.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

fn probe(words: &[&str]) -> Reply {
    match *words {
        // Replies
        ["nothing"] => Ok(Vec::new()),
        ["table"] => {
            let rows = [["é", "1"], ["b", "22"]].map(|row| row.map(str::to_owned));
            Ok(vec![Block::table(["Name", "Size"], rows)])
        }
        ["several"] => Ok(vec![
            Block::Markdown("Before".into()),
            Block::Items(vec!["a".into()]),
            Block::Markdown("After".into()),
        ]),
        ["own-error"] => Err(Error::new(ErrorKind::Unavailable, "moon", "the moon is 満月")),
        ["task"] => Ok(vec![Block::Task("[echo] carry on".into())]),

        // Tabs
        ["tabs"] => say(commas(
            workspaces::tabs()?.iter().map(|it| format!("{}:{}:{}", it.title, it.kind, it.active)),
        )),
        ["active"] => say(or_none(workspaces::active()?.map(|it| it.title))),
        ["create"] => {
            let id = workspaces::create("Größe", "list", "- 一")?;
            quietly(workspaces::update(&id, &format!("{}\n- 😀", workspaces::read(&id)?)))
        }
        ["show-tab"] => Ok(vec![Block::Tab(workspaces::create("Shown", "document", "new")?)]),
        ["update-and-throw"] => {
            workspaces::update(&workspaces::tabs()?[0].id, "changed")?;
            Err(Error::failed("gave up"))
        }
        ["missing-tab"] => say(workspaces::read("none")?),
        ["missing-tab-caught"] => say(caught(workspaces::read("none"))),
        ["history"] => say(commas(
            workspaces::recent(1)?.iter().map(|it| format!("{} {}", it.author, it.days_ago)),
        )),

        // The model
        ["ask"] => {
            let system = Some("be brief".into());
            let answer =
                model::ask(&Question { system, max_tokens: Some(20), ..Question::new("héllo") })?;
            say(format!("{} ({})", answer.text, answer.tokens))
        }
        ["ask-plainly", prompt] => say(model::ask(&Question::new(prompt))?.text),
        ["over-budget"] => say(model::ask(&Question::new("word ".repeat(1000)))?.text),
        ["extras"] => {
            let extras = [("effort", "high"), ("temperature", "0.5"), ("parameters", PARAMETERS)];
            say(commas([read_extras(&extras)?, read_extras(&[])?]))
        }
        ["conversation"] => {
            let mut messages = conversation::messages(10)?.into_iter();
            let reply = messages.find(|it| it.role == conversation::Role::Assistant);
            let output = conversation::usage()?.output;
            say(format!("{} {}", or_none(reply.map(|it| it.text)), output + 1))
        }
        ["subagent"] => {
            let report = subagent::run(&subagent::Job {
                system: Some("be brief".into()),
                max_tokens: Some(90_000),
                ..subagent::Job::new("[echo] dig", &[])
            })?;
            say(format!("{} {}", report.text.contains("[echo] dig"), report.tokens + 1))
        }
        ["hand-over"] => quietly(handoff::hand_over(&handoff::Task::new("[echo] [tools] go on"))),
        ["delegate", tokens] => quietly(handoff::hand_over(&handoff::Task {
            subagent: Some("scout".into()),
            system: Some("be a scout".into()),
            model: Some("sm*".into()),
            tools: Some(vec!["echo".into(), "rewr*".into(), "sh".into()]),
            without: vec!["rewrite".into()],
            max_rounds: Some(2),
            max_tokens: tokens.parse().ok(),
            ..handoff::Task::new("[echo] [tools] dig")
        })),

        // State, settings and included files
        ["set", key, ref value @ ..] => quietly(state::set(key, &value.concat())),
        ["remove", key] => quietly(state::remove(key)),
        ["get", ref keys @ ..] => {
            let mut reply = commas(state::keys()?) + " ";
            for key in keys {
                reply += &format!("[{}]", or_none(state::get(key)?));
            }
            say(reply)
        }
        ["quota"] => say(caught(state::set("key", &"x".repeat(200)))),
        ["settings"] => say(or_none(settings::all::<Value>()?["word"].as_str())),
        ["contents"] => {
            let is_listed = contents::paths().contains(&"greeting.txt".into());
            say(format!("{is_listed} {}", text(contents::read("greeting.txt")?)))
        }
        ["no-content"] => say(caught(contents::read("none"))),

        // Files and the project
        ["bytes", path] => say(commas(files::read(path)?)),
        ["read", path] => say(text(files::read(path)?)),
        ["read-caught", path] => say(caught(files::read(path))),
        ["write"] => {
            files::write("docs/text", "é".as_bytes())?;
            files::write("docs/bytes", &[1, 255])?;
            let (first, second) = (files::read("docs/text")?, files::read("docs/bytes")?);
            say(format!("{} {}", commas(first), commas(second)))
        }
        ["entries"] => {
            let entries = files::entries("docs")?;
            let (files::Entry { name, kind, size, .. }, folder) = (&entries[0], &entries[1]);
            say(format!("{name} {kind} {}, {} {}", size + 1, folder.name, folder.kind))
        }
        ["search", pattern] => search(pattern),
        ["locate", path] => say(or_none(project::locate(path)?.map(|place| {
            format!("{} {}", place.target.is_some_and(|it| it.ends_with(path)), place.is_folder)
        }))),
        ["layout"] => {
            let project::Places { root, top, lent } = project::layout()?;
            let own = lent.into_iter().find(|it| it.plugin.starts_with("acme/probe"));
            let own = own.ok_or_else(|| Error::failed("the package is not lent"))?;
            let greeting = text(project::read(&format!("{}/greeting.txt", own.path))?.content);
            let is_root = root.ends_with("/project");
            say(format!("{is_root} {} {} {greeting}", top == root, own.is_package))
        }
        ["collect", path] => {
            let (root, starts) = (project::layout()?.root, project::collect(path, ".md", 1, 3)?);
            let line = |project::FileStart { path, content }| {
                format!("{} {}", path.replace(root.as_str(), ""), text(content))
            };
            say(commas(starts.into_iter().map(line)))
        }

        // Programs
        ["exec", program, ref args @ ..] => {
            let (input, directory) = (Some("in".into()), Some("docs".into()));
            let ran = exec::run(&exec::Job { input, directory, ..exec::Job::new(program, args) })?;
            say(format!("{}|{}|{}", ran.status, ran.stdout, ran.stderr))
        }
        ["exec-plainly"] => say(exec::run(&exec::Job::new("git", &[]))?.stdout),
        ["fixed"] => {
            let note = format!("{}/note", fixed_commands::own_folders()?.temporary);
            let ran = fixed_commands::run(&fixed_commands::Job {
                input: "in é ".into(),
                env: vec![("NOTE".into(), note)],
                files: vec![("note".into(), "note 一".into())],
                ..fixed_commands::Job::new(FIXED)
            })?;
            say(format!("{}|{}|{}", or_none(ran.status), ran.stdout, ran.stderr))
        }
        ["fixed-slow"] => {
            let job =
                fixed_commands::Job { seconds: Some(1), ..fixed_commands::Job::new("sleep 60") };
            say(or_none(fixed_commands::run(&job)?.status))
        }
        ["fixed-other"] => say(fixed_commands::run(&fixed_commands::Job::new("make"))?.stdout),
        ["folders"] => {
            let (folders, lent) = (fixed_commands::own_folders()?, project::layout()?.lent);
            let is_lent = lent.iter().any(|it| Some(&it.path) == folders.package_folder.as_ref());
            say(format!("{is_lent} {}", folders.data.starts_with('/')))
        }
        ["process"] => {
            let started = [process::start("cat", &[])?, process::start("cat", &["-u".into()])?];
            process::write("cat", "é".as_bytes())?;
            let echoed = text(process::read("cat", 60_000)?);
            process::stop("cat")?;
            say(format!("{} {echoed} {}", commas(started), caught(process::write("cat", b"late"))))
        }

        // Jobs
        ["job"] => {
            let job = jobs::start(JOB, false, false)?;
            let ready = jobs::wait(job, Some("ready"), None)?;
            let (sent, mut ended) = (jobs::send(job, "é\n")?, jobs::wait(job, None, None)?);
            // Either status may have the answer.
            ended.output.insert_str(0, &sent.output);
            say(commas([ready, ended, jobs::read(job)?].map(job_status)))
        }
        ["job-start"] => say(jobs::start("sleep 600", false, false)?.to_string()),
        ["job-stop", number] => {
            let job: u32 = number.parse().unwrap_or_default();
            let (waited, opened) = (jobs::wait(job, None, Some(0))?, caught(jobs::open(job)));
            say(commas([job_status(waited), opened, job_status(jobs::stop(job)?)]))
        }

        // The network
        ["fetch", url] => {
            let response = Request::get(url).send()?;
            let (status, kind) = (response.status(), or_none(response.header("x-kind")));
            say(format!("{status} {kind} {}", response.text()?))
        }
        ["fetch-caught", url] => say(caught(Request::get(url).send())),
        ["json"] => {
            let request = Request::post_json(PAGE, &json!({ "a": 1 }));
            let body = request.within(Duration::from_secs(60)).send()?.text()?;
            say(or_none(body.parse::<Value>().ok()))
        }
        ["upload"] => {
            let request = Request::new("PUT", PAGE).header("X-Name", "a").body(vec![0; 3 << 20]);
            say(commas(request.send()?.text()?.bytes()))
        }
        ["bad-header"] => say(caught(Request::get(PAGE).header("a b", "c").send())),
        ["websocket"] => say(commas([
            caught(websocket::open("no address")),
            caught(websocket::send(&Message::Text("text".into()))),
            caught(websocket::send(&Message::Binary(vec![1]))),
            caught(websocket::receive(1)),
        ])),
        ["inbox"] => {
            let message = channel::Message {
                id: "1".into(),
                sender: "a".into(),
                chat: "b".into(),
                is_group: false,
                text: None,
                extras: Vec::new(),
            };
            say(commas([channel::connected(), channel::deliver(&message)].map(caught)))
        }

        // The user and the screen
        ["progress"] => {
            ui::progress("starting", 0, 0);
            ui::progress("copying", 1 << 40, 1 << 41);
            say("done")
        }
        ["confirm"] => say(ui::confirm("Sure?")?.to_string()),
        ["choose"] => say(or_none(ui::choose("Which?", &["red".into(), "grün".into()])?)),
        ["no-options"] => say(caught(ui::choose("Which?", &[]))),
        ["form"] => fill_form(),
        ["status"] => quietly(screen::set_status("mood", "all is well", Tone::Good)),
        ["pane"] => quietly(show_pane()),
        ["notify"] => quietly(notifications::notify("look here")),

        // Time
        ["zone"] => say((zone::utc_offset(-2).abs() < 86_400).to_string()),
        ["timers"] => {
            timers::set("dropped", 60_000)?;
            timers::set("kept", 60_000)?;
            quietly(timers::cancel("dropped"))
        }
        _ => Err(Error::invalid(format!("there is no probe for {words:?}"))),
    }
}

fn quietly(result: Result<(), Error>) -> Reply {
    result.map(|()| Vec::new())
}

fn commas(values: impl IntoIterator<Item = impl ToString>) -> String {
    values.into_iter().map(|it| it.to_string()).collect::<Vec<_>>().join(",")
}

/// Makes its own request, since a case cannot set a temperature or parameters.
fn read_extras(extras: &[(&str, &str)]) -> Result<String, Error> {
    let request = provider::Request {
        model: "small".into(),
        system: String::new(),
        messages: Vec::new(),
        tools: Vec::new(),
        max_output_tokens: None,
        extras: extras.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect(),
    };
    let mut body = json!({ "a": { "b": 1, "c": [2] }, "e": 0 });
    request.add_parameters(&mut body)?;
    Ok(format!("{} {} {body}", or_none(request.effort()), or_none(request.temperature())))
}

fn job_status(it: jobs::Status) -> String {
    format!("{}|{}|{}|{}", it.output, it.is_running, or_none(it.exit_status), it.ports.len())
}

fn search(pattern: &str) -> Reply {
    let findings = project::search(&project::Query {
        path: "src".into(),
        glob: Some("*.txt".into()),
        pattern: Some(pattern.into()),
        ignore_case: true,
        context: 1,
    })?;
    let rows = findings.files.iter().flat_map(|project::Found { path, lines }| {
        lines.iter().map(move |it| format!("{path} {} {} {}", it.number, it.text, it.is_match))
    });
    Ok(vec![Block::Items(rows.collect())])
}

fn fill_form() -> Reply {
    use form::Value::{Choice, Text, YesOrNo};
    let sizes = ["small", "large"];
    let fields = [
        Field { label: "Name".into(), input: Input::Text(String::new()) },
        Field { label: "Hot?".into(), input: Input::YesOrNo },
        Field { label: "Size".into(), input: Input::Choice(sizes.map(str::to_owned).into()) },
    ];
    match form::fill("Order", &fields)?.as_deref() {
        Some([Text(name), YesOrNo(hot), Choice(size)]) => {
            say(json!({ "name": name, "hot": hot, "size": sizes[*size as usize] }).to_string())
        }
        other => Err(Error::failed(format!("the form has given {other:?}"))),
    }
}

fn show_pane() -> Result<(), Error> {
    screen::set_pane("gone", "Old", &[])?;
    screen::remove_pane("gone")?;
    let widgets = [
        Widget::Markdown("Some Markdown".into()),
        Widget::Items(vec![screen::Item { text: "finished".into(), mark: screen::Mark::Done }]),
        Widget::Table(screen::Table { columns: vec!["N".into()], rows: vec![vec!["1".into()]] }),
        Widget::Diff("@@ -1 +1 @@\n-a\n+b\n".into()),
        Widget::Progress(screen::Progress { label: "copying".into(), done: 1, total: 2 }),
        Widget::Buttons(vec![screen::Button {
            label: "Go".into(),
            command: "probe settings".into(),
        }]),
    ];
    screen::set_pane("all", "Every widget", &widgets)
}
