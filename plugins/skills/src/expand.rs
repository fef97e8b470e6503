//! Turns the body of a command or a skill into a prompt: its arguments, its inline shell and its files.

use std::path::Path;

use cas_sdk::{Error, paths, project, shell, text};

use crate::{
    arguments::Arguments,
    find::{self, Item, Kind},
};

const MOST_INCLUDED_FILES: usize = 20;
const INCLUDED_BYTES: u32 = 64 << 10;

enum Piece<'b> {
    Text(&'b str),
    Shell(String),
}

/// Splits a body at each `` !`command` `` and each block with the tag `!`. A skill's other blocks are
/// examples, so nothing in them runs.
fn pieces(body: &str, kind: Kind) -> Vec<Piece<'_>> {
    let (mut all, mut lines, mut open_fence) = (Vec::new(), body.split_inclusive('\n'), 0);
    let fence_of = |line: &str| {
        Some(line.trim_start().bytes().take_while(|&it| it == b'`').count()).filter(|&it| it >= 3)
    };
    while let Some(mut line) = lines.next() {
        match fence_of(line) {
            _ if open_fence == 0 && line.trim() == "```!" => {
                let script: String = lines.by_ref().take_while(|it| it.trim() != "```").collect();
                all.extend([Piece::Shell(script.trim().into()), Piece::Text("\n")]);
                continue;
            }
            Some(length) if open_fence == 0 => open_fence = length,
            Some(length) if length >= open_fence && length == line.trim().len() => open_fence = 0,
            _ => {}
        }
        while let Some((before, command, after)) =
            inline_command(line).filter(|_| open_fence == 0 || kind == Kind::Command)
        {
            all.extend([Piece::Text(before), Piece::Shell(command.into())]);
            line = after;
        }
        all.push(Piece::Text(line));
    }
    all
}

fn inline_command(line: &str) -> Option<(&str, &str, &str)> {
    let starts_a_word =
        |at: &usize| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
    let is_outside_code = |at: &usize| line[..*at].matches('`').count().is_multiple_of(2);
    let at = line
        .match_indices("!`")
        .map(|it| it.0)
        .find(|at| starts_a_word(at) && is_outside_code(at))?;
    let (command, after) = line[at + 2..].split_once('`')?;
    Some((&line[..at], command, after))
}

/// Runs a command under the user's approvals. A refusal fails the whole expansion.
fn output_of(command: String) -> Result<String, Error> {
    let shell::Outcome { output, status } = shell::run(&shell::Job::new(command))?;
    Ok(match status {
        Some(0) => output.trim_end().into(),
        Some(status) => format!("{}\n[exit status {status}]", output.trim_end()),
        None => format!("{}\n[it timed out]", output.trim_end()),
    })
}

/// Replaces the variables that name folders.
pub fn with_folders(item: &Item, mut text: String, root: &str) -> String {
    let folders = [
        ("SKILL_DIR", item.file.parent()),
        ("PLUGIN_ROOT", item.package.as_deref()),
        ("PROJECT_DIR", Some(root.as_ref())),
    ];
    for (name, folder) in
        folders.into_iter().filter_map(|(name, it)| Some((name, it?.to_string_lossy())))
    {
        text = text
            .replace(&format!("${{CLAUDE_{name}}}"), &folder)
            .replace(&format!("$CLAUDE_{name}"), &folder);
    }
    text
}

/// Returns the prompt. Neither what was typed nor a command's output is searched for more to expand.
pub fn expand(item: &Item, typed: &str) -> Result<String, Error> {
    let (body, project::Places { root, top, .. }) = (item.body()?, project::layout()?);
    let mut arguments =
        Arguments::new(typed, item.front.list("arguments").unwrap_or_default(), &body);
    arguments.has_at_sign = item.kind == Kind::Command;
    let mut prompt = String::new();
    for piece in pieces(&body, item.kind) {
        prompt += &match piece {
            Piece::Text(text) => arguments.in_text(&with_folders(item, text.into(), &root)),
            Piece::Shell(command) => {
                output_of(with_folders(item, arguments.in_command(&command), &root))?
            }
        };
    }
    if !arguments.are_used && !typed.is_empty() {
        prompt += &format!("\n\nARGUMENTS: {typed}");
    }
    let own_folder = item.package.as_deref().or(item.file.parent()).unwrap_or(&item.file);
    for name in text::mentioned_paths(&body).into_iter().take(MOST_INCLUDED_FILES) {
        let name = with_folders(item, arguments.in_text(name), &root);
        let beside = item.file.with_file_name(&name);
        for path in [paths::join(Path::new(&root), &name), beside] {
            if let Some(content) = included(&path, [top.as_ref(), own_folder])? {
                prompt += &format!("\n\n<file path=\"{name}\">\n{}\n</file>", content.trim_end());
                break;
            }
        }
    }
    if item.kind == Kind::Skill {
        let folder = item.file.parent().unwrap_or(&item.file).display();
        prompt = format!("The skill {} follows. Its files are in {folder}.\n\n{prompt}", item.name);
    }
    Ok(prompt)
}

/// Returns a file's text, if it is no secret and is really inside one of `bounds`.
fn included(path: &Path, bounds: [&Path; 2]) -> Result<Option<String>, Error> {
    let real = |path: &Path| {
        Ok::<_, Error>(project::locate(&path.to_string_lossy())?.and_then(|it| it.target))
    };
    let Some(target) = real(path)? else { return Ok(None) };
    let (target, own) = (Path::new(&target), real(bounds[1])?);
    let is_inside = target.starts_with(bounds[0]) || own.is_some_and(|own| target.starts_with(own));
    if !is_inside || target.iter().any(|step| step == ".git") {
        return Ok(None);
    }
    Ok(find::read(target, INCLUDED_BYTES)?.filter(|text| !text.contains('\0')))
}
