//! Cuts a response body into whole events, and drives a [`Decoder`] over them.

use std::num::NonZeroUsize;

use sse_core::{SseDecoder, SseEvent};

use super::{
    Finish, Reply, Request,
    failure::excerpt,
    retry::{Setback, open, with_retries},
    service_error,
};
use crate::{Error, ErrorKind, http};

const MAX_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(16 << 20).expect("not zero");

#[derive(Clone, Copy)]
pub enum Framing {
    ServerSentEvents,
    JsonLines,
}

#[derive(PartialEq, Eq)]
pub enum Flow {
    More,
    Done,
}

/// One wire format. Each attempt starts with a fresh decoder.
pub trait Decoder: Default {
    const FRAMING: Framing;

    /// Takes the data of one event. The reply counts as cut unless [`Reply::stop`] gets called.
    fn event(&mut self, data: &str, reply: &mut Reply) -> Result<Flow, Error>;

    /// Called when the stream is over, to hand over what was collected on the way.
    fn end(self, _reply: &mut Reply) {}
}

/// Sends `call`, which is `request` in the service's format, and streams the reply to the host.
///
/// A failure is retried only while none of the answer has been shown, so none is ever repeated.
pub fn generate<D: Decoder>(request: &Request, call: &http::Request) -> Result<Finish, Error> {
    with_retries(|| {
        let mut body = Events::new(open(call)?, D::FRAMING)?;
        let (mut decoder, mut reply) = (D::default(), Reply::new(request));
        let mut outcome = Ok(Flow::More);
        while outcome == Ok(Flow::More) {
            outcome = body.read(&mut |data| decoder.event(data, &mut reply));
            reply.flush();
        }
        decoder.end(&mut reply);
        let shown = reply.close();
        outcome.and_then(|_| reply.finish()).map_err(|error| {
            let mut setback = Setback::from(error);
            setback.retry &= !shown;
            setback
        })
    })
}

/// Sends `call` and passes each event of the response to `each`, until either is done.
pub fn read_stream(
    call: &http::Request,
    framing: Framing,
    mut each: impl FnMut(&str) -> Result<Flow, Error>,
) -> Result<(), Error> {
    let mut body = Events::new(with_retries(|| open(call))?, framing)?;
    while body.read(&mut each)? == Flow::More {}
    Ok(())
}

type Handler<'a> = dyn FnMut(&str) -> Result<Flow, Error> + 'a;

struct Events {
    response: http::Response,
    frames: Frames,
}

enum Frames {
    Sse(SseDecoder),
    Lines(Vec<u8>),
}

impl Events {
    fn new(response: http::Response, framing: Framing) -> Result<Self, Error> {
        let media = response.header("content-type").unwrap_or_default();
        let frames = match framing {
            _ if media.contains("html") => return Err(not_a_stream(&response.text()?)),
            Framing::ServerSentEvents if media.starts_with("application/json") => {
                return Err(not_a_stream(&response.text()?));
            }
            Framing::ServerSentEvents => Frames::Sse(SseDecoder::with_limit(MAX_EVENT_BYTES)),
            Framing::JsonLines => Frames::Lines(Vec::new()),
        };
        Ok(Self { response, frames })
    }

    /// Waits for more of the body and handles the events that it completes.
    fn read(&mut self, each: &mut Handler) -> Result<Flow, Error> {
        match self.response.chunk()? {
            Some(bytes) => self.frames.feed(&bytes, each),
            // Some servers leave the last event unterminated. A torn one is only a cut stream.
            None => match self.frames.feed(b"\n\n", each) {
                Err(error) if error.code != "bad-reply" => Err(error),
                _ => Ok(Flow::Done),
            },
        }
    }
}

impl Frames {
    fn feed(&mut self, mut bytes: &[u8], each: &mut Handler) -> Result<Flow, Error> {
        let mut is_last = |data: &str| -> Result<bool, Error> {
            Ok(!data.trim().is_empty() && each(data.trim())? == Flow::Done)
        };
        match self {
            Self::Sse(decoder) => {
                while let Some(event) = decoder.next(&mut bytes) {
                    if let SseEvent::Message(message) = event.map_err(|_| too_large())?
                        && is_last(&message.data)?
                    {
                        return Ok(Flow::Done);
                    }
                }
            }
            Self::Lines(line) => {
                for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
                    line.extend(piece);
                    if line.len() > MAX_EVENT_BYTES.get() {
                        return Err(too_large());
                    }
                    if piece.ends_with(b"\n")
                        && is_last(&String::from_utf8_lossy(&std::mem::take(line)))?
                    {
                        return Ok(Flow::Done);
                    }
                }
            }
        }
        Ok(Flow::More)
    }
}

fn too_large() -> Error {
    Error::new(ErrorKind::Failed, "too-large", "an event in the stream is larger than 16 MiB")
}

fn not_a_stream(body: &str) -> Error {
    if body.contains("\"error\"") {
        return service_error(None, body);
    }
    // A page's first words tell a portal's sign-in from a wrong address.
    let mut texts = body.split('<').filter_map(|piece| Some(piece.split_once('>')?.1.trim()));
    let got =
        match texts.find(|text| !text.is_empty()).filter(|_| body.trim_start().starts_with('<')) {
            Some(words) => format!("a web page that says \"{words:.80}\""),
            None => excerpt(body),
        };
    let message = format!("the address did not answer with a stream, but with {got}; check it");
    Error::new(ErrorKind::Failed, "not-a-stream", message)
}
