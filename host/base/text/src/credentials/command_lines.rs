//! Masks the credentials in a command line, for a log. Since nothing has to be restored or run from it,
//! this masks whatever its name or place marks as secret, however harmless the value looks.

use std::{borrow::Cow, sync::LazyLock};

use regex_lite::Regex;

use super::{SHORTEST_KNOWN_VALUE, find, hide};

const SECRET_NAME: &str = r"(?:[\w.-]*(?:passw(?:or)?d|passphrase|secret|token|api[_-]?key|(?:access|private|secret)[_-]?key|credentials?)|[\w.-]*[_-](?:key|pwd?|pass|auth))";
const VALUE: &str = r#"("[^"]*"|'[^']*'|[^\s'"&;|)]+)"#;

/// A line with none of these has no match in [`PATTERNS`], which are slow on a long line.
const SIGNS: [&str; 15] = [
    "pass",
    "pw",
    "secret",
    "token",
    "key",
    "credential",
    "auth",
    "cookie",
    "@",
    "curl",
    "mysql",
    "mariadb",
    "login",
    "redis-cli",
    "sudo",
];

/// The last group of each pattern is the credential.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        format!(r#"(?i){SECRET_NAME}(?:=|\\?["']\s*:\s*\\?){VALUE}"#),
        format!(
            r#"(?i)(?:\s--?|\sset\s+){SECRET_NAME}\s+("[^"]*"|'[^']*'|[^\s'"&;|)<>-][^\s&;|)]*)"#
        ),
        format!(
            r#"(?i)["'](?:[\w-]*authorization|cookie|{SECRET_NAME}):\s*(?:(?:bearer|basic|token)\s+)?([^"'\n]+)"#
        ),
        format!(r"\b(?:KEY=|PASS=|PW=|pass:){VALUE}"),
        r"(?i)\bauthorization:(?:(?:bearer|basic|token)\\ )?([\w.+/=~-]{7,})".into(),
        r"\bhttps?://([\w.-]{16,})@".into(),
        r"://[^\s/:@]*:([^\s/]+)@".into(),
        r#"\bcurl\s(?:[^|;&\n]*\s)?(?:-u|--user)[ =]?["']?[^\s:]*:([^\s"']+)"#.into(),
        format!(r"\b(?:mysql\w*|mariadb\S*)\s(?:[^|;&\n]*\s)?-p{VALUE}"),
        format!(r"\b(?:sshpass|login)\s(?:[^|;&\n]*?\s)??-p\s*{VALUE}"),
        format!(r"\bredis-cli\s(?:[^|;&\n]*\s)?-a\s+{VALUE}"),
        format!(
            r"\b(?:echo|printf)\s+(?:-n\s+)?{VALUE}\s*\|[^|;&\n]*(?:--password-stdin|--with-token|sudo -S)"
        ),
    ];
    patterns.iter().filter_map(|pattern| Regex::new(pattern).ok()).collect()
});

/// Masks the credentials in `line`, and every occurrence of the `known` values.
pub fn mask_command<'t>(line: &'t str, known: &[String]) -> Cow<'t, str> {
    let (mut ranges, lower) = (find(line), line.to_lowercase());
    let places = known.iter().flat_map(|value| line.match_indices(value.as_str()));
    ranges.extend(places.map(|(at, value)| at..at + value.len()));
    if SIGNS.iter().any(|sign| lower.contains(sign)) {
        let found =
            PATTERNS.iter().flat_map(|it| it.captures_iter(line)).filter_map(|it| it.get(1));
        // A variable's name is no secret, and a substitution is a command that the log must show.
        let is_literal = |value: &str| {
            let is_expanded = !value.starts_with('\'');
            !(is_expanded
                && (value.trim_start_matches('"').starts_with('$')
                    || value.contains("$(")
                    || value.contains('`')))
        };
        ranges.extend(found.filter(|it| is_literal(it.as_str())).map(|it| it.range()));
    }
    hide(line, ranges)
}

/// Returns the values of the environment variables whose names say that they are secret.
pub fn values_of_secret_variables(
    variables: impl Iterator<Item = (String, String)>,
) -> Vec<String> {
    let is_secret = |name: &str| {
        ["KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|it| name.to_uppercase().ends_with(it))
    };
    let values =
        variables.filter(|(name, _)| is_secret(name)).map(|(_, value)| value.trim().to_owned());
    values.filter(|value| value.len() >= SHORTEST_KNOWN_VALUE).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credentials::MASK;

    #[test]
    fn a_credential_is_masked_wherever_commands_take_one() {
        for line in [
            "PGPASSWORD=hunter2 psql -h db",
            "export DEPLOY_KEY='hunter2' && make",
            "tool --password hunter2 --verbose",
            "tool --api-key=hunter2",
            "aws configure set aws_secret_access_key hunter2",
            "npm config set //registry.example/:_authToken=hunter2",
            "curl -H 'Authorization: Bearer hunter2' https://a.example",
            "curl -H \"X-Api-Key: hunter2\" https://a.example",
            "curl -d '{\"password\": \"hunter2\"}' https://a.example",
            "curl -s -u me:hunter2 https://a.example",
            "curl 'https://a.example/?access_token=hunter2&page=2'",
            "git clone https://me:hunter2@a.example/r.git",
            "mysql -u root -phunter2 shop",
            "sshpass -p hunter2 ssh -p 22 host",
            "docker login -u me -p hunter2",
            "echo hunter2 | docker login --password-stdin",
            "DB_PW=hunter2 KEY= make",
            "openssl enc -pass pass:hunter2",
            r"curl -H Authorization:Bearer\ hunter2 https://a.example",
            "git clone https://hunter2hunter2hunter2@a.example/r.git",
            "redis-cli -a hunter2 ping",
        ] {
            let masked = mask_command(line, &[]);
            assert!(!masked.contains("hunter2") && masked.matches(MASK).count() == 1, "{masked}");
        }
        assert_eq!(mask_command("echo swordfish1", &["swordfish1".into()]), format!("echo {MASK}"));
    }

    #[test]
    fn what_a_command_does_stays_readable() {
        for line in [
            "cargo test -p tokenizer --no-fail-fast",
            "grep -rn password src | sort -u",
            "TOKEN=$(curl https://a.example/x) make",
            "TOKEN=\"a$(rm -r data)\" make",
            "curl -H \"Authorization: Bearer $TOKEN\" https://a.example",
            "mkdir -p keys && ssh -p 22 me@host",
            "tool --token --help",
        ] {
            assert_eq!(mask_command(line, &[]), line);
        }
    }
}
