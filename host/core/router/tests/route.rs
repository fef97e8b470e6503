//! Routing with tabs in memory and scripted proposals. `tests/routing.rs` has the real intent plugin.

#![allow(clippy::unwrap_used, reason = "the helpers of a test may panic as well")]

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use cas_api::{Code, Error, Kind, Prompt, Route, SessionId};
use cas_ports::{
    Catalog, Change, CommandListing, Disk, Handler, Hook, Intents, Order, Outline, Proposal,
    Target, Toolbox,
};
use cas_router::{
    route::route,
    view::{RouterPlugins, SessionView, Sources},
};
use cas_store::{Session, Store, Tab};
use cas_tabs::{contracts::Approved, index::IndexCache, transaction::Transaction};

/// An intent plugin with a fixed answer, a catalog with the command `wc`, and an empty disk.
struct Fake(Result<Vec<Proposal>, Error>, Vec<CommandListing>);

fn absent<T>() -> Result<T, Error> {
    Err(Error::failed(Code::File, "there is none"))
}

#[async_trait]
#[rustfmt::skip]
impl Intents for Fake {
    fn plugin(&self) -> &str { "intents" }
    async fn prepare(&self) -> Result<(), Error> { Ok(()) }
    async fn propose(&self, _: &str) -> Result<Vec<Proposal>, Error> { self.0.clone() }
    async fn name_tab(&self, _: Kind, _: &str) -> Result<Option<Outline>, Error> { Ok(None) }
}

#[async_trait]
#[rustfmt::skip]
impl Catalog for Fake {
    async fn commands(&self) -> &[CommandListing] { &self.1 }
    async fn handler(&self, _: &str) -> Result<Arc<dyn Handler>, Error> { absent() }
    async fn hooks(&self) -> &[Arc<Hook>] { &[] }
    async fn toolboxes(&self) -> Result<Vec<Arc<dyn Toolbox>>, Error> { absent() }
    fn extensions(&self) -> cas_api::Extensions { Default::default() }
    fn mention_completers(&self) -> Vec<String> { Vec::new() }
    async fn allows(&self, _: &str, _: &str) -> bool { false }
    fn note_hook_time(&self, _: &Hook, _: std::time::Duration) {}
    fn save_hook_times(&self) {}
    fn guide(&self, _: &str) -> Option<&str> { None }
    fn check_runners(&self) -> Result<(), Error> { Ok(()) }
    async fn prepare(&self, _: Order) -> Result<Change, Error> { absent() }
}

#[rustfmt::skip]
impl Disk for Fake {
    fn open(&self, _: &Path) -> Result<(PathBuf, File), Error> { absent() }
    fn replace(&self, _: &Path, _: &[u8]) -> Result<PathBuf, Error> { absent() }
    fn create(&self, _: &Path, _: &str) -> Result<Option<PathBuf>, Error> { absent() }
    fn swap(&self, _: &Path, _: &[u8], _: &[u8]) -> Result<bool, Error> { absent() }
    fn admit_write(&self, _: &Path) -> Result<(), Error> { absent() }
    fn list(&self, _: &Path, _: usize) -> Result<Vec<String>, Error> { Ok(Vec::new()) }
    fn survey(&self, _: &Path, _: usize) -> Result<Vec<String>, Error> { Ok(Vec::new()) }
    fn home(&self) -> &Path { Path::new("/nowhere") }
}

/// Routes a message beside three tabs, of which "Parser" is selected.
async fn routed(prompt: Prompt, proposals: Result<Vec<Proposal>, Error>) -> Result<Route, Error> {
    let (store, cache, id) = (Store::in_memory()?, IndexCache::default(), SessionId("s".into()));
    let session = store.write(|store| {
        let mut tx =
            Transaction { store, session: Session::new(id.clone(), String::new()), turn: None };
        for (title, kind) in
            [("Trip Plan", Kind::Document), ("Meal Plan", Kind::List), ("Parser", Kind::Code)]
        {
            tx.write(&Tab::new(id.clone(), title, kind), &Approved::by_user("text".into())?, "")?;
        }
        Ok::<_, Error>(tx.session)
    })?;
    let [plugin, name, description] = ["acme/wc", "wc", ""].map(String::from);
    let listing =
        CommandListing { plugin, name, description, has_name: true, ..CommandListing::default() };
    let fake = Arc::new(Fake(proposals, vec![listing]));
    let sources = Sources { store: &store, cache: &cache, disk: &*fake, directory: fake.home() };
    let view =
        SessionView::new(sources, store.read(|read| cache.index(read, &session))?, None, &[]);
    let plugins = RouterPlugins {
        intents: &[fake.clone() as _],
        catalog: &*fake,
        commands: None,
        combine_request: "",
    };
    Ok(route(&plugins, view, &prompt).await?.route)
}

fn typed(text: &str) -> Prompt {
    Prompt { text: text.into(), ..Prompt::default() }
}

fn propose(action: &str, words: &str) -> Proposal {
    let target = Target {
        required: words.split_whitespace().map(Into::into).collect(),
        ..Target::default()
    };
    Proposal { action: action.into(), target, ..Proposal::default() }
}

#[tokio::test]
async fn commands_and_agent_mode_come_before_any_proposal() {
    for (text, agent, intent) in [
        ("shut it", false, "close"),
        ("/chat shut it", false, "chat"),
        ("wc", false, "command"),
        ("\u{feff} /wc", true, "command"),
        ("wc", true, "agent"),
    ] {
        let route = routed(Prompt { agent, ..typed(text) }, Ok(vec![propose("close", "")])).await;
        assert_eq!(route.unwrap().intent, intent, "{text}");
    }
}

#[tokio::test]
async fn the_best_proposal_that_fits_a_tab_wins() {
    let tentative = |proposal| Proposal { tentative: true, ..proposal };
    for (proposals, intent, targets) in [
        (vec![propose("edit", "trip"), propose("run", "")], "run", "Parser"),
        (vec![tentative(propose("close", "window")), propose("edit", "meal")], "edit", "Meal Plan"),
        (vec![propose("close", "trip plan")], "close", "Trip Plan"),
        (vec![propose("launch", "")], "chat", ""),
    ] {
        let route = routed(typed("words"), Ok(proposals)).await.unwrap();
        assert_eq!((&*route.intent, &*route.targets.concat()), (intent, targets));
    }
}

#[tokio::test]
async fn a_name_that_fits_no_tab_or_several_acts_on_none() {
    let missing = routed(typed("/close budget"), absent()).await.unwrap();
    assert_eq!(missing.problem.unwrap(), "no open tab matches \"budget\"");
    let tie = routed(typed("/close plan"), absent()).await.unwrap();
    assert_eq!(tie.candidates, ["Trip Plan", "Meal Plan"]);
    assert!(missing.targets.is_empty() && tie.targets.is_empty());
}

#[tokio::test]
async fn what_cannot_be_read_does_not_pass_for_chat() {
    for (text, code) in [(" \n", Code::Empty), ("/clsoe", Code::Command), ("close it", Code::File)]
    {
        assert_eq!(routed(typed(text), absent()).await.unwrap_err().code, code, "{text}");
    }
}
