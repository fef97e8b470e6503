//! The session's chat and its tokens. Needs `conversation = true`.

capability!(
    "cas:sdk/uses-conversation",
    "package cas:sdk; world uses-conversation { import cas:conversation/conversation@0.1.0; }"
);

pub use bindings::cas::conversation::conversation::{Message, Role, Tokens, messages, usage};
