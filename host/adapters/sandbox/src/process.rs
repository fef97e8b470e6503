//! The host's side of a run: start it, read it, and end it.

use std::{
    io,
    path::Path,
    pin::pin,
    process::Stdio,
    time::{Duration, Instant},
};

use cas_api::{Ending, Stream};
use cas_ports::{Confinement, Exceeded, Finished, Sink};
use serde::{Deserialize, Serialize};
use tokio::{
    io::DuplexStream,
    process::{Child, Command},
    sync::watch,
};
use tokio_util::sync::CancellationToken;

use crate::{Backend, Spec, output::Capped};

/// How long to keep reading after a run ends. A surviving process may hold the pipes open for ever.
const DRAIN_TIME: Duration = Duration::from_secs(1);

/// How long to wait for a killed run. A process stuck in the kernel must not hang cas.
const STOP_TIME: Duration = Duration::from_secs(10);

pub(crate) const KILLED: Ending = Ending::Signal(9);

/// [`Finished`] explains each field.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ExitDetails {
    pub left_running: Vec<String>,
    pub has_failed_to_connect: Option<bool>,
}

/// A message from the helper to the host. Only the first one is read.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Ended(Ending, ExitDetails),
    Exceeded(Exceeded),
    Failed(String),
    /// The probe succeeded.
    Enforced {
        by: String,
        gaps: Vec<String>,
    },
}

/// Runs `spec`, connected to `peer` if there is one. Only a probe returns a [`Confinement`].
pub(crate) async fn run(
    helper: &Path,
    backend: Backend,
    spec: Spec,
    timeout: Duration,
    (sink, peer): (Sink<(Stream, String)>, Option<DuplexStream>),
    cancel: CancellationToken,
) -> io::Result<(Finished, Option<Confinement>)> {
    let (start, head_bytes) = (Instant::now(), spec.output_bytes);
    let (undecided, waits) = watch::channel(0);
    let (mut child, mut control, line) = Control::start(helper, backend, spec, undecided).await?;
    let relay = async {
        if let Some((mut peer, mut line)) = peer.zip(line) {
            let _ = tokio::io::copy_bidirectional(&mut peer, &mut line).await;
        }
    };
    let mut out = Capped::new(Stream::Stdout, head_bytes, sink.clone());
    let mut err = Capped::new(Stream::Stderr, head_bytes, sink);
    let outcome = {
        let pipes = (child.stdout.take(), child.stderr.take());
        let mut reading = pin!(async { tokio::join!(out.read(pipes.0), err.read(pipes.1), relay) });
        let mut ending = pin!(async {
            let report = tokio::select! {
                report = control.report(&mut child) => report,
                () = time_limit(timeout, waits) => Ok(Report::Ended(Ending::TimedOut, ExitDetails::default())),
                () = cancel.cancelled() => Ok(Report::Ended(Ending::Cancelled, ExitDetails::default())),
            };
            let elapsed = start.elapsed();
            let _ = tokio::time::timeout(STOP_TIME, control.stop(&mut child)).await;
            report.map(|report| (report, elapsed))
        });
        tokio::select! {
            _ = &mut reading => ending.await,
            outcome = &mut ending => {
                let _ = tokio::time::timeout(DRAIN_TIME, reading).await;
                outcome
            }
        }
    };
    let truncated = out.finish() | err.finish();
    let (report, elapsed) = outcome?;
    let finished = |ending| Finished { truncated, ..Finished::new(ending, elapsed) };
    match report {
        Report::Ended(ending, ExitDetails { left_running, has_failed_to_connect }) => {
            Ok((Finished { left_running, has_failed_to_connect, ..finished(ending) }, None))
        }
        Report::Exceeded(limit) => {
            Ok((Finished { exceeded: Some(limit), ..finished(KILLED) }, None))
        }
        Report::Failed(cause) => Err(io::Error::other(cause)),
        Report::Enforced { by, gaps } => {
            Ok((finished(Ending::Exit(0)), Some(Confinement::Enforced { by, gaps })))
        }
    }
}

/// Returns after `left`, not counting the time in which a connection waits for the user's decision.
async fn time_limit(mut left: Duration, mut undecided: watch::Receiver<usize>) {
    loop {
        let start = Instant::now();
        let paused = async {
            if undecided.wait_for(|count| *count > 0).await.is_err() {
                std::future::pending().await
            }
        };
        if tokio::time::timeout(left, paused).await.is_err() {
            return;
        }
        left = left.saturating_sub(start.elapsed());
        if undecided.wait_for(|count| *count == 0).await.is_err() {
            return tokio::time::sleep(left).await;
        }
    }
}

