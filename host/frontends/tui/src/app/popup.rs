//! Pop-ups that open over the panes: help pages and pickers.

use cas_api::{Action, CommandInfo, Hit, Outcome, SessionChoice, SessionId, TabId};
use crossterm::event::{KeyCode, KeyEvent};

use super::{
    Awaited, Workbench,
    chat_keys::SEND_AS,
    keys::{control, vertical_move},
};
use crate::{
    Theme,
    editor::typing,
    field::Field,
    page::Page,
    picker::{Choice, Picker, when},
    sheet::Sheet,
    theme::{Palette, Tone},
};

/// The key help. Each line is a heading, or a key and its description separated by a tab.
const KEYS: &str = include_str!("keys.txt");

pub(crate) enum Popup {
    Help { title: &'static str, sheets: Vec<Sheet>, page: Page },
    List { purpose: Purpose, typed: Box<Field>, picker: Option<Picker<Pick>> },
}

#[derive(Clone, PartialEq)]
pub(crate) enum Purpose {
    Sessions,
    /// Renaming this session: the typed text is its new title.
    Rename(SessionId),
    Search,
    Themes,
    Models,
    ClosedTabs,
    SendAs,
}

#[derive(Clone)]
pub(crate) enum Pick {
    Session(SessionId),
    Hit(Hit),
    Theme(Theme),
    Model(String),
    Tab(TabId),
    Command(&'static str),
}

fn entry(name: &str, width: usize, words: &str) -> Sheet {
    Sheet::plain(words, Tone::Text).led_by(&format!("{name:<width$} "), Tone::Accent)
}

impl Popup {
    pub(super) fn keys() -> Self {
        let line = |(at, line): (usize, &str)| match line.split_once('\t') {
            Some((key, words)) => entry(key, 21, words),
            None => Sheet::plain(line, Tone::Text.bold()).with_gap(at > 0),
        };
        let sheets = KEYS.lines().enumerate().map(line).collect();
        Self::Help { title: "Keys", sheets, page: Page::default() }
    }

    pub(super) fn commands() -> Self {
        Self::Help { title: "Commands", sheets: Vec::new(), page: Page::default() }
    }

    fn list(purpose: Purpose, choices: Option<Vec<Choice<Pick>>>) -> Self {
        Self::List { purpose, typed: Field::plain("").into(), picker: choices.map(Picker::new) }
    }

    pub(super) fn paste(&mut self, text: &str) {
        if let Self::List { typed, .. } = self {
            typed.paste(text);
        }
    }

    pub fn if_empty(&self) -> &'static str {
        match self {
            Self::List { picker: None, .. } => " looking…",
            Self::List { purpose: Purpose::Rename(_), .. } => "",
            Self::List { purpose: Purpose::Search, typed, .. } if typed.text().is_empty() => {
                " Type some words."
            }
            _ => " There is none.",
        }
    }

    /// Returns the pop-up's title and key hints.
    pub fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::Help { title, .. } => (title, "Up Down scroll · Esc close"),
            Self::List { purpose, .. } => match purpose {
                Purpose::Sessions => {
                    ("Sessions", "Enter open · Ctrl+R rename · Ctrl+X delete · Esc close")
                }
                Purpose::Rename(_) => ("New title", "Enter rename · Esc close"),
                Purpose::Search => ("Search chats and tabs", "Enter show · Esc close"),
                Purpose::Themes => ("Themes", "Up Down try · Enter keep · Esc close"),
                Purpose::Models => ("Models", "Enter use · Esc close"),
                Purpose::ClosedTabs => ("Closed tabs", "Enter reopen · Esc close"),
                Purpose::SendAs => ("Send as", "Enter send · Esc close"),
            },
        }
    }
}

impl Workbench {
    pub(super) fn pick_session(&mut self) {
        self.ui.popup = Some(Popup::list(Purpose::Sessions, None));
        self.after_typing(Action::ListSessions, Awaited::Popup);
    }

    pub(super) fn pick_model(&mut self) {
        self.ui.popup = Some(Popup::list(Purpose::Models, None));
        self.ask(Action::ListModels, Awaited::Popup);
    }

