//! The ways of writing that a user may keep asking for.

pub struct Style {
    pub name: &'static str,
    /// Asking for this one counts against that one.
    pub opposite: &'static str,
    pub for_code: bool,
    /// The starts of English words, and Chinese words, with `|` between them.
    signs: &'static str,
}

const fn style(
    name: &'static str,
    opposite: &'static str,
    for_code: bool,
    signs: &'static str,
) -> Style {
    Style { name, opposite, for_code, signs }
}

pub const STYLES: &[Style] = &[
    style(
        "concise",
        "detailed",
        false,
        "shorte|concise|brief|condense|terse|too long|简短|简洁|精简|缩短|短一|太长",
    ),
    style(
        "detailed",
        "concise",
        false,
        "more detail|detailed|elaborate|longer|too short|详细|扩写|展开|太短",
    ),
    style("formal", "casual", false, "formal|professional|正式|专业|书面"),
    style("casual", "formal", false, "casual|informal|friendl|口语|轻松|随意"),
    style("bullet points", "paragraphs", false, "bullet|分点|要点|条目"),
    style("paragraphs", "bullet points", false, "in prose|as prose|into prose|段落形式"),
    style("tables", "", false, "table|表格"),
    style("commented code", "", true, "comment|docstring|注释"),
    style("type annotations", "", true, "type hint|type annot|类型注解|类型提示|类型标注"),
    style(
        "error handling",
        "",
        true,
        "error handling|handle error|exception handling|异常处理|错误处理",
    ),
];

const NEGATIONS: &[&str] = &[
    "no ", "not ", "n't ", "less ", "fewer ", "without ", "remove ", "delete ", "drop ", "too ",
    "不", "别", "去掉", "删", "少", "太",
];
/// How far before a sign a negation may stand.
const REACH_BYTES: usize = 18;

impl Style {
    /// Whether an instruction in lower case asks for it or against it, if it speaks of it at all.
    pub fn is_wanted_by(&self, instruction: &str) -> Option<bool> {
        let starts_a_word =
            |at: &usize| !instruction[..*at].ends_with(|c: char| c.is_ascii_alphabetic());
        let places = self.signs.split('|').flat_map(|sign| instruction.match_indices(sign));
        let at = places.map(|(at, _)| at).find(starts_a_word)?;
        let before =
            &instruction[instruction.floor_char_boundary(at.saturating_sub(REACH_BYTES))..at];
        let clause = before.rsplit([',', '.', '，', '。']).next().unwrap_or_default();
        Some(!NEGATIONS.iter().any(|negation| clause.contains(negation)))
    }
}
