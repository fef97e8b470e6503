//! One tab or draft, with all its UI state.

use std::{rc::Rc, time::Instant};

use cas_api::{Action, Draft, Kind, Requests, Selection, Tab};

use crate::{
    autosave::Autosave,
    editor::Editor,
    field::Field,
    history::History,
    page::Place,
    review::Review,
    sheet::{Form, Sheet},
};

const BOM: &str = "\u{feff}";

/// The tab or draft that a pane shows.
pub enum PaneSource {
    Tab(Tab),
    Draft { draft: Draft, is_streaming: bool },
}

/// A view that is shown instead of the pane's text.
pub enum Overlay {
    Review(Review),
    History(History),
    /// Shows the review in `Pane::offer`.
    Offer,
}

pub struct Pane {
    pub about: PaneSource,
    pub field: Field,
    pub autosave: Autosave,
    /// The row that keys act on outside the editor.
    pub marker: Place,
    pub editor: Option<Editor>,
    pub overlay: Option<Overlay>,
    /// The newest offer for this tab.
    pub offer: Option<Review>,
    /// Whether another writer's change arrived during editing and has not been reviewed.
    pub is_unreviewed: bool,
    pub shows_source: bool,
    /// Whether the text has a BOM. It is kept out of `field`, so no key can delete or precede it.
    has_bom: bool,
}

impl Pane {
    pub fn new(about: PaneSource, text: &str) -> Self {
        let body = text.strip_prefix(BOM);
        let field = Field::new(Sheet::new(body.unwrap_or(text), Form::Markdown));
        let version = if let PaneSource::Tab(tab) = &about { tab.version } else { 0 };
        let mut pane = Self {
            about,
            autosave: Autosave::new(version, field.sheet.revision()),
            field,
            marker: Place::default(),
            editor: None,
            overlay: None,
            offer: None,
            is_unreviewed: false,
            shows_source: false,
            has_bom: body.is_some(),
        };
        pane.choose_form();
        pane
    }

    pub fn tab(&self) -> Option<&Tab> {
        if let PaneSource::Tab(tab) = &self.about { Some(tab) } else { None }
    }

    pub fn is_streaming(&self) -> bool {
        matches!(self.about, PaneSource::Draft { is_streaming: true, .. })
    }

    pub fn selection(&self) -> Selection {
        match &self.about {
            PaneSource::Tab(tab) => Selection::Tab(tab.id.clone()),
            PaneSource::Draft { draft, .. } => Selection::Draft(draft.id),
        }
    }

    pub fn label(&self) -> String {
        match &self.about {
            PaneSource::Tab(tab) if tab.modified => format!("{} *", tab.title),
            PaneSource::Tab(tab) => tab.title.clone(),
            PaneSource::Draft { draft, is_streaming: true } => format!("{}…", draft.title),
            PaneSource::Draft { draft, .. } => format!("{} (draft)", draft.title),
        }
    }

    pub fn text(&self) -> String {
        let body = self.field.text().whole();
        if self.has_bom { [BOM, &body].concat() } else { body }
    }

    pub fn bom_bytes(&self) -> usize {
        if self.has_bom { BOM.len() } else { 0 }
    }

    /// Returns the extension of the tab's file, or of its title if that looks like a file name.
    pub fn extension(&self) -> Option<String> {
        let tab = self.tab()?;
        let path = tab.file.clone().unwrap_or_else(|| tab.title.clone().into());
        Some(path.extension()?.to_str()?.to_lowercase())
            .filter(|it| it.len() <= 10 && it.chars().all(|c| c.is_ascii_alphanumeric()))
    }

    /// Renders prose as Markdown outside the editor, unless it comes from a non-Markdown file.
    pub fn choose_form(&mut self) {
        let (kind, language, file) = match &self.about {
            PaneSource::Tab(tab) => (tab.kind, tab.language.clone(), tab.file.as_ref()),
            PaneSource::Draft { draft, .. } => (draft.kind, draft.language.clone(), None),
        };
        let is_markdown = kind != Kind::Code
            && (file.is_none()
                || self.extension().is_some_and(|it| matches!(&*it, "md" | "markdown")));
        let name = file.and_then(|file| Some(file.file_name()?.to_str()?.to_owned()));
        self.field.sheet.set_form(match is_markdown {
            true if self.editor.is_none() && !self.shows_source => Form::Markdown,
            true => Form::Source(Rc::from(["md".to_owned()])),
            false => {
                Form::Source([name, language, self.extension()].into_iter().flatten().collect())
            }
        });
    }

