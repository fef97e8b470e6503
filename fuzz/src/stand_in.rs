//! The SDK's calls to the host, answered from memory, so that a plugin runs natively and whole.
//! Nothing here opens a socket or a file.

pub mod provider;

/// Gives the plugin's module a function, named after the role, that returns its `Guest`.
macro_rules! export {
    ($role:ident, $guest:ident) => {
        pub fn $role() -> impl $crate::$role::Guest {
            $guest
        }
    };
}
pub(crate) use export;

pub mod http {
    use std::{cell::RefCell, collections::VecDeque, time::Duration};

    use real_sdk::Error;

    thread_local! {
        /// What every request gets.
        pub static RESPONSE: RefCell<Response> = RefCell::default();
    }

    #[derive(Clone)]
    pub struct Request;

    #[derive(Clone, Default)]
    pub struct Response {
        pub status: u16,
        /// Lines of `name: value`.
        pub headers: String,
        pub chunks: VecDeque<Vec<u8>>,
    }

    impl Request {
        pub fn get(_url: impl Into<String>) -> Self {
            Self
        }

        pub fn post_json(_url: impl Into<String>, _body: &serde_json::Value) -> Self {
            Self
        }

        pub fn header(self, _name: &str, _value: &str) -> Self {
            self
        }

        pub fn within(self, _limit: Duration) -> Self {
            self
        }

        pub fn send(&self) -> Result<Response, Error> {
            Ok(RESPONSE.with_borrow(Response::clone))
        }
    }

    impl Response {
        /// With its body in chunks of `size`.
        pub fn new(status: u16, headers: &str, body: &[u8], size: usize) -> Self {
            let chunks = body.chunks(size).map(<[u8]>::to_vec).collect();
            Self { status, headers: headers.to_owned(), chunks }
        }

        pub fn status(&self) -> u16 {
            self.status
        }

        pub fn header(&self, name: &str) -> Option<String> {
            let mut headers = self.headers.lines().filter_map(|line| line.split_once(": "));
            headers.find(|(own, _)| *own == name).map(|(_, value)| value.to_owned())
        }

        pub fn chunk(&mut self) -> Result<Option<Vec<u8>>, Error> {
            Ok(self.chunks.pop_front())
        }

        pub fn text(self) -> Result<String, Error> {
            let bytes: Vec<u8> = self.chunks.into_iter().flatten().collect();
            Ok(crate::input::text(&bytes))
        }
    }
}

/// The same numbers each time, so that two runs can be compared.
pub mod random {
    #[allow(clippy::module_inception, reason = "the path that WASI has")]
    pub mod random {
        pub fn get_random_u64() -> u64 {
            7
        }
    }

    pub mod insecure {
        pub use super::random::get_random_u64 as get_insecure_random_u64;
    }
}

pub mod channel {
    use std::cell::RefCell;

    use real_sdk::Error;
    pub use real_sdk::channel::{Account, Guest, Message, Post, unauthorised};
    use serde_json::{Value, json};

    thread_local! {
        pub static DELIVERED: RefCell<Vec<Message>> = RefCell::default();
    }

    /// It has all that a plugin asks for before it connects.
    pub fn ask(_: super::http::Request) -> Result<(u16, Value), Error> {
        let (bot, data) = (json!({ "open_id": "ou_bot" }), json!({ "URL": "" }));
        Ok((200, json!({ "code": 0, "tenant_access_token": "", "bot": bot, "data": data })))
    }

    pub fn connected() -> Result<(), Error> {
        Ok(())
    }

    pub fn deliver(message: &Message) -> Result<(), Error> {
        DELIVERED.with_borrow_mut(|all| all.push(message.clone()));
        Ok(())
    }
}

pub mod websocket {
    use std::{cell::RefCell, collections::VecDeque};

    use real_sdk::Error;
    pub use real_sdk::websocket::Message;

