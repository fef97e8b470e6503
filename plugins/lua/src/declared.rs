//! What a script asks for in its comments.

/// Lines such as `-- cas: model = 4000`. Any other comment is only a comment.
pub fn capabilities(source: &[u8]) -> String {
    let declared = |line: &str| {
        let (mark, setting) = line.trim().strip_prefix("--")?.split_once(':')?;
        let key = setting.split_once('=')?.0.trim();
        let is_key = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphabetic());
        (mark.trim().eq_ignore_ascii_case("cas") && is_key).then(|| setting.trim().to_lowercase())
    };
    // A line for a line, so that an error in them has the script's line number.
    let source = String::from_utf8_lossy(source).replace("\r\n", "\n").replace('\r', "\n");
    let lines: Vec<_> = source.lines().map(|line| declared(line).unwrap_or_default()).collect();
    lines.join("\n").trim_end().to_owned()
}
