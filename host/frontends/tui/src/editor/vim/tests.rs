//! Differential tests: the same keys must produce the same text in this editor and in real Vim.

use std::{
    fs,
    process::{Command, Stdio},
};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::{
    editor::{Clipboard, Editor},
    field::Field,
};

const TEXT: &str = "one two, three.four  five\n    call(a, \"b c\", [d])\n\n好的 文字 and é x\nif x {\n    y\n}\nlast word\n";

/// `␛` is Esc, `↵` Enter, `⌫` Backspace and `®` Ctrl+R. The test appends keys that mark the cursor.
const CASES: &str = "\
    w 3w W 2W 9w e 4e E $b $2B $ge j 2j $j 8lj2k 3jllk G gg 3G 99G j^ j$0 + j- } 2} G{ jf(% j% \
    ft 2fe to $Fo $Te fe; fe;;, te; 3l 99l $3h Gww 3jw 3je \
    x 3x $x $X D wD dw d2w 2dw 2d3l $bdw de dE $db d$ wd0 j$d^ dd 2dd Gdd dj Gdk jdG Gdgg dfe dte $dFo \
    d} wd} jf(d% 2jdw 6dw \
    cwnew␛ c2wnew␛ wcenew␛ jccnew␛ Cnew␛ 2snew␛ jSnew␛ 3lcwnew␛ \
    wdiw wdaw $daw d2aw wciWnew␛ jfbdi\" jfbda\" jdi\" jfddi[ jfdda( jfdcibnew␛ 5jdi{ dip dap Gdap \
    ywP yw$p yyp yyP Gyyp 2yyGp yy3p xp ddp Yjp wyiwjviwp yyjVp \
    ia␛ ab␛ jIc␛ Ad␛ joe␛ jOf␛ 3ig␛ 2oh␛ Aa↵b␛ \
    rx 3rx 99rx ~ 4~ gUw gUU wg~iw gUeguw J 3J jJ GJ >> 2>> j<< >j >ip \
    vd vlld vex v$d vjd wvbd Vd Vjd Vjy3jp vecnew␛ Vjcnew␛ veU vj> VjJ viwd vllod jfdvi(d vlrx vjD \
    dw. dw2. xw. cwa␛w. Ax␛j. dd. >>. ofoo␛. \
    d/three↵ c/four↵new␛ d2/o↵ $d?two↵ d/call↵ d/word↵ jd/one↵ d/absent↵ y/two↵P d/f↵. dt/ df?x gU/four↵ \
    d/twx⌫o↵ d/⌫x d/two␛ d/t↵y/f↵. d/t↵wd/↵ v$Uj0. v$d. $vhd0. \
    xVd. Vjd. vlldw. vecnew␛w. vjd. Vj>j. veUww. vlrxw. VjJj. xvly. \
    xu® dwdwu ia␛ib␛u cwnew␛uu";

fn ours(text: &str, keys: &str) -> String {
    let (mut field, mut clipboard) = (Field::plain(text), Clipboard::default());
    field.go_to(0);
    let mut editor = Editor::new(true, &mut field, 1);
    for key in keys.chars() {
        let key = match key {
            '␛' => KeyCode::Esc.into(),
            '↵' => KeyCode::Enter.into(),
            '⌫' => KeyCode::Backspace.into(),
            '®' => KeyEvent::new(KeyCode::Char('r'), KeyModifiers::CONTROL),
            letter => KeyCode::Char(letter).into(),
        };
        editor.on_key(key, &mut field, &mut clipboard);
    }
    field.text().whole()
}

fn vim_s(keys: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("text"), TEXT).unwrap();
    let keys =
        keys.replace('␛', "\x1b").replace('↵', "\r").replace('®', "\x12").replace('⌫', "\x08");
    // The `t` flag makes the keys count as typed. Otherwise they would form one undo step.
    let typed = format!("call feedkeys('{keys}', 'tx')");
    let settings = "set encoding=utf-8 autoindent expandtab shiftwidth=4 nojoinspaces";
    let mut vim = Command::new("vim");
    vim.args(["-u", "NONE", "-N", "-n", "-i", "NONE", "--not-a-term", "--cmd", settings]);
    vim.args(["-c", &typed, "-c", "wq", "text"]).current_dir(&folder);
    vim.stdin(Stdio::null()).output().expect("scripts/test installs vim");
    fs::read_to_string(folder.path().join("text")).unwrap()
}

#[test]
fn commands_do_what_they_do_in_vim() {
    let mut wrong = Vec::new();
    for keys in CASES.split_whitespace().map(|keys| format!("{keys}i§␛")) {
        let (ours, theirs) = (ours(TEXT, &keys), vim_s(&keys));
        assert!(theirs.contains('§'), "vim did not take {keys}");
        wrong.extend(
            (ours != theirs).then(|| format!("{keys}\n  ours {ours:?}\n  vim  {theirs:?}")),
        );
        let with_crlf = self::ours(&TEXT.replace('\n', "\r\n"), &keys);
        wrong.extend(
            (with_crlf != ours.replace('\n', "\r\n"))
                .then(|| format!("{keys} with CRLF: {with_crlf:?}")),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn whatever_is_pressed_undo_brings_the_text_back() {
    let mut random = fastrand::Rng::with_seed(3);
    let keys: Vec<_> =
        "hjklwbeWE0^$G{}%;,fFtTdcy><gxXsSDCYpPJr~uUvVoOiaIA.23/?\"(␛␛↵é".chars().collect();
    for text in ["", "\n", "a", "e\u{301}👩‍👩‍👧\r\n\r\n好 (x)", TEXT] {
        for _ in 0..300 {
            let pressed: String = (0..12).map(|_| keys[random.usize(..keys.len())]).collect();
            assert_eq!(ours(text, &format!("{pressed}␛␛99u")), text, "{pressed}");
        }
    }
}
