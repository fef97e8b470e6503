//! The state of the screen, and the order in which its requests go to the engine.

mod agent;
mod answers;
mod chat_keys;
mod commands;
mod editing;
mod events;
mod goals;
mod keys;
mod mouse;
mod plugins;
mod popup;
mod question_keys;
mod served;
mod suggestions;
mod tab_keys;
mod themes;
mod waiting;

use std::{
    collections::{HashMap, VecDeque},
    path::PathBuf,
    time::Instant,
};

use answers::Awaited;
use cas_api::{
    Action, CleanText, Code, Error, Mode, Passage, Progress, Prompt, RequestId, Requests, Role,
    Route, Selection, SessionChoice, SessionId, SessionState, TabAction, TabId,
};
pub(crate) use editing::{Line, Purpose};
pub(crate) use goals::summary as goal_summary;
pub(crate) use mouse::ClickAreas;
pub(crate) use popup::Popup;

use crate::{
    Options, Setting,
    chat::Chat,
    composer::{Composer, Sources},
    editor::Clipboard,
    field::Field,
    panes::Panes,
    plugin_panes::PluginPanes,
    question::QuestionView,
    search::Search,
    sheet::Highlighter,
    theme::Palette,
};

/// Only this many bytes at the start of a message are used to preview its route.
const ROUTED_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Focus {
    #[default]
    Chat,
    Workspace,
}

/// An action that the main loop carries out, because it owns the terminal.
pub(crate) enum TerminalAction {
    Repaint,
    Suspend,
    Copy(String),
    Notify(CleanText),
    /// Opens a tab in the external editor, or the message being typed if `tab` is `None`.
    Edit {
        tab: Option<TabId>,
        text: String,
        extension: String,
    },
    /// Opens the text of the proposal that this question is about in the external editor.
    Revise {
        question: u64,
        text: String,
        extension: String,
    },
    Remember(Setting),
}

#[derive(Clone, Default)]
pub(crate) struct Message {
    pub text: String,
    files: Vec<PathBuf>,
    /// The tab that the message is about. If `None`, the tab is chosen when the message is sent.
    tab: Option<TabId>,
    passage: Option<Passage>,
}

/// The message that the engine is working on.
pub(crate) struct Turn {
    id: RequestId,
    pub intent: String,
    pub writing: Writing,
}

#[derive(Default)]
pub(crate) enum Writing {
    #[default]
    Reply,
    NewTab,
    /// The model is editing this tab, which stays visible and editable. Its text streams below.
    Edit(TabId, Box<Field>),
}

/// The state that belongs to one session. It is replaced when another session opens.
#[derive(Default)]
pub(crate) struct Session {
    pub id: Option<SessionId>,
    /// The state built from the session's events. It leaves out the tabs, which are in `panes`.
    pub state: SessionState,
    pub chat: Chat,
    pub panes: Panes,
    pub plugin_panes: PluginPanes,
    pub turn: Option<Turn>,
    pub mode: Mode,
    /// Whether the engine has reported the session's mode yet.
    knows_mode: bool,
    /// Whether the message that is being typed was begun before another client turned the agent on.
    pub keeps_to_workbench: bool,
    /// The messages to send once the engine has received all earlier edits.
    queue: VecDeque<Message>,
    /// The messages that this client has sent and the engine has not finished, oldest first.
    sent: Vec<(RequestId, Message)>,
    /// The sent messages that the user stopped. Any that had not begun return to the composer.
    stopped: Vec<RequestId>,
    pub question: Option<QuestionView>,
    /// The intent of the last message, as long as it can be resent with another intent.
    pub last_intent: Option<String>,
    last_sent: Option<Message>,
}

impl Session {
    /// Returns whether a question is open whose answer is a line of text.
    pub fn is_asked_for_text(&self) -> bool {
        self.question.as_ref().is_some_and(|asking| asking.question.takes_text)
    }
}

/// The state of the user's current interaction, which is kept when the session changes.
#[derive(Default)]
pub(crate) struct UiState {
    pub focus: Focus,
    pub composer: Composer,
    pub attachments: Vec<PathBuf>,
    /// The engine's preview of what Enter would do.
    pub route: Option<Route>,
    /// The text and selection that `route` was last requested for.
    routed: Option<(String, Option<Selection>)>,
    sources: Sources,
    pub popup: Option<Popup>,
    pub line: Option<Line>,
    pub search: Option<Search>,
    clipboard: Clipboard,
    /// A short message that the status bar shows until the next key press.
    pub status: Option<String>,
    /// The key that destroys something if it is pressed again.
    armed: Option<crossterm::event::KeyCode>,
    pub targets: ClickAreas,
    /// Whether the terminal has reported that it has the focus. Some terminals never report it.
    has_terminal_focus: bool,
    /// The argument of a `/theme` that was typed before the plugins' themes were known.
    early_theme: Option<String>,
}

