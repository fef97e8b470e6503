//! The programs that plugins keep running in the sandbox while a session is open.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use cas_api::{Code, Error};
use cas_ports::{Launch, Permit, Sandbox};
use cas_session::blocking::blocking;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream, ReadHalf, WriteHalf},
    sync::{Notify, mpsc::unbounded_channel},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

/// What a pipe holds in each direction, and so the most that one read returns.
const PIPE_BYTES: usize = 4 << 20;
const WRITE_TIME: Duration = Duration::from_secs(30);
const LAST_WORDS_BYTES: usize = 2000;

/// A plugin's name and its program's.
type Key = (String, String);
/// A plugin's name, its program's, and the exit status if there is one.
type Ended = (String, String, Option<i32>);

#[derive(Default)]
pub struct Processes {
    all: Mutex<BTreeMap<Key, Arc<Process>>>,
    /// The processes that have ended by themselves.
    ended: Arc<Mutex<Vec<Ended>>>,
}

struct Process {
    input: tokio::sync::Mutex<WriteHalf<DuplexStream>>,
    output: tokio::sync::Mutex<ReadHalf<DuplexStream>>,
    /// The end of its standard error, or the reason why it did not start.
    last_words: Mutex<String>,
    permit: Arc<dyn Permit>,
    kill: CancellationToken,
    has_ended: CancellationToken,
}

impl Process {
    async fn closed(&self, program: &str) -> Error {
        let _ = timeout(Duration::from_secs(1), self.has_ended.cancelled()).await;
        let words = self.last_words.lock().trim().to_owned();
        let words = if words.is_empty() { words } else { format!(": {words}") };
        Error::failed(Code::Closed, format!("{program} is not running{words}"))
    }

    fn log(&self, text: &str) {
        let mut words = self.last_words.lock();
        *words = cas_text::tail(&format!("{words}{text}"), LAST_WORDS_BYTES).to_owned();
    }
}

impl Processes {
    fn find(&self, plugin: &str, program: &str) -> Result<Arc<Process>, Error> {
        let found = self.all.lock().get(&(plugin.to_owned(), program.to_owned())).cloned();
        found.ok_or_else(|| Error::failed(Code::Closed, format!("{program} is not running")))
    }

    /// Returns whether the program is running, with the project's secret files still hidden from it.
    pub async fn is_current(&self, plugin: &str, program: &str) -> bool {
        let Ok(process) = self.find(plugin, program) else { return false };
        !process.has_ended.is_cancelled()
            && blocking(move || Ok(process.permit.resume())).await.unwrap_or(false)
    }

    /// Starts a program in place of any earlier one. `changed` is notified when it ends by itself.
    pub async fn start(
        &self,
        (plugin, program): Key,
        (launch, unconfined): (Launch, bool),
        sandbox: Arc<dyn Sandbox>,
        changed: Arc<Notify>,
    ) {
        self.stop(&plugin, &program).await;
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        let ((output, input), permit) = (tokio::io::split(ours), launch.permit.clone());
        let (last_words, kill, has_ended) = Default::default();
        let process = Arc::new(Process {
            input: input.into(),
            output: output.into(),
            last_words,
            permit,
            kill,
            has_ended,
        });
        let earlier = self.all.lock().insert((plugin.clone(), program.clone()), process.clone());
        earlier.iter().for_each(|earlier| earlier.kill.cancel());
        let ended = self.ended.clone();
        tokio::spawn(cas_ports::work::inherit(async move {
            let (log, mut lines) = unbounded_channel();
            let running = sandbox.converse(launch, unconfined, theirs, log, process.kill.clone());
            let listening = async {
                while let Some((_, text)) = lines.recv().await {
                    process.log(&text as &String);
                }
            };
            let (finished, ()) = tokio::join!(running, listening);
            let finished = finished.inspect_err(|error| process.log(&error.to_string()));
            let status = finished.ok().and_then(|it| it.ending.status());
            ended
                .lock()
                .extend((!process.kill.is_cancelled()).then_some((plugin, program, status)));
            process.has_ended.cancel();
            changed.notify_one();
        }));
    }

    pub async fn write(&self, plugin: &str, program: &str, bytes: &[u8]) -> Result<(), Error> {
        let process = self.find(plugin, program)?;
        let written =
            timeout(WRITE_TIME, async { process.input.lock().await.write_all(bytes).await });
        match written.await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(_)) => Err(process.closed(program).await),
            Err(_) => {
                Err(Error::failed(Code::Timeout, format!("{program} does not read its input")))
            }
        }
    }

    pub async fn read(
        &self,
        plugin: &str,
        program: &str,
        wait: Duration,
    ) -> Result<Vec<u8>, Error> {
        let (process, mut bytes) = (self.find(plugin, program)?, Vec::with_capacity(64 << 10));
        let read = timeout(wait, async { process.output.lock().await.read_buf(&mut bytes).await });
        match read.await {
            Ok(Ok(1..)) | Err(_) => Ok(bytes),
            Ok(_) => Err(process.closed(program).await),
        }
    }

    pub async fn stop(&self, plugin: &str, program: &str) {
        let Some(process) = self.all.lock().remove(&(plugin.to_owned(), program.to_owned())) else {
            return;
        };
        process.kill.cancel();
        process.has_ended.cancelled().await;
    }

    pub async fn stop_all(&self) {
        for (plugin, program) in self.running() {
            self.stop(&plugin, &program).await;
        }
    }

    pub fn running(&self) -> Vec<Key> {
        self.all.lock().keys().cloned().collect()
    }

    /// Returns each process that has ended since the last call.
    pub fn take_ended(&self) -> Vec<Ended> {
        std::mem::take(&mut *self.ended.lock())
    }
}
