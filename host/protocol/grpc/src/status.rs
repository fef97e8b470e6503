//! A failure as a gRPC status.

use cas_api::{Code, Error, ErrorKind};
use tonic::{Code as StatusCode, Status, metadata::MetadataValue};

/// The metadata that has the number of the session's last event when a reply was made.
pub const SEQ: &str = "cas-seq";
const CODE: &str = "cas-code";
const HINT: &str = "cas-hint-bin";
/// Clients limit the size of headers, commonly to 8 KiB, and a byte of the message may take three.
const MOST_BYTES: usize = 1500;

const KINDS: [(ErrorKind, StatusCode); 4] = [
    (ErrorKind::Failed, StatusCode::FailedPrecondition),
    (ErrorKind::Usage, StatusCode::InvalidArgument),
    (ErrorKind::Refused, StatusCode::PermissionDenied),
    (ErrorKind::Cancelled, StatusCode::Cancelled),
];

pub fn status_of(error: Error) -> Status {
    let cut = |text: &str| text[..text.floor_char_boundary(MOST_BYTES)].to_owned();
    let code =
        KINDS.iter().find(|(kind, _)| *kind == error.kind).map_or(StatusCode::Unknown, |it| it.1);
    let mut status = Status::new(code, cut(&error.message));
    // A plugin may have chosen the word.
    let word = cut(&error.code.to_string()).parse().unwrap_or(MetadataValue::from_static("other"));
    status.metadata_mut().insert(CODE, word);
    if let Some(hint) = &error.hint {
        status.metadata_mut().insert_bin(HINT, MetadataValue::from_bytes(cut(hint).as_bytes()));
    }
    status
}

/// A status that no backend has made is one of the connection.
pub fn error_of(status: &Status) -> Error {
    let code = status.metadata().get(CODE).and_then(|code| code.to_str().ok());
    let hint = status.metadata().get_bin(HINT).and_then(|hint| hint.to_bytes().ok());
    let hint = hint.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    match code.zip(KINDS.iter().find(|(_, code)| *code == status.code())) {
        Some((code, (kind, _))) => {
            Error { hint, ..Error::new(*kind, code.to_owned().into(), status.message()) }
        }
        None => Error::failed(
            Code::Backend,
            format!("the backend did not answer: {}", status.message()),
        ),
    }
}
