// Generated from host/protocol/api by `cargo run -p cas-schema`. Do not edit.
pair!(api::Update, pb::event::Update,
|own| match own {
Self::Reset { .. } => { let Self::Reset { is_served, } = own else { unreachable!() }; let is_served = is_served.to_wire(); pb::event::Update::Snapshot(is_served) }
Self::Workspace { .. } => { let Self::Workspace(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Workspace(it) }
Self::Exchange { .. } => { let Self::Exchange(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Exchange(it) }
Self::Goals { .. } => { let Self::Goals { goals, } = own else { unreachable!() }; let goals = goals.to_wire(); pb::event::Update::Goals(pb::Goals { goals, }) }
Self::Mode { .. } => { let Self::Mode(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Mode(it) }
Self::Waiting { .. } => { let Self::Waiting { messages, } = own else { unreachable!() }; let messages = messages.to_wire(); pb::event::Update::Waiting(pb::WaitingMessages { messages, }) }
Self::Screen { .. } => { let Self::Screen(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Screen(it) }
Self::Extensions { .. } => { let Self::Extensions(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Extensions(it) }
Self::Notification { .. } => { let Self::Notification { plugin, text, } = own else { unreachable!() }; let plugin = plugin.to_wire(); let text = text.to_wire(); pb::event::Update::Notification(pb::Notification { plugin, text, }) }
Self::Began { .. } => { let Self::Began { text, } = own else { unreachable!() }; let text = text.to_wire(); pb::event::Update::Began(pb::Text { text, }) }
Self::Routed { .. } => { let Self::Routed(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Routed(it) }
Self::Model { .. } => { let Self::Model { provider, model, } = own else { unreachable!() }; let provider = provider.to_wire(); let model = model.to_wire(); pb::event::Update::Model(pb::Model { provider, model, }) }
Self::Draft { .. } => { let Self::Draft(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Draft(it) }
Self::Text { .. } => { let Self::Text { text, } = own else { unreachable!() }; let text = text.to_wire(); pb::event::Update::Text(pb::Text { text, }) }
Self::Replace { .. } => { let Self::Replace { text, } = own else { unreachable!() }; let text = text.to_wire(); pb::event::Update::Replace(pb::Text { text, }) }
Self::Reasoning { .. } => { let Self::Reasoning { text, } = own else { unreachable!() }; let text = text.to_wire(); pb::event::Update::Reasoning(pb::Text { text, }) }
Self::Output { .. } => { let Self::Output { stream, text, } = own else { unreachable!() }; let stream = stream.to_wire(); let text = text.to_wire(); pb::event::Update::Output(pb::Output { stream, text, }) }
Self::Call { .. } => { let Self::Call(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Call(it) }
Self::Diff { .. } => { let Self::Diff(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Diff(it) }
Self::Steered { .. } => { let Self::Steered { text, } = own else { unreachable!() }; let text = text.to_wire(); pb::event::Update::Steered(pb::Text { text, }) }
Self::Usage { .. } => { let Self::Usage(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Usage(it) }
Self::Notice { .. } => { let Self::Notice { text, } = own else { unreachable!() }; let text = text.to_wire(); pb::event::Update::Notice(pb::Text { text, }) }
Self::Progress { .. } => { let Self::Progress(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Progress(it) }
Self::Question { .. } => { let Self::Question(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Question(it) }
Self::Answered { .. } => { let Self::Answered { question, } = own else { unreachable!() }; let question = question.to_wire(); pb::event::Update::Answered(question) }
Self::Done { .. } => { let Self::Done(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Done(it) }
Self::Failed { .. } => { let Self::Failed(it) = own else { unreachable!() }; let it = it.to_wire(); pb::event::Update::Failed(it) }
},
|wire| match wire {
pb::event::Update::Snapshot(is_served) => { let is_served = Wire::from_wire(is_served)?; Self::Reset { is_served, } }
pb::event::Update::Workspace(it) => { let it = Wire::from_wire(it)?; Self::Workspace(it) }
pb::event::Update::Exchange(it) => { let it = Wire::from_wire(it)?; Self::Exchange(it) }
pb::event::Update::Goals(pb::Goals { goals, }) => { let goals = Wire::from_wire(goals)?; Self::Goals { goals, } }
pb::event::Update::Mode(it) => { let it = Wire::from_wire(it)?; Self::Mode(it) }
pb::event::Update::Waiting(pb::WaitingMessages { messages, }) => { let messages = Wire::from_wire(messages)?; Self::Waiting { messages, } }
pb::event::Update::Screen(it) => { let it = Wire::from_wire(it)?; Self::Screen(it) }
pb::event::Update::Extensions(it) => { let it = Wire::from_wire(it)?; Self::Extensions(it) }
pb::event::Update::Notification(pb::Notification { plugin, text, }) => { let plugin = Wire::from_wire(plugin)?; let text = Wire::from_wire(text)?; Self::Notification { plugin, text, } }
pb::event::Update::Began(pb::Text { text, }) => { let text = Wire::from_wire(text)?; Self::Began { text, } }
pb::event::Update::Routed(it) => { let it = Wire::from_wire(it)?; Self::Routed(it) }
pb::event::Update::Model(pb::Model { provider, model, }) => { let provider = Wire::from_wire(provider)?; let model = Wire::from_wire(model)?; Self::Model { provider, model, } }
pb::event::Update::Draft(it) => { let it = Wire::from_wire(it)?; Self::Draft(it) }
pb::event::Update::Text(pb::Text { text, }) => { let text = Wire::from_wire(text)?; Self::Text { text, } }
pb::event::Update::Replace(pb::Text { text, }) => { let text = Wire::from_wire(text)?; Self::Replace { text, } }
pb::event::Update::Reasoning(pb::Text { text, }) => { let text = Wire::from_wire(text)?; Self::Reasoning { text, } }
pb::event::Update::Output(pb::Output { stream, text, }) => { let stream = Wire::from_wire(stream)?; let text = Wire::from_wire(text)?; Self::Output { stream, text, } }
pb::event::Update::Call(it) => { let it = Wire::from_wire(it)?; Self::Call(it) }
pb::event::Update::Diff(it) => { let it = Wire::from_wire(it)?; Self::Diff(it) }
pb::event::Update::Steered(pb::Text { text, }) => { let text = Wire::from_wire(text)?; Self::Steered { text, } }
pb::event::Update::Usage(it) => { let it = Wire::from_wire(it)?; Self::Usage(it) }
pb::event::Update::Notice(pb::Text { text, }) => { let text = Wire::from_wire(text)?; Self::Notice { text, } }
pb::event::Update::Progress(it) => { let it = Wire::from_wire(it)?; Self::Progress(it) }
pb::event::Update::Question(it) => { let it = Wire::from_wire(it)?; Self::Question(it) }
pb::event::Update::Answered(question) => { let question = Wire::from_wire(question)?; Self::Answered { question, } }
pb::event::Update::Done(it) => { let it = Wire::from_wire(it)?; Self::Done(it) }
pb::event::Update::Failed(it) => { let it = Wire::from_wire(it)?; Self::Failed(it) }
});
names!(Activity: Read Write Other );
record!(api::Approval, Approval: call shown is_diff plugin proposal ; );
pair!(api::Author, pb::author::Of,
|own| match own {
Self::User { .. } => { let Self::User { } = own else { unreachable!() }; pb::author::Of::User(pb::Nothing {}) }
Self::Model { .. } => { let Self::Model(it) = own else { unreachable!() }; let it = it.to_wire(); pb::author::Of::Model(it) }
Self::Plugin { .. } => { let Self::Plugin(it) = own else { unreachable!() }; let it = it.to_wire(); pb::author::Of::Plugin(it) }
Self::File { .. } => { let Self::File { } = own else { unreachable!() }; pb::author::Of::File(pb::Nothing {}) }
},
|wire| match wire {
pb::author::Of::User(pb::Nothing {}) => { Self::User { } }
pb::author::Of::Model(it) => { let it = Wire::from_wire(it)?; Self::Model(it) }
pb::author::Of::Plugin(it) => { let it = Wire::from_wire(it)?; Self::Plugin(it) }
pb::author::Of::File(pb::Nothing {}) => { Self::File { } }
});
around!(Author);
names!(Autonomy: Suggest Confirm Run );
record!(api::Budget, Budget: turns tokens seconds attempts command_seconds ; );
record!(api::Button, Button: label message ; );
record!(api::Call, Call: id tool title activity path state text data ; );
names!(CallState: Running Done Failed );
names!(Change: Kept Removed Added );
record!(api::ChangedFiles, ChangedFiles: names total ; );
record!(api::Checks, Checks: verify accept ; );
record!(api::CommandInfo, CommandInfo: name arguments summary completes ; );
pair!(api::Completed, pb::completed::Of,
|own| match own {
Self::ClosedTab { .. } => { let Self::ClosedTab { title, is_unsaved, links, } = own else { unreachable!() }; let title = title.to_wire(); let is_unsaved = is_unsaved.to_wire(); let links = links.to_wire(); pb::completed::Of::ClosedTab(pb::CompletedClosedTab { title, is_unsaved, links, }) }
Self::DeletedTab { .. } => { let Self::DeletedTab { title, } = own else { unreachable!() }; let title = title.to_wire(); pb::completed::Of::DeletedTab(title) }
Self::RenamedTab { .. } => { let Self::RenamedTab { title, } = own else { unreachable!() }; let title = title.to_wire(); pb::completed::Of::RenamedTab(title) }
Self::Discarded { .. } => { let Self::Discarded { title, is_offer, } = own else { unreachable!() }; let title = title.to_wire(); let is_offer = is_offer.to_wire(); pb::completed::Of::Discarded(pb::CompletedDiscarded { title, is_offer, }) }
Self::Saved { .. } => { let Self::Saved { title, path, } = own else { unreachable!() }; let title = title.to_wire(); let path = path.to_wire(); pb::completed::Of::Saved(pb::CompletedSaved { title, path, }) }
Self::Exported { .. } => { let Self::Exported { title, path, } = own else { unreachable!() }; let title = title.to_wire(); let path = path.to_wire(); pb::completed::Of::Exported(pb::CompletedExported { title, path, }) }
Self::RenamedSession { .. } => { let Self::RenamedSession { title, } = own else { unreachable!() }; let title = title.to_wire(); pb::completed::Of::RenamedSession(title) }
Self::DeletedSession { .. } => { let Self::DeletedSession { session, } = own else { unreachable!() }; let session = session.to_wire(); pb::completed::Of::DeletedSession(session) }
Self::ChoseModel { .. } => { let Self::ChoseModel { kind, model, } = own else { unreachable!() }; let kind = kind.to_wire(); let model = model.to_wire(); pb::completed::Of::ChoseModel(pb::CompletedChoseModel { kind, model, }) }
Self::Downloaded { .. } => { let Self::Downloaded { model, } = own else { unreachable!() }; let model = model.to_wire(); pb::completed::Of::Downloaded(model) }
Self::Reconnected { .. } => { let Self::Reconnected { servers, } = own else { unreachable!() }; let servers = servers.to_wire(); pb::completed::Of::Reconnected(pb::CompletedReconnected { servers, }) }
Self::RevokedLinks { .. } => { let Self::RevokedLinks { titles, } = own else { unreachable!() }; let titles = titles.to_wire(); pb::completed::Of::RevokedLinks(pb::CompletedRevokedLinks { titles, }) }
Self::Rewound { .. } => { let Self::Rewound { lines, } = own else { unreachable!() }; let lines = lines.to_wire(); pb::completed::Of::Rewound(pb::CompletedRewound { lines, }) }
Self::ChoseProvider { .. } => { let Self::ChoseProvider { provider, model, effort, } = own else { unreachable!() }; let provider = provider.to_wire(); let model = model.to_wire(); let effort = effort.to_wire(); pb::completed::Of::ChoseProvider(pb::CompletedChoseProvider { provider, model, effort, }) }
Self::Switched { .. } => { let Self::Switched { session, forked_from, } = own else { unreachable!() }; let session = session.to_wire(); let forked_from = forked_from.to_wire(); pb::completed::Of::Switched(pb::CompletedSwitched { session, forked_from, }) }
},
|wire| match wire {
pb::completed::Of::ClosedTab(pb::CompletedClosedTab { title, is_unsaved, links, }) => { let title = Wire::from_wire(title)?; let is_unsaved = Wire::from_wire(is_unsaved)?; let links = Wire::from_wire(links)?; Self::ClosedTab { title, is_unsaved, links, } }
pb::completed::Of::DeletedTab(title) => { let title = Wire::from_wire(title)?; Self::DeletedTab { title, } }
pb::completed::Of::RenamedTab(title) => { let title = Wire::from_wire(title)?; Self::RenamedTab { title, } }
pb::completed::Of::Discarded(pb::CompletedDiscarded { title, is_offer, }) => { let title = Wire::from_wire(title)?; let is_offer = Wire::from_wire(is_offer)?; Self::Discarded { title, is_offer, } }
pb::completed::Of::Saved(pb::CompletedSaved { title, path, }) => { let title = Wire::from_wire(title)?; let path = Wire::from_wire(path)?; Self::Saved { title, path, } }
pb::completed::Of::Exported(pb::CompletedExported { title, path, }) => { let title = Wire::from_wire(title)?; let path = Wire::from_wire(path)?; Self::Exported { title, path, } }
pb::completed::Of::RenamedSession(title) => { let title = Wire::from_wire(title)?; Self::RenamedSession { title, } }
pb::completed::Of::DeletedSession(session) => { let session = Wire::from_wire(session)?; Self::DeletedSession { session, } }
pb::completed::Of::ChoseModel(pb::CompletedChoseModel { kind, model, }) => { let kind = Wire::from_wire(kind)?; let model = Wire::from_wire(model)?; Self::ChoseModel { kind, model, } }
pb::completed::Of::Downloaded(model) => { let model = Wire::from_wire(model)?; Self::Downloaded { model, } }
pb::completed::Of::Reconnected(pb::CompletedReconnected { servers, }) => { let servers = Wire::from_wire(servers)?; Self::Reconnected { servers, } }
pb::completed::Of::RevokedLinks(pb::CompletedRevokedLinks { titles, }) => { let titles = Wire::from_wire(titles)?; Self::RevokedLinks { titles, } }
pb::completed::Of::Rewound(pb::CompletedRewound { lines, }) => { let lines = Wire::from_wire(lines)?; Self::Rewound { lines, } }
pb::completed::Of::ChoseProvider(pb::CompletedChoseProvider { provider, model, effort, }) => { let provider = Wire::from_wire(provider)?; let model = Wire::from_wire(model)?; let effort = Wire::from_wire(effort)?; Self::ChoseProvider { provider, model, effort, } }
pb::completed::Of::Switched(pb::CompletedSwitched { session, forked_from, }) => { let session = Wire::from_wire(session)?; let forked_from = Wire::from_wire(forked_from)?; Self::Switched { session, forked_from, } }
});
around!(Completed);
record!(api::Completion, Completion: plugin text description ; );
record!(api::DayUsage, DayUsage: day provider model input_tokens output_tokens cached_tokens usd ; );
record!(api::Diff, Diff: call text applied ; );
record!(api::Draft, Draft: id tab title kind language text problem ; );
pair!(api::Ending, pb::ending::Of,
|own| match own {
Self::Exit { .. } => { let Self::Exit(it) = own else { unreachable!() }; let it = it.to_wire(); pb::ending::Of::Exit(it) }
Self::Signal { .. } => { let Self::Signal(it) = own else { unreachable!() }; let it = it.to_wire(); pb::ending::Of::Signal(it) }
Self::TimedOut { .. } => { let Self::TimedOut { } = own else { unreachable!() }; pb::ending::Of::TimedOut(pb::Nothing {}) }
Self::Cancelled { .. } => { let Self::Cancelled { } = own else { unreachable!() }; pb::ending::Of::Cancelled(pb::Nothing {}) }
},
|wire| match wire {
pb::ending::Of::Exit(it) => { let it = Wire::from_wire(it)?; Self::Exit(it) }
pb::ending::Of::Signal(it) => { let it = Wire::from_wire(it)?; Self::Signal(it) }
pb::ending::Of::TimedOut(pb::Nothing {}) => { Self::TimedOut { } }
pb::ending::Of::Cancelled(pb::Nothing {}) => { Self::Cancelled { } }
});
around!(Ending);
record!(api::Error, Error: kind code message hint ; );
names!(ErrorKind: Failed Usage Refused Cancelled );
record!(api::Exchange, Exchange: number request messages ; );
record!(api::Extensions, Extensions: keys themes completes_mentions ; );
pair!(api::ExtraAccess, pb::extra_access::Of,
|own| match own {
Self::NoUndo { .. } => { let Self::NoUndo { why, } = own else { unreachable!() }; let why = why.to_wire(); pb::extra_access::Of::NoUndo(why) }
Self::Unconfined { .. } => { let Self::Unconfined { } = own else { unreachable!() }; pb::extra_access::Of::Unconfined(pb::Nothing {}) }
Self::Unguarded { .. } => { let Self::Unguarded { } = own else { unreachable!() }; pb::extra_access::Of::Unguarded(pb::Nothing {}) }
Self::Network { .. } => { let Self::Network { } = own else { unreachable!() }; pb::extra_access::Of::Network(pb::Nothing {}) }
Self::Secrets { .. } => { let Self::Secrets { } = own else { unreachable!() }; pb::extra_access::Of::Secrets(pb::Nothing {}) }
},
|wire| match wire {
pb::extra_access::Of::NoUndo(why) => { let why = Wire::from_wire(why)?; Self::NoUndo { why, } }
pb::extra_access::Of::Unconfined(pb::Nothing {}) => { Self::Unconfined { } }
pb::extra_access::Of::Unguarded(pb::Nothing {}) => { Self::Unguarded { } }
pb::extra_access::Of::Network(pb::Nothing {}) => { Self::Network { } }
pb::extra_access::Of::Secrets(pb::Nothing {}) => { Self::Secrets { } }
});
around!(ExtraAccess);
names!(FileEffect: Written Removed );
names!(Format: Markdown Html );
record!(api::GoalInfo, Goal: id objective status why directory session transcript tab turns tokens seconds budget checks items ; );
names!(GoalStatus: Ready Running Waiting Paused Review Done Accepted Cancelled );
record!(api::Hit, Hit: session session_title place excerpt time ; );
record!(api::Hunk, Hunk: old new line before after pieces ; );
record!(api::ItemInfo, Item: number kind text state after note options ; );
names!(ItemKind: Todo Gate Monitor );
record!(api::KeyBinding, KeyBinding: plugin key message ; );
names!(Kind: Document List Code );
record!(api::ListItem, ListItem: text mark ; );
names!(ListMark: Bullet Todo Active Done );
record!(api::Message, ChatMessage: role text ; );
record!(api::Mode, Mode: agent autonomy ; );
record!(api::NewGoal, NewGoal: objective todos checks protect budget autonomy allow network paused ; );
record!(api::NewItem, NewItem: kind text after checks every on_change ; );
record!(api::Offer, Offer: id tab author version hunks writer ; );
pair!(api::Outcome, pb::outcome::Of,
|own| match own {
Self::Nothing { .. } => { let Self::Nothing { } = own else { unreachable!() }; pb::outcome::Of::Nothing(pb::Nothing {}) }
Self::Reply { .. } => { let Self::Reply { text, } = own else { unreachable!() }; let text = text.to_wire(); pb::outcome::Of::Reply(pb::Text { text, }) }
Self::Text { .. } => { let Self::Text { text, } = own else { unreachable!() }; let text = text.to_wire(); pb::outcome::Of::Text(pb::Text { text, }) }
Self::Report { .. } => { let report = own.report(); let Self::Report { done, } = own else { unreachable!() }; let done = done.to_wire(); pb::outcome::Of::Report(pb::Report { done, report, }) }
Self::Tab { .. } => { let report = own.report(); let clashed = own.clashed(); let Self::Tab { tab, content, change, } = own else { unreachable!() }; let tab = tab.to_wire(); let content = content.to_wire(); let change = change.to_wire(); pb::outcome::Of::Tab(pb::TabState { tab, content, change, report, clashed, }) }
Self::Command { .. } => { let report = own.report(); let clashed = own.clashed(); let Self::Command { command, text, tabs, changes, } = own else { unreachable!() }; let command = command.to_wire(); let text = text.to_wire(); let tabs = tabs.to_wire(); let changes = changes.to_wire(); pb::outcome::Of::Command(pb::CommandResult { command, text, tabs, changes, report, clashed, }) }
Self::Agent { .. } => { let report = own.report(); let Self::Agent { text, usage, changed, unapproved, failed_tool, } = own else { unreachable!() }; let text = text.to_wire(); let usage = usage.to_wire(); let changed = changed.to_wire(); let unapproved = unapproved.to_wire(); let failed_tool = failed_tool.to_wire(); pb::outcome::Of::Agent(pb::AgentResult { text, usage, changed, unapproved, failed_tool, report, }) }
Self::Ran { .. } => { let Self::Ran(it) = own else { unreachable!() }; let it = it.to_wire(); pb::outcome::Of::Ran(it) }
Self::Route { .. } => { let Self::Route(it) = own else { unreachable!() }; let it = it.to_wire(); pb::outcome::Of::Route(it) }
Self::Sessions { .. } => { let Self::Sessions { sessions, } = own else { unreachable!() }; let sessions = sessions.to_wire(); pb::outcome::Of::Sessions(pb::Sessions { sessions, }) }
Self::Tabs { .. } => { let Self::Tabs { tabs, } = own else { unreachable!() }; let tabs = tabs.to_wire(); pb::outcome::Of::Tabs(pb::Tabs { tabs, }) }
Self::History { .. } => { let Self::History { versions, } = own else { unreachable!() }; let versions = versions.to_wire(); pb::outcome::Of::History(pb::History { versions, }) }
Self::Changes { .. } => { let Self::Changes { from, to, hunks, } = own else { unreachable!() }; let from = from.to_wire(); let to = to.to_wire(); let hunks = hunks.to_wire(); pb::outcome::Of::Changes(pb::Changes { from, to, hunks, }) }
Self::Hits { .. } => { let Self::Hits { hits, } = own else { unreachable!() }; let hits = hits.to_wire(); pb::outcome::Of::Hits(pb::Hits { hits, }) }
Self::Commands { .. } => { let Self::Commands { commands, } = own else { unreachable!() }; let commands = commands.to_wire(); pb::outcome::Of::Commands(pb::Commands { commands, }) }
Self::Completions { .. } => { let Self::Completions { completions, } = own else { unreachable!() }; let completions = completions.to_wire(); pb::outcome::Of::Completions(pb::Completions { completions, }) }
Self::Goals { .. } => { let Self::Goals { goals, } = own else { unreachable!() }; let goals = goals.to_wire(); pb::outcome::Of::Goals(pb::Goals { goals, }) }
Self::Goal { .. } => { let Self::Goal(it) = own else { unreachable!() }; let it = it.to_wire(); pb::outcome::Of::Goal(it) }
Self::Names { .. } => { let Self::Names { names, } = own else { unreachable!() }; let names = names.to_wire(); pb::outcome::Of::Names(pb::Names { names, }) }
Self::Skills { .. } => { let Self::Skills { skills, } = own else { unreachable!() }; let skills = skills.to_wire(); pb::outcome::Of::Skills(pb::Skills { skills, }) }
Self::Days { .. } => { let Self::Days { days, } = own else { unreachable!() }; let days = days.to_wire(); pb::outcome::Of::Days(pb::Days { days, }) }
},
|wire| match wire {
pb::outcome::Of::Nothing(pb::Nothing {}) => { Self::Nothing { } }
pb::outcome::Of::Reply(pb::Text { text, }) => { let text = Wire::from_wire(text)?; Self::Reply { text, } }
pb::outcome::Of::Text(pb::Text { text, }) => { let text = Wire::from_wire(text)?; Self::Text { text, } }
pb::outcome::Of::Report(pb::Report { done, report, }) => { let done = Wire::from_wire(done)?; Self::Report { done, } }
pb::outcome::Of::Tab(pb::TabState { tab, content, change, report, clashed, }) => { let tab = Wire::from_wire(tab)?; let content = Wire::from_wire(content)?; let change = Wire::from_wire(change)?; Self::Tab { tab, content, change, } }
pb::outcome::Of::Command(pb::CommandResult { command, text, tabs, changes, report, clashed, }) => { let command = Wire::from_wire(command)?; let text = Wire::from_wire(text)?; let tabs = Wire::from_wire(tabs)?; let changes = Wire::from_wire(changes)?; Self::Command { command, text, tabs, changes, } }
pb::outcome::Of::Agent(pb::AgentResult { text, usage, changed, unapproved, failed_tool, report, }) => { let text = Wire::from_wire(text)?; let usage = Wire::from_wire(usage)?; let changed = Wire::from_wire(changed)?; let unapproved = Wire::from_wire(unapproved)?; let failed_tool = Wire::from_wire(failed_tool)?; Self::Agent { text, usage, changed, unapproved, failed_tool, } }
pb::outcome::Of::Ran(it) => { let it = Wire::from_wire(it)?; Self::Ran(it) }
pb::outcome::Of::Route(it) => { let it = Wire::from_wire(it)?; Self::Route(it) }
pb::outcome::Of::Sessions(pb::Sessions { sessions, }) => { let sessions = Wire::from_wire(sessions)?; Self::Sessions { sessions, } }
pb::outcome::Of::Tabs(pb::Tabs { tabs, }) => { let tabs = Wire::from_wire(tabs)?; Self::Tabs { tabs, } }
pb::outcome::Of::History(pb::History { versions, }) => { let versions = Wire::from_wire(versions)?; Self::History { versions, } }
pb::outcome::Of::Changes(pb::Changes { from, to, hunks, }) => { let from = Wire::from_wire(from)?; let to = Wire::from_wire(to)?; let hunks = Wire::from_wire(hunks)?; Self::Changes { from, to, hunks, } }
pb::outcome::Of::Hits(pb::Hits { hits, }) => { let hits = Wire::from_wire(hits)?; Self::Hits { hits, } }
pb::outcome::Of::Commands(pb::Commands { commands, }) => { let commands = Wire::from_wire(commands)?; Self::Commands { commands, } }
pb::outcome::Of::Completions(pb::Completions { completions, }) => { let completions = Wire::from_wire(completions)?; Self::Completions { completions, } }
pb::outcome::Of::Goals(pb::Goals { goals, }) => { let goals = Wire::from_wire(goals)?; Self::Goals { goals, } }
pb::outcome::Of::Goal(it) => { let it = Wire::from_wire(it)?; Self::Goal(it) }
pb::outcome::Of::Names(pb::Names { names, }) => { let names = Wire::from_wire(names)?; Self::Names { names, } }
pb::outcome::Of::Skills(pb::Skills { skills, }) => { let skills = Wire::from_wire(skills)?; Self::Skills { skills, } }
pb::outcome::Of::Days(pb::Days { days, }) => { let days = Wire::from_wire(days)?; Self::Days { days, } }
});
around!(Outcome);
record!(api::Passage, Passage: text near ; );
pair!(api::Patch, pb::patch::Of,
|own| match own {
Self::Turn { .. } => { let Self::Turn { request, intent, } = own else { unreachable!() }; let request = request.to_wire(); let intent = intent.to_wire(); pb::patch::Of::Turn(pb::PatchTurn { request, intent, }) }
Self::TurnEnded { .. } => { let Self::TurnEnded { } = own else { unreachable!() }; pb::patch::Of::TurnEnded(pb::Nothing {}) }
Self::Put { .. } => { let Self::Put { request, at, message, is_running, } = own else { unreachable!() }; let request = request.to_wire(); let at = at.to_wire(); let message = message.to_wire(); let is_running = is_running.to_wire(); pb::patch::Of::Put(pb::PatchPut { request, at, message, is_running, }) }
Self::Append { .. } => { let Self::Append { request, at, text, } = own else { unreachable!() }; let request = request.to_wire(); let at = at.to_wire(); let text = text.to_wire(); pb::patch::Of::Append(pb::PatchAppend { request, at, text, }) }
Self::Remove { .. } => { let Self::Remove { request, at, } = own else { unreachable!() }; let request = request.to_wire(); let at = at.to_wire(); pb::patch::Of::Remove(pb::PatchRemove { request, at, }) }
Self::Settle { .. } => { let Self::Settle(it) = own else { unreachable!() }; let it = it.to_wire(); pb::patch::Of::Settle(it) }
Self::Note { .. } => { let Self::Note(it) = own else { unreachable!() }; let it = it.to_wire(); pb::patch::Of::Note(it) }
Self::LastReply { .. } => { let Self::LastReply { request, at, } = own else { unreachable!() }; let request = request.to_wire(); let at = at.to_wire(); pb::patch::Of::LastReply(pb::PatchLastReply { request, at, }) }
Self::Draft { .. } => { let Self::Draft(it) = own else { unreachable!() }; let it = it.to_wire(); pb::patch::Of::Draft(it) }
Self::DraftText { .. } => { let Self::DraftText { text, replaces, } = own else { unreachable!() }; let text = text.to_wire(); let replaces = replaces.to_wire(); pb::patch::Of::DraftText(pb::PatchDraftText { text, replaces, }) }
Self::Question { .. } => { let Self::Question(it) = own else { unreachable!() }; let it = it.to_wire(); pb::patch::Of::Question(it) }
Self::Answered { .. } => { let Self::Answered { } = own else { unreachable!() }; pb::patch::Of::Answered(pb::Nothing {}) }
Self::Jobs { .. } => { let Self::Jobs { jobs, } = own else { unreachable!() }; let jobs = jobs.to_wire(); pb::patch::Of::Jobs(pb::PatchJobs { jobs, }) }
},
|wire| match wire {
pb::patch::Of::Turn(pb::PatchTurn { request, intent, }) => { let request = Wire::from_wire(request)?; let intent = Wire::from_wire(intent)?; Self::Turn { request, intent, } }
pb::patch::Of::TurnEnded(pb::Nothing {}) => { Self::TurnEnded { } }
pb::patch::Of::Put(pb::PatchPut { request, at, message, is_running, }) => { let request = Wire::from_wire(request)?; let at = Wire::from_wire(at)?; let message = Wire::from_wire(message)?; let is_running = Wire::from_wire(is_running)?; Self::Put { request, at, message, is_running, } }
pb::patch::Of::Append(pb::PatchAppend { request, at, text, }) => { let request = Wire::from_wire(request)?; let at = Wire::from_wire(at)?; let text = Wire::from_wire(text)?; Self::Append { request, at, text, } }
pb::patch::Of::Remove(pb::PatchRemove { request, at, }) => { let request = Wire::from_wire(request)?; let at = Wire::from_wire(at)?; Self::Remove { request, at, } }
pb::patch::Of::Settle(it) => { let it = Wire::from_wire(it)?; Self::Settle(it) }
pb::patch::Of::Note(it) => { let it = Wire::from_wire(it)?; Self::Note(it) }
pb::patch::Of::LastReply(pb::PatchLastReply { request, at, }) => { let request = Wire::from_wire(request)?; let at = Wire::from_wire(at)?; Self::LastReply { request, at, } }
pb::patch::Of::Draft(it) => { let it = Wire::from_wire(it)?; Self::Draft(it) }
pb::patch::Of::DraftText(pb::PatchDraftText { text, replaces, }) => { let text = Wire::from_wire(text)?; let replaces = Wire::from_wire(replaces)?; Self::DraftText { text, replaces, } }
pb::patch::Of::Question(it) => { let it = Wire::from_wire(it)?; Self::Question(it) }
pb::patch::Of::Answered(pb::Nothing {}) => { Self::Answered { } }
pb::patch::Of::Jobs(pb::PatchJobs { jobs, }) => { let jobs = Wire::from_wire(jobs)?; Self::Jobs { jobs, } }
});
around!(Patch);
record!(api::Piece, Piece: change text ; );
pair!(api::Place, pb::place::Of,
|own| match own {
Self::Tab { .. } => { let Self::Tab { tab, title, open, line, } = own else { unreachable!() }; let tab = tab.to_wire(); let title = title.to_wire(); let open = open.to_wire(); let line = line.to_wire(); pb::place::Of::Tab(pb::TabLine { tab, title, open, line, }) }
Self::Chat { .. } => { let Self::Chat { request, } = own else { unreachable!() }; let request = request.to_wire(); pb::place::Of::Chat(request) }
},
|wire| match wire {
pb::place::Of::Tab(pb::TabLine { tab, title, open, line, }) => { let tab = Wire::from_wire(tab)?; let title = Wire::from_wire(title)?; let open = Wire::from_wire(open)?; let line = Wire::from_wire(line)?; Self::Tab { tab, title, open, line, } }
pb::place::Of::Chat(request) => { let request = Wire::from_wire(request)?; Self::Chat { request, } }
});
around!(Place);
record!(api::PluginPane, PluginPane: plugin id title widgets ; );
record!(api::Progress, Progress: label done total finished ; );
record!(api::Prompt, Prompt: text attachment history selected passage files attended agent autonomy steer workbench ; );
record!(api::Proposal, Proposal: name text hunks ; );
record!(api::Question, Question: id topic options approval answers refusals takes_text ; text );
names!(Role: User Reasoning Assistant Unfinished Output Command Call FailedCall Diff Report Notice Error );
record!(api::Route, Routing: intent kind targets plugin title context candidates problem ; );
record!(api::RunReport, RunReport: language millis ending files ; );
record!(api::Screen, Screen: status panes ; );
pair!(api::Selection, pb::selection::Of,
|own| match own {
Self::Tab { .. } => { let Self::Tab(it) = own else { unreachable!() }; let it = it.to_wire(); pb::selection::Of::Tab(it) }
Self::Draft { .. } => { let Self::Draft(it) = own else { unreachable!() }; let it = it.to_wire(); pb::selection::Of::Draft(it) }
},
|wire| match wire {
pb::selection::Of::Tab(it) => { let it = Wire::from_wire(it)?; Self::Tab(it) }
pb::selection::Of::Draft(it) => { let it = Wire::from_wire(it)?; Self::Draft(it) }
});
around!(Selection);
record!(api::SessionInfo, SessionInfo: id title directory updated tabs ; );
record!(api::SkillInfo, SkillInfo: kind name description source ; );
record!(api::StatusItem, StatusItem: plugin id text tone ; );
names!(StatusTone: Plain Muted Good Warning Bad );
names!(Stream: Stdout Stderr );
record!(api::Tab, Tab: id title kind version active open session language file modified ; );
record!(api::TabChange, TabChange: effect file offer_by ; );
names!(TabEffect: Created Updated Merged Unchanged Reopened Undone Redone );
record!(api::TableRow, TableRow: cells ; );
record!(api::Theme, Theme: plugin name background text muted accent red green yellow blue purple cyan ; );
pair!(api::Topic, pb::topic::Of,
|own| match own {
Self::WhichTab { .. } => { let Self::WhichTab { } = own else { unreachable!() }; pb::topic::Of::WhichTab(pb::Nothing {}) }
Self::DropOwnWords { .. } => { let Self::DropOwnWords { title, } = own else { unreachable!() }; let title = title.to_wire(); pb::topic::Of::DropOwnWords(title) }
Self::SendTab { .. } => { let Self::SendTab { title, } = own else { unreachable!() }; let title = title.to_wire(); pb::topic::Of::SendTab(title) }
Self::SendFile { .. } => { let Self::SendFile { path, is_secret, } = own else { unreachable!() }; let path = path.to_wire(); let is_secret = is_secret.to_wire(); pb::topic::Of::SendFile(pb::TopicSendFile { path, is_secret, }) }
Self::NoModel { .. } => { let Self::NoModel { } = own else { unreachable!() }; pb::topic::Of::NoModel(pb::Nothing {}) }
Self::MissingModel { .. } => { let Self::MissingModel { model, } = own else { unreachable!() }; let model = model.to_wire(); pb::topic::Of::MissingModel(model) }
Self::RunWithNetwork { .. } => { let Self::RunWithNetwork { title, } = own else { unreachable!() }; let title = title.to_wire(); pb::topic::Of::RunWithNetwork(title) }
Self::RunUnconfined { .. } => { let Self::RunUnconfined { what, why, } = own else { unreachable!() }; let what = what.to_wire(); let why = why.to_wire(); pb::topic::Of::RunUnconfined(pb::TopicRunUnconfined { what, why, }) }
Self::Connect { .. } => { let Self::Connect { plugin, origin, } = own else { unreachable!() }; let plugin = plugin.to_wire(); let origin = origin.to_wire(); pb::topic::Of::Connect(pb::TopicConnect { plugin, origin, }) }
Self::FromPlugin { .. } => { let Self::FromPlugin { plugin, text, } = own else { unreachable!() }; let plugin = plugin.to_wire(); let text = text.to_wire(); pb::topic::Of::FromPlugin(pb::TopicFromPlugin { plugin, text, }) }
Self::FormField { .. } => { let Self::FormField { plugin, title, label, number, total, default, } = own else { unreachable!() }; let plugin = plugin.to_wire(); let title = title.to_wire(); let label = label.to_wire(); let number = number.to_wire(); let total = total.to_wire(); let default = default.to_wire(); pb::topic::Of::FormField(pb::TopicFormField { plugin, title, label, number, total, default, }) }
Self::HookAsks { .. } => { let Self::HookAsks { plugin, tool, reason, } = own else { unreachable!() }; let plugin = plugin.to_wire(); let tool = tool.to_wire(); let reason = reason.to_wire(); pb::topic::Of::HookAsks(pb::TopicHookAsks { plugin, tool, reason, }) }
Self::Consent { .. } => { let Self::Consent { text, } = own else { unreachable!() }; let text = text.to_wire(); pb::topic::Of::Consent(text) }
Self::RunCommand { .. } => { let Self::RunCommand { needs, } = own else { unreachable!() }; let needs = needs.to_wire(); pb::topic::Of::RunCommand(pb::TopicRunCommand { needs, }) }
Self::WriteFile { .. } => { let Self::WriteFile { name, is_new, is_run_by_git, } = own else { unreachable!() }; let name = name.to_wire(); let is_new = is_new.to_wire(); let is_run_by_git = is_run_by_git.to_wire(); pb::topic::Of::WriteFile(pb::TopicWriteFile { name, is_new, is_run_by_git, }) }
Self::WriteTabs { .. } => { let Self::WriteTabs { } = own else { unreachable!() }; pb::topic::Of::WriteTabs(pb::Nothing {}) }
Self::ReadSecret { .. } => { let Self::ReadSecret { } = own else { unreachable!() }; pb::topic::Of::ReadSecret(pb::Nothing {}) }
Self::CallTool { .. } => { let Self::CallTool { tool, place, is_unconfined, } = own else { unreachable!() }; let tool = tool.to_wire(); let place = place.to_wire(); let is_unconfined = is_unconfined.to_wire(); pb::topic::Of::CallTool(pb::TopicCallTool { tool, place, is_unconfined, }) }
Self::ReachHosts { .. } => { let Self::ReachHosts { hosts, private_address, } = own else { unreachable!() }; let hosts = hosts.to_wire(); let private_address = private_address.to_wire(); pb::topic::Of::ReachHosts(pb::TopicReachHosts { hosts, private_address, }) }
Self::UseRemote { .. } => { let Self::UseRemote { url, is_push, } = own else { unreachable!() }; let url = url.to_wire(); let is_push = is_push.to_wire(); pb::topic::Of::UseRemote(pb::TopicUseRemote { url, is_push, }) }
Self::SendToJob { .. } => { let Self::SendToJob { command, } = own else { unreachable!() }; let command = command.to_wire(); pb::topic::Of::SendToJob(command) }
Self::OpenPorts { .. } => { let Self::OpenPorts { ports, } = own else { unreachable!() }; let ports = ports.to_wire(); pb::topic::Of::OpenPorts(pb::TopicOpenPorts { ports, }) }
Self::WhichProvider { .. } => { let Self::WhichProvider { unreachable, } = own else { unreachable!() }; let unreachable = unreachable.to_wire(); pb::topic::Of::WhichProvider(unreachable) }
Self::WhichMessage { .. } => { let Self::WhichMessage { } = own else { unreachable!() }; pb::topic::Of::WhichMessage(pb::Nothing {}) }
Self::WhatToRewind { .. } => { let Self::WhatToRewind { } = own else { unreachable!() }; pb::topic::Of::WhatToRewind(pb::Nothing {}) }
Self::ProjectSettings { .. } => { let Self::ProjectSettings { lines, } = own else { unreachable!() }; let lines = lines.to_wire(); pb::topic::Of::ProjectSettings(pb::TopicProjectSettings { lines, }) }
},
|wire| match wire {
pb::topic::Of::WhichTab(pb::Nothing {}) => { Self::WhichTab { } }
pb::topic::Of::DropOwnWords(title) => { let title = Wire::from_wire(title)?; Self::DropOwnWords { title, } }
pb::topic::Of::SendTab(title) => { let title = Wire::from_wire(title)?; Self::SendTab { title, } }
pb::topic::Of::SendFile(pb::TopicSendFile { path, is_secret, }) => { let path = Wire::from_wire(path)?; let is_secret = Wire::from_wire(is_secret)?; Self::SendFile { path, is_secret, } }
pb::topic::Of::NoModel(pb::Nothing {}) => { Self::NoModel { } }
pb::topic::Of::MissingModel(model) => { let model = Wire::from_wire(model)?; Self::MissingModel { model, } }
pb::topic::Of::RunWithNetwork(title) => { let title = Wire::from_wire(title)?; Self::RunWithNetwork { title, } }
pb::topic::Of::RunUnconfined(pb::TopicRunUnconfined { what, why, }) => { let what = Wire::from_wire(what)?; let why = Wire::from_wire(why)?; Self::RunUnconfined { what, why, } }
pb::topic::Of::Connect(pb::TopicConnect { plugin, origin, }) => { let plugin = Wire::from_wire(plugin)?; let origin = Wire::from_wire(origin)?; Self::Connect { plugin, origin, } }
pb::topic::Of::FromPlugin(pb::TopicFromPlugin { plugin, text, }) => { let plugin = Wire::from_wire(plugin)?; let text = Wire::from_wire(text)?; Self::FromPlugin { plugin, text, } }
pb::topic::Of::FormField(pb::TopicFormField { plugin, title, label, number, total, default, }) => { let plugin = Wire::from_wire(plugin)?; let title = Wire::from_wire(title)?; let label = Wire::from_wire(label)?; let number = Wire::from_wire(number)?; let total = Wire::from_wire(total)?; let default = Wire::from_wire(default)?; Self::FormField { plugin, title, label, number, total, default, } }
pb::topic::Of::HookAsks(pb::TopicHookAsks { plugin, tool, reason, }) => { let plugin = Wire::from_wire(plugin)?; let tool = Wire::from_wire(tool)?; let reason = Wire::from_wire(reason)?; Self::HookAsks { plugin, tool, reason, } }
pb::topic::Of::Consent(text) => { let text = Wire::from_wire(text)?; Self::Consent { text, } }
pb::topic::Of::RunCommand(pb::TopicRunCommand { needs, }) => { let needs = Wire::from_wire(needs)?; Self::RunCommand { needs, } }
pb::topic::Of::WriteFile(pb::TopicWriteFile { name, is_new, is_run_by_git, }) => { let name = Wire::from_wire(name)?; let is_new = Wire::from_wire(is_new)?; let is_run_by_git = Wire::from_wire(is_run_by_git)?; Self::WriteFile { name, is_new, is_run_by_git, } }
pb::topic::Of::WriteTabs(pb::Nothing {}) => { Self::WriteTabs { } }
pb::topic::Of::ReadSecret(pb::Nothing {}) => { Self::ReadSecret { } }
pb::topic::Of::CallTool(pb::TopicCallTool { tool, place, is_unconfined, }) => { let tool = Wire::from_wire(tool)?; let place = Wire::from_wire(place)?; let is_unconfined = Wire::from_wire(is_unconfined)?; Self::CallTool { tool, place, is_unconfined, } }
pb::topic::Of::ReachHosts(pb::TopicReachHosts { hosts, private_address, }) => { let hosts = Wire::from_wire(hosts)?; let private_address = Wire::from_wire(private_address)?; Self::ReachHosts { hosts, private_address, } }
pb::topic::Of::UseRemote(pb::TopicUseRemote { url, is_push, }) => { let url = Wire::from_wire(url)?; let is_push = Wire::from_wire(is_push)?; Self::UseRemote { url, is_push, } }
pb::topic::Of::SendToJob(command) => { let command = Wire::from_wire(command)?; Self::SendToJob { command, } }
pb::topic::Of::OpenPorts(pb::TopicOpenPorts { ports, }) => { let ports = Wire::from_wire(ports)?; Self::OpenPorts { ports, } }
pb::topic::Of::WhichProvider(unreachable) => { let unreachable = Wire::from_wire(unreachable)?; Self::WhichProvider { unreachable, } }
pb::topic::Of::WhichMessage(pb::Nothing {}) => { Self::WhichMessage { } }
pb::topic::Of::WhatToRewind(pb::Nothing {}) => { Self::WhatToRewind { } }
pb::topic::Of::ProjectSettings(pb::TopicProjectSettings { lines, }) => { let lines = Wire::from_wire(lines)?; Self::ProjectSettings { lines, } }
});
around!(Topic);
record!(api::TurnUsage, TurnUsage: rounds input cached output usd ; );
record!(api::Usage, Usage: input output cache_read cache_write context usd ; );
record!(api::VersionInfo, VersionInfo: version author time note ; );
record!(api::WaitingMessage, WaitingMessage: request text is_held ; );
pair!(api::Widget, pb::widget::Of,
|own| match own {
Self::Markdown { .. } => { let Self::Markdown { text, } = own else { unreachable!() }; let text = text.to_wire(); pb::widget::Of::Markdown(pb::Text { text, }) }
Self::List { .. } => { let Self::List { items, } = own else { unreachable!() }; let items = items.to_wire(); pb::widget::Of::List(pb::ListWidget { items, }) }
Self::Table { .. } => { let Self::Table { columns, rows, } = own else { unreachable!() }; let columns = columns.to_wire(); let rows = rows.to_wire(); pb::widget::Of::Table(pb::TableWidget { columns, rows, }) }
Self::Diff { .. } => { let Self::Diff { text, } = own else { unreachable!() }; let text = text.to_wire(); pb::widget::Of::Diff(pb::Text { text, }) }
Self::Progress { .. } => { let Self::Progress { label, done, total, } = own else { unreachable!() }; let label = label.to_wire(); let done = done.to_wire(); let total = total.to_wire(); pb::widget::Of::Progress(pb::ProgressWidget { label, done, total, }) }
Self::Buttons { .. } => { let Self::Buttons { buttons, } = own else { unreachable!() }; let buttons = buttons.to_wire(); pb::widget::Of::Buttons(pb::ButtonsWidget { buttons, }) }
},
|wire| match wire {
pb::widget::Of::Markdown(pb::Text { text, }) => { let text = Wire::from_wire(text)?; Self::Markdown { text, } }
pb::widget::Of::List(pb::ListWidget { items, }) => { let items = Wire::from_wire(items)?; Self::List { items, } }
pb::widget::Of::Table(pb::TableWidget { columns, rows, }) => { let columns = Wire::from_wire(columns)?; let rows = Wire::from_wire(rows)?; Self::Table { columns, rows, } }
pb::widget::Of::Diff(pb::Text { text, }) => { let text = Wire::from_wire(text)?; Self::Diff { text, } }
pb::widget::Of::Progress(pb::ProgressWidget { label, done, total, }) => { let label = Wire::from_wire(label)?; let done = Wire::from_wire(done)?; let total = Wire::from_wire(total)?; Self::Progress { label, done, total, } }
pb::widget::Of::Buttons(pb::ButtonsWidget { buttons, }) => { let buttons = Wire::from_wire(buttons)?; Self::Buttons { buttons, } }
});
around!(Widget);
record!(api::Workspace, Workspace: session tabs contents drafts offers ; );
#[macro_export]
macro_rules! actions {
($with:ident) => { $with! {
prepare(SessionRequest: ) -> Nothing in Nothing [Action::Prepare { }]
route(PromptRequest: prompt ) -> Routing in Route [Action::Route(prompt)]
set_mode(SetModeRequest: agent autonomy ) -> Nothing in Nothing [Action::SetMode { agent, autonomy, }]
steer(WordsRequest: words ) -> Nothing in Nothing [Action::Steer(words)]
answer(AnswerRequest: question choice reason revision ) -> Nothing in Nothing [Action::Answer { question, choice, reason, revision, }]
list_sessions(SessionRequest: ) -> Sessions in Sessions [Action::ListSessions { }]
rename_session(RenameSessionRequest: session title ) -> Report in Report [Action::RenameSession(session, title)]
delete_session(DeleteSessionRequest: session ) -> Report in Report [Action::DeleteSession(session)]
search(WordsRequest: words ) -> Hits in Hits [Action::Search(words)]
list_commands(SessionRequest: ) -> Commands in Commands [Action::ListCommands { }]
list_skills(SessionRequest: ) -> Skills in Skills [Action::ListSkills { }]
complete(CompleteRequest: command typed ) -> Completions in Completions [Action::Complete { command, typed, }]
list_files(SessionRequest: ) -> Names in Names [Action::ListFiles { }]
list_models(SessionRequest: ) -> Names in Names [Action::ListModels { }]
list_usage(SessionRequest: ) -> Days in Days [Action::ListUsage { }]
list_tabs(ListTabsRequest: all ) -> Tabs in Tabs [Action::ListTabs { all, }]
put_tab(PutTabRequest: title kind text ) -> TabState in Tab [Action::Put { title, kind, text, }]
open_file(OpenFileRequest: path ) -> TabState in Tab [Action::OpenFile(path)]
keep_draft(DraftRequest: draft ) -> TabState in Tab [Action::KeepDraft(draft)]
discard_draft(DraftRequest: draft ) -> Report in Report [Action::DiscardDraft(draft)]
select_tab(TabRequest: tab ) -> Nothing in Nothing [Action::Tab { name: tab, action: TabAction::Select { } }]
read_tab(ReadTabRequest: tab version ) -> TabState in Tab [Action::Tab { name: tab, action: TabAction::Read { version, } }]
write_tab(WriteTabRequest: tab base previous continues text writer ) -> TabState in Tab [Action::Tab { name: tab, action: TabAction::Write { base, previous, continues, text, writer, } }]
splice_tab(SpliceTabRequest: tab base bytes text note ) -> TabState in Tab [Action::Tab { name: tab, action: TabAction::Splice { base, bytes, text, note, } }]
restore_tab(RestoreTabRequest: tab version ) -> TabState in Tab [Action::Tab { name: tab, action: TabAction::Restore(version) }]
close_tab(TabRequest: tab ) -> Report in Report [Action::Tab { name: tab, action: TabAction::Close { } }]
reopen_tab(TabRequest: tab ) -> TabState in Tab [Action::Tab { name: tab, action: TabAction::Reopen { } }]
undo_tab(TabRequest: tab ) -> TabState in Tab [Action::Tab { name: tab, action: TabAction::Undo { } }]
redo_tab(TabRequest: tab ) -> TabState in Tab [Action::Tab { name: tab, action: TabAction::Redo { } }]
list_versions(TabRequest: tab ) -> History in History [Action::Tab { name: tab, action: TabAction::History { } }]
diff_tab(DiffRequest: tab from to ) -> Text in Text [Action::Tab { name: tab, action: TabAction::Diff { from, to, } }]
compare_tab(DiffRequest: tab from to ) -> Changes in Changes [Action::Tab { name: tab, action: TabAction::Compare { from, to, } }]
review_tab(TabRequest: tab ) -> Changes in Changes [Action::Tab { name: tab, action: TabAction::Review { } }]
delete_tab(TabRequest: tab ) -> Report in Report [Action::Tab { name: tab, action: TabAction::Delete { } }]
save_tab(SaveTabRequest: tab file force ) -> Report in Report [Action::Tab { name: tab, action: TabAction::SaveFile { file, force, } }]
export_tab(ExportTabRequest: tab directory format ) -> Report in Report [Action::Tab { name: tab, action: TabAction::Export { directory, format, } }]
list_goals(ListGoalsRequest: all ) -> Goals in Goals [Action::Goal(GoalAction::List { all, })]
show_goal(GoalRequest: goal ) -> Goal in Goal [Action::Goal(GoalAction::Show(goal))]
read_goal_log(GoalRequest: goal ) -> Text in Text [Action::Goal(GoalAction::Log(goal))]
add_goal(AddGoalRequest: goal ) -> Goal in Goal [Action::Goal(GoalAction::Add(goal))]
extend_goal(ExtendGoalRequest: goal item ) -> Goal in Goal [Action::Goal(GoalAction::Extend(goal, item))]
edit_goal(EditGoalRequest: goal todo checks ) -> Goal in Goal [Action::Goal(GoalAction::Edit { goal, todo, checks, })]
answer_gate(AnswerGateRequest: goal gate words ) -> Goal in Goal [Action::Goal(GoalAction::Answer { goal, gate, words, })]
pause_goal(GoalRequest: goal ) -> Goal in Goal [Action::Goal(GoalAction::Pause(goal))]
resume_goal(GoalRequest: goal ) -> Goal in Goal [Action::Goal(GoalAction::Resume(goal))]
cancel_goal(GoalRequest: goal ) -> Goal in Goal [Action::Goal(GoalAction::Cancel(goal))]
} };
}