fn piped(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The control socket, which is the helper's stdin. Closing it, or killing the host, ends the run.
#[cfg(unix)]
struct Control {
    socket: tokio::io::BufReader<tokio::net::UnixStream>,
    /// The task of the run's proxy, if it has one.
    _proxy: tokio::task::JoinSet<io::Result<()>>,
}

#[cfg(unix)]
impl Control {
    /// Starts the helper. A run with a peer gets a second socket, as the helper's stdout.
    #[cfg_attr(not(target_os = "linux"), allow(unused_mut, unused_variables))]
    async fn start(
        helper: &Path,
        backend: Backend,
        spec: Spec,
        undecided: watch::Sender<usize>,
    ) -> io::Result<(Child, Self, Option<tokio::net::UnixStream>)> {
        use tokio::io::AsyncWriteExt;

        let pair = || -> io::Result<_> {
            let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
            ours.set_nonblocking(true)?;
            Ok((tokio::net::UnixStream::from_std(ours)?, std::os::fd::OwnedFd::from(theirs)))
        };
        let ((mut socket, theirs), mut command) = (pair()?, piped(helper));
        let line = spec.streams.has_peer().then(pair).transpose()?;
        let line = line.map(|(ours, theirs)| {
            command.stdout(theirs);
            ours
        });
        let child = command.arg(crate::HELPER_ARGUMENT).stdin(theirs).spawn()?;
        drop(command);
        let mut proxy = tokio::task::JoinSet::new();
        // The first byte carries the helper's end of the link to the proxy.
        #[cfg(target_os = "linux")]
        if let Some((events, id)) = spec.connections.clone().zip(child.id()) {
            let (ours, theirs) = crate::proxy::new_link()?;
            crate::link::send_bytes(&socket, &[0], Some(std::os::fd::AsFd::as_fd(&theirs)))?;
            proxy.spawn(crate::proxy::serve(ours, id, events, undecided));
        } else {
            socket.write_all(&[0]).await?;
        }
        let request = serde_json::to_string(&(backend, spec))? + "\n";
        socket.write_all(request.as_bytes()).await?;
        Ok((child, Self { socket: tokio::io::BufReader::new(socket), _proxy: proxy }, line))
    }

    async fn report(&mut self, _: &mut Child) -> io::Result<Report> {
        let mut line = String::new();
        match tokio::io::AsyncBufReadExt::read_line(&mut self.socket, &mut line).await? {
            0 => Err(io::Error::other("the sandbox helper was killed")),
            _ => Ok(serde_json::from_str(&line)?),
        }
    }

    async fn stop(self, child: &mut Child) {
        drop(self);
        let _ = child.wait().await;
    }
}

/// On Windows there is no helper and no confinement.
#[cfg(not(unix))]
struct Control;

#[cfg(not(unix))]
impl Control {
    async fn start(
        _: &Path,
        _: Backend,
        spec: Spec,
        _: watch::Sender<usize>,
    ) -> io::Result<(
        Child,
        Self,
        Option<tokio::io::Join<tokio::process::ChildStdout, tokio::process::ChildStdin>>,
    )> {
        let (program, args) = spec.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let input = if spec.streams.has_peer() { Stdio::piped() } else { spec.stdin()? };
        let mut command = piped(program);
        command.args(args).stdin(input).envs(spec.env).current_dir(spec.directory);
        let mut child = command.kill_on_drop(true).spawn()?;
        let line =
            child.stdin.take().and_then(|input| Some(tokio::io::join(child.stdout.take()?, input)));
        Ok((child, Self, line))
    }

    async fn report(&mut self, child: &mut Child) -> io::Result<Report> {
        let code = child.wait().await?.code().unwrap_or(-1);
        Ok(Report::Ended(Ending::Exit(code), ExitDetails::default()))
    }

    async fn stop(self, child: &mut Child) {
        if let Some(id) = child.id() {
            let _ =
                Command::new("taskkill").args(["/F", "/T", "/PID", &id.to_string()]).output().await;
        }
        let _ = child.kill().await;
    }
}
