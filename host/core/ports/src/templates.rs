//! The texts that a new tab can start from.

use cas_api::Error;

pub struct Template {
    /// Its extension tells the kind and the language.
    pub file_name: String,
    pub text: String,
}

/// Both may block.
pub trait Templates: Send + Sync {
    /// Sorted, and in lower case.
    fn names(&self) -> Vec<String>;

    fn read(&self, name: &str) -> Result<Template, Error>;
}
