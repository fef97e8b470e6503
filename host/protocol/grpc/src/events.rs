//! Events and outcomes as the schema has them.

use std::collections::{BTreeMap, HashMap};

use cas_api::{self as api, Error, TabId};

use crate::{
    convert::{Wire, around, lacking, needed, one_of, pair, record},
    pb::{self, event::Update, outcome::Of},
};

pair!(
    Vec<(TabId, String)>,
    HashMap<String, String>,
    |all| all.into_iter().map(|(id, text)| (id.0, text)).collect(),
    |all| all.into_iter().map(|(id, text)| (TabId(id), text)).collect()
);

pair!(
    BTreeMap<String, usize>,
    HashMap<String, u64>,
    |all| all.into_iter().map(|(words, choice)| (words, choice as u64)).collect(),
    |all| all.into_iter().map(|(words, choice)| (words, choice as usize)).collect()
);

record!(api::Workspace, Workspace: session tabs contents drafts offers);
record!(api::Message, ChatMessage: role text);
record!(api::Exchange, Exchange: number request messages);
record!(api::Call, Call: id tool title activity path state text);
record!(api::Diff, Diff: call text applied);
record!(api::Usage, Usage: input output cache_read cache_write context);
record!(api::Progress, Progress: label done total finished);
record!(api::Approval, Approval: call shown is_diff);
record!(api::Question, Question: id text options approval answers refusals);
record!(api::Mode, Mode: agent autonomy);
record!(api::WaitingMessage, WaitingMessage: request text is_held);

one_of!(api::Outcome, Of,
    [Self::Nothing] [Of::Nothing(pb::Nothing {})];
    [Self::Reply { text }] [Of::Reply(pb::Text { text })] text;
    [Self::Text { text }] [Of::Text(pb::Text { text })] text;
    [Self::Report { report }] [Of::Report(pb::Report { report })] report;
    [Self::Tab { tab, content, report, clashed }]
        [Of::Tab(pb::TabState { tab, content, report, clashed })] tab content report clashed;
    [Self::Command { text, tabs, report, clashed }]
        [Of::Command(pb::CommandResult { text, tabs, report, clashed })] text tabs report clashed;
    [Self::Agent { text, report, unapproved }]
        [Of::Agent(pb::AgentResult { text, report, unapproved })] text report unapproved;
    [Self::Ran(report)] [Of::Ran(report)] report;
    [Self::Route(route)] [Of::Route(route)] route;
    [Self::Sessions { sessions }] [Of::Sessions(pb::Sessions { sessions })] sessions;
    [Self::Tabs { tabs }] [Of::Tabs(pb::Tabs { tabs })] tabs;
    [Self::History { versions }] [Of::History(pb::History { versions })] versions;
    [Self::Changes { from, to, hunks }] [Of::Changes(pb::Changes { from, to, hunks })] from to hunks;
    [Self::Hits { hits }] [Of::Hits(pb::Hits { hits })] hits;
    [Self::Commands { commands }] [Of::Commands(pb::Commands { commands })] commands;
    [Self::Goals { goals }] [Of::Goals(pb::Goals { goals })] goals;
    [Self::Goal(goal)] [Of::Goal(goal)] goal;
    [Self::Names { names }] [Of::Names(pb::Names { names })] names;
);
around!(Outcome);

// What a snapshot holds is for the backend to put in and for its client to take out.
pair!(bool, pb::Snapshot, |_| pb::Snapshot::default(), |_| true);

one_of!(api::Update, Update,
    [Self::Reset { is_served }] [Update::Snapshot(is_served)] is_served;
    [Self::Workspace(it)] [Update::Workspace(it)] it;
    [Self::Exchange(it)] [Update::Exchange(it)] it;
    [Self::Goals { goals }] [Update::Goals(pb::Goals { goals })] goals;
    [Self::Mode(it)] [Update::Mode(it)] it;
    [Self::Waiting { messages }] [Update::Waiting(pb::WaitingMessages { messages })] messages;
    [Self::Began { text }] [Update::Began(pb::Text { text })] text;
    [Self::Routed(it)] [Update::Routed(it)] it;
    [Self::Model { provider, model }] [Update::Model(pb::Model { provider, model })] provider model;
    [Self::Draft(it)] [Update::Draft(it)] it;
    [Self::Text { text }] [Update::Text(pb::Text { text })] text;
    [Self::Replace { text }] [Update::Replace(pb::Text { text })] text;
    [Self::Reasoning { text }] [Update::Reasoning(pb::Text { text })] text;
    [Self::Output { stream, text }] [Update::Output(pb::Output { stream, text })] stream text;
    [Self::Call(it)] [Update::Call(it)] it;
    [Self::Diff(it)] [Update::Diff(it)] it;
    [Self::Steered { text }] [Update::Steered(pb::Text { text })] text;
    [Self::Usage(it)] [Update::Usage(it)] it;
    [Self::Notice { text }] [Update::Notice(pb::Text { text })] text;
    [Self::Progress(it)] [Update::Progress(it)] it;
    [Self::Question(it)] [Update::Question(it)] it;
    [Self::Answered { question }] [Update::Answered(question)] question;
    [Self::Done(it)] [Update::Done(it)] it;
    [Self::Failed(it)] [Update::Failed(it)] it;
);
