//! Decides where a command's connections may go: to a job, or to a host that the user has approved.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::IpAddr,
    sync::Arc,
};

use async_trait::async_trait;
use cas_api::{Code, Error, Topic};
use cas_ports::{
    ConnectRequest, Connection, Egress, GitGrant, GitRequest, GitTransport, NetworkEvent, Phrases,
    Project, Resolved, Route, RunPorts, ShellJob, Sink, fill,
};
use cas_session::session::Session;
use cas_text::hosts::Destination;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::{
    agent::{
        call::RunningCall,
        context::TurnTotals,
        request::{AlwaysOption, ApprovalRequest, Subject, domain, rules},
    },
    plugins::jobs::Jobs,
};

/// After this many refusals, a command's further hosts are refused with no question and no note.
const MOST_REFUSALS: usize = 10;

/// Why each destination could not be reached. There is no reason if it only lacked an approval.
type Failures = Arc<Mutex<BTreeMap<Destination, Option<String>>>>;

pub struct Gateway {
    command: String,
    owner: String,
    /// The plugin that the command runs for, unless it is the agent's. What the user has allowed for
    /// the agent's commands does not hold for a plugin's.
    plugin: Option<String>,
    egress: Arc<dyn Egress>,
    jobs: Arc<Jobs>,
    project: Arc<Project>,
    /// The session whose saved approvals count. A goal has none.
    session: Option<Session>,
    has_goal_with_network: bool,
    totals: Arc<Mutex<TurnTotals>>,
    failures: Failures,
    noted: BTreeSet<Destination>,
    /// The remotes that this command may push to. Each command needs its own yes.
    pushes: BTreeSet<String>,
    /// Where the sandbox and Git's relay report.
    sink: Sink<NetworkEvent>,
    events: UnboundedReceiver<NetworkEvent>,
    /// The run's ports, once the sandbox has said that it reports connections.
    pub ports: Option<Arc<dyn RunPorts>>,
    pub has_reached_a_host: bool,
}

impl Gateway {
    /// Creates the gateway, and has the job's launch report to it.
    pub fn new(call: &RunningCall, job: &mut ShellJob) -> Self {
        let (sink, events) = unbounded_channel();
        job.launch.project.iter_mut().for_each(|run| run.connections = Some(sink.clone()));
        let (turn, context) = (call.turn, call.context);
        let employer = turn.subagent.as_ref().filter(|it| it.rights.is_some()).map(|it| &it.plugin);
        let is_the_shell_tool = call.call.tool == context.project.shell.tool;
        Self {
            command: job.command.clone(),
            owner: job.owner.clone(),
            plugin: employer.or((!is_the_shell_tool).then_some(&job.owner)).cloned(),
            egress: job.egress.clone(),
            jobs: turn.plugins.jobs.clone(),
            project: context.project.clone(),
            session: context.goal.is_none().then(|| turn.session.clone()),
            has_goal_with_network: context.goal.as_ref().is_some_and(|it| it.network),
            totals: context.totals.clone(),
            failures: Failures::default(),
            noted: BTreeSet::new(),
            pushes: BTreeSet::new(),
            sink,
            events,
            ports: None,
            has_reached_a_host: false,
        }
    }

    pub async fn next_event(&mut self) -> Option<NetworkEvent> {
        self.events.recv().await
    }

    /// Acts on an event. The user is asked only if there is a `call` in which to do that.
    pub async fn serve(&mut self, event: NetworkEvent, call: Option<&mut RunningCall<'_>>) {
        match event {
            NetworkEvent::Started(ports) => self.ports = Some(ports),
            NetworkEvent::Connect(request) => self.connect(request, call).await,
            NetworkEvent::Git(request) => {
                self.ports.iter().for_each(|run| run.hold_time_limit(true));
                let grant = self.grant_git(&request, call).await;
                self.ports.iter().for_each(|run| run.hold_time_limit(false));
                self.has_reached_a_host |= grant.is_ok();
                let _ = request.answer.send(grant);
            }
        }
    }

