//! Renders a Markdown block as rows. Line breaks in the source are kept.

mod table;

use cas_text::emphasis::{disguised, restored};
use pulldown_cmark::{Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};
use ratatui::style::Modifier;
use table::Table;

use crate::{
    rows::{Row, glyphs, label, width, wrap},
    theme::{TextStyle, Tone},
};

const EXTENSIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_TASKLISTS).union(Options::ENABLE_STRIKETHROUGH);

/// The prefix of a list item or block quote: `lead` on its first row and `hang` on the others.
struct Margin {
    lead: Option<Row>,
    hang: Row,
}

#[derive(Default)]
struct Renderer {
    width: usize,
    rows: Vec<Row>,
    line: Row,
    inks: Vec<TextStyle>,
    margins: Vec<Margin>,
    /// For each open link, the URL to show after its text.
    addresses: Vec<Option<String>>,
    table: Option<Table>,
}

/// Renders `source`, which begins at byte `start` of the whole text, as rows of `width` columns.
pub fn rows(source: &str, start: usize, width: usize) -> Vec<Row> {
    // The block may be part of a list, so strip its indentation or it would parse as code.
    let indentation = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let indent = source.lines().map(indentation).min().unwrap_or(0);
    let own: String = source.split_inclusive('\n').map(|line| &line[indent..]).collect();
    let line_ends: Vec<_> = own.match_indices('\n').map(|(at, _)| at).collect();
    let place =
        |at: usize| Some(start + at + indent * (line_ends.partition_point(|&end| end < at) + 1));

    let margin = Margin { lead: None, hang: label(&" ".repeat(indent), Tone::Text) };
    let mut renderer = Renderer { width, margins: vec![margin], ..Renderer::default() };
    for (event, bytes) in Parser::new_ext(&disguised(&own), EXTENSIONS).into_offset_iter() {
        let event = match event {
            Event::Text(text) => Event::Text(restored(&text).into()),
            Event::Code(text) => Event::Code(restored(&text).into()),
            Event::Html(text) => Event::Html(restored(&text).into()),
            other => other,
        };
        renderer.take(event, &own[bytes.clone()], place(bytes.start));
    }
    renderer.end_line();
    // Show the source if nothing was rendered, as for a link definition.
    if renderer.rows.is_empty() {
        let lines = source.lines().map(|line| glyphs(line, Some(start), Tone::Muted));
        return lines.flat_map(|line| wrap(&line, width, &[], &[])).collect();
    }
    renderer.rows
}

impl Renderer {
    fn take(&mut self, event: Event, source: &str, at: Option<usize>) {
        match event {
            Event::Start(tag) => self.open(tag, source, at),
            Event::End(tag) => self.close(tag),
            Event::Text(text) => self.add(&text, at, self.ink()),
            Event::Code(text) => {
                let at = at.map(|at| at + source.find(&*text).unwrap_or(0));
                self.add(&text, at, TextStyle(Tone::Cyan, self.ink().1));
            }
            Event::Html(text) | Event::InlineHtml(text) => self.add(&text, at, Tone::Muted.into()),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => self.rows.push(label(&"─".repeat(self.width), Tone::Muted)),
            Event::TaskListMarker(is_done) => {
                let (mark, tone) =
                    if is_done { ("[x] ", Tone::Green) } else { ("[ ] ", Tone::Accent) };
                if let Some(Margin { lead: Some(lead), hang }) = self.margins.last_mut() {
                    lead.retain(|_| hang.len() > 2);
                    lead.extend(glyphs(mark, at, tone));
                    *hang = label(&" ".repeat(width(lead)), Tone::Text);
                }
                if is_done && let Some(ink) = self.inks.last_mut() {
                    ink.0 = Tone::Muted;
                }
            }
            _ => self.add(source, at, self.ink()),
        }
    }

