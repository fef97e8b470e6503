//! The shape of the tree: what each crate may know, and that the docs' links lead somewhere.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use regex::Regex;

/// Each host crate and the project's crates that it may use. `cli` wires them all together.
const MAY_USE: &[(&str, &str)] = &[
    ("signing", ""),
    ("api", ""),
    ("os", ""),
    ("text", "api"),
    ("ports", "api text"),
    ("goals", "api text"),
    ("store", "api goals os ports text"),
    ("policy", "api os ports signing text"),
    ("checkpoint", "os text"),
    ("agent", "api ports"),
    ("tabs", "api checkpoint os ports store text"),
    ("router", "api os ports store tabs text"),
    ("session", "api goals os ports store tabs text"),
    ("engine", "agent api checkpoint goals os ports router session store tabs text"),
    ("sandbox", "api os ports text"),
    ("runtime", "api os policy ports signing text"),
    ("registry", "api os policy ports runtime signing text"),
    ("mcp", "api policy ports runtime sandbox signing"),
    ("telemetry", "api os policy ports text"),
    ("tui", "api os text"),
    ("acp", "api text"),
    ("schema", ""),
    ("grpc", "api os"),
    ("remote", "api grpc os"),
    ("server", "api engine os policy grpc"),
    ("channels", "api os ports store"),
];

/// Libraries, and the only crates that may depend on them, directly or not.
const CONFINED: &[(&str, &str)] = &[
    ("wasmtime", "runtime registry mcp"),
    ("reqwest", "runtime registry mcp telemetry"),
    ("crossterm", "tui"),
    ("redb", "store tabs router session engine server channels"),
    ("tonic", "grpc remote server"),
];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

fn files(extension: &str) -> impl Iterator<Item = (String, String)> {
    let all = ignore::WalkBuilder::new(root())
        .require_git(false)
        .build()
        .map(|it| it.unwrap().into_path());
    all.filter(move |path| path.extension().is_some_and(|it| it == extension)).map(|path| {
        (
            path.strip_prefix(root()).unwrap().display().to_string(),
            fs::read_to_string(&path).unwrap(),
        )
    })
}

/// Each of the project's crates, with each crate that it is built from and how far away that is.
fn graph() -> BTreeMap<String, BTreeSet<(usize, String)>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "tree",
        "--workspace",
        "--locked",
        "--edges",
        "normal",
        "--prefix",
        "depth",
        "--no-dedupe",
    ]);
    let listed = crate::harness::Ran::from(
        cargo.current_dir(root()).stdout(std::process::Stdio::piped()).spawn().unwrap(),
    );
    let line = Regex::new(r"(?m)^(\d+)([\w-]+) v").unwrap();
    let (mut graph, mut owner) = (BTreeMap::<_, BTreeSet<_>>::new(), String::new());
    for found in line.captures_iter(&listed.ok().stdout) {
        let (depth, name) = (found[1].parse().unwrap(), found[2].to_owned());
        if depth == 0 {
            owner.clone_from(&name);
        }
        graph.entry(owner.clone()).or_default().insert((depth, name));
    }
    graph
}

#[test]
fn each_crate_depends_only_on_what_it_may_know() {
    let graph = graph();
    assert!(graph.len() > MAY_USE.len());
    for (name, uses) in
        graph.iter().filter(|(name, _)| !["cas", "cas-fuzz"].contains(&name.as_str()))
    {
        let name = name.trim_start_matches("cas-");
        let is_guest = name == "sdk" || name.starts_with("plugin-") || name.starts_with("guest-");
        let allowed =
            MAY_USE.iter().find(|it| it.0 == name).map(|it| it.1).or(is_guest.then_some("sdk"));
        let allowed = allowed.unwrap_or_else(|| panic!("{name} needs a line in MAY_USE"));
        for (depth, used) in uses {
            let own = used.strip_prefix("cas-").filter(|_| *depth == 1);
            assert!(
                own.is_none_or(|own| allowed.split(' ').any(|it| it == own)),
                "{name} uses {used}"
            );
            let users = CONFINED.iter().find(|it| it.0 == used).map(|it| it.1);
            assert!(
                users.is_none_or(|users| users.split(' ').any(|it| it == name)),
                "{name} uses {used}"
            );
        }
    }
}