    async fn connect(&mut self, request: ConnectRequest, call: Option<&mut RunningCall<'_>>) {
        let ConnectRequest { to, is_served_locally, answer } = request;
        let to_job = to.is_loopback().then(|| self.jobs.route(&self.owner, to.port)).flatten();
        if let Some(route) = to_job.or_else(|| self.egress.git_relay(&to, &self.sink)) {
            return drop(answer.send(route));
        } else if answer.is_closed() || (to.is_loopback() && !is_served_locally) {
            return;
        }
        let (is_known, has_room) = {
            let failures = self.failures.lock();
            (failures.contains_key(&to), failures.len() < MOST_REFUSALS)
        };
        let failure = match self.route(&to, false, call.filter(|_| has_room && !is_known)).await {
            Ok(Some(Resolved { route, .. })) => {
                self.has_reached_a_host = true;
                let route = NotingRoute { route, to, failures: self.failures.clone() };
                return drop(answer.send(Arc::new(route)));
            }
            Ok(None) => None,
            Err(error) => Some(error.to_string()),
        };
        if failure.is_none() && !is_known {
            self.egress.log_refusal(&to);
        }
        if has_room {
            self.failures.lock().entry(to).or_insert(failure);
        }
    }

    /// Returns a note on each destination that has failed since the last call.
    pub fn take_notes(&mut self, phrases: &Phrases, is_job: bool) -> Vec<String> {
        let (mut notes, mut refused) = (Vec::new(), Vec::new());
        for (to, failure) in
            self.failures.lock().iter().filter(|it| self.noted.insert(it.0.clone()))
        {
            match failure {
                Some(why) => notes.push(why.replace('\n', " ")),
                None => refused.push(to.to_string()),
            }
        }
        let words = if is_job { &phrases.obstacles.host_of_job } else { &phrases.obstacles.host };
        notes.extend((!refused.is_empty()).then(|| fill(words, &[("names", &refused.join(", "))])));
        notes
    }

    /// Returns `None` if the destination lacks an approval. If the user `has_agreed` to the host as it
    /// is written, only a name that leads to a private address needs another.
    async fn route(
        &self,
        to: &Destination,
        has_agreed: bool,
        mut call: Option<&mut RunningCall<'_>>,
    ) -> Result<Option<Resolved>, Error> {
        self.egress.check(to)?;
        let listed = self.project.shell.hosts.iter().filter(|it| it.matches(to));
        let listed = Vec::from_iter(listed.filter(|_| self.plugin.is_none()));
        let is_allowed = has_agreed || !listed.is_empty() || self.has_goal_with_network;
        // An address needs no lookup, so that one question can say whether it is private.
        let is_name = to.address().is_none();
        if is_name && !is_allowed && !self.consent(to, None, call.as_deref_mut()).await {
            return Ok(None);
        }
        let resolved = self.egress.resolve(to).await?;
        let is_approved = match resolved.private {
            None if is_name || is_allowed => true,
            Some(_) if self.has_goal_with_network || listed.iter().any(|it| !it.is_wildcard()) => {
                true
            }
            Some(_) if has_agreed && !is_name => true,
            // Cloud SDKs look for the machine's credentials there by themselves.
            Some(IpAddr::V4(address)) if address.is_link_local() => false,
            private => self.consent(to, private, call).await,
        };
        Ok(is_approved.then_some(resolved))
    }

