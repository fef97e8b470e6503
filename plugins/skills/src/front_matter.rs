//! Splits a Markdown file into its front matter and its body.
//!
//! Many published files are not valid YAML, most often for a `: ` in a description. So each key is parsed
//! by itself, and one that is not YAML keeps its text as it was written.

use std::collections::BTreeMap;

use yaml_rust2::{
    Yaml, YamlLoader,
    parser::{Event, Parser},
};

#[derive(Default)]
pub struct FrontMatter(BTreeMap<String, String>);

/// Returns the front matter and the body. A file need not have any front matter.
pub fn split(text: &str) -> (FrontMatter, &str) {
    let mut lines = text.trim_start().split_inclusive('\n');
    if lines.next().map(str::trim_end) != Some("---")
        || !lines.clone().any(|it| it.trim_end() == "---")
    {
        return (FrontMatter::default(), text.trim());
    }
    let (mut entries, mut key) = (BTreeMap::<String, String>::new(), String::new());
    for line in lines.by_ref().take_while(|line| line.trim_end() != "---") {
        let is_key = |name: &str| {
            !name.is_empty()
                && !name.starts_with('-')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        match line.split_once(':').filter(|(name, _)| is_key(name.trim_end())) {
            Some((name, value)) => {
                key = name.trim_end().to_lowercase().replace(['-', '_'], "");
                entries.insert(key.clone(), value.into());
            }
            None if line.starts_with('#') => {}
            None => *entries.entry(key.clone()).or_default() += line,
        }
    }
    let body_bytes: usize = lines.map(str::len).sum();
    (FrontMatter(entries), text[text.len() - body_bytes..].trim())
}

/// Returns the scalars of a YAML value, or `None` if it is not a scalar or a list of them.
fn scalars(value: &str) -> Option<Vec<String>> {
    let document = format!("key: {}", value.trim_start_matches([' ', '\t']));
    let (mut parser, mut found, mut mappings) = (Parser::new_from_str(&document), Vec::new(), 0);
    loop {
        match parser.next_token().ok()?.0 {
            Event::StreamEnd => return (mappings == 1).then(|| found.split_off(1)),
            Event::MappingStart(..) => mappings += 1,
            Event::Scalar(text, ..) => found.push(text),
            _ => {}
        }
    }
}

impl FrontMatter {
    /// Returns a value as it was written. Keys are in lower case, without `-` and `_`.
    pub fn raw(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|it| it.trim()).filter(|it| !it.is_empty())
    }

    /// Returns a value as one line of text.
    pub fn text(&self, key: &str) -> Option<String> {
        let raw = self.raw(key)?;
        let parsed = scalars(&self.0[key]).filter(|all| all.len() == 1 && !raw.starts_with('['));
        let text = parsed.map_or(raw.into(), |all| all.concat());
        Some(Vec::from_iter(text.split_whitespace()).join(" ")).filter(|it| !it.is_empty())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.text(key).map(|it| matches!(&*it.to_lowercase(), "true" | "yes" | "on"))
    }

    /// Returns the keys of a table whose value is false or `deny`, or a table with such a value in it.
    pub fn turned_off(&self, key: &str) -> Vec<String> {
        let document =
            format!("key: {}", self.0.get(key).map_or("", |it| it.trim_start_matches([' ', '\t'])));
        let is_off = |value: &Yaml| {
            let word = value.as_str().map(str::to_lowercase).unwrap_or_default();
            value.as_bool() == Some(false) || matches!(&*word, "false" | "no" | "off" | "deny")
        };
        let parsed = YamlLoader::load_from_str(&document).ok().and_then(|mut all| all.pop());
        let entries = parsed.iter().filter_map(|it| it["key"].as_hash()).flatten();
        let off = entries.filter(|(_, value)| {
            is_off(value) || value.as_hash().is_some_and(|it| it.values().any(is_off))
        });
        off.filter_map(|(name, _)| Some(name.as_str()?.to_owned())).collect()
    }

    /// Returns the items of a YAML list, or of text with commas or spaces between them. What an item has
    /// in parentheses is dropped.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        let raw = self.raw(key)?;
        let text = scalars(&self.0[key]).map_or(raw.into(), |all| all.join(","));
        let mut depth = 0usize;
        let outside = text.chars().filter(|&c| {
            let was_outside = depth == 0;
            depth = (depth + usize::from(c == '(')).saturating_sub((c == ')').into());
            was_outside && depth == 0
        });
        let outside = String::from_iter(outside);
        let items = outside.split(|c: char| c.is_whitespace() || ",[]\"'".contains(c));
        Some(items.filter(|it| !matches!(*it, "" | "-")).map(str::to_owned).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn a_description_is_read_in_every_form_that_people_write() {
        for (written, meant) in [
            (" Use when: it rains", "Use when: it rains"),
            (" \"Say \\\"hi\\\"\"", "Say \"hi\""),
            (" >-\n  Two\n  lines", "Two lines"),
            (" |\n  Two: \n\n  lines", "Two: lines"),
            ("\n  On the next line", "On the next line"),
            (" 'Odd' quotes", "'Odd' quotes"),
            (" [beta] Does things", "[beta] Does things"),
            ("No space", "No space"),
        ] {
            let text =
                format!("---\nname: a\ndescription:{written}\nmetadata:\n  name: b\n---\nBody\n");
            let (front, body) = split(&text);
            assert_eq!((front.text("description").unwrap(), body), (meant.into(), "Body"));
            assert_eq!(front.text("name").unwrap(), "a");
        }
    }

    #[test]
    fn what_is_turned_off_is_read_in_every_form_that_people_write() {
        for written in [
            " {write: false, bash: false, read: true}",
            "\n  write: False\n  read: true\n  bash: no",
            "\n  write: deny\n  read: ask\n  bash:\n    '*': deny\n    'git *': allow",
        ] {
            let text = format!("---\ntools:{written}\n---\n");
            assert_eq!(split(&text).0.turned_off("tools"), ["write", "bash"], "{written}");
        }
    }

    #[test]
    fn front_matter_that_never_ends_is_the_body() {
        assert_eq!(split("---\nname: a\nDo it").1, "---\nname: a\nDo it");
    }

    #[test]
    fn tools_are_read_in_every_form_that_people_write() {
        for written in [
            "Read, Bash(git add:*, x)",
            "Read Bash(git add:*)",
            "[Read, Bash]",
            "[\"Read\", \"Bash(a (b))\"]",
            "\n  - Read\n  - Bash(git: *)",
            "\n- Read # why\n- Bash",
        ] {
            let text = format!("---\nAllowed-Tools: {written}\n---\n");
            assert_eq!(split(&text).0.list("allowedtools").unwrap(), ["Read", "Bash"], "{written}");
        }
        assert_eq!(split("---\ntools: []\n---\n").0.list("tools"), Some(Vec::new()));
    }
}