    thread_local! {
        /// The connection closes after the last.
        pub static INCOMING: RefCell<VecDeque<Message>> = RefCell::default();
        pub static SENT: RefCell<Vec<Message>> = RefCell::default();
    }

    pub fn open(_url: &str) -> Result<(), Error> {
        Ok(())
    }

    pub fn send(message: &Message) -> Result<(), Error> {
        SENT.with_borrow_mut(|all| all.push(message.clone()));
        Ok(())
    }

    pub fn receive(_millis: u32) -> Result<Option<Message>, Error> {
        let next = INCOMING.with_borrow_mut(VecDeque::pop_front);
        next.map(Some).ok_or_else(|| Error::failed("closed"))
    }
}

/// A project of one file.
pub mod project {
    use std::cell::RefCell;

    use real_sdk::Error;
    pub use real_sdk::project::{File, Query, SkipReason, Skipped, Splice, search, write};

    thread_local! {
        pub static AS_READ: RefCell<Vec<u8>> = RefCell::default();
        pub static CONTENT: RefCell<Vec<u8>> = RefCell::default();
    }

    pub fn read(_path: &str) -> Result<File, Error> {
        Ok(File { content: CONTENT.with_borrow(Vec::clone), tag: "t".into() })
    }

    pub fn recall(_path: &str, _tag: &str) -> Result<Option<Vec<u8>>, Error> {
        Ok(Some(AS_READ.with_borrow(Vec::clone)))
    }

    pub fn shown(_path: &str, start: u64, end: u64) -> Result<(), Error> {
        assert!(start <= end && end <= CONTENT.with_borrow(Vec::len) as u64, "{start}..{end}");
        Ok(())
    }

    /// It panics unless the splices are in order, apart, and inside the file.
    pub fn edit(_path: &str, _tag: &str, splices: &[Splice]) -> Result<String, Error> {
        let (old, mut new, mut done) = (CONTENT.take(), Vec::new(), 0);
        for splice in splices {
            assert!(splice.start <= splice.end);
            new.extend_from_slice(&old[done..splice.start as usize]);
            new.extend_from_slice(&splice.bytes);
            done = splice.end as usize;
        }
        new.extend_from_slice(&old[done..]);
        CONTENT.set(new);
        Ok("t".into())
    }
}

/// A session with one list.
pub mod workspaces {
    use std::cell::RefCell;

    use real_sdk::Error;
    pub use real_sdk::workspaces::{Change, Tab, update};

    thread_local! {
        pub static LIST: RefCell<String> = RefCell::default();
        /// The title of the last tab that was made.
        pub static CREATED: RefCell<Option<String>> = RefCell::default();
    }

    pub fn tabs() -> Result<Vec<Tab>, Error> {
        let [id, title, kind] = ["1", "Chores", "list"].map(String::from);
        Ok(vec![Tab { id, title, kind, active: true, extras: Vec::new() }])
    }

    pub fn read(_id: &str) -> Result<String, Error> {
        Ok(LIST.with_borrow(String::clone))
    }

    pub fn create(title: &str, _kind: &str, _content: &str) -> Result<String, Error> {
        CREATED.set(Some(title.to_owned()));
        Ok("2".into())
    }

    pub fn recent(_days: u32) -> Result<Vec<Change>, Error> {
        Ok(Vec::new())
    }
}

pub mod state {
    use std::{cell::RefCell, collections::BTreeMap};

    use real_sdk::Error;

    thread_local! {
        pub static VALUES: RefCell<BTreeMap<String, String>> = RefCell::default();
    }

    pub fn get(key: &str) -> Result<Option<String>, Error> {
        Ok(VALUES.with_borrow(|all| all.get(key).cloned()))
    }

    pub fn set(key: &str, value: &str) -> Result<(), Error> {
        VALUES.with_borrow_mut(|all| all.insert(key.to_owned(), value.to_owned()));
        Ok(())
    }

    pub fn remove(key: &str) -> Result<(), Error> {
        VALUES.with_borrow_mut(|all| all.remove(key));
        Ok(())
    }
}