    pub(super) fn pick_closed_tab(&mut self) {
        self.ui.popup = Some(Popup::list(Purpose::ClosedTabs, None));
        self.ask(Action::ListTabs { all: true }, Awaited::Popup);
    }

    pub(super) fn pick_theme(&mut self) {
        let themes = Theme::all(&self.session.state.extensions.themes);
        let choice = |it: &Theme| Choice::new(&it.name, &it.summary, Pick::Theme(it.clone()));
        let mut picker = Picker::new(themes.iter().map(choice).collect());
        picker.select(|pick| matches!(pick, Pick::Theme(theme) if *theme == self.options.theme));
        let typed = Field::plain("").into();
        self.ui.popup = Some(Popup::List { purpose: Purpose::Themes, typed, picker: Some(picker) });
    }

    /// Opens the intent picker for the message being typed, or else for the last one sent.
    pub(super) fn pick_intent(&mut self) {
        let choices = SEND_AS
            .map(|(command, words)| Choice::new(&command[1..], words, Pick::Command(command)));
        self.ui.popup = Some(Popup::list(Purpose::SendAs, Some(choices.into())));
    }

    pub(super) fn search_everywhere(&mut self, words: &str) {
        self.ui.popup.insert(Popup::list(Purpose::Search, Some(Vec::new()))).paste(words);
        self.popup_changed();
    }

    pub(super) fn fill_popup(&mut self, outcome: Outcome) {
        let own = self.session.id.as_ref();
        let (typed, picker) = match (&mut self.ui.popup, &outcome) {
            (Some(Popup::List { typed, picker, .. }), _) => (typed, picker),
            (Some(Popup::Help { sheets, .. }), Outcome::Commands { commands }) => {
                let line = |it: &CommandInfo| {
                    entry(&format!("/{} {}", it.name, it.arguments), 29, &it.summary)
                };
                return *sheets = commands.iter().map(line).collect();
            }
            _ => return,
        };
        let choices = match outcome {
            Outcome::Sessions { mut sessions } => {
                sessions.reverse();
                sessions.sort_by_key(|it| {
                    (it.directory != self.options.directory, std::cmp::Reverse(it.updated))
                });
                let choice = |it: cas_api::SessionInfo| {
                    let place = (it.directory != self.options.directory)
                        .then(|| it.directory.display().to_string());
                    let open = (own == Some(&it.id)).then(|| "open".to_owned());
                    let marks = [Some(when(it.updated)), open, place];
                    let detail: Vec<_> = marks.into_iter().flatten().chain(it.tabs).collect();
                    Choice::new(it.title, detail.join(" · "), Pick::Session(it.id))
                };
                sessions.into_iter().map(choice).collect()
            }
            Outcome::Names { names } => {
                let in_use = self.model.split_once(' ').map(|(_, name)| name);
                let choice = |name: String| {
                    let mark = if in_use == Some(name.as_str()) { "in use" } else { "" };
                    Choice::new(name.clone(), mark, Pick::Model(name))
                };
                names.into_iter().map(choice).collect()
            }
            Outcome::Tabs { tabs } => {
                let closed =
                    tabs.into_iter().rev().filter(|tab| !tab.open && Some(&tab.session) == own);
                closed.map(|it| Choice::new(it.title, it.kind.name(), Pick::Tab(it.id))).collect()
            }
            _ => return,
        };
        picker.insert(Picker::new(choices)).narrow(&typed.text().whole());
    }

    /// Shows search results. One search runs at a time, so it searches again if the query changed.
    pub(super) fn show_hits(&mut self, words: &str, hits: Vec<Hit>) {
        let Some(Popup::List { purpose: Purpose::Search, typed, picker }) = &mut self.ui.popup
        else {
            return;
        };
        let choice = |hit: Hit| {
            let place = match Some(&hit.session) == self.session.id.as_ref() {
                true => hit.place.to_string(),
                false => format!("{:.16} › {}", hit.session_title, hit.place),
            };
            Choice::new(place, &hit.excerpt, Pick::Hit(hit.clone()))
        };
        *picker = Some(Picker::new(hits.into_iter().map(choice).collect()));
        if typed.text().whole() != words {
            self.popup_changed();
        }
    }

