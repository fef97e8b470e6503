use cas_sdk::intent::{Guest, Outline, Proposal};

struct Plugin;

cas_sdk::export!(intent, Plugin);

impl Guest for Plugin {
    fn propose(message: String) -> Vec<Proposal> {
        if !message.trim().eq_ignore_ascii_case("begone") {
            return Vec::new();
        }
        // With no words in its `target`, a proposal is about the selected tab.
        vec![Proposal::new("close")]
    }

    fn name_tab(_kind: String, _request: String) -> Option<Outline> {
        None
    }
}