    /// A fetch without credentials needs only an approved host. All else is asked by the remote's URL.
    async fn grant_git(
        &mut self,
        GitRequest { url, to, is_push, transport, .. }: &GitRequest,
        mut call: Option<&mut RunningCall<'_>>,
    ) -> Result<GitGrant, Error> {
        self.egress.check(to)?;
        if *transport == GitTransport::Http
            && let Some(resolved) = self.route(to, false, None).await?
        {
            return Ok(GitGrant { may_log_in: false, may_be_private: resolved.private.is_some() });
        }
        let rule = self.rule(url.clone());
        let key = (domain::FETCHES, rule.clone());
        let is_known = match is_push {
            true => self.pushes.contains(url),
            false => self.earlier_answer(&key) == Some(true),
        };
        let refusal = || Error::refused(Code::NotApproved, format!("{to} is not approved"));
        if !is_known {
            let always = AlwaysOption::new(domain::FETCHES, rule, "in this project");
            let request = ApprovalRequest {
                subject: Subject::Remote { url: url.clone(), is_push: *is_push },
                topic: Topic::UseRemote { url: url.clone(), is_push: *is_push },
                shown: self.command.clone(),
                always: Vec::from_iter((!is_push).then_some(always)),
            };
            let answer = call.as_deref_mut().ok_or_else(refusal)?.approve(request, |_| false).await;
            answer.inspect_err(|_| self.egress.log_refusal(to))?;
            match is_push {
                true => drop(self.pushes.insert(url.clone())),
                false => drop(self.totals.lock().hosts.insert(key, true)),
            }
        }
        let may_be_private = *transport == GitTransport::Ssh
            || self.route(to, true, call).await?.ok_or_else(refusal)?.private.is_some();
        Ok(GitGrant { may_log_in: true, may_be_private })
    }

    /// Returns the text under which an approval of `what` is kept.
    fn rule(&self, what: String) -> String {
        self.plugin.iter().fold(what, |what, plugin| format!("{what} for {plugin}"))
    }

    /// Returns the answer that the user has saved for the project, or has given in this turn.
    fn earlier_answer(&self, key: &(&'static str, String)) -> Option<bool> {
        let root = self.project.root.to_string_lossy();
        let saved =
            self.session.as_ref().map(|it| it.read_now(|read, _| Ok(read.approvals(&root)?)));
        let is_saved =
            rules(&saved.and_then(Result::ok).unwrap_or_default(), key.0).any(|it| it == key.1);
        is_saved.then_some(true).or(self.totals.lock().hosts.get(key).copied())
    }

    /// Returns the hosts that an approval of `to` covers.
    fn group(&self, to: &Destination) -> Vec<String> {
        let (groups, name) = (&self.project.shell.host_groups, to.to_string());
        groups.iter().find(|group| group.contains(&name)).cloned().unwrap_or(vec![name])
    }

    /// Returns the user's answer, which holds for the rest of the turn.
    async fn consent(
        &self,
        to: &Destination,
        private: Option<IpAddr>,
        call: Option<&mut RunningCall<'_>>,
    ) -> bool {
        let hosts = if private.is_some() { vec![to.to_string()] } else { self.group(to) };
        let domain = if private.is_some() { domain::PRIVATE_HOSTS } else { domain::HOSTS };
        let rule = self.rule(hosts.join(" and "));
        let key = (domain, rule.clone());
        if let Some(answer) = self.earlier_answer(&key) {
            return answer;
        }
        let Some(call) = call else { return false };
        let request = ApprovalRequest {
            subject: Subject::Host { hosts: rule.clone(), is_private: private.is_some() },
            always: vec![AlwaysOption::new(domain, &rule, "in this project")],
            topic: Topic::ReachHosts { hosts, private_address: private.map(|it| it.to_string()) },
            shown: self.command.clone(),
        };
        let answer = call.approve(request, |_| false).await;
        // The user's reason for a no, or a hook's, tells the model more than the usual note.
        if let Err(refusal) = &answer
            && (call.turn.prompt.attended || self.session.is_none())
        {
            self.failures.lock().insert(
                to.clone(),
                Some(format!("The sandbox has withheld {to}. {}", refusal.message)),
            );
        }
        self.totals.lock().hosts.insert(key, answer.is_ok());
        answer.is_ok()
    }
}

/// Notes why a connection has failed, since the command itself learns only that it has.
struct NotingRoute {
    route: Arc<dyn Route>,
    to: Destination,
    failures: Failures,
}

#[async_trait]
impl Route for NotingRoute {
    async fn connect(&self) -> io::Result<Connection> {
        self.route.connect().await.inspect_err(|cause| {
            let why = format!("{} is approved, but could not be reached: {cause}", self.to);
            self.failures.lock().insert(self.to.clone(), Some(why));
        })
    }
}