    pub(super) fn popup_changed(&mut self) {
        self.ui.armed = None;
        let Some(Popup::List { purpose, typed, picker }) = &mut self.ui.popup else { return };
        let words = typed.text().whole();
        match purpose {
            Purpose::Search if words.trim().is_empty() => *picker = Some(Picker::new(Vec::new())),
            Purpose::Search if self.awaited.values().any(|it| matches!(it, Awaited::Hits(_))) => {}
            Purpose::Search => self.ask(Action::Search(words.clone()), Awaited::Hits(words)),
            _ => picker.iter_mut().for_each(|picker| picker.narrow(&words)),
        }
    }

    pub(super) fn popup_key(&mut self, key: KeyEvent) {
        let (step, pages) = vertical_move(key);
        let is_cancel = key.code == KeyCode::Esc || control(key) == Some('c');
        match &mut self.ui.popup {
            Some(Popup::Help { sheets, page, .. }) if step + pages != 0 => {
                page.scroll(sheets, step + pages * page.stride())
            }
            Some(Popup::List { purpose, typed, picker }) if !is_cancel => {
                let chosen = picker.as_ref().and_then(Picker::chosen);
                let pick = chosen.map(|it| (it.label.clone(), it.value.clone()));
                match (key.code, control(key), pick) {
                    _ if step + pages != 0 => {
                        picker.iter_mut().for_each(|picker| picker.go(step + pages * 10))
                    }
                    (KeyCode::Enter, _, _) if let Purpose::Rename(id) = purpose.clone() => {
                        let action = Action::RenameSession(id, typed.text().whole());
                        self.after_typing(action, Awaited::Status);
                        self.pick_session();
                    }
                    (KeyCode::Enter, _, Some((_, pick))) => {
                        self.ui.popup = None;
                        self.take_pick(pick);
                    }
                    (_, Some('r'), Some((title, Pick::Session(id)))) => {
                        *purpose = Purpose::Rename(id);
                        **typed = Field::plain(&title);
                        *picker = Some(Picker::new(Vec::new()));
                    }
                    (_, Some('x'), Some((title, Pick::Session(id)))) => {
                        self.delete_session(key.code, &title, id)
                    }
                    _ => {
                        let revision = typed.sheet.revision();
                        typing::readline_key(key, typed, &mut self.ui.clipboard);
                        if typed.sheet.revision() != revision {
                            self.popup_changed();
                        }
                    }
                }
            }
            _ => self.ui.popup = None,
        }
        let theme = if let Some(Popup::List { picker: Some(picker), .. }) = &self.ui.popup
            && let Some(Choice { value: Pick::Theme(tried), .. }) = picker.chosen()
        {
            tried
        } else {
            &self.options.theme
        };
        self.palette = Palette::new(theme, self.options.colours);
    }

    fn delete_session(&mut self, key: KeyCode, title: &str, id: SessionId) {
        let is_own = self.session.id.as_ref() == Some(&id);
        let warning = format!("Ctrl+X again deletes \"{title:.20}\" with its tabs, for good");
        if is_own && self.session.turn.is_some() {
            self.say("Busy: wait, or press Esc first");
        } else if self.is_confirmed(key, &warning) {
            self.after_typing(Action::DeleteSession(id), Awaited::Status);
            if is_own {
                self.open(SessionChoice::New, None);
            }
            self.pick_session();
        }
    }

    fn take_pick(&mut self, pick: Pick) {
        match pick {
            Pick::Session(id) => _ = self.open(SessionChoice::Id(id), None),
            Pick::Hit(hit) if self.session.id.as_ref() == Some(&hit.session) => {
                self.show_place(hit.place)
            }
            Pick::Hit(hit) => _ = self.open(SessionChoice::Id(hit.session), Some(hit.place)),
            Pick::Theme(theme) => self.keep_theme(theme),
            Pick::Model(name) => self.send(format!("/model {name}")),
            Pick::Tab(id) => self.reopen_tab(id, None),
            Pick::Command(command) if self.ui.composer.is_empty() => self.send_again_as(command),
            Pick::Command(command) => {
                let text = self.ui.composer.take_into_history();
                self.send(format!("{command} {text}"));
            }
        }
    }
}
