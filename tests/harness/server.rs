//! A scripted HTTP server on loopback, which sends exactly the chunks that it is told to.

use std::{
    collections::{HashMap, VecDeque},
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
    /// The fields of a body that is a form.
    pub form: HashMap<String, String>,
    /// A body that is a Protocol Buffers message.
    pub protobuf: Option<Arc<[u8]>>,
    pub at: Instant,
    /// How many requests its connection has had before it.
    pub reuse: usize,
}

/// Holds a reply up until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<AtomicBool>);

impl Gate {
    pub fn open(&self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

#[derive(Clone)]
enum Step {
    Chunk(Vec<u8>),
    Pause(Duration),
    /// Sends these bytes over and over until the gate opens.
    Hold(Gate, &'static str),
    /// Sends these bytes as fast as they are taken, for ever.
    Flood(String),
    Abort,
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    steps: Vec<Step>,
}

impl Reply {
    pub fn status(status: u16, body: impl ToString) -> Self {
        Self { status, headers: Vec::new(), steps: Vec::new() }.then(body.to_string())
    }

    pub fn body(body: impl ToString) -> Self {
        Self::status(200, body)
    }

    /// Each byte is an HTTP chunk of its own.
    pub fn bytewise(body: &str) -> Self {
        body.bytes().fold(Self::body(""), |reply, byte| reply.then([byte]))
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn then(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.step(Step::Chunk(bytes.into()))
    }

    pub fn pause(self, millis: u64) -> Self {
        self.step(Step::Pause(Duration::from_millis(millis)))
    }

    /// Sends keep-alives, and so notices when the client hangs up.
    pub fn hold(self, gate: &Gate) -> Self {
        self.step(Step::Hold(gate.clone(), "\n"))
    }

    pub fn stall(self) -> Self {
        self.step(Step::Hold(Gate::default(), ""))
    }

    pub fn flood(self, text: &str) -> Self {
        self.step(Step::Flood(text.repeat(1 + (1 << 16) / text.len())))
    }

    /// Drops the connection in the middle of the body.
    pub fn abort(self) -> Self {
        self.step(Step::Abort)
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    fn is_last(&self) -> bool {
        !self.headers.contains(&("connection".into(), "keep-alive".into()))
    }

    fn send(self, stream: &mut impl Write) -> io::Result<()> {
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!(
            "HTTP/1.1 {} X\r\n{headers}transfer-encoding: chunked\r\n{}\r\n",
            self.status,
            if self.is_last() { "connection: close\r\n" } else { "" }
        );
        stream.write_all(head.as_bytes())?;
        let mut chunk = |bytes: &[u8]| match bytes.len() {
            0 => Ok(()),
            length => {
                stream.write_all(&[format!("{length:x}\r\n").as_bytes(), bytes, b"\r\n"].concat())
            }
        };
        for step in self.steps {
            match step {
                Step::Chunk(bytes) => chunk(&bytes)?,
                Step::Pause(time) => thread::sleep(time),
                Step::Hold(gate, filler) => {
                    while !gate.0.load(Ordering::SeqCst) {
                        chunk(filler.as_bytes())?;
                        thread::sleep(Duration::from_millis(20));
                    }
                }
                Step::Flood(text) => loop {
                    chunk(text.as_bytes())?;
                },
                Step::Abort => return Ok(()),
            }
        }
        stream.write_all(b"0\r\n\r\n")?;
        stream.flush()
    }
}

type Script = dyn Fn(&Request) -> Reply + Send + Sync;

#[derive(Clone)]
pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    hang_ups: Arc<AtomicUsize>,
    script: Arc<Script>,
}

impl Server {
    /// Answers each POST with the next reply, and with the last one from then on.
    pub fn replying(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        Self::new(move |request| {
            let mut replies = replies.lock().unwrap();
            match replies.len() {
                _ if request.body.is_null() => Reply::status(404, "not found"),
                1 => replies[0].clone(),
                _ => replies.pop_front().unwrap(),
            }
        })
    }

    /// Answers with these texts, as Chat Completions.
    pub fn saying(texts: &[&str]) -> Self {
        Self::replying(texts.iter().map(|text| Reply::body(super::wire::completion(text))))
    }

    pub fn new(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(None, script)
    }

    pub fn start(
        tls: Option<Arc<rustls::ServerConfig>>,
        script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!(
            "{}://{}",
            if tls.is_some() { "https" } else { "http" },
            listener.local_addr().unwrap()
        );
        let server = Self {
            url,
            requests: Arc::default(),
            hang_ups: Arc::default(),
            script: Arc::new(script),
        };
        let shared = server.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (server, tls) = (shared.clone(), tls.clone());
                socket.set_nodelay(true).unwrap();
                thread::spawn(move || {
                    match tls.map(|tls| rustls::ServerConnection::new(tls).unwrap()) {
                        Some(session) => server.serve(rustls::StreamOwned::new(session, socket)),
                        None => server.serve(socket),
                    }
                });
            }
        });
        server
    }

    /// Returns its reply to a request that another server has got.
    pub fn answer(&self, request: &Request) -> Reply {
        (self.script)(request)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// The requests that asked the model something.
    pub fn asks(&self) -> Vec<Request> {
        let asks = |request: &Request| {
            request.body["messages"].is_array() || request.body["input"].is_array()
        };
        self.requests().into_iter().filter(asks).collect()
    }

    pub fn last_ask(&self) -> Value {
        self.asks().pop().unwrap().body
    }

    /// The text of the last message in the last of those.
    pub fn last_words(&self) -> String {
        let ask = self.last_ask();
        ask["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap().to_owned()
    }

    /// How many clients have left in the middle of a reply.
    pub fn hang_ups(&self) -> usize {
        self.hang_ups.load(Ordering::SeqCst)
    }

    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let (mut reader, mut reuse) = (BufReader::new(stream), 0);
        while self.serve_one(&mut reader, reuse)? {
            reuse += 1;
        }
        Ok(())
    }

    /// Returns whether the connection stays open.
    fn serve_one(
        &self,
        reader: &mut BufReader<impl Read + Write>,
        reuse: usize,
    ) -> io::Result<bool> {
        let mut head = Vec::new();
        for line in reader.by_ref().lines() {
            match line? {
                line if line.is_empty() => break,
                line => head.push(line),
            }
        }
        let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
            return Ok(false);
        };
        let fields = head.iter().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> =
            fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut body =
            vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        let form = match headers.get("content-type").map(String::as_str) {
            Some("application/x-www-form-urlencoded") => {
                url::form_urlencoded::parse(&body).into_owned().collect()
            }
            _ => HashMap::new(),
        };
        let is_protobuf =
            headers.get("content-type").is_some_and(|it| it == "application/x-protobuf");
        let protobuf = is_protobuf.then(|| body.clone().into());
        let body = serde_json::from_slice(&body).unwrap_or_default();
        let request = Request {
            path: path.to_owned(),
            headers,
            body,
            form,
            protobuf,
            at: Instant::now(),
            reuse,
        };
        self.requests.lock().unwrap().push(request.clone());
        let reply = (self.script)(&request);
        let stays = !reply.is_last();
        reply.send(reader.get_mut()).map(|()| stays).inspect_err(|_| {
            self.hang_ups.fetch_add(1, Ordering::SeqCst);
        })
    }
}
