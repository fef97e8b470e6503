//! A message as an instruction, and the material that follows it.

/// An instruction is short. Whatever follows it is material, however long.
const INSTRUCTION_CHARS: usize = 600;

pub struct Message<'m> {
    /// The first line up to a colon, with full-width letters and signs made plain.
    pub instruction: String,
    /// Whether a colon ended it.
    pub introduces: bool,
    pub material: &'m str,
}

pub fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}')
}

fn plain(c: char) -> char {
    match c {
        '！'..='～' => char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c),
        '\u{3000}' | '\u{a0}' | '\t' => ' ',
        '。' => '.',
        '‘' | '’' => '\'',
        '“' | '”' | '「' | '」' | '『' | '』' | '《' | '》' => '"',
        _ => c,
    }
}

impl<'m> Message<'m> {
    pub fn new(text: &'m str) -> Self {
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let (mut instruction, mut is_quoted) = (String::new(), false);
        for (count, (at, typed)) in text.char_indices().enumerate() {
            let (c, rest) = (plain(typed), &text[at + typed.len_utf8()..]);
            is_quoted ^= matches!(c, '"' | '`');
            // Neither "10:30" nor "https://" ends it.
            let introduces = c == ':'
                && !is_quoted
                && (typed != c || !rest.starts_with(|next: char| next.is_ascii_graphic()));
            if introduces || matches!(c, '\n' | '\r') || count == INSTRUCTION_CHARS {
                return Self { instruction, introduces, material: rest.trim_start() };
            }
            instruction.push(c);
            // A full-width mark brings its own space.
            instruction.extend((typed != c && ",.;!?".contains(c)).then_some(' '));
        }
        Self { instruction, introduces: false, material: "" }
    }

    /// Then its first line is most likely something pasted, which the question is about.
    pub fn ends_in_a_question(&self) -> bool {
        self.material.trim_end().ends_with(['?', '？'])
    }

    /// "add 牛奶 to the list" is English, and "run 一下 script" is not.
    pub fn is_chinese(&self) -> bool {
        let is_english = |word: &str| {
            ["the", "a", "an", "to", "it", "my", "of"]
                .iter()
                .any(|it| word.eq_ignore_ascii_case(it))
        };
        let outside_quotes = || self.instruction.split('"').step_by(2);
        outside_quotes().any(|part| part.contains(is_han))
            && (self.instruction.starts_with(is_han)
                || !outside_quotes().flat_map(str::split_whitespace).any(is_english))
    }
}
