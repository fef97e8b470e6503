use cas_sdk::{
    Error,
    command::{Guest, Invocation, Reply, say},
    workspaces,
};

struct Plugin;

cas_sdk::export!(command, Plugin);

impl Guest for Plugin {
    fn run(invocation: Invocation) -> Reply {
        if !invocation.text.is_empty() {
            return say(invocation.text.to_uppercase());
        }
        let tab = workspaces::active()?.ok_or_else(|| Error::invalid("no tab is open"))?;
        say(workspaces::read(&tab.id)?.to_uppercase())
    }
}
