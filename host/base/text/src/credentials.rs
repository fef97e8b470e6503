//! Finds credentials in text, masks them for a model, and restores them in the model's edits.
//!
//! The patterns for known services' keys and tokens come from the `redact-secret` crate. A mask
//! never spans lines, so line numbers do not change.

mod assignments;
mod command_lines;
mod private_keys;

use std::{borrow::Cow, collections::HashMap, ops::Range, sync::LazyLock, time::Duration};

pub use command_lines::{mask_command, values_of_secret_variables};
use redact_secret::{BuiltInRegistry, DefaultPolicy, Finding};
use similar::{DiffTag, TextDiff};

use crate::edits::{differing_lines, lines};

/// The text that replaces a credential. It is split so that this file does not look masked.
pub const MASK: &str = concat!("[credential", " masked by cas]");
/// Text is scanned in pieces of this size, because `redact-secret` fails on too many findings.
const PIECE_BYTES: usize = 256 << 10;
const DIFF_TIME: Duration = Duration::from_secs(2);
/// A shorter value could be in any text by chance.
const SHORTEST_KNOWN_VALUE: usize = 8;

static REGISTRY: LazyLock<Option<BuiltInRegistry>> =
    LazyLock::new(|| BuiltInRegistry::with_built_in().ok());

fn has_letters_and_digits(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic)
}

/// Finds known services' tokens. If the scan fails, the whole piece counts as a credential.
fn of_services(piece: &str) -> Vec<Range<usize>> {
    let Some(found) = REGISTRY.as_ref().and_then(|it| it.scan(piece, &DefaultPolicy).ok()) else {
        return std::iter::once(0..piece.len()).collect();
    };
    let real = |finding: Finding| {
        let range = finding.range().start()..finding.range().end();
        let value = &piece[range.clone()];
        let is_real = match finding.type_name() {
            // The first has many false positives in code, and the second spans lines.
            "contextual_secret" | "private_key" => false,
            "bearer_token" => has_letters_and_digits(value),
            _ => !assignments::is_placeholder(value),
        };
        is_real.then_some(range)
    };
    found.into_iter().filter_map(real).collect()
}

/// Returns the byte range of each credential, unsorted. The ranges may overlap.
fn find(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut start) = ([private_keys::find(text), assignments::find(text)].concat(), 0);
    while start < text.len() {
        let piece = &text[start..text.floor_char_boundary(start + PIECE_BYTES)];
        let line_end = piece.rfind('\n').filter(|_| start + piece.len() < text.len());
        let piece = line_end.map_or(piece, |end| &piece[..=end]);
        found.extend(of_services(piece).into_iter().map(|it| start + it.start..start + it.end));
        start += piece.len();
    }
    found
}

pub fn has_any(text: &str) -> bool {
    !find(text).is_empty()
}

pub fn has_private_key(text: &str) -> bool {
    let mut labels = text.split("-----BEGIN ").skip(1).filter_map(|it| it.split_once("-----"));
    labels.any(|(label, _)| label.contains("PRIVATE KEY"))
}

fn hide(text: &str, mut ranges: Vec<Range<usize>>) -> Cow<'_, str> {
    if ranges.is_empty() {
        return text.into();
    }
    ranges.sort_by_key(|range| range.start);
    let (mut masked, mut done) = (String::new(), 0);
    for Range { start, end } in ranges {
        if start >= done {
            masked.extend([&text[done..start], MASK]);
        }
        done = done.max(end);
    }
    (masked + &text[done..]).into()
}

pub fn mask(text: &str) -> Cow<'_, str> {
    mask_with(text, &[])
}

/// Like [`mask`], but also masks every occurrence of the `known` values.
pub fn mask_with<'t>(text: &'t str, known: &[String]) -> Cow<'t, str> {
    let places = known.iter().flat_map(|value| text.match_indices(value.as_str()));
    hide(text, places.map(|(at, value)| at..at + value.len()).chain(find(text)).collect())
}

/// Masks only private keys, which is fast. Call it before truncating a long text, because a
/// fragment of a key cannot be recognised.
pub fn mask_private_keys(text: &str) -> Cow<'_, str> {
    hide(text, private_keys::find(text))
}

/// Returns the lines of the private keys in a text, for masking an excerpt of that text.
pub fn private_key_lines(text: &str) -> Vec<String> {
    let found = private_keys::find(text).into_iter().map(|range| text[range].to_owned());
    found.filter(|line| line.len() >= SHORTEST_KNOWN_VALUE).collect()
}

