//! What a model was asked to do to a tab.

use std::ops::Range;

use cas_store::Tab;

/// Up to this many bytes a text is rewritten whole. That is cheap, and small models cannot patch.
const LONGEST_REWRITE: usize = 4000;

/// A request to write a tab, or to edit a part of it.
pub struct EditTask<'a> {
    pub request: &'a str,
    pub tab: &'a Tab,
    /// The tab's text, if it is not new.
    pub text: Option<&'a str>,
    /// The byte range of `text` that is to be edited.
    pub part: Range<usize>,
}

impl<'a> EditTask<'a> {
    /// Returns the part of the text that the reply replaces, or `None` for a new tab.
    pub fn base(&self) -> Option<&'a str> {
        self.text.map(|text| &text[self.part.clone()])
    }

    /// Whether the model is asked for a patch instead of the whole new text.
    pub fn wants_patch(&self) -> bool {
        self.part.len() > LONGEST_REWRITE
    }

    /// Returns the tab's text with `new` in place of the edited part.
    pub fn around(&self, new: &str) -> String {
        let text = self.text.unwrap_or_default();
        [&text[..self.part.start], new, &text[self.part.end..]].concat()
    }
}
