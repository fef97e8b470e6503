//! What a script asks for in its comments.

use std::collections::BTreeMap;

/// Lines such as `-- cas: model = 4000`. Any other comment is only a comment.
pub struct Declared {
    /// The TOML for the host. It has a line for each of the script's, so that an error in it has
    /// the script's line number.
    pub capabilities: String,
    /// The events under `steer` and `watch`, each with whether the script steers it.
    pub events: BTreeMap<String, bool>,
}

impl Declared {
    /// An error starts with the line's number.
    pub fn read(source: &[u8]) -> Result<Self, String> {
        let source = String::from_utf8_lossy(source).replace("\r\n", "\n").replace('\r', "\n");
        let (mut lines, mut events) = (Vec::new(), BTreeMap::new());
        for (number, line) in (1_usize..).zip(source.lines()) {
            let Some((key, value)) = key_and_value(line) else {
                lines.push(String::new());
                continue;
            };
            if key != "steer" && key != "watch" {
                lines.push(format!("{key} = {value}"));
                continue;
            }
            lines.push(String::new());
            let no_list = || format!("{number}: `{key}` takes a list, such as [\"tool-call\"]");
            let steers = key == "steer";
            for event in names(&value).ok_or_else(no_list)? {
                if events.insert(event.to_owned(), steers) == Some(!steers) {
                    return Err(format!(
                        "{number}: list {event} under `steer` or `watch`, not both"
                    ));
                }
            }
        }
        Ok(Self { capabilities: lines.join("\n").trim_end().to_owned(), events })
    }
}

/// Returns both in lower case. Case matters in nothing that a script can declare, origins included.
fn key_and_value(line: &str) -> Option<(String, String)> {
    let (mark, setting) = line.trim().strip_prefix("--")?.split_once(':')?;
    let (key, value) = setting.split_once('=')?;
    let key = key.trim();
    let is_key = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
    (mark.trim().eq_ignore_ascii_case("cas") && is_key)
        .then(|| (key.to_lowercase(), value.trim().to_lowercase()))
}

/// Reads a TOML list of events' names. They are plain words, so this needs no TOML parser.
fn names(value: &str) -> Option<Vec<&str>> {
    let list = value.split('#').next()?.trim_end().strip_prefix('[')?.strip_suffix(']')?;
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(unquoted).collect()
}

fn unquoted(item: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|quote| item.strip_prefix(quote)?.strip_suffix(quote))
}