/// Returns the possible credentials in a secret file: everything that is detected as one, and each
/// value or line that mixes letters and digits.
pub fn values_of_secret_file(text: &str) -> Vec<String> {
    let value = |line: &str| {
        let value = line.split_once(['=', ':']).map_or(line, |(_, value)| value);
        let value = value.trim().trim_matches(['"', '\'', ',']);
        let is_word = !value.contains(char::is_whitespace) && !value.contains("//");
        (is_word && has_letters_and_digits(value)).then(|| value.to_owned())
    };
    let found = find(text).into_iter().map(|range| text[range].to_owned());
    let values = found.chain(text.lines().filter_map(value));
    values.filter(|it| it.len() >= SHORTEST_KNOWN_VALUE).collect()
}

/// Returns whether an edit leaves a credential where it would no longer be masked, as when its
/// variable is renamed. Only the lines from the first change to the last are searched.
pub fn is_exposed(original: &str, edited: &str) -> bool {
    let (_, [old, new]) = differing_lines(original, edited);
    let masked = std::cell::LazyCell::new(|| [mask(old), mask(new)]);
    let mut found = find(old).into_iter().map(|range| &old[range]);
    found.any(|it| masked[1].contains(it) && !masked[0].contains(it))
}

/// The error for a mask that cannot be matched to a credential. Holds its 1-based line number.
#[derive(Debug, PartialEq, Eq)]
pub struct StrayMask(pub usize);

impl std::fmt::Display for StrayMask {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {} would have a mask in place of a credential", self.0)
    }
}

/// Returns whether `line` matches `masked`, with each mask as a wildcard.
fn fits(masked: &str, line: &str) -> bool {
    let [first, between @ .., last] = &Vec::from_iter(masked.split(MASK))[..] else { return false };
    let middle = line.trim_end().strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let skip = |rest: &'_ str, piece: &&str| Some(rest.find(piece)? + piece.len());
    middle.is_some_and(|middle| {
        between.iter().try_fold(0, |at, piece| Some(at + skip(&middle[at..], piece)?)).is_some()
    })
}

