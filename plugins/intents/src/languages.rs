//! The names of programming languages.

/// A language's fence tag and its spelling in a title.
pub fn language(word: &str) -> Option<(&'static str, &'static str)> {
    Some(match word {
        "python" | "python3" | "py" => ("python", "Python"),
        "bash" => ("bash", "Bash"),
        "shell" => ("bash", "Shell"),
        "javascript" | "js" => ("javascript", "JavaScript"),
        "node" | "nodejs" | "node.js" => ("javascript", "Node"),
        "typescript" | "ts" => ("typescript", "TypeScript"),
        "ruby" => ("ruby", "Ruby"),
        "go" | "golang" => ("go", "Go"),
        "powershell" | "pwsh" => ("powershell", "PowerShell"),
        "rust" => ("rust", "Rust"),
        "java" => ("java", "Java"),
        "kotlin" => ("kotlin", "Kotlin"),
        "c" => ("c", "C"),
        "c++" => ("cpp", "C++"),
        "c#" => ("csharp", "C#"),
        "swift" => ("swift", "Swift"),
        "react" => ("jsx", "React"),
        "php" => ("php", "PHP"),
        "perl" => ("perl", "Perl"),
        "lua" => ("lua", "Lua"),
        "sql" => ("sql", "SQL"),
        "html" => ("html", "HTML"),
        "css" => ("css", "CSS"),
        _ => return None,
    })
}
