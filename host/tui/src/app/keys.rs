//! What each key does.

use cas_api::{Action, Selection, SessionChoice, TabAction};
use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::{App, Focus, Search};
use crate::question::Response;
use crate::{
    chat::Chat,
    editor::Editor,
    page::Page,
    panes::{Panes, Source},
};

impl App {
    pub fn on_terminal(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.on_key(key),
            Event::Paste(text) => match &mut self.editor {
                Some(editor) if editor.visible => editor.paste(&text),
                _ if self.search.typing => self.search.query.extend(text.lines().next()),
                _ => {
                    self.focus = Focus::Chat;
                    self.composer.paste(&text);
                }
            },
            _ => {}
        }
        self.advance();
    }

    fn on_key(&mut self, key: KeyEvent) {
        self.status = None;
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        self.discarding &= key.code == KeyCode::Char('D');
        if std::mem::take(&mut self.help)
            && matches!(key.code, KeyCode::Esc | KeyCode::F(1) | KeyCode::Char(' '))
        {
            return;
        }
        // Esc and Tab that arrive together, as they may over a network, read as Alt+Tab.
        if key.code == KeyCode::Tab && key.modifiers == KeyModifiers::ALT {
            self.on_key(KeyCode::Esc.into());
            return self.on_key(KeyCode::Tab.into());
        }
        if let Some(editor) = self.editor.as_mut().filter(|editor| editor.visible) {
            match key.code {
                KeyCode::Esc => self.leave_editor(),
                KeyCode::Char('s') if control => editor.save(),
                KeyCode::F(1) => self.help = true,
                _ => editor.on_key(key),
            }
            return;
        }
        if (self.search.typing && self.search_key(key)) || self.answer_key(key) {
            return;
        }
        match key.code {
            KeyCode::Char('c') if control && self.turn.is_some() => self.cancel(),
            KeyCode::Char('c') if control && self.composer.area.is_empty() => self.quitting = true,
            KeyCode::Char('c') if control => {
                let typed = self.composer.take();
                self.composer.remember(&typed);
                self.status = Some("Up brings the text back; Ctrl+C again quits".into());
            }
            KeyCode::Char('n') if control => self.new_session(),
            KeyCode::Char('l') if control => self.repaint = true,
            KeyCode::Esc => self.cancel(),
            KeyCode::F(1) => self.help = true,
            KeyCode::Tab | KeyCode::BackTab => {
                self.focus = if self.focus == Focus::Chat { Focus::Workspace } else { Focus::Chat };
            }
            _ if self.focus == Focus::Chat => self.chat_key(key),
            _ => self.workspace_key(key, control),
        }
    }

    fn chat_key(&mut self, key: KeyEvent) {
        match key.code {
            KeyCode::Enter if key.modifiers.is_empty() => self.submit(),
            KeyCode::PageUp | KeyCode::PageDown => scroll(&mut self.chat.page, key.code),
            _ => self.composer.on_key(key),
        }
    }

    fn submit(&mut self) {
        let text = self.composer.take();
        match text.trim().to_lowercase().as_str() {
            "" => {}
            "/quit" | "/exit" => self.quitting = true,
            "/new" => self.new_session(),
            _ => {
                self.composer.remember(&text);
                self.queue.push_back(text);
                self.chat.page.follow();
            }
        }
    }

    fn workspace_key(&mut self, key: KeyEvent, control: bool) {
        let code = key.code;
        let draft = self.panes.selected().and_then(|pane| match &pane.source {
            Source::Draft { draft, streaming: false } => Some(draft.id),
            _ => None,
        });
        match (code, control, draft) {
            (KeyCode::Char('z'), true, _) => self.on_selected_tab(TabAction::Undo),
            (KeyCode::Char('y'), true, _) => self.on_selected_tab(TabAction::Redo),
            (KeyCode::Char('e'), true, _) => {
                self.on_selected_tab(TabAction::Export { directory: self.options.exports.clone() });
            }
            (KeyCode::Char(_), true, _) => {}
            (KeyCode::Char('[') | KeyCode::Left, ..) => self.switch(-1),
            (KeyCode::Char(']') | KeyCode::Right, ..) => self.switch(1),
            (KeyCode::Char('e'), ..) => self.edit(),
            (KeyCode::Char('K'), _, Some(draft)) => {
                self.requests.send(Action::KeepDraft(draft));
            }
            (KeyCode::Char('D'), _, Some(_)) if !std::mem::replace(&mut self.discarding, true) => {
                self.status = Some("D again deletes this draft for good".into());
            }
            (KeyCode::Char('D'), _, Some(draft)) => {
                self.discarding = false;
                self.requests.send(Action::DiscardDraft(draft));
            }
            (KeyCode::Char('/'), ..) => self.search = Search { query: String::new(), typing: true },
            (KeyCode::Char(key @ ('n' | 'N')), ..) if !self.search.query.is_empty() => {
                self.find(key == 'n')
            }
            // The user has begun a message, and its first `e` must not open the editor.
            (KeyCode::Char(letter), ..) if letter.is_alphanumeric() => {
                self.focus = Focus::Chat;
                self.composer.on_key(key);
            }
            _ => self.panes.page().into_iter().for_each(|page| scroll(page, code)),
        }
    }

    fn on_selected_tab(&mut self, action: TabAction) {
        match self.panes.selected_tab() {
            Some((tab, _)) => {
                self.requests.send(Action::Tab { name: tab.id.0.clone(), action });
            }
            None => self.explain_no_tab(),
        }
    }

    fn switch(&mut self, step: isize) {
        self.panes.cycle(step);
        if let Some(Selection::Tab(_)) = self.panes.selected().map(|pane| pane.selection()) {
            self.on_selected_tab(TabAction::Select);
        }
    }

    fn edit(&mut self) {
        let line = self.panes.page().map_or(0, |page| page.first_line_in_view());
        match (self.panes.selected_tab(), &mut self.editor) {
            // Its last save is still on the way, so it has the newest text.
            (Some((tab, _)), Some(editor)) if editor.tab.id == tab.id => editor.visible = true,
            (Some(_), Some(_)) => self.status = Some("Still saving the last edit".into()),
            (Some((_, text)), None) if !Editor::can_hold(text) => {
                self.status =
                    Some("Too long for the editor: use `cas ws save` and `cas ws open`".into());
            }
            (Some((tab, text)), None) => self.editor = Some(Editor::new(tab, text, line)),
            (None, _) => self.explain_no_tab(),
        }
    }

    fn explain_no_tab(&mut self) {
        let why = if self.panes.all.is_empty() {
            "No tab is open"
        } else {
            "This is a draft, and no tab yet"
        };
        self.status = Some(why.into());
    }

    /// Returns whether the key was for the search.
    fn search_key(&mut self, key: KeyEvent) -> bool {
        match key.code {
            KeyCode::Char(c) if !key.modifiers.contains(KeyModifiers::CONTROL) => {
                self.search.query.push(c)
            }
            KeyCode::Backspace => _ = self.search.query.pop(),
            code => {
                self.search.typing = false;
                self.panes.page().into_iter().for_each(Page::forget_found);
                if code == KeyCode::Enter {
                    self.find(true);
                }
                return matches!(code, KeyCode::Enter | KeyCode::Esc);
            }
        }
        true
    }

    fn find(&mut self, forward: bool) {
        let query = &self.search.query;
        if !query.is_empty() && self.panes.page().is_some_and(|page| !page.find(query, forward)) {
            self.status = Some(format!("Not found: {query}"));
        }
    }

    /// Returns whether the key was for the question.
    fn answer_key(&mut self, key: KeyEvent) -> bool {
        let Some(asking) = self.question.as_mut().filter(|_| key.modifiers.is_empty()) else {
            return false;
        };
        match asking.on_key(key.code, &self.composer.text()) {
            Response::Pass => return false,
            Response::Moved => {}
            Response::NotYet(why) => {
                self.composer.take();
                self.status = Some(why);
            }
            Response::Answer(choice) => {
                self.composer.take();
                self.requests.send(Action::Answer { question: asking.question.id, choice });
                self.question = None;
            }
        }
        true
    }

    fn cancel(&mut self) {
        if self.turn.is_some() {
            self.requests.send(Action::Cancel);
        }
    }

    fn new_session(&mut self) {
        if self.turn.is_some() || self.is_saving() {
            self.status = Some("Busy: wait, or press Esc first".into());
            return;
        }
        (self.chat, self.panes, self.usage) = (Chat::default(), Panes::default(), None);
        self.focus = Focus::Chat;
        self.status = Some("New session; `cas sessions` lists the others".into());
        self.open(SessionChoice::New);
    }
}

fn scroll(page: &mut Page, code: KeyCode) {
    match code {
        KeyCode::Up => page.scroll(-1),
        KeyCode::Down => page.scroll(1),
        KeyCode::PageUp => page.scroll(-page.height()),
        KeyCode::PageDown => page.scroll(page.height()),
        KeyCode::Home => page.go_to(0),
        KeyCode::End => page.follow(),
        _ => {}
    }
}
