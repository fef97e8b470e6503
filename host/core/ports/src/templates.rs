//! The templates that a new tab can start from.

use cas_api::Error;

pub struct Template {
    /// The file's name, whose extension gives the tab's kind and language.
    pub file_name: String,
    pub text: String,
}

/// A source of templates. Both methods may block.
pub trait Templates: Send + Sync {
    /// Returns the templates' names, sorted and in lower case.
    fn names(&self) -> Vec<String>;

    fn read(&self, name: &str) -> Result<Template, Error>;
}