/// The front end without the terminal. It handles keys and engine events, and draws frames.
pub struct Workbench {
    pub(crate) options: Options,
    pub(crate) palette: Palette,
    pub(crate) highlighter: Highlighter,
    pub(crate) session: Session,
    pub(crate) ui: UiState,
    pub(crate) jobs: Vec<Progress>,
    pub(crate) model: String,
    /// Whether a backend has the session, and carries on with it after this client has left.
    pub(crate) is_served: bool,
    pub(crate) goals: Vec<cas_api::GoalInfo>,
    requests: Requests,
    awaited: HashMap<RequestId, Awaited>,
    /// The requests to send once the engine has received all earlier edits.
    deferred: VecDeque<(Action, Awaited)>,
    terminal_actions: Vec<TerminalAction>,
    is_quitting: bool,
    fatal: Option<Error>,
}

impl Workbench {
    /// Creates the workbench. Another thread calls `wake` when there is more to draw.
    pub fn new(
        requests: Requests,
        options: Options,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let mut app = Self {
            palette: Palette::new(&options.theme, options.colours),
            options,
            highlighter: Highlighter::new(wake),
            session: Session::default(),
            ui: UiState::default(),
            jobs: Vec::new(),
            model: String::new(),
            is_served: false,
            goals: Vec::new(),
            requests,
            awaited: HashMap::new(),
            deferred: VecDeque::new(),
            terminal_actions: Vec::new(),
            is_quitting: false,
            fatal: None,
        };
        app.open(app.options.session.clone(), None);
        app.set_mode(app.options.agent.then_some(true), app.options.autonomy);
        app.advance(Instant::now());
        app.requests.send(Action::Prepare);
        app
    }

    /// Saves the edits that are due by `now`, and returns when the next save is due.
    pub fn on_time(&mut self, now: Instant) -> Option<Instant> {
        self.preview_route();
        self.advance(now)
    }

    /// Returns whether any edit or queued request has yet to reach the engine's store.
    pub fn is_storing(&self) -> bool {
        let panes = &self.session.panes.all;
        panes.iter().any(|it| {
            it.autosave.is_writing() || (it.has_unstored_typing() && !it.autosave.is_failing)
        }) || !self.deferred.is_empty()
            || !self.session.queue.is_empty()
            || self.awaited.values().any(|it| matches!(it, Awaited::Rescue(_)))
    }

    pub(crate) fn is_quitting(&self) -> bool {
        self.is_quitting
    }

    pub(crate) fn begin_shutdown(&mut self) {
        self.is_quitting = true;
        self.session.panes.all.iter_mut().for_each(|pane| pane.autosave.is_failing = false);
        self.advance(Instant::now());
    }

    /// Returns the tabs with changes that are not saved to their files.
    pub(crate) fn unsaved_tabs(&self) -> Vec<cas_api::Tab> {
        let tabs = self.session.panes.all.iter().filter_map(|pane| pane.tab());
        tabs.filter(|tab| tab.modified).cloned().collect()
    }

    /// Disconnects from the engine. The error includes any text that could not be stored.
    pub(crate) fn into_result(self) -> Result<(), Error> {
        let unstored = self.session.panes.all.iter().filter(|pane| pane.has_unstored_typing());
        let lost = || Error::failed(Code::Store, "your last edit could not be stored; here it is:");
        let error = unstored.fold(None, |error: Option<Error>, pane| {
            Some(error.unwrap_or_else(lost).hint(pane.text()))
        });
        error.or(self.fatal).map_or(Ok(()), Err)
    }

    pub(crate) fn take_terminal_actions(&mut self) -> Vec<TerminalAction> {
        std::mem::take(&mut self.terminal_actions)
    }

    pub(crate) fn show_error(&mut self, error: &Error) {
        self.session.chat.note(Role::Error, &error.to_string());
        // The chat may be hidden, so show the error in the status bar too.
        if self.ui.focus == Focus::Workspace {
            self.say(error.message.clone());
        }
    }