    /// Returns the byte offset at which the marker's row starts.
    pub fn marked(&mut self) -> usize {
        let (marker, (page, sheets)) = (self.marker, self.field.view());
        page.byte_at(sheets, marker, 0)
    }

    pub fn mark(&mut self, at: usize) {
        let (page, sheets) = self.field.view();
        self.marker = page.locate(sheets, 0, at).0;
        page.reveal(sheets, self.marker);
    }

    /// Applies `change` to how the text is displayed, keeping the same text in view.
    fn reform(&mut self, change: impl FnOnce(&mut Self)) {
        let (page, sheets) = self.field.view();
        let top = page.top(sheets);
        let top = page.byte_at(sheets, top, 0);
        change(self);
        self.choose_form();
        let (page, sheets) = self.field.view();
        let top = page.locate(sheets, 0, top).0;
        page.go_to(top);
    }

    pub fn toggle_source(&mut self) {
        let at = self.marked();
        self.reform(|pane| pane.shows_source ^= true);
        self.mark(at);
    }

    /// Opens the editor on the marker's line. The cursor stays put if it is already on that line.
    pub fn begin_editing(&mut self, is_vim: bool) {
        let (at, version) = (self.marked(), self.tab().map_or(0, |tab| tab.version));
        let (line, cursor) = (self.field.text().line_at(at), self.field.cursor());
        let is_on_line = self.field.text().line_at(cursor) == line;
        self.field.go_to(if is_on_line { cursor } else { line.start });
        (self.field.anchor, self.field.fresh, self.overlay) = Default::default();
        self.autosave.continues = false;
        self.reform(|pane| pane.editor = Some(Editor::new(is_vim, &mut pane.field, version)));
    }

    /// Returns the editor if the text has changed since editing began or the user last saved.
    pub fn changed_editor(&self) -> Option<&Editor> {
        self.editor.as_ref().filter(|it| it.saved_revision != self.field.sheet.revision())
    }

    pub fn end_editing(&mut self) {
        (self.field.anchor, self.field.fresh) = Default::default();
        self.reform(|pane| pane.editor = None);
        self.mark(self.field.cursor());
    }

    /// Replaces the text, and keeps the user's place in it.
    pub fn turn_into(&mut self, text: &str) {
        let body = text.strip_prefix(BOM);
        self.has_bom = body.is_some();
        for splice in self.field.turn_into(body.unwrap_or(text)) {
            self.marker.at = splice.moves(self.marker.at);
        }
    }

    /// Attaches the pane to another tab. Autosave then writes the whole text to that tab.
    pub fn rebind(&mut self, tab: Tab) {
        self.autosave = Autosave::new(tab.version, u64::MAX);
        self.editor.iter_mut().for_each(|editor| editor.saved_version = tab.version);
        self.about = PaneSource::Tab(tab);
    }

    pub fn has_unstored_typing(&self) -> bool {
        self.tab().is_some() && !self.autosave.has(self.field.sheet.revision())
    }

    /// Applies the engine's text if safe, and sends any due write. Returns when the next is due.
    pub fn sync_with_engine(
        &mut self,
        now: Instant,
        at_once: bool,
        requests: &Requests,
    ) -> Option<Instant> {
        self.tab()?;
        if let Some(text) = self.autosave.take(self.field.sheet.revision()) {
            let before = self.field.sheet.revision();
            self.turn_into(&text);
            let after = self.field.sheet.revision();
            self.autosave.took(after);
            // Neither `:q!` nor, in a file's tab, an undo may revert another writer's change.
            if after != before {
                if self.tab()?.file.is_some() {
                    self.field.forget_undos();
                }
                self.editor.iter_mut().for_each(|it| it.saved_version = self.autosave.base);
            }
            if let Some(editor) = self.editor.as_mut().filter(|it| it.saved_revision == before) {
                editor.saved_revision = after;
            }
        }
        let revision = self.field.sheet.revision();
        let due = self.autosave.due(revision, now)?;
        if due > now && !at_once {
            return Some(due);
        }
        let name = self.tab()?.id.0.clone();
        let send = |action| requests.send(Action::Tab { name, action });
        self.autosave.write(self.text(), revision, send);
        None
    }
}
