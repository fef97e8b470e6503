//! The tools that run commands, and that look after those in the background.

use cas_sdk::{Error, jobs, shell};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Bash {
    command: String,
    timeout: Option<u32>,
    network: Option<bool>,
    secrets: Option<bool>,
    background: Option<bool>,
}

pub fn bash(
    Bash { command, timeout, network, secrets, background }: Bash,
) -> Result<String, Error> {
    let (network, secrets) = (network == Some(true), secrets == Some(true));
    if background == Some(true) {
        let id = jobs::start(&command, network, secrets)?;
        return Ok(format!("[job {id} has started]"));
    }
    let job = shell::Job { command, network, secrets, seconds: timeout };
    let shell::Outcome { output, status, .. } = shell::run(&job)?;
    match status {
        Some(0) if output.trim().is_empty() => Ok("[no output]".into()),
        Some(0) => Ok(output),
        Some(status) => Err(Error::failed(with_ending(&output, &format!("exit {status}")))),
        None => Err(Error::failed(with_ending(&output, "timed out"))),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Output,
    Wait,
    Send,
    Stop,
    Open,
}

#[derive(Deserialize)]
pub struct Job {
    id: u32,
    action: Option<Action>,
    input: Option<String>,
    timeout: Option<u32>,
}

pub fn job(Job { id, action, input, timeout }: Job) -> Result<String, Error> {
    let status = match action.unwrap_or(Action::Output) {
        Action::Output => jobs::read(id),
        Action::Wait => jobs::wait(id, input.as_deref().filter(|it| !it.is_empty()), timeout),
        Action::Send => {
            let input = input.unwrap_or_default();
            jobs::send(id, &format!("{}\n", input.strip_suffix('\n').unwrap_or(&input)))
        }
        Action::Stop => jobs::stop(id),
        Action::Open => jobs::open(id),
    }?;
    let port = |port: &jobs::Port| match port.outside {
        Some(outside) => {
            format!(", port {} (http://localhost:{outside} for the user)", port.inside)
        }
        None => format!(", port {}", port.inside),
    };
    let state = match status.exit_status {
        _ if status.is_running => {
            format!("is running{}", String::from_iter(status.ports.iter().map(port)))
        }
        Some(status) => format!("has ended, exit {status}"),
        None => "was stopped".into(),
    };
    Ok(with_ending(&status.output, &format!("job {id} {state}")))
}

fn with_ending(output: &str, ending: &str) -> String {
    format!("{}\n[{ending}]", output.trim_end()).trim_start_matches('\n').into()
}
