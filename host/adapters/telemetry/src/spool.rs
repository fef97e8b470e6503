//! Keeps spans on disk until the collector has them. Each is a file, so writers need no lock.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use cas_os::access;
use cas_ports::{Span, Telemetry};
use opentelemetry_proto::tonic::trace::v1 as otlp;
use prost::Message;

/// The extension of a finished file, which names its format.
const EXTENSION: &str = "otlp1";
/// While the collector is down, the oldest spans beyond this number are dropped.
const MOST_SPANS: usize = 10_000;

#[derive(Clone)]
pub struct Spool {
    pub folder: PathBuf,
    pub with_contents: bool,
}

impl Spool {
    fn write(&self, span: &otlp::Span) -> io::Result<()> {
        let id = String::from_iter(span.span_id.iter().map(|byte| format!("{byte:02x}")));
        let path = self.folder.join(format!("{:020}-{id}", span.end_time_unix_nano));
        access::folder_builder(0o700).recursive(true).create(&self.folder)?;
        let mut file = access::file_options(0o600).write(true).create_new(true).open(&path)?;
        let written = file.write_all(&span.encode_to_vec());
        drop(file);
        written
            .and_then(|()| fs::rename(&path, path.with_extension(EXTENSION)))
            .inspect_err(|_| _ = fs::remove_file(&path))
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|it| it == EXTENSION))
    }

    pub fn is_empty(&self) -> bool {
        self.files().next().is_none()
    }

    /// Returns the oldest spans, up to about `most_bytes`, and the files to delete once they are sent.
    pub(crate) fn oldest(&self, most_bytes: usize) -> (Vec<otlp::Span>, Vec<PathBuf>) {
        let mut files = Vec::from_iter(self.files());
        files.sort();
        files
            .drain(..files.len().saturating_sub(MOST_SPANS))
            .for_each(|path| _ = fs::remove_file(path));
        let (mut spans, mut bytes, mut count) = (Vec::new(), 0, 0);
        while count < files.len() && bytes < most_bytes {
            let read = fs::read(&files[count]).unwrap_or_default();
            // A power cut can leave a file empty.
            spans.extend(otlp::Span::decode(&*read).ok().filter(|it| !it.span_id.is_empty()));
            (bytes, count) = (bytes + read.len(), count + 1);
        }
        files.truncate(count);
        (spans, files)
    }
}

impl Telemetry for Spool {
    fn wants_contents(&self) -> bool {
        self.with_contents
    }

    fn record(&self, span: Span) {
        // A full disk is reported by the store, and is no reason to fail a turn here.
        let _ = self.write(&crate::spans::encode(span));
    }
}
