//! Taking a tab's content out of replies in the shapes that models give them.

use crate::harness::{Cas, Ran, Server};

const SCRIPT: &str =
    "import sys\n\ndef main():\n    for n in range(3):\n        print(n)\n\nmain()\n";
const README: &str = "# Tool\n\n```sh\nmake\n```\n\n```\nout\n```\n\nThe end.\n";

fn create(request: &str, reply: &str) -> Ran {
    Cas::with(&Server::saying(&[reply])).say(request)
}

fn fence(tag: &str, text: &str) -> String {
    format!("```{tag}\n{text}```\n")
}

#[test]
fn code_comes_out_of_its_fence_and_its_chatter() {
    let output = "0 is a number\n".repeat(20);
    for reply in [
        format!("Sure! Here it is:\n\n{}It prints `1`.", fence("python", SCRIPT)),
        format!("Here's the code: {}", fence("py", SCRIPT)),
        format!("```python\n{}```\nDone.", SCRIPT.trim_end()),
        format!("~~~python\n{SCRIPT}~~~"),
        format!("```python\n{SCRIPT}"),
        format!("1. Save this:\n   {}", fence("python", SCRIPT).replace('\n', "\n   ")),
        fence("python", SCRIPT).replace('\n', "\r\n"),
        fence("bash", "pip install x\n") + &fence("python", SCRIPT) + &fence("", &output),
        fence("", SCRIPT) + "Run it:\n" + &fence("bash", "python3 primes.py\n"),
        fence("", SCRIPT) + &fence("text", &output),
        fence("python", SCRIPT) + "This line does it:\n" + &fence("python", "print(n)\n"),
        format!("Sure!\nHere is the script:\n\n{SCRIPT}\nThis prints `x = 1`."),
        format!("{SCRIPT}\n**Explanation:**\n- It counts\n- It prints"),
        format!("{SCRIPT}\nExplanation:\n1. It counts."),
        format!("<thinking>Count.</thinking>\n{SCRIPT}"),
    ] {
        create("write a python script", &reply).ok().prints(SCRIPT);
    }
    let usage =
        "Make it executable:\n".to_owned() + &fence("bash", "chmod +x hello.sh\n./hello.sh\n");
    create("write a bash script", &(fence("sh", "echo hi\n") + &usage)).ok().prints("echo hi\n");
    let in_parts =
        fence("python", SCRIPT) + "Then call it again:\n" + &fence("python", "main(); main()\n");
    create("write a script", &in_parts).ok().prints(&format!("{SCRIPT}\nmain(); main()\n"));
}

#[test]
fn a_fence_inside_code_does_not_end_it() {
    for (tag, code) in [
        ("python", "s = \"\"\"\n```\nx\n```\n\"\"\"\n"),
        ("python", "x = 1 << n\ns = '\"\"\"'\n"),
        ("sh", "cat <<'E'\n```\nx\n```\nE\n"),
        ("powershell", "$r = @\"\n# Readme\n```\nx\n```\n\"@\n"),
        ("go", "package main\n/*\n```\nx\n```\n*/\n"),
        ("ruby", "s = %q(\n```sh\nx\n```\n)\n"),
    ] {
        create("/code anything", &(fence(tag, code) + "Enjoy it.")).ok().prints(code);
    }
    let bare = "s = '''\n```py\nx\n```\n'''\n";
    create("/code anything", bare).ok().prints(bare);
}

#[test]
fn a_reply_that_is_not_one_piece_of_code_is_refused() {
    for (reply, rule) in [
        ("I'm not sure what you mean; could you say more?".into(), "code-only"),
        ("Which function is it?\n\n1. main\n2. the loop".into(), "code-only"),
        ("OK, the code already does that.".into(), "code-only"),
        (
            fence("python", "def f():\n    pass\n") + &fence("python", "print(f() or 1)\n"),
            "one-block",
        ),
        (fence("html", "<p>Hello</p>\n") + &fence("css", "p { margin: 0 }\n"), "one-block"),
        ("```python\nx = 1\n```sh\nls\n```".into(), "one-block"),
    ] {
        create("/code anything", &reply).breaks(rule);
    }
}

#[test]
fn an_edit_takes_the_whole_program_or_nothing() {
    let changed = SCRIPT.replace('3', "4");
    let cas = |reply: &str| {
        let cas = Cas::with(&Server::saying(&[reply]));
        cas.put("a.py", "code", SCRIPT);
        cas
    };
    cas(&(fence("", &changed) + &fence("bash", "python3 a.py\n")))
        .say("fix it")
        .ok()
        .prints(&changed);
    cas(&(fence("py", &changed) + &fence("python", "main()\n")))
        .say("fix it")
        .ok()
        .prints(&changed);
    for (reply, rule) in [
        (fence("bash", "pip install requests\n"), "code-only"),
        (fence("diff", &format!("-{SCRIPT}+{changed}")), "code-only"),
        (
            fence("python", SCRIPT) + "Change it to:\n" + &fence("python", "for n in range(4):\n"),
            "one-block",
        ),
        (
            "Change the loop to:\n".to_owned() + &fence("python", "for n in range(4):\n"),
            "whole-text",
        ),
    ] {
        let cas = cas(&reply);
        cas.say("fix it").breaks(rule);
        assert_eq!(cas.cat("a.py"), SCRIPT);
    }
    let cas = cas(&fence("rb", "3.times { |n| print n.class }\n"));
    cas.say("rewrite it in ruby").ok();
    cas.say("run it").ok().prints("IntegerIntegerInteger");
}

#[test]
fn a_document_loses_its_wrapper_and_chatter_and_keeps_the_fences_inside_it() {
    for reply in [
        README.to_owned(),
        fence("markdown", README),
        fence("", README),
        format!("Here it is:\n\n````md\n{README}````\n\nAnything else?"),
        format!("Sure! Here is the document:\n\n{}", fence("", README)),
        fence("markdown", README) + "Changes made:\n- the end",
        format!(
            "Certainly! Here's the readme:\n\n---\n\n{README}\n---\n\nLet me know if it needs more!"
        ),
    ] {
        create("write a readme", &reply).ok().prints(README);
    }
    for whole in [
        "```\na\n```\ntext\n```\nb\n```\n",
        "Run this to build the project:\n```\nmake\n```\n",
        "Hi Sam,\n\nThe report is attached.\n\nLet me know if you have questions.\n",
    ] {
        create("write a note", whole).ok().prints(whole);
    }
    create("write a readme", "```markdown\n# Tool\n```sh\nmake\n```\nThe end.").breaks("one-block");
    for list in ["**1. Milk**\n", "☐ milk\n", "1) milk\n"] {
        create("make a list", &format!("Here is your list:\n{list}\nWould you like more?"))
            .ok()
            .prints(list);
    }
}

#[test]
fn a_reply_of_nothing_but_a_byte_order_mark_empties_no_tab() {
    let cas = Cas::with(&Server::saying(&["\u{feff}"]));
    cas.put("Notes", "document", "short\n");
    cas.say("add a greeting").exits(1).says("the reply is empty");
    assert_eq!(cas.cat("Notes"), "short\n");
}
