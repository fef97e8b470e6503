//! The port on this machine to which the browser returns at the end of a PKCE login (RFC 8252).

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::mpsc::Receiver,
    thread,
    time::{Duration, Instant},
};

use cas_api::{Code, Error};
use url::Url;

const LONGEST_LOGIN: Duration = Duration::from_secs(600);
/// A browser may open a connection that it never uses, and that must not hold up the next one.
const LONGEST_SILENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(50);
const MAX_REQUEST_BYTES: u64 = 64 << 10;

/// The parameters of a request's query, by name.
type Query = BTreeMap<String, String>;

pub struct Redirect {
    listener: TcpListener,
    pub url: Url,
    /// The lines that the user types. If the browser is on another machine, one is the address that it ended at.
    pub pasted: Option<Receiver<String>>,
    /// The authorization server's identity, and whether it promises to name that in its answer (RFC 9207).
    pub issuer: Option<(String, bool)>,
}

impl Redirect {
    /// Opens `port`, or with 0 a free one.
    pub fn listen(port: u16) -> Result<Self, Error> {
        let open = || -> io::Result<Self> {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
            listener.set_nonblocking(true)?;
            let address = format!("http://{}/callback", listener.local_addr()?);
            Ok(Self {
                listener,
                url: Url::parse(&address).map_err(io::Error::other)?,
                pasted: None,
                issuer: None,
            })
        };
        open().map_err(|cause| {
            Error::failed(Code::Http, format!("cannot open a port for the login: {cause}"))
        })
    }

    /// Returns the query of the first request that has `state`. Any other request is turned away.
    pub fn wait(self, state: &str) -> Result<Query, Error> {
        let query = self.first_with(state)?;
        let is_another_s = self.issuer.is_some_and(|(own, is_promised)| {
            query.get("iss").map_or(is_promised, |named| *named != own)
        });
        if is_another_s {
            return Err(Error::refused(
                Code::Secret,
                "the login failed: the answer is not from the server that was asked",
            ));
        }
        Ok(query)
    }

    fn first_with(&self, state: &str) -> Result<Query, Error> {
        let end = Instant::now() + LONGEST_LOGIN;
        while Instant::now() < end {
            if let Some(line) =
                self.pasted.iter().flat_map(Receiver::try_iter).find(|it| !it.trim().is_empty())
            {
                let query: Option<Query> =
                    Url::parse(line.trim()).ok().map(|it| it.query_pairs().into_owned().collect());
                let foreign = || {
                    Error::usage(
                        Code::Secret,
                        "that is not the address at which this login has ended",
                    )
                };
                return query
                    .filter(|it| it.get("state").is_some_and(|given| given == state))
                    .ok_or_else(foreign);
            }
            let Ok((mut stream, _)) = self.listener.accept() else {
                thread::sleep(PAUSE);
                continue;
            };
            let Ok(query) = self.read_query(&stream) else { continue };
            let is_ours = query.get("state").is_some_and(|given| given == state);
            let (status, text) = match is_ours {
                true => ("200 OK", "You can close this page and return to cas."),
                false => ("400 Bad Request", "This is not the login that cas is waiting for."),
            };
            let headers = "content-type: text/plain\r\nconnection: close";
            // The login does not depend on whether the browser gets this page.
            let _ = write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}");
            if is_ours {
                return Ok(query);
            }
        }
        let why = format!("nobody logged in within {} minutes", LONGEST_LOGIN.as_secs() / 60);
        Err(Error::failed(Code::Secret, why))
    }

    fn read_query(&self, stream: &TcpStream) -> io::Result<Query> {
        // On some systems a connection inherits the listener's mode.
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(LONGEST_SILENCE))?;
        let lines = BufReader::new(stream.take(MAX_REQUEST_BYTES)).lines();
        let is_in_head = |line: &io::Result<String>| !line.as_ref().is_ok_and(String::is_empty);
        let head = lines.take_while(is_in_head).collect::<io::Result<Vec<String>>>()?;
        let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
        let url = self.url.join(target).map_err(io::Error::other)?;
        Ok(url.query_pairs().into_owned().collect())
    }
}