    fn say(&mut self, words: impl Into<String>) {
        self.ui.status = Some(words.into());
    }

    /// Sends a request at once, without waiting for unsaved edits. This suits lookups.
    fn ask(&mut self, action: Action, awaited: Awaited) {
        self.awaited.insert(self.requests.send(action), awaited);
    }

    /// Queues a request, to be sent once the engine has received all earlier edits.
    fn after_typing(&mut self, action: Action, awaited: Awaited) {
        self.deferred.push_back((action, awaited));
    }

    /// Queues an action on the selected tab, to show its report in the status bar.
    fn act_on_tab(&mut self, action: TabAction) {
        self.on_tab(action, |_| Awaited::Status);
    }

    /// Queues an action on the selected tab, or says why there is none to act on.
    fn on_tab(&mut self, action: TabAction, awaited: impl FnOnce(TabId) -> Awaited) {
        match self.session.panes.current().map(|pane| pane.tab().map(|tab| tab.id.clone())) {
            Some(Some(id)) => {
                self.after_typing(Action::Tab { name: id.0.clone(), action }, awaited(id))
            }
            Some(None) => self.say("This is a draft, and no tab yet"),
            None => self.say("No tab is open"),
        }
    }

    /// Queues a request to open `session`. Returns false if the current one is too busy to leave.
    fn open(&mut self, session: SessionChoice, then_show: Option<cas_api::Place>) -> bool {
        if (self.session.turn.is_some() && !self.is_served) || self.session.panes.is_failing() {
            self.say("Busy: wait, or press Esc first");
            return false;
        }
        let directory = self.options.directory.clone();
        let action = Action::Open { directory, session, watch: true };
        self.after_typing(action, Awaited::Open(then_show));
        true
    }

    fn is_opening(&self) -> bool {
        let mut all = self.awaited.values().chain(self.deferred.iter().map(|(_, awaited)| awaited));
        all.any(|awaited| matches!(awaited, Awaited::Open(_)))
    }

    /// Sends edits, then deferred requests, then queued messages. Returns when a save is next due.
    fn advance(&mut self, now: Instant) -> Option<Instant> {
        let may_send = !self.session.queue.is_empty();
        let is_wanted = may_send || !self.deferred.is_empty() || self.is_quitting;
        // A write sent now reaches the engine before the requests below. But if one is already in
        // flight, newer edits must wait for its response, and so must the requests that follow.
        let is_held = self.session.panes.is_writing();
        let panes = self.session.panes.all.iter_mut();
        let due = panes.filter_map(|pane| {
            let at_once = (is_wanted && !is_held) || self.is_quitting || pane.editor.is_none();
            pane.sync_with_engine(now, at_once && !pane.autosave.is_failing, &self.requests)
        });
        let due = due.min();
        while !is_held && let Some((action, awaited)) = self.deferred.pop_front() {
            if let Awaited::Open(_) = awaited {
                // A response for the old session must not arrive after the new one has opened.
                if self.session.panes.is_writing() {
                    self.deferred.push_front((action, awaited));
                    break;
                }
                if self.session.panes.is_failing() {
                    self.say("Your last edit is not stored yet");
                    continue;
                }
                let queue = std::mem::take(&mut self.session.queue);
                self.session = Session { queue, ..Session::default() };
            }
            self.ask(action, awaited);
        }
        if may_send && !is_held && !self.is_opening() {
            while let Some(message) = self.session.queue.pop_front() {
                self.send_now(message);
            }
        }
        due
    }

    /// Asks the engine what Enter would do. Only one such request is in flight at a time.
    fn preview_route(&mut self) {
        self.session.keeps_to_workbench &=
            !self.ui.composer.is_empty() || !self.session.queue.is_empty();
        if self.ui.composer.is_empty() || self.session.question.is_some() {
            (self.ui.route, self.ui.routed) = (None, None);
            return;
        }
        if self.awaited.values().any(|awaited| matches!(awaited, Awaited::Route | Awaited::Open(_)))
        {
            return;
        }
        let selected = self.session.panes.current().map(|pane| pane.selection());
        let now = (self.ui.composer.start(ROUTED_BYTES), selected);
        if self.ui.routed.as_ref() != Some(&now) {
            let (text, selected) = self.ui.routed.insert(now).clone();
            let workbench = self.session.keeps_to_workbench;
            let prompt = Prompt { text, selected, history: true, workbench, ..Prompt::default() };
            self.ask(Action::Route(prompt), Awaited::Route);
        }
    }
}
