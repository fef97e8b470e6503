//! Recognises a language from the shape of its lines.

const LINES_READ: usize = 400;

/// Line shapes typical of each language, where `*` is any text.
const SHAPES: &[(&str, &[&str])] = &[
    ("go", &["package main", "func *(*{", "* := *", "fmt.*(*", "import (", "import \"*\""]),
    (
        "python",
        &[
            "print(*)",
            "print(*)*#*",
            "def *(*:",
            "async def *(*:",
            "class *:",
            "from * import *",
            "for * in *:",
            "while *:",
            "if *:",
            "elif *:",
            "else:",
            "try:",
            "except*:",
            "with *:",
            "raise *(*)",
        ],
    ),
    (
        "javascript",
        &[
            "*console.*(*",
            "const * = *",
            "let * = *",
            "var * = *",
            "function *(*{",
            "*) => *",
            "async function *",
            "import * from '*",
            "import * from \"*",
            "process.*(*",
            "throw new *",
        ],
    ),
    ("ruby", &["puts *", "*{*puts *", "end", "require '*", "require \"*", "* do |*|", "elsif *"]),
    (
        "powershell",
        &[
            "Write-*",
            "Get-*",
            "Set-*",
            "New-*",
            "$* = *",
            "*| ForEach-Object*",
            "*| Where-Object*",
            "foreach ($*",
            "param(*",
        ],
    ),
    (
        "bash",
        &[
            "echo *",
            "printf *",
            "fi",
            "done",
            "esac",
            "*; do",
            "*; do *",
            "*; then",
            "*; then *",
            "set -*",
            "export *=*",
            "*=$(*",
            "ls",
            "ls -*",
            "cat /*",
            "cat *<<*",
            "cd /*",
            "pwd",
            "mkdir *",
            "curl *",
            "*| grep *",
        ],
    ),
];

/// The best guess for text that is known to be code.
pub fn guess(content: &str) -> Option<String> {
    best(content).map(|(language, _)| language.to_owned())
}

/// The language only if the text is surely code, and not prose with some code in it.
pub fn certain(content: &str) -> Option<String> {
    let (language, hits) = best(content)?;
    let fenced = content.trim_start_matches('\u{feff}').lines().any(|line| line.starts_with("```"));
    let prose = lines(content).filter(|line| is_prose(line)).count();
    (!fenced && hits > prose && hits * 5 >= lines(content).count()).then(|| language.to_owned())
}

/// Whether JavaScript needs to run as an ES module.
pub fn is_module(content: &str) -> bool {
    let shapes = ["import *", "export *", "await *", "const * = await *", "for await *"];
    let at_top_level = |line: &str| shapes.iter().any(|shape| fits(line, shape));
    content.trim_start_matches('\u{feff}').lines().any(at_top_level)
}

fn lines(content: &str) -> impl Iterator<Item = &str> {
    let lines = content.trim_start_matches('\u{feff}').lines().map(str::trim);
    let is_comment = |line: &str| line.starts_with('#') || line.starts_with("//");
    lines.filter(move |line| !line.is_empty() && !is_comment(line)).take(LINES_READ)
}

fn best(content: &str) -> Option<(&'static str, usize)> {
    let score = |language: &str, shapes: &[&str]| {
        let typical = |line: &&str| {
            (language == "python" && is_python_import(line))
                || shapes.iter().any(|shape| fits(line, shape))
        };
        lines(content).filter(typical).count()
    };
    // Reversed, so that a tie goes to the earlier language.
    let scores = SHAPES.iter().rev().map(|(language, shapes)| (*language, score(language, shapes)));
    scores.max_by_key(|(_, hits)| *hits).filter(|(_, hits)| *hits > 0)
}

fn is_python_import(line: &str) -> bool {
    let statement = line.split_once("; ").map_or(line, |(first, _)| first);
    statement
        .strip_prefix("import ")
        .is_some_and(|names| names.chars().all(|c| c.is_ascii_alphanumeric() || "_., ".contains(c)))
}

fn is_prose(line: &str) -> bool {
    line.starts_with("- ")
        || (line.starts_with(char::is_uppercase) && !line.contains(['=', '(', '$', '"', '\'', '-']))
}

fn fits(line: &str, shape: &str) -> bool {
    let Some((prefix, shape)) = shape.split_once('*') else { return line == shape };
    let (middle, suffix) = shape.rsplit_once('*').unwrap_or(("", shape));
    let inner = line.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
    let find_all = |inner| {
        middle.split('*').try_fold(inner, |rest: &str, piece| Some(rest.split_once(piece)?.1))
    };
    inner.and_then(find_all).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_programs_are_recognised() {
        for (content, language) in [
            ("print('hello')", "python"),
            ("import os; os.abort()", "python"),
            ("x = 2\r\nfor i in range(x):\r\n    print(i)\r\n", "python"),
            ("console.log('hello')", "javascript"),
            ("import fs from 'fs'\nconst a = 1", "javascript"),
            ("puts 'hello'", "ruby"),
            ("def f(x)\n  x\nend\n3.times { |i| puts f(i) }", "ruby"),
            ("package main\nimport \"fmt\"\nfunc main() {\n\tfmt.Println(1)\n}", "go"),
            ("$name = 'x'\nWrite-Output $name", "powershell"),
            ("echo hello", "bash"),
            ("for i in 1 2; do\n  touch $i\ndone", "bash"),
        ] {
            assert_eq!(certain(content).as_deref(), Some(language), "{content}");
        }
    }

    #[test]
    fn prose_with_code_in_it_is_not_code() {
        for content in ["# Notes\n\nCall it like so\nprint(1)\nThat is all", "- milk\n- eggs\ndone"]
        {
            assert_eq!(certain(content), None, "{content}");
        }
    }
}
