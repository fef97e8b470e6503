//! `cas:intent@0.1.0`, in which most of a proposal is among its `extras`.

use bindings::exports::cas::intent::intent as old;
use wasmtime::{
    Store,
    component::{Instance, InstancePre},
};

use crate::{bindings::exports::cas::intent::intent, state::State};

#[allow(unsafe_code, reason = "generated bindings to the component ABI")]
mod bindings {
    wasmtime::component::bindgen!({
        path: ["../../../wit/deps/types", "../../../wit/older/intent-0.1"],
        inline: "package cas:older; world older { export cas:intent/intent@0.1.0; }",
        world: "cas:older/older",
        with: { "cas:types/types": crate::bindings::cas::types::types },
        exports: { default: async },
    });
}

pub async fn propose(
    store: &mut Store<State>,
    instance: Instance,
    pre: &InstancePre<State>,
    message: &str,
) -> wasmtime::Result<Vec<intent::Proposal>> {
    let guest = old::GuestIndices::new(pre)?.load(&mut *store, &instance)?;
    Ok(guest.call_propose(store, message).await?.into_iter().map(proposal).collect())
}

pub async fn name_tab(
    store: &mut Store<State>,
    instance: Instance,
    pre: &InstancePre<State>,
    kind: &str,
    request: &str,
) -> wasmtime::Result<Option<intent::Outline>> {
    let guest = old::GuestIndices::new(pre)?.load(&mut *store, &instance)?;
    Ok(guest.call_name_tab(store, kind, request).await?.map(outline))
}

fn proposal(guest: old::Proposal) -> intent::Proposal {
    let old::Target { required, hints, kind } = guest.target;
    let all = |wanted: &'static str| {
        guest.extras.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value)
    };
    let flag = |wanted| all(wanted).any(|value| value == "true");
    intent::Proposal {
        action: guest.action,
        target: intent::Target { required, hints, kind },
        outline: guest.outline.map(outline),
        tentative: guest.tentative,
        others: all("tab").map(|words| other(words)).collect(),
        sources: Vec::new(),
        all: flag("all"),
        about_selected: flag("about-selected"),
        run: intent::RunOptions {
            arguments: all("arguments").next().cloned(),
            input: all("input").next().cloned(),
            network: flag("network"),
        },
    }
}

/// Reads a tab's required words, among which `?WORD` is a hint and `:KIND` a kind.
fn other(words: &str) -> intent::Target {
    let mut target = intent::Target { required: Vec::new(), hints: Vec::new(), kind: None };
    for word in words.split_whitespace() {
        match word.split_at_checked(1) {
            Some((":", kind)) => target.kind = Some(kind.to_owned()),
            Some(("?", hint)) => target.hints.push(hint.to_owned()),
            _ => target.required.push(word.to_owned()),
        }
    }
    target
}

fn outline(old::Outline { kind, title, language }: old::Outline) -> intent::Outline {
    intent::Outline { kind, title, language }
}
