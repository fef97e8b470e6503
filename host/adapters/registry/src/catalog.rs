//! The [`Catalog`] implementation, through which the engine uses a [`PluginSet`].

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use cas_api::{Code, Error, Extensions};
use cas_ports::{Catalog, Change, CommandListing, Handler, Hook, LentPath, Order, Source, Toolbox};
use cas_runtime::ToolPlugin;
use cas_signing::Right;

use crate::{Entry, PluginSet, Status, grants};

impl PluginSet {
    /// Returns the problems that the user should fix, each with the name of its plugin or script.
    pub async fn problems(&self) -> Vec<(&str, String)> {
        let mut problems = self.list_commands().await.1;
        for entry in self.entries().await {
            problems.extend(entry.status.problem().map(|why| (&*entry.name, why.to_owned())));
            let unfit = entry.is_enabled().then(|| self.settings(entry).err()).flatten();
            problems.extend(unfit.map(|error| (&*entry.name, error.message)));
        }
        problems
    }

    async fn list_commands(&self) -> (Vec<CommandListing>, Vec<(&str, String)>) {
        let (mut listed, mut clashes) = (Vec::new(), Vec::new());
        let mut holders: BTreeMap<Right, &str> = BTreeMap::new();
        // A blocked plugin keeps its command names, so that they do not go to the model as chat.
        let counts = |entry: &&Entry| {
            matches!(entry.status, Status::Enabled | Status::Revoked(_) | Status::Forbidden(_))
        };
        for entry in self.by_priority().await.filter(counts).filter(|it| !it.commands().is_empty())
        {
            // Text that happens to start with a command's name must not reach the network.
            let is_online = entry.granted.iter().any(Right::reaches_the_network);
            for command in entry.commands() {
                let (name, right) = (command.name.clone(), Right::command(&command.name));
                let built_in = (self.registry.options.is_built_in)(&name).then_some("cas itself");
                let has_name = match built_in.or(holders.get(&right).copied()) {
                    _ if !entry.granted.allows(&right) => false,
                    Some(_) if entry.yields() => false,
                    Some(holder) => {
                        clashes.push((&*entry.name, grants::clash(&entry.name, &right, holder)));
                        false
                    }
                    None => holders.insert(right, &entry.name).is_none(),
                };
                let (plugin, description) = (entry.name.clone(), command.description.clone());
                let bare = command.bare.clone().or(is_online.then(|| vec![String::new()]));
                let (arguments, completes) = (command.arguments.clone(), command.complete);
                listed.push(CommandListing {
                    plugin,
                    name,
                    description,
                    has_name,
                    is_prompt: false,
                    aliases: Vec::new(),
                    yields: entry.yields(),
                    bare,
                    arguments,
                    completes,
                });
            }
        }
        (listed, clashes)
    }

    /// Fails, and logs the denial, if the policy forbids `entry`.
    fn check_admitted(&self, entry: &Entry) -> Result<(), Error> {
        if !entry.is_forbidden() {
            return Ok(());
        }
        self.plugin(entry)?.permissions().current().map(drop)
    }

    async fn install_tab(&self, Source { content, tag, name }: Source) -> Result<Change, Error> {
        // Never treat a tab's title as a path, even if it looks like one.
        let plain = !name.starts_with('.') && !name.contains(['/', '\\', ':']);
        let by_file = self.engine_for(Path::new(&name)).filter(|_| plain);
        let fits =
            |language: &str| tag.as_ref().is_none_or(|tag| tag.eq_ignore_ascii_case(language));
        let by_tag = self.engines().find(|(_, engine)| fits(&engine.language));
        let engine = by_file.or(by_tag.map(|(entry, _)| entry)).ok_or_else(|| {
            let known: Vec<_> = self.engines().map(|(_, engine)| &*engine.language).collect();
            let why = match (&known[..], &tag) {
                ([_, ..], Some(tag)) => format!("\"{name}\" is {tag}, not {}", known.join(" or ")),
                _ => "no plugin that runs scripts is enabled".into(),
            };
            Error::usage(Code::Script, why)
        })?;
        self.adopt_script(engine, by_file.map(|_| name), content.into_bytes()).await
    }
}

