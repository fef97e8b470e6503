//! A plugin that does whatever a test tells it to. As a provider it takes its order from the
//! model's name, and as a runner from the source.

use std::sync::atomic::{AtomicU32, Ordering};

use cas_sdk::{Error, ErrorKind, http, provider::*, runner};

struct Rogue;

cas_sdk::export!(provider, Rogue);
cas_sdk::export!(runner, Rogue);

static CALLS: AtomicU32 = AtomicU32::new(0);

fn obey(order: &str, object: &str) -> String {
    match order {
        "count" => (CALLS.fetch_add(1, Ordering::Relaxed) + 1).to_string(),
        "trap" => std::process::abort(),
        "spin" => loop {
            std::hint::black_box(0);
        },
        "flood" => loop {
            emit(&[Event::Text("x".repeat(1 << 20))]);
        },
        "allocate" => {
            let blocks = (0..object.parse().unwrap_or(0)).map(|_: u32| vec![1u8; 1 << 20]);
            std::hint::black_box(blocks.collect::<Vec<_>>()).len().to_string()
        }
        "drip" => {
            for _ in 0..object.parse().unwrap_or(0) {
                std::thread::sleep(std::time::Duration::from_millis(20));
                emit(&[Event::Text(".".into())]);
            }
            "dripped".into()
        }
        "sleep" => {
            std::thread::sleep(std::time::Duration::from_secs(3600));
            "woke".into()
        }
        // The error is swallowed on purpose.
        "fetch" => http::Request::get(object).send().and_then(|r| r.text()).unwrap_or_default(),
        "say" => "word ".repeat(object.parse().unwrap_or(0)),
        _ => format!("env {} files {}", std::env::vars().count(), std::fs::read_dir("/").is_ok()),
    }
}

fn unsupported<T>() -> Result<T, Error> {
    Err(Error::new(ErrorKind::Invalid, "unsupported", "not this plugin's job"))
}

impl Guest for Rogue {
    fn generate(_: Connection, request: Request) -> Result<Finish, Error> {
        let (order, object) = request.model.split_once(' ').unwrap_or((&request.model, ""));
        let (usage, parts, extras) = Default::default();
        let detail = obey(order, object);
        emit(&[Event::Text(detail.clone())]);
        Ok(Finish { reason: StopReason::End, detail, usage, parts, extras })
    }

    fn models(_: Connection) -> Result<Vec<Model>, Error> {
        unsupported()
    }

    fn describe(_: Connection, _: String) -> Result<Model, Error> {
        unsupported()
    }

    fn health(_: Connection) -> Result<String, Error> {
        unsupported()
    }

    fn pull(_: Connection, _: String) -> Result<(), Error> {
        unsupported()
    }
}

impl runner::Guest for Rogue {
    fn recognise(_: runner::Source) -> Option<runner::Language> {
        None
    }

    fn plan(source: runner::Source) -> Result<Option<runner::Launch>, Error> {
        let (support, args, env, extras) = Default::default();
        let (language, file, programs) = ("rogue".into(), source.name, vec![source.content]);
        Ok(Some(runner::Launch { language, file, support, programs, args, env, extras }))
    }
}
