//! A list of choices that typing filters.

use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{AtomKind, CaseMatching, Normalization, Pattern},
};
use ratatui::layout::Rect;

use crate::{
    page::Canvas,
    rows::{Row, fitted, label, padded, paint, width},
    theme::Tone,
};

pub struct Choice<T> {
    pub label: String,
    pub detail: String,
    pub value: T,
}

pub struct Picker<T> {
    choices: Vec<Choice<T>>,
    /// The indices of the matching choices, best first.
    fitting: Vec<usize>,
    selected: usize,
}

/// Returns the indices of the `texts` that fuzzily match `typed`, best first.
pub fn fuzzy<'t>(typed: &str, texts: impl Iterator<Item = &'t str>) -> Vec<usize> {
    let pattern = Pattern::new(typed, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let (mut config, mut chars) = (Config::DEFAULT, Vec::new());
    config.prefer_prefix = true;
    let mut matcher = Matcher::new(config);
    let score = |(at, text): (usize, &str)| {
        let score = pattern.score(Utf32Str::new(text, &mut chars), &mut matcher)?;
        Some((std::cmp::Reverse(score), if typed.is_empty() { 0 } else { text.len() }, at))
    };
    let mut scored: Vec<_> = texts.enumerate().filter_map(score).collect();
    scored.sort();
    scored.into_iter().map(|(.., at)| at).collect()
}

/// Formats a Unix time in the user's time zone: the time of day if it is today, otherwise the date.
pub fn when(seconds: u64) -> String {
    let now = jiff::Zoned::now();
    let then = jiff::Timestamp::from_second(seconds as i64).unwrap_or_default();
    let then = then.to_zoned(now.time_zone().clone());
    then.strftime(if then.date() == now.date() { "%H:%M" } else { "%Y-%m-%d" }).to_string()
}

impl<T> Choice<T> {
    pub fn new(label: impl Into<String>, detail: impl Into<String>, value: T) -> Self {
        Self { label: label.into(), detail: detail.into(), value }
    }
}

impl<T> Picker<T> {
    pub fn new(choices: Vec<Choice<T>>) -> Self {
        Self { fitting: (0..choices.len()).collect(), choices, selected: 0 }
    }

    pub fn len(&self) -> usize {
        self.fitting.len()
    }

    /// Keeps the choices whose label fuzzily matches `typed`, then those whose detail contains it.
    pub fn narrow(&mut self, typed: &str) {
        self.fitting = fuzzy(typed, self.choices.iter().map(|choice| &*choice.label));
        let (typed, by_label) = (typed.to_lowercase(), self.fitting.clone());
        let by_detail = |at: &usize| {
            !by_label.contains(at) && self.choices[*at].detail.to_lowercase().contains(&typed)
        };
        self.fitting
            .extend((0..self.choices.len()).filter(|_| by_label.len() < 100).filter(by_detail));
        self.selected = 0;
    }

    /// Moves the selection by `steps`, wrapping around at the ends.
    pub fn go(&mut self, steps: isize) {
        self.selected =
            (self.selected as isize + steps).rem_euclid(self.len().max(1) as isize) as usize;
    }

    pub fn select(&mut self, is_it: impl Fn(&T) -> bool) {
        self.selected =
            self.fitting.iter().position(|&at| is_it(&self.choices[at].value)).unwrap_or(0);
    }

    pub fn chosen(&self) -> Option<&Choice<T>> {
        Some(&self.choices[*self.fitting.get(self.selected)?])
    }

    pub fn draw(&self, area: Rect, canvas: &mut Canvas) {
        let near = self.fitting.iter().skip(self.selected.saturating_sub(50)).take(100);
        let widest =
            near.map(|&at| width(&label(&self.choices[at].label, Tone::Text))).max().unwrap_or(0);
        draw_list(area, canvas, self.len(), self.selected, |at| {
            let Choice { label: name, detail, .. } = &self.choices[self.fitting[at]];
            let column =
                if detail.is_empty() { widest } else { widest.min(usize::from(area.width) / 2) };
            let tone = if at == self.selected { Tone::Text } else { Tone::Muted };
            [padded(label(name, Tone::Text), column), label(&format!("  {detail}"), tone)].concat()
        });
    }
}

/// Draws the rows of a list that fit in `area`, centred on the selected one.
pub fn draw_list(
    area: Rect,
    canvas: &mut Canvas,
    count: usize,
    selected: usize,
    row: impl Fn(usize) -> Row,
) {
    let (height, palette) = (usize::from(area.height), canvas.palette);
    let first = selected.saturating_sub(height / 2).min(count.saturating_sub(height));
    for (at, area) in (first..count).zip(area.rows()) {
        let sign = if at == selected { "›" } else { " " };
        let over = if at == selected { palette.style(Tone::Selected) } else { Default::default() };
        let mut row = [label(sign, Tone::Accent), row(at)].concat();
        while row.pop_if(|last| last.is_space()).is_some() {}
        let most = usize::from(area.width.saturating_sub(1));
        paint(canvas.buffer, area, &padded(fitted(row, most), most), |glyph| {
            palette.style(glyph.ink).patch(over)
        });
    }
}
