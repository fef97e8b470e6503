//! Entering and leaving the editor, carrying out its commands, and the status bar's prompt.

use cas_api::{Code, Error, Passage, TabAction, TabId};
use crossterm::event::{KeyCode, KeyEvent};

use super::{Awaited, Message, TerminalAction, Workbench, keys::control};
use crate::{
    chat::extent,
    editor::{EditorAction, typing},
    field::Field,
    search::Search,
};

/// A one-line prompt in the status bar, for input other than a chat message.
pub(crate) struct Line {
    pub purpose: Purpose,
    pub field: Field,
    /// The user's position in the tab when the prompt opened.
    origin: usize,
}

pub(crate) enum Purpose {
    Find {
        forward: bool,
    },
    /// A Vim `:` command.
    Command,
    /// An instruction to the model to edit the selection, or the whole tab if `None`.
    Instruction(Option<Passage>),
}

impl Workbench {
    pub(super) fn begin_editing(&mut self) {
        match self.session.panes.current_mut() {
            Some(pane) if pane.tab().is_some() => pane.begin_editing(self.options.vim),
            Some(_) => self.say("This is a draft: K keeps it, and then it can be edited"),
            None => self.say("No tab is open"),
        }
    }

    pub(super) fn leave_editor(&mut self) {
        if self.session.panes.current().is_some_and(|pane| pane.changed_editor().is_some()) {
            self.save();
        }
        if let Some(pane) = self.session.panes.current_mut().filter(|pane| pane.editor.is_some()) {
            pane.end_editing();
        }
        (self.ui.search, self.ui.line) = (None, None);
    }

    /// Ends the current change, which autosave stores anyway, and writes the tab's file, if any.
    fn save(&mut self) {
        let Some(pane) = self.session.panes.current_mut() else { return };
        let has_file = pane.tab().is_some_and(|tab| tab.file.is_some());
        pane.editor.iter_mut().for_each(|it| it.saved_revision = pane.field.sheet.revision());
        pane.autosave.is_failing = false;
        pane.field.seal();
        let save_file = TabAction::SaveFile { file: None, force: false };
        self.on_tab(if has_file { save_file } else { TabAction::Select }, Awaited::Saved);
    }

    pub(super) fn editor_key(&mut self, key: KeyEvent) {
        let Some(pane) = self.session.panes.current_mut() else { return };
        let order = pane.editor.as_mut().and_then(|editor| {
            editor.swap_search(&mut self.ui.search);
            let order = editor.on_key(key, &mut pane.field, &mut self.ui.clipboard);
            editor.swap_search(&mut self.ui.search);
            order
        });
        match order {
            None => {}
            Some(EditorAction::Save) => self.save(),
            Some(EditorAction::Leave) => self.leave_editor(),
            Some(EditorAction::Copied) => {
                self.say(format!("Copied {}", extent(&self.ui.clipboard.text)));
                self.terminal_actions.push(TerminalAction::Copy(self.ui.clipboard.text.clone()));
            }
            Some(EditorAction::Search { forward }) => self.begin_line(Purpose::Find { forward }),
            Some(EditorAction::SearchFor(word)) => {
                self.ui.search = Search::new(&word, true);
                self.find_next(true);
            }
            Some(EditorAction::Next { onward }) => self.find_next(onward),
            Some(EditorAction::CommandLine) => self.begin_line(Purpose::Command),
            Some(EditorAction::Instruct) => {
                let bytes = pane.editor.as_ref().and_then(|editor| editor.selection(&pane.field));
                let passage = bytes.map(|it| Passage {
                    near: it.start + pane.bom_bytes(),
                    text: pane.field.text().slice(it).into_owned(),
                });
                self.begin_line(Purpose::Instruction(passage));
            }
            Some(EditorAction::Review) => self.review(),
            Some(EditorAction::External) => self.open_external_editor(),
            Some(EditorAction::Say(words)) => self.say(words),
        }
    }

    pub(super) fn open_external_editor(&mut self) {
        let selected = self.session.panes.current().and_then(|pane| Some((pane, pane.tab()?)));
        let Some((pane, tab)) = selected else { return self.say("No tab is selected") };
        let by_language = tab.language.as_deref().and_then(crate::sheet::extension_of);
        let plain = if tab.kind == cas_api::Kind::Code { "txt" } else { "md" };
        let extension = pane.extension().or(by_language).unwrap_or(plain.into());
        let (tab, text) = (Some(tab.id.clone()), pane.text());
        self.terminal_actions.push(TerminalAction::Edit { tab, text, extension });
        // This request flushes unsaved typing, since the external editor may stay open for long.
        self.act_on_tab(TabAction::Select);
    }

    /// Applies the external editor's result as typing, so it is merged with concurrent changes.
    pub(crate) fn take_back(&mut self, tab: Option<TabId>, edited: Result<String, String>) {
        match (edited, tab.map(|tab| self.session.panes.of_tab(&tab))) {
            (Err(why), _) => self.show_error(&Error::failed(Code::Editor, why)),
            (Ok(text), None) => self.ui.composer.set(text.trim_end()),
            (Ok(text), Some(Some(pane))) if text != pane.text() => {
                pane.turn_into(&text);
                (pane.autosave.continues, pane.overlay) = (false, None);
                self.save();
            }
            _ => {}
        }
    }

