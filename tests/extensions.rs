//! What people bring from other tools: skills, instructions, commands, subagents and plugins. The
//! fixtures are our own, and have the quirks of published files.

mod commands;
mod hooks;
mod import;
mod indexes;
mod instructions;
mod mcp_commands;
mod mcp_features;
mod mcp_login;
mod skills;
mod subagents;

use serde_json::Value;

use crate::harness::{Cas, Ran, model::Model};

fn system(body: &Value) -> String {
    body["messages"][0]["content"].as_str().unwrap().to_owned()
}

/// All that the user has said in a request.
fn said(body: &Value) -> String {
    let of_user = body["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "user");
    of_user.map(|it| it["content"].as_str().unwrap()).collect()
}

fn quiet_model() -> Model {
    Model::playing("openai-compatible", Vec::new())
}

impl Cas {
    fn file(&self, path: &str, front: &str, body: &str) {
        self.write(path, format!("---\n{front}\n---\n\n{body}\n"));
    }

    /// What `cas skills` lists, each as `KIND NAME: DESCRIPTION`.
    fn offers(&self) -> Vec<String> {
        let all = self.run(&["skills", "--json"]).ok().json();
        let line = |it: &Value| {
            let [kind, name, description] =
                ["kind", "name", "description"].map(|key| it[key].as_str().unwrap());
            format!("{kind} {name}: {description}")
        };
        all.as_array().unwrap().iter().map(line).collect()
    }

    fn say_with(&self, autonomy: &str, message: &str) -> Ran {
        self.run(&["-p", message, "--autonomy", autonomy])
    }

    fn link(&self, path: &str, target: &str) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(self.path(target), self.path(path)).unwrap();
    }

    /// Commits all that a folder holds, and returns the commit.
    fn commit(&self, folder: &str) -> String {
        let line = "git init -q -b main; git add -A; git -c user.name=T -c user.email=t@t.test commit -qm x; git rev-parse HEAD";
        let child = self.command("sh").current_dir(self.path(folder)).args(["-c", line]).spawn();
        Ran::from(child.unwrap()).ok().stdout.trim().to_owned()
    }
}
