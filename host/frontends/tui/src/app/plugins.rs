//! Handles the keys and clicks that are for plugins, and plugins' notifications.

use cas_api::{CleanText, plugin_label};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Position;

use super::{Focus, TerminalAction, Workbench, keys::vertical_move};

/// With Alt, these letters edit the message. No plugin gets them.
const OWN_ALT_LETTERS: [char; 3] = ['b', 'd', 'f'];

impl Workbench {
    /// Moves the focus to the next pane. An open question keeps the keys.
    pub(super) fn focus_plugin_pane(&mut self) {
        if self.session.question.is_some() {
            self.say("Answer the question first");
        } else if self.session.plugin_panes.all.is_empty() {
            self.say("No plugin shows a pane");
        } else {
            (self.ui.focus, self.ui.composer.completion) = (Focus::Chat, None);
            self.session.plugin_panes.focus_next();
        }
    }

    /// Handles a key for the focused pane, and returns whether it was consumed. A key that the
    /// pane has no use for takes the focus away from it.
    pub(super) fn plugin_pane_key(&mut self, key: KeyEvent) -> bool {
        let Some(view) = self.session.plugin_panes.focused_mut() else { return false };
        let (rows, pages) = vertical_move(key);
        match key.code {
            _ if rows + pages != 0 => view.scroll(rows + pages * view.page.stride()),
            KeyCode::Left | KeyCode::Right => view.choose(key.code == KeyCode::Right),
            KeyCode::Char(' ') => view.is_folded ^= true,
            KeyCode::Enter => match view.chosen_message() {
                Some(message) => self.send_for_plugin(message),
                None => self.say("Left and Right choose a button"),
            },
            code => {
                self.session.plugin_panes.focused = None;
                return matches!(code, KeyCode::Esc | KeyCode::Tab);
            }
        }
        true
    }

    /// Folds or unfolds the pane whose title is under `pointer`, or presses the button there.
    pub(super) fn click_plugin_pane(&mut self, pointer: Position) {
        let Some(view) = self.session.plugin_panes.under(pointer) else { return };
        if pointer.y == view.area.y {
            view.is_folded ^= true;
        } else if let Some(message) = view.message_under(pointer) {
            self.send_for_plugin(message);
        }
    }

    /// Runs the command that a plugin has bound to `key`. Returns whether there is one.
    pub(super) fn bound_key(&mut self, key: KeyEvent) -> bool {
        let name = match (key.code, key.modifiers) {
            (KeyCode::Char(letter), KeyModifiers::ALT) if !OWN_ALT_LETTERS.contains(&letter) => {
                format!("alt+{letter}")
            }
            (KeyCode::F(number @ 5..), KeyModifiers::NONE) => format!("f{number}"),
            _ => return false,
        };
        let bindings = &self.session.state.extensions.keys;
        let Some(binding) = bindings.iter().find(|it| it.key == name) else { return false };
        self.send_for_plugin(binding.message.clone());
        true
    }

    fn send_for_plugin(&mut self, message: String) {
        match self.session.question {
            Some(_) => self.say("Answer the question first"),
            None => self.send(message),
        }
    }

    /// Passes a notification to the terminal, unless the user is known to be looking at it.
    pub(super) fn on_notification(&mut self, plugin: &str, text: &str) {
        if !self.ui.has_terminal_focus {
            let words = CleanText::stripped(&format!("{}: {text}", plugin_label(plugin)));
            self.terminal_actions.push(TerminalAction::Notify(words));
        }
    }
}
