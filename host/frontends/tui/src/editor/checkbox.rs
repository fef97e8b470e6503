use crate::field::Field;

/// Toggles the checkbox on the line at `at`, or adds a ticked one. Returns false outside a list.
pub fn toggle_checkbox(field: &mut Field, at: usize) -> bool {
    let line = field.text().line_at(at);
    let text = field.text().slice(line.clone());
    let body = text.trim_start_matches([' ', '\t', '>']);
    let after_number = body.trim_start_matches(|c: char| c.is_ascii_digit());
    let signs: &[char] =
        if after_number.len() < body.len() { &['.', ')'] } else { &['-', '*', '+'] };
    let Some(item) = after_number.strip_prefix(signs).filter(|rest| rest.starts_with(' ')) else {
        return false;
    };
    let at = line.end - item.trim_start().len();
    let (bytes, new) = match item.trim_start().as_bytes() {
        [b'[', b' ', b']', ..] => (at + 1..at + 2, "x"),
        [b'[', b'x' | b'X', b']'] | [b'[', b'x' | b'X', b']', b' ', ..] => (at + 1..at + 2, " "),
        _ => (at..at, "[x] "),
    };
    field.seal();
    field.splice(bytes, new);
    field.seal();
    true
}
