//! The slash commands that the TUI handles itself. The engine never sees them.

use cas_api::{Action, CleanText, TabAction};

use super::{Awaited, Focus, Popup, TerminalAction, Workbench};
use crate::{Setting, chat::extent, pane::Overlay};

impl Workbench {
    /// Runs `text` if it is one of the TUI's own commands, and returns whether it was.
    pub(super) fn front_end_command(&mut self, text: &str) -> bool {
        let (name, rest) =
            text.split_once(char::is_whitespace).map_or((text, ""), |(a, b)| (a, b.trim()));
        match (&*name.to_lowercase(), rest) {
            ("/quit" | "/exit", "") => self.is_quitting = true,
            ("/agent", "") => self.toggle_agent(),
            ("/autonomy", level) => self.set_autonomy(level),
            ("/new" | "/clear", "") => self.new_session(),
            ("/sessions" | "/resume", "") => self.pick_session(),
            ("/model", "") => self.pick_model(),
            ("/reopen", "") => self.pick_closed_tab(),
            ("/search", words) => self.search_everywhere(words),
            ("/help", "") => {
                self.ui.popup = Some(Popup::commands());
                self.ask(Action::ListCommands, Awaited::Popup);
            }
            ("/diff", "") => self.review(),
            ("/history", "") => self.show_history(),
            ("/copy", "") => self.copy_tab(),
            ("/copy", "reply") => match self.session.state.last_reply() {
                Some(reply) => {
                    let text = CleanText::stripped(reply.trim_end()).to_string();
                    self.copy(text);
                }
                None => self.say("There is no reply to copy"),
            },
            ("/attach", "") => self.say("usage: /attach FILE"),
            ("/attach", file) => self.ui.attachments.push(file.into()),
            ("/theme", name) => self.theme_command(name),
            ("/vim", "") => {
                self.options.vim ^= true;
                let is_vim = self.options.vim;
                self.terminal_actions.push(TerminalAction::Remember(Setting::Vim(is_vim)));
                let keys = if is_vim { "Vim's keys" } else { "the usual keys" };
                self.say(format!("The editor has {keys}"));
            }
            _ => return false,
        }
        true
    }

    pub(super) fn show_history(&mut self) {
        self.ui.focus = Focus::Workspace;
        self.on_tab(TabAction::History, Awaited::History);
    }

    /// Shows the tab's offer, or else what remains of the last change by a model or a plugin.
    pub(super) fn review(&mut self) {
        self.ui.focus = Focus::Workspace;
        match self.session.panes.current_mut() {
            Some(pane) if pane.offer.is_some() && !matches!(pane.overlay, Some(Overlay::Offer)) => {
                return pane.overlay = Some(Overlay::Offer);
            }
            pane => pane.into_iter().for_each(|pane| pane.is_unreviewed = false),
        }
        self.on_tab(TabAction::Review, |tab| Awaited::Review { tab, is_asked_for: true });
    }

    pub(super) fn copy_tab(&mut self) {
        match self.session.panes.current() {
            Some(pane) => self.copy(pane.field.text().whole()),
            None => self.say("No tab is open"),
        }
    }

    fn copy(&mut self, text: String) {
        self.say(format!("Copied {}", extent(&text)));
        self.ui.clipboard.set(text.clone());
        self.terminal_actions.push(TerminalAction::Copy(text));
    }
}
