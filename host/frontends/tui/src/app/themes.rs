//! The `/theme` command, which chooses between the built-in theme and those of plugins.

use cas_api::{Code, Error};

use super::{TerminalAction, Workbench};
use crate::{Setting, Theme, theme::Palette};

impl Workbench {
    /// Uses the theme with this name, or opens the list of themes if the name is empty.
    pub(super) fn theme_command(&mut self, name: &str) {
        // The engine reports the plugins' themes while it opens the session.
        if self.is_opening() {
            self.ui.early_theme = Some(name.to_owned());
        } else if name.is_empty() {
            self.pick_theme();
        } else {
            match Theme::named(name, &self.session.state.extensions.themes) {
                Ok(theme) => self.keep_theme(theme),
                Err(why) => self.show_error(&Error::usage(Code::Theme, why)),
            }
        }
    }

    pub(super) fn keep_theme(&mut self, theme: Theme) {
        self.palette = Palette::new(&theme, self.options.colours);
        self.terminal_actions.push(TerminalAction::Remember(Setting::Theme(theme.name.clone())));
        self.options.theme = theme;
    }
}
