//! Relays Git's protocol through the user's `ssh`. The connection starts with three lines: the port if
//! there is one, `USER@HOST`, and the command for the server.
//!
//! Version 2 of the protocol is not offered. Its server stays until Git has closed its half of the
//! connection, which a shell script cannot do with a socket.

use std::io;

use cas_api::{Code, Error};
use cas_ports::GitTransport;
use cas_text::hosts::Destination;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream},
    process::Child,
};

use super::{Relay, Transfer};

const LONGEST_LINE: u64 = 1024;
const MOST_ERROR_BYTES: u64 = 4000;

pub async fn serve(relay: &Relay, connection: DuplexStream) -> io::Result<()> {
    let (from_git, mut to_git) = tokio::io::split(connection);
    let (mut from_git, mut lines) = (BufReader::new(from_git), <[String; 3]>::default());
    for line in &mut lines {
        (&mut from_git).take(LONGEST_LINE).read_line(line).await?;
    }
    let mut ssh = match relay.start_ssh(lines.each_ref().map(|it| it.trim_end())).await {
        Ok(ssh) => ssh,
        Err(error) => return to_git.write_all(error_packet(&error.to_string()).as_bytes()).await,
    };
    let pipes = ssh.stdin.take().zip(ssh.stdout.take()).zip(ssh.stderr.take());
    let ((mut input, mut output), errors) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    let sending = async move {
        let _ = tokio::io::copy_buf(&mut from_git, &mut input).await;
        drop(input);
        std::future::pending().await
    };
    let complaining = async {
        let (mut start, mut errors) = (Vec::new(), errors.take(MOST_ERROR_BYTES));
        errors.read_to_end(&mut start).await?;
        tokio::io::copy(&mut errors.into_inner(), &mut tokio::io::sink()).await.map(|_| start)
    };
    let receiving =
        async { tokio::try_join!(tokio::io::copy(&mut output, &mut to_git), complaining) };
    let (received, complaint) = tokio::select! {
        ended = receiving => ended?,
        never = sending => never,
    };
    match received {
        0 => to_git.write_all(error_packet(&String::from_utf8_lossy(&complaint)).as_bytes()).await,
        _ => Ok(()),
    }
}

/// Returns the packet by which a server makes Git fail with a message. See `gitprotocol-pack(5)`.
fn error_packet(why: &str) -> String {
    let text = format!("ERR cas: {}", why.trim());
    format!("{:04x}{text}", text.len() + 4)
}

/// Accepts only words that mean the same to `ssh` and to the server's shell as they do to the user.
fn parse(port: &str, login: &str, command: &str) -> Option<Transfer> {
    let is_plain = |word: &str, marks: &str| {
        !word.is_empty()
            && !word.starts_with('-')
            && word.chars().all(|c| c.is_alphanumeric() || marks.contains(c))
    };
    let (service, path) = command.strip_suffix('\'')?.split_once(" '")?;
    let (user, host) = login.split_once('@').unwrap_or(("git", login));
    let to = Destination::new(host, if port.is_empty() { 22 } else { port.parse().ok()? })?;
    let url = match port {
        "" => format!("{login}:{path}"),
        _ => format!("ssh://{login}:{}/{}", to.port, path.trim_start_matches('/')),
    };
    let is_service = matches!(service, "git-upload-pack" | "git-receive-pack");
    (is_service && is_plain(user, "._-") && is_plain(host, "._-:") && is_plain(path, "/._-~+@% "))
        .then_some(Transfer { url, to, is_push: service == "git-receive-pack" })
}

impl Relay {
    async fn start_ssh(&self, [port, login, command]: [&str; 3]) -> Result<Child, Error> {
        let odd = Error::usage(Code::BadRequest, "only Git's fetches and pushes are relayed");
        let transfer = parse(port, login, command).ok_or(odd)?;
        self.ask(&transfer, GitTransport::Ssh).await?;
        self.log(&transfer)?;
        // Git takes the command from the same places, and runs it through the shell too.
        let choose = r#"exec sh -c "${GIT_SSH_COMMAND:-$(git config core.sshCommand || echo ssh)} \"\$@\"" ssh "$@""#;
        let mut ssh = self.program("sh");
        ssh.args(["-c", choose, "sh", "-o", "BatchMode=yes"]);
        if !port.is_empty() {
            ssh.args(["-p", &transfer.to.port.to_string()]);
        }
        let started = ssh.args([login, command]).spawn();
        started
            .map_err(|cause| Error::failed(Code::NoProgram, format!("ssh did not start: {cause}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fetch_or_a_push_is_relayed() {
        let fetch = parse("", "git@a.example", "git-upload-pack 'team/b.git'").unwrap();
        assert_eq!((&*fetch.url, fetch.is_push), ("git@a.example:team/b.git", false));
        let push = parse("2222", "a.example", "git-receive-pack '/b.git'").unwrap();
        assert_eq!((&*push.url, push.is_push), ("ssh://a.example:2222/b.git", true));
        for (port, login, command) in [
            ("", "a.example", "ls 'b'"),
            ("", "a.example", "git-upload-pack 'b'; ls 'c'"),
            ("", "a.example", "git-upload-pack '--help'"),
            ("", "-v", "git-upload-pack 'b'"),
            ("", "-v@a.example", "git-upload-pack 'b'"),
            ("x", "a.example", "git-upload-pack 'b'"),
        ] {
            assert!(parse(port, login, command).is_none(), "{port} {login} {command}");
        }
    }
}