    pub(super) fn begin_line(&mut self, purpose: Purpose) {
        if let Some(origin) = self.place_in_tab() {
            self.ui.line = Some(Line { purpose, field: Field::plain(""), origin });
        }
    }

    pub(super) fn line_key(&mut self, key: KeyEvent) {
        let Some(line) = &mut self.ui.line else { return };
        let is_cancel = key.code == KeyCode::Esc || control(key) == Some('c');
        if key.code != KeyCode::Enter && !is_cancel {
            typing::readline_key(key, &mut line.field, &mut self.ui.clipboard);
            return self.line_changed();
        }
        let Some(Line { purpose, field, origin }) = self.ui.line.take() else { return };
        let text = field.text().whole();
        match purpose {
            Purpose::Find { .. } if is_cancel => {
                self.ui.search = None;
                self.go_in_tab(origin);
            }
            Purpose::Find { .. } if text.is_empty() => self.find_next(true),
            Purpose::Find { .. } => self.find_from(origin, true, true),
            _ if is_cancel || text.trim().is_empty() => {}
            Purpose::Command => self.vim_command(text.trim()),
            Purpose::Instruction(passage) => {
                let Some(pane) = self.session.panes.current_mut() else { return };
                pane.editor.iter_mut().for_each(|editor| editor.deselect(&mut pane.field));
                self.ui.composer.remember(&text);
                let tab = pane.tab().map(|tab| tab.id.clone());
                // Name the tab, or the router would read the text before a colon as its name.
                let own =
                    tab.iter().filter(|_| text.contains([':', '：'])).map(|id| format!("{id}: "));
                let text = if passage.is_some() {
                    text.clone()
                } else {
                    format!("/edit {}{text}", String::from_iter(own))
                };
                self.session.queue.push_back(Message { text, tab, passage, files: Vec::new() });
                self.session.chat.page.follow();
            }
        }
    }

    /// Jumps to the first match while a search query is being typed.
    pub(super) fn line_changed(&mut self) {
        if let Some(Line { purpose: Purpose::Find { forward }, field, origin }) = &self.ui.line {
            self.ui.search = Search::new(&field.text().whole(), *forward);
            self.find_from(*origin, true, false);
        }
    }

    fn vim_command(&mut self, command: &str) {
        match (command, command.parse::<usize>()) {
            ("w" | "w!", _) => self.save(),
            ("q" | "wq" | "x" | "wq!", _) => self.leave_editor(),
            ("q!", _) => {
                let Some(pane) = self.session.panes.current_mut() else { return };
                let saved = pane.changed_editor().map(|editor| editor.saved_version);
                pane.end_editing();
                if let Some(version) = saved {
                    self.act_on_tab(TabAction::Restore(version));
                }
            }
            ("noh" | "nohlsearch", _) => self.ui.search = None,
            (_, Ok(line)) => {
                let Some(pane) = self.session.panes.current() else { return };
                let text = pane.field.text();
                let at = text.indented(line.clamp(1, text.lines()) - 1);
                self.go_in_tab(at);
            }
            _ => self.say("The commands are :w, :q, :wq, :q!, :noh and a line's number"),
        }
    }

    pub(super) fn find_next(&mut self, onward: bool) {
        let is_forward = self.ui.search.as_ref().is_some_and(|search| search.forward == onward);
        let here = self.place_in_tab().unwrap_or(0);
        // Outside the editor the position is only a row; the cursor marks the match within it.
        let cursor =
            self.session.panes.current().map(|pane| (pane.field.cursor(), pane.field.text()));
        let from = cursor
            .filter(|(at, text)| text.line_of(*at) == text.line_of(here))
            .map_or(here, |(at, _)| at + usize::from(is_forward));
        self.find_from(from, onward, true);
    }

    fn find_from(&mut self, from: usize, onward: bool, tells: bool) {
        let (Some(search), Some(pane)) = (&self.ui.search, self.session.panes.current()) else {
            return;
        };
        match search.next(pane.field.text(), from, search.forward == onward) {
            Some(found) => self.go_in_tab(found.start),
            None if tells => self.say(format!("Not found: {}", search.query)),
            None => self.go_in_tab(from),
        }
    }

    fn place_in_tab(&mut self) -> Option<usize> {
        let pane = self.session.panes.current_mut()?;
        Some(if pane.editor.is_some() { pane.field.cursor() } else { pane.marked() })
    }

    fn go_in_tab(&mut self, at: usize) {
        let Some(pane) = self.session.panes.current_mut() else { return };
        pane.field.go_to(at);
        match &pane.editor {
            Some(editor) if editor.takes_text() => pane.field.anchor = None,
            Some(_) => {}
            None => {
                pane.overlay = None;
                pane.mark(pane.field.cursor());
            }
        }
    }
}
