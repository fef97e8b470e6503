use cas_sdk::intent::{Guest, Outline, Proposal, Target};

struct Plugin;

cas_sdk::export!(intent, Plugin);

impl Guest for Plugin {
    fn propose(message: String) -> Vec<Proposal> {
        if !message.trim().eq_ignore_ascii_case("begone") {
            return Vec::new();
        }
        vec![Proposal {
            action: "close".into(),
            // A target with no words is the selected tab.
            target: Target { required: Vec::new(), hints: Vec::new(), kind: None },
            outline: None,
            tentative: false,
            extras: Vec::new(),
        }]
    }

    fn name_tab(_kind: String, _request: String) -> Option<Outline> {
        None
    }
}