/// Returns the full path of each name in a `use` tree such as `a::{b, c::{d, e}}`.
fn flatten(tree: &str) -> Vec<String> {
    let innermost = Regex::new(r"([\w:]*)\{([^{}]*)\}").unwrap();
    let mut tree = tree.replace(char::is_whitespace, "");
    while tree.contains('{') {
        let spread = |found: &regex::Captures| {
            found[2].split(',').map(|it| format!("{}{it},", &found[1])).collect::<String>()
        };
        tree = innermost.replace_all(&tree, spread).into();
    }
    tree.split(',').map(String::from).collect()
}

#[test]
fn no_module_of_the_core_depends_on_itself_through_others() {
    let mention = Regex::new(r"use ((?:crate|super)::[^;]*);|\b(crate::[\w:]+)").unwrap();
    for name in ["agent", "engine", "router", "session", "tabs"] {
        let folder = format!("host/core/{name}/src/");
        let module = |path: &str| {
            Some(format!(
                "crate::{}::",
                path.strip_prefix(&folder)?.strip_suffix(".rs")?.replace('/', "::")
            ))
        };
        let texts = BTreeMap::from_iter(
            files("rs").filter_map(|(path, text)| Some((module(&path)?, text))),
        );
        let mut uses = BTreeMap::new();
        for (own, text) in texts.iter().filter(|(own, _)| !own.ends_with("::tests::")) {
            let parent = own.trim_end_matches(':').rsplit_once("::").unwrap().0;
            let found =
                mention.captures_iter(text.split("#[cfg(test)]\nmod tests {").next().unwrap());
            let paths = found.flat_map(|it| flatten(it.get(1).or(it.get(2)).unwrap().as_str()));
            let owner = |path: String| {
                texts
                    .keys()
                    .rfind(|it| format!("{}::", path.replace("super", parent)).starts_with(*it))
            };
            uses.insert(own, BTreeSet::from_iter(paths.filter_map(owner).filter(|it| *it != own)));
        }
        assert!(uses.values().flatten().count() > 3, "{name} seems to have no imports");
        // Take away each module that uses none of the rest. Only cycles and their users remain.
        while let Some(&leaf) =
            uses.keys().find(|it| uses[*it].iter().all(|used| !uses.contains_key(used)))
        {
            uses.remove(leaf);
        }
        assert!(uses.is_empty(), "{name} has a cycle among {uses:#?}");
    }
}

#[test]
fn the_agent_s_loop_and_the_fold_do_no_input_or_output() {
    let effects = Regex::new(r"\b(async|await|tokio|std::(fs|io|net|process|time))\b").unwrap();
    let pure = ["agent/src/machine.rs", "agent/src/conversation.rs", "api/src/state.rs"];
    let found =
        Vec::from_iter(files("rs").filter(|(path, _)| pure.iter().any(|it| path.ends_with(it))));
    assert_eq!(found.len(), pure.len());
    found.iter().for_each(|(path, text)| assert!(!effects.is_match(text), "{path}"));
}

#[test]
fn only_the_seam_and_the_sandbox_ask_which_system_this_is() {
    let asks = Regex::new(r"cfg(_attr|!)?\(.*\b(unix|windows|target_os)\b|os::(unix|windows|fd)|\b(rustix|nix|libc)::").unwrap();
    let asking = files("rs").filter(|(path, text)| {
        !path.contains("tests/") && !path.starts_with("benches/") && asks.is_match(text)
    });
    let crates: BTreeSet<_> =
        asking.map(|(path, _)| path.split("/src/").next().unwrap().to_owned()).collect();
    assert_eq!(Vec::from_iter(crates), ["host/adapters/sandbox", "host/base/os"]);
}

#[test]
fn every_link_in_the_docs_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |line: &str| {
        let words =
            line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        Some(words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
    };
    let (mut count, mut broken) = (0, Vec::new());
    for (page, text) in
        files("md").filter(|(path, _)| path.starts_with("docs/") || !path.contains('/'))
    {
        let prose: String = text.split("```").step_by(2).collect();
        for found in link.captures_iter(&prose) {
            let own = root().join(&page);
            let target =
                if found[1].is_empty() { own } else { own.with_file_name("").join(&found[1]) };
            let has = |wanted: regex::Match| {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .filter_map(anchor)
                    .any(|it| it == wanted.as_str())
            };
            broken.extend(
                (!target.exists() || !found.get(2).is_none_or(has))
                    .then(|| format!("{page}: {}", &found[0])),
            );
            count += 1;
        }
    }
    assert!(count > 100 && broken.is_empty(), "{broken:#?}");
}
