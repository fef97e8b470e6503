//! What a model was asked to do to a tab.

use std::ops::Range;

use cas_store::Tab;

/// Small models cannot write a patch, and up to here writing it all again costs little.
const LONGEST_REWRITE: usize = 4000;

/// A request to write a tab, or to edit a part of it.
pub struct EditTask<'a> {
    pub request: &'a str,
    pub tab: &'a Tab,
    /// The tab's text, if it is not new.
    pub text: Option<&'a str>,
    /// The bytes of it that are to be edited.
    pub part: Range<usize>,
}

impl<'a> EditTask<'a> {
    /// The text that the reply takes the place of.
    pub fn base(&self) -> Option<&'a str> {
        self.text.map(|text| &text[self.part.clone()])
    }

    /// Whether the model is asked for its changes alone.
    pub fn wants_patch(&self) -> bool {
        self.part.len() > LONGEST_REWRITE
    }

    /// The tab's text with `new` for its part.
    pub fn around(&self, new: &str) -> String {
        let text = self.text.unwrap_or_default();
        [&text[..self.part.start], new, &text[self.part.end..]].concat()
    }
}
