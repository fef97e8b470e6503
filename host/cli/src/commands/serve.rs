//! `cas serve` and `cas web`: start, inspect and stop the backend.

use std::{io, path::PathBuf, process::ExitCode, time::UNIX_EPOCH};

use cas_api::{Code, Error};
use cas_grpc::{VERSION, error_of, local::Folder, pb};
use cas_os::process::interruption;
use cas_policy::{Effect, Exposure};
use cas_remote::Connection;
use serde_json::json;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use super::directory;
use crate::{
    args::serve::{Control, Listen},
    config::variable,
    console,
    wiring::{Setup, absolute},
};

/// Runs the backend. With `is_web`, it always listens on TCP and prints a link with the token.
pub async fn run(setup: Setup, listen: Listen, is_web: bool, json: bool) -> Result<(), Error> {
    if !setup.has_usual_store() {
        let error =
            Error::usage(Code::Usage, "a backend can serve only the store that is in CAS_HOME");
        return Err(error.hint("Leave out --db and --memory."));
    }
    setup.host_permissions().current()?.check(&Effect::Listen(Exposure::Socket))?;
    let request = (is_web || listen != Listen::default()).then(|| request(listen)).transpose()?;
    let folder = Folder::of(&setup.cas_home);
    let listener = folder.listen().map_err(|cause| {
        let why = format!("cannot listen on {}: {cause}", folder.socket().display());
        let error = Error::failed(Code::Listen, why);
        let is_too_long = cause.kind() == io::ErrorKind::InvalidInput;
        if is_too_long { error.hint("Give CAS_HOME a shorter path.") } else { error }
    })?;
    let Some(listener) = listener else {
        let running = Error::failed(Code::Running, "a backend is running already")
            .hint("`cas serve stop` stops it.");
        let request = request.filter(|_| is_web).ok_or(running.clone())?;
        let connection =
            setup.finder().find().await.map_err(|it| it.hint(&running))?.ok_or(running)?;
        let listening =
            connection.backend().listen(request).await.map_err(|status| error_of(&status))?;
        console::note("The backend that is running serves it.");
        return print_link(listening.get_ref(), json);
    };
    let log = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false);
    let log = log
        .with_current_span(false)
        .with_span_list(false)
        .log_internal_errors(false)
        .with_writer(|| console::JsonLog);
    let only_own = Targets::new().with_target("cas", tracing::Level::INFO);
    tracing_subscriber::registry().with(log).with(only_own).init();

    let interrupted = interruption();
    let (backend, chores) = setup.start_backend(directory()?).await?;
    if let Some(listening) = request.map(|it| backend.listen(it)).transpose()?.filter(|_| is_web) {
        print_link(&listening, json)?;
    }
    backend.run(listener, async { _ = interrupted.await }, chores).await;
    Ok(())
}

fn request(
    Listen { port, token, address, tls_cert, tls_key, url }: Listen,
) -> Result<pb::ListenRequest, Error> {
    let path = |path: Option<PathBuf>| {
        path.map(|it| Ok::<_, Error>(absolute(&it)?.display().to_string())).transpose()
    };
    let (port, token) = (port.map(u32::from), token.or(variable("CAS_TOKEN")));
    let (certificate, key) = (path(tls_cert)?, path(tls_key)?);
    Ok(pb::ListenRequest { address, port, token, certificate, key, url })
}

/// Prints the login link. The token is in the URL fragment, which browsers do not send to servers.
fn print_link(pb::Listener { url, token }: &pb::Listener, json: bool) -> Result<(), Error> {
    let fragment =
        url::form_urlencoded::Serializer::new(String::new()).append_pair("token", token).finish();
    let link = format!("{url}/#{fragment}");
    match json {
        true => console::print_json(&json!({ "url": url, "token": token, "link": link })),
        false => console::print_table([[link]]),
    }
}

/// Reports on or stops the backend. It loads no configuration, so a broken one cannot prevent that.
pub async fn control(cas_home: PathBuf, control: Control, json: bool) -> Result<ExitCode, Error> {
    let folder = Folder::of(&cas_home);
    let Some(connection) = Connection::open(&folder).await? else {
        console::report("No backend is running.", json!({ "running": false }), json)?;
        return Ok(if let Control::Stop = control { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    };
    let status = connection.status(Default::default()).await?;
    match control {
        Control::Status => show(&status, &folder, json)?,
        Control::Stop => {
            let stopped = connection.backend().stop(pb::StopRequest {}).await;
            stopped.map_err(|status| error_of(&status))?;
            let _ = tokio::task::spawn_blocking(move || folder.wait_for_the_end()).await;
            let words: String = match status.messages {
                0 => "stopped the backend".into(),
                1 => "stopped the backend, and cancelled 1 message".into(),
                several => format!("stopped the backend, and cancelled {several} messages"),
            };
            console::report(&words, json!({ "running": false }), json)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn show(status: &pb::BackendStatus, folder: &Folder, json: bool) -> Result<(), Error> {
    let pb::BackendStatus { version, pid, started, url, .. } = status;
    let pb::BackendStatus { sessions, clients, messages, questions, .. } = status;
    if version != VERSION {
        let advice =
            format!("The backend is cas {version}, and this is cas {VERSION}. Restart it.");
        console::note(&advice);
    }
    if let Some(refusal) = &status.refusal {
        console::note(&format!("It refuses clients: {}", refusal.message));
    }
    let socket = folder.socket().display().to_string();
    if json {
        return console::print_json(&json!({
            "running": true, "version": version, "pid": pid, "started": started, "socket": socket, "url": url,
            "sessions": sessions, "clients": clients, "messages": messages, "questions": questions,
        }));
    }
    let age = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().saturating_sub(*started);
    let age = jiff::SignedDuration::from_secs(age as i64);
    let rows = [
        ("backend", format!("cas {version}, process {pid}, up {age:#}")),
        ("socket", socket),
        ("tcp", url.clone().unwrap_or("off".into())),
        ("sessions", sessions.to_string()),
        ("clients", clients.to_string()),
        ("messages", format!("{messages} at work or waiting")),
        ("questions", format!("{questions} unanswered")),
    ];
    console::print_table(rows.map(|(name, value)| [name.to_owned(), value]))
}