/// Restores the credential in each masked line of `edited`. Fails unless the line is unchanged and
/// has not moved, so that a model can never move a credential to where it would see it.
pub fn unmask<'t>(original: &str, edited: &'t str) -> Result<Cow<'t, str>, StrayMask> {
    if !edited.contains(MASK) {
        return Ok(edited.into());
    }
    let [old, mut new] = [original, edited].map(|text| Vec::from_iter(lines(text)));
    let [old_trimmed, new_trimmed] =
        [&old, &new].map(|all| Vec::from_iter(all.iter().map(|it| it.trim_end())));
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old_trimmed, &new_trimmed);
    for op in diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal) {
        let mut alike = HashMap::<_, Vec<usize>>::new();
        for at in op.new_range().filter(|&at| new[at].contains(MASK)) {
            alike.entry(new_trimmed[at]).or_default().push(at);
        }
        for (masked, places) in alike {
            let originals =
                Vec::from_iter(old[op.old_range()].iter().filter(|it| fits(masked, it)));
            if originals.len() != places.len() {
                return Err(StrayMask(places[0] + 1));
            }
            places.into_iter().zip(originals).for_each(|(at, line)| new[at] = line);
        }
    }
    // Keep the edited text's line endings: the original's last line may have had none.
    let ends = lines(edited).map(|line| &line[line.trim_end_matches(['\r', '\n']).len()..]);
    let bodies = new.iter().map(|line| line.trim_end_matches(['\r', '\n']));
    Ok(bodies.zip(ends).flat_map(|(body, end)| [body, end]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY_LINE: &str = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";

    #[test]
    fn credentials_are_masked_however_a_tool_prints_them() {
        let token = ["ghp", "_16C7e42F292c6912E7710c838347Ae178B4a"].concat();
        for (line, secret) in [
            ("url = 'postgres://app:{}@db.internal/app'", "pa55word"),
            ("//registry.example/:_authToken={}", "3f9a1c7e-55aa-4bcd-9e1f-0a1b2c3d4e5f"),
            ("_auth={}", "dXNlcjpwYXNzd29yZDEyMw=="),
            ("db_password = \"{}\"", "correct-horse"),
            ("  password: {}", "s3cr3tPassw0rd"),
            ("export DB_PASS={}", "correcthorse"),
            ("{\"token\": \"{}\"}", "9f8e7d6c5b4a39281706f5e4d3c2b1a0"),
            ("'apiKey' => '{}',", "abc123def456ghi789"),
            ("secret_key_base: {}", "0123456789abcdef0123456789abcdef"),
            ("aws_secret_access_key = {}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYzq1d9fKqX2"),
            ("curl -H 'Authorization: Bearer {}'", "abcdef0123456789abcdef"),
            ("see {} for that", &token),
            ("Server=db;User Id=sa;Password={};", "Xk29fjq0Pz9"),
            ("password: str = \"{}\"", "Xk29fjq0Pa3"),
            ("const apiKey: string = '{}';", "Xk29fjq0Pa4aaaa"),
            ("define('DB_PASSWORD', '{}');", "Xk29fjq0Pz7"),
            ("<password>{}</password>", "Xk29fjq0Pz8"),
            ("POSTGRES_PASSWORD: {}", "mysupersecurepw"),
            ("spring.datasource.password={}", "SuperDuperLongone"),
            ("DB_PASSWORD={}", "MyS3cretPassword"),
            ("JWT_SECRET={}", "my-super-secret-jwt-2024"),
            ("DB_PASSWORD={}", "Xk29;fjq0Pa5"),
            ("client-key-data: {}", "LS0tLS1CRUdJTiBSU0Eg"),
        ] {
            for lead in ["", "12:", "src/a.py:3:", "+", "     7\t"] {
                let text = format!("before\r\n{lead}{}\r\nafter", line.replace("{}", secret));
                assert_eq!(mask(&text), text.replace(secret, MASK), "{text}");
            }
        }
    }

    #[test]
    fn ordinary_code_is_left_alone() {
        for line in [
            "pub colon_token: Option<Token![:]>,",
            "self.client_token = client_token",
            "\"input_token\": \"next_marker\",",
            "password: SecretStr",
            "private_key: Ed25519PrivateKey",
            "secret: Base64Text,",
            "fields = ['password', 'username']",
            "keys: Vec<Secret>,",
            "API_KEY: process.env.API_KEY",
            "SECRET_KEY: SecretStr",
            "self.password=hashed",
            "token = lexer.next2()",
            "password = os.environ['DB_PASSWORD']",
            "PASSWORD_FIELD = \"password\"",
            "API_KEY=${API_KEY}",
            "API_KEY=your-api-key-here",
            "if password == \"\" {",
            "Bearer resource_metadata=\"x\"",
            "const BEGIN = \"-----BEGIN PRIVATE KEY-----\";",
        ] {
            assert_eq!(mask(line), line);
        }
    }

    #[test]
    fn a_private_key_is_masked_from_either_end_and_keeps_its_lines() {
        let [begin, end] = ["BEGIN", "END"].map(|it| format!("-----{it} RSA PRIVATE KEY-----"));
        for text in [
            format!("1:{begin}\n2:{KEY_LINE}\n3:{KEY_LINE}\n4:AoIBAQ==\n5:{end}\n6:rest"),
            format!("{begin}\nProc-Type: 4,ENCRYPTED\n\n{KEY_LINE}\n"),
            format!("{KEY_LINE}\nAoIBAQ==\n{end}\n"),
            format!("\"key\": \"{begin}\\n{KEY_LINE}\\nAoIBAQ==\\n{end}\\n\","),
        ] {
            let masked = mask(&text);
            assert!(!masked.contains("MIIE") && !masked.contains("AoIBAQ"), "{masked}");
            assert_eq!(masked.lines().count(), text.lines().count());
            assert_eq!(unmask(&text, &masked).unwrap(), text);
        }
    }

    #[test]
    fn a_mask_gets_its_credential_back_only_in_its_own_line() {
        let original = "a = 1\npassword = 'first1'\npassword = 'second2'\nb = 2\nSECRET=third333";
        let masked = mask(original);
        let edited = masked.replace("a = 1", "a = 0\nc = 3").replace("b = 2", "") + "\nmore\n";
        let expected =
            "a = 0\nc = 3\npassword = 'first1'\npassword = 'second2'\n\nSECRET=third333\nmore\n";
        assert_eq!(unmask(original, &edited).unwrap(), expected);

        let line = format!("password = '{MASK}'\n");
        for (edited, stray) in [
            (masked.replace("SECRET=", "SHOWN="), 5),
            (masked.replacen(&line, "", 1), 2),
            (format!("{line}{masked}"), 1),
        ] {
            assert_eq!(unmask(original, &edited), Err(StrayMask(stray)));
        }
    }
}