    fn open(&mut self, tag: Tag, source: &str, at: Option<usize>) {
        let TextStyle(tone, modifier) = self.ink();
        let ink = match tag {
            Tag::Heading { level: HeadingLevel::H1, .. } => {
                TextStyle(Tone::Accent, Modifier::BOLD | Modifier::UNDERLINED)
            }
            Tag::Heading { level: HeadingLevel::H2, .. } => Tone::Accent.bold(),
            Tag::Heading { .. } | Tag::Strong | Tag::TableHead => {
                TextStyle(tone, modifier | Modifier::BOLD)
            }
            Tag::Emphasis => TextStyle(tone, modifier | Modifier::ITALIC),
            Tag::Strikethrough => TextStyle(Tone::Muted, modifier | Modifier::CROSSED_OUT),
            Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. } => {
                let is_its_text = matches!(link_type, LinkType::Autolink | LinkType::Email);
                self.addresses.push(Some(dest_url.to_string()).filter(|_| !is_its_text));
                TextStyle(Tone::Blue, modifier | Modifier::UNDERLINED)
            }
            Tag::Item => {
                self.end_line();
                let sign = source.split_whitespace().next().unwrap_or_default();
                let sign =
                    if sign.starts_with(|c: char| c.is_ascii_digit()) { sign } else { "•" };
                let mut lead = label(&format!("{sign} "), Tone::Accent);
                lead.iter_mut().for_each(|glyph| glyph.at = at);
                let hang = label(&" ".repeat(width(&lead)), Tone::Text);
                self.margins.push(Margin { lead: Some(lead), hang });
                TextStyle::default()
            }
            Tag::BlockQuote(_) => {
                self.end_line();
                self.margins.push(Margin { lead: None, hang: label("│ ", Tone::Muted) });
                TextStyle(tone, modifier | Modifier::ITALIC)
            }
            Tag::Table(alignments) => {
                self.table = Some(Table::new(alignments));
                self.ink()
            }
            _ => self.ink(),
        };
        self.inks.push(ink);
    }

    fn close(&mut self, tag: TagEnd) {
        self.inks.pop();
        match (tag, &mut self.table) {
            (TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough, _) => {}
            (TagEnd::Link | TagEnd::Image, _) => {
                let address = self.addresses.pop().flatten().map(|it| format!(" ({it})"));
                self.line.extend(label(&address.unwrap_or_default(), Tone::Muted));
            }
            (TagEnd::TableCell, Some(table)) => table.add(std::mem::take(&mut self.line)),
            (TagEnd::Table, Some(table)) => self.rows.extend(table.rows(self.width)),
            (TagEnd::Item | TagEnd::BlockQuote(_), _) => {
                // An empty item still shows its bullet.
                let is_bare =
                    self.margins.last().is_some_and(|it| it.lead.is_some()) && self.line.is_empty();
                self.line.extend(label(if is_bare { " " } else { "" }, Tone::Text));
                self.end_line();
                self.margins.pop();
            }
            _ => self.end_line(),
        }
    }

    fn ink(&self) -> TextStyle {
        self.inks.last().copied().unwrap_or_default()
    }

    fn add(&mut self, text: &str, mut at: Option<usize>, ink: TextStyle) {
        for line in text.split_inclusive('\n') {
            self.line.extend(glyphs(line.trim_end_matches(['\r', '\n']), at, ink));
            at = at.map(|at| at + line.len());
            if line.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        if !self.line.is_empty() {
            let hang: Row = self.margins.iter().flat_map(|margin| margin.hang.clone()).collect();
            let margins = self.margins.iter_mut();
            let lead: Row =
                margins.flat_map(|it| it.lead.take().unwrap_or(it.hang.clone())).collect();
            self.rows.extend(wrap(&std::mem::take(&mut self.line), self.width, &lead, &hang));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::rows::plain;

    fn shown(source: &str, width: usize) -> String {
        Vec::from_iter(super::rows(source, 0, width).iter().map(|row| plain(row))).join("\n")
    }

    #[test]
    fn marks_give_way_to_layout_and_nothing_is_hidden() {
        assert_eq!(
            shown("# A **b** `c`\n[d](http://e) <!-- f --> &#27;", 40),
            "A b c\nd (http://e) <!-- f --> ␛"
        );
        assert_eq!(
            shown("- [x] one two three\n  - four\n- \n7. five", 12),
            "[x] one two\n    three\n    • four\n•\n7. five"
        );
        assert_eq!(shown("     - deep\n     > said", 30), "     • deep\n     │ said");
        assert_eq!(shown("[a]: http://b", 30), "[a]: http://b");
    }

    #[test]
    fn a_table_is_aligned_wrapped_to_fit_and_else_listed() {
        let table = "| Item | 价格 |\n|---|--:|\n| green tea leaves | 3 |";
        assert_eq!(
            shown(table, 30),
            "Item             │ 价格\n─────────────────┼─────\ngreen tea leaves │    3"
        );
        assert_eq!(
            shown(table, 16),
            "Item      │ 价格\n──────────┼─────\ngreen tea │    3\nleaves    │"
        );
        assert_eq!(shown(table, 10), "Item:\ngreen tea\nleaves\n价格: 3");
    }
}