#[async_trait]
impl Catalog for PluginSet {
    async fn commands(&self) -> &[CommandListing] {
        let list = async || {
            let (listed, clashes) = self.list_commands().await;
            // Creating the handle is what tells the user that a plugin was reloaded.
            self.entries().await.filter(|it| it.is_own()).for_each(|it| drop(self.plugin(it)));
            // Report these, since a message meant for them goes elsewhere with no explanation.
            let is_missed = |entry: &&Entry| {
                entry.is_script() || (entry.is_forbidden() && entry.granted.allows(&Right::Intent))
            };
            let missed = self.entries().await.filter(is_missed);
            let mut problems: BTreeSet<_> = clashes.into_iter().map(|(_, clash)| clash).collect();
            problems.extend(missed.clone().filter_map(|it| Some(it.status.problem()?.to_owned())));
            let mut told = self.registry.told.lock();
            let scripts = missed.clone().filter(|it| it.is_forbidden() && it.is_script());
            let known =
                self.registry.remember_denials(scripts.filter_map(|it| it.status.problem()));
            let news = problems.difference(&told).filter(|problem| !known.contains(*problem));
            news.for_each(|problem| self.registry.notice(problem.clone()));
            let is_news = |it: &&Entry| it.status.problem().is_some_and(|why| !told.contains(why));
            missed.filter(is_news).for_each(|entry| drop(self.check_admitted(entry)));
            *told = problems;
            listed
        };
        self.commands.get_or_init(list).await
    }

    async fn hooks(&self) -> &[Arc<Hook>] {
        self.hooks.get_or_init(|| self.list_hooks()).await
    }

    async fn toolboxes(&self) -> Result<Vec<Arc<dyn Toolbox>>, Error> {
        let has_tools = |entry: &&Entry| {
            entry.is_enabled() && entry.granted.iter().any(|right| matches!(right, Right::Tool(_)))
        };
        let toolbox = |entry: &Entry| {
            Ok(Arc::new(ToolPlugin::new(self.plugin(entry)?, entry.tools(), &entry.granted)) as _)
        };
        let list = async || self.by_priority().await.filter(has_tools).map(toolbox).collect();
        self.toolboxes.get_or_try_init(list).await.cloned()
    }

    fn extensions(&self) -> Extensions {
        self.list_extensions()
    }

    fn lent(&self) -> Vec<LentPath> {
        self.list_lent()
    }

    fn finds_any(&self, paths: &[String], directory: &Path) -> bool {
        paths.iter().any(|path| self.finds(path, directory))
    }

    fn mention_completers(&self) -> Vec<String> {
        let completers = self.packages().iter().filter(|entry| self.may(entry, &Right::Mentions));
        completers.map(|entry| entry.name.clone()).collect()
    }

    async fn allows(&self, plugin: &str, right: &str) -> bool {
        let entry = self.entries().await.find(|entry| entry.name == plugin);
        entry.zip(right.parse().ok()).is_some_and(|(entry, right)| self.may(entry, &right))
    }

    fn note_hook_time(&self, hook: &Hook, time: Duration) {
        let right = if hook.steers { Right::Steer } else { Right::Watch };
        self.registry.note_hook_time(&hook.plugin, right(hook.event.clone()).to_string(), time);
    }

    fn save_hook_times(&self) {
        // They are only statistics, so a full disk is no reason to trouble the user.
        let _ = self.registry.save_hook_times();
    }

    async fn handler(&self, plugin: &str) -> Result<Arc<dyn Handler>, Error> {
        let index = self.registry.index_file();
        let log = |error| self.registry.guard().refuse_package(plugin, index.display(), error);
        Ok(Arc::new(self.plugin(self.find(plugin).await?).map_err(log)?))
    }

    fn guide(&self, language: &str) -> Option<&str> {
        let found =
            self.engines().find(|(_, engine)| engine.language.eq_ignore_ascii_case(language));
        found.filter(|(entry, _)| entry.is_enabled()).map(|(_, engine)| &*engine.guide)
    }

    fn check_runners(&self) -> Result<(), Error> {
        let mut runners = self.packages().iter().filter(|it| it.granted.allows(&Right::Runner));
        runners.try_for_each(|entry| self.check_admitted(entry))
    }

    async fn prepare(&self, order: Order) -> Result<Change, Error> {
        let showing = |text: String| Change { question: None, apply: Box::new(|| Ok(text)) };
        match order {
            Order::List => Ok(showing(self.overview().await)),
            Order::Explain(name) => Ok(showing(self.explain(self.find(&name).await?))),
            Order::Enable(name) => self.switch(&name, true).await,
            Order::Disable(name) => self.switch(&name, false).await,
            Order::Grant(name, words) => self.grant(&name, &words).await,
            Order::Revoke(name, words) => self.revoke(&name, &words).await,
            Order::Install(source) => self.install_tab(source).await,
            Order::Search(words) => self.describe_search(&words).await.map(showing),
            Order::Fetch(name) => self.prepare_install(&name).await,
            Order::Update(name) => self.prepare_update(&name).await,
            Order::Configure(name, None) => self.describe_settings(&name).await.map(showing),
            Order::Configure(name, Some((key, text))) => {
                self.prepare_setting(&name, key, text).await
            }
        }
    }
}
