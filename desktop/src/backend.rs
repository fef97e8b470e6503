//! Starts or joins the backend, through the `cas` command.

use std::{
    env,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
};

use tauri::Url;

/// Returns a command for the `cas` beside this program, or else for the one on `PATH`.
fn cas() -> Command {
    let name = format!("cas{}", env::consts::EXE_SUFFIX);
    let beside = env::current_exe().map(|own| own.with_file_name(&name)).ok();
    let mut command = Command::new(beside.filter(|it| it.is_file()).unwrap_or(PathBuf::from(name)));
    command.stdin(Stdio::null()).current_dir(env::home_dir().unwrap_or_else(env::temp_dir));
    // The backend outlives this app, and has no console.
    cas_os::process::detach(&mut command);
    command
}

/// Returns the link that signs a page in. If this starts the backend, that writes its log to `log`.
pub fn link(log: &Path) -> Result<Url, String> {
    // The page keeps unsent text under its address, so the usual port is better than a free one.
    web(&[], log).or_else(|first| web(&["--port", "0"], log).map_err(|_| first))
}

fn web(options: &[&str], log: &Path) -> Result<Url, String> {
    let unwritable = |cause| format!("cannot write {}: {cause}", log.display());
    log.parent().map_or(Ok(()), fs::create_dir_all).map_err(unwritable)?;
    // A backend that is running already may be writing to it.
    let file = File::options().create(true).append(true).open(log).map_err(unwritable)?;
    let start = file.metadata().map_err(unwritable)?.len() as usize;
    let started =
        cas().args(["web", "--json"]).args(options).stdout(Stdio::piped()).stderr(file).spawn();
    let mut child = started.map_err(|cause| {
        format!("cannot run cas: {cause}\nInstall it on your PATH, or beside this program.")
    })?;
    let line = child.stdout.take().and_then(|out| BufReader::new(out).lines().next()?.ok());
    let printed = line.and_then(|line| line.parse::<serde_json::Value>().ok());
    if let Some(link) = printed.and_then(|it| it["link"].as_str()?.parse().ok()) {
        thread::spawn(move || child.wait());
        return Ok(link);
    }
    let _ = child.wait();
    let logged = fs::read(log).unwrap_or_default();
    let logged = String::from_utf8_lossy(logged.get(start..).unwrap_or_default());
    Err(Vec::from_iter(logged.lines().filter(|line| !line.starts_with('{'))).join("\n"))
}

pub fn stop() -> Result<(), String> {
    match cas()
        .args(["serve", "stop"])
        .output()
        .map_err(|cause| format!("cannot run cas: {cause}"))?
    {
        output if output.status.success() => Ok(()),
        output => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}
