//! Helpers for text files that people write.

/// Returns a regular expression that matches exactly this text.
pub fn regex_escaped(text: &str) -> String {
    let escape = |c: char| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escape).collect()
}

/// Returns a file's text without a byte-order mark, and with `\n` between lines.
pub fn of_file(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// Returns the paths that Markdown names as `@path`, outside its code.
pub fn mentioned_paths(markdown: &str) -> Vec<&str> {
    let (mut paths, mut is_code) = (Vec::new(), false);
    for line in markdown.lines() {
        is_code ^= line.trim_start().starts_with("```");
        let prose = line.split('`').step_by(2).filter(|_| !is_code).flat_map(str::split_whitespace);
        for path in prose.filter_map(|word| word.trim_start_matches('(').strip_prefix('@')) {
            let path = path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
            if !path.is_empty() && !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    paths
}
