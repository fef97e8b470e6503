//! Fits a Markdown table to its pane. The widest columns shrink first, and their cells wrap.

use pulldown_cmark::Alignment;

use crate::{
    rows::{Row, label, width, wrap},
    theme::Tone,
};

const RULE_WIDTH: usize = 3;
/// If columns would be narrower than this, each record is listed field by field instead.
const NARROWEST_COLUMN: usize = 6;

pub struct Table {
    alignments: Vec<Alignment>,
    /// The cells in row-major order, headings first.
    cells: Vec<Row>,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub fn add(&mut self, cell: Row) {
        self.cells.push(cell);
    }

    pub fn rows(&self, most: usize) -> Vec<Row> {
        let columns = self.alignments.len().max(1);
        let natural = |column: usize| {
            self.cells.iter().skip(column).step_by(columns).map(|it| width(it)).max()
        };
        let natural: Vec<_> =
            (0..columns).map(|column| natural(column).unwrap_or(0).max(1)).collect();
        let room = most.saturating_sub(RULE_WIDTH * (columns - 1));
        let fits = |cap: &usize| natural.iter().map(|own| own.min(cap)).sum::<usize>() <= room;
        let Some(cap) = (NARROWEST_COLUMN..=room.max(NARROWEST_COLUMN)).take_while(fits).last()
        else {
            return self.listed(columns, most);
        };
        let widths: Vec<_> = natural.iter().map(|&own| own.min(cap)).collect();
        let mut rows = Vec::new();
        for (number, record) in self.cells.chunks(columns).enumerate() {
            // Skip an empty heading row, which is how Markdown writes a table without headings.
            if number > 0 || record.iter().any(|cell| !cell.is_empty()) {
                rows.extend(self.record(record, &widths));
                let rule =
                    || widths.iter().map(|&it| "─".repeat(it)).collect::<Vec<_>>().join("─┼─");
                rows.extend((number == 0).then(|| label(&rule(), Tone::Muted)));
            }
        }
        rows
    }

    fn record(&self, cells: &[Row], widths: &[usize]) -> Vec<Row> {
        let cells: Vec<_> =
            cells.iter().zip(widths).map(|(cell, &most)| wrap(cell, most, &[], &[])).collect();
        let row = |number: usize| {
            let columns =
                cells.iter().zip(widths).zip(&self.alignments).map(|((cell, most), alignment)| {
                    let mut own = cell.get(number).cloned().unwrap_or_default();
                    own.pop_if(|last| last.is_space());
                    let spare = most.saturating_sub(width(&own));
                    let left = match alignment {
                        Alignment::Right => spare,
                        Alignment::Center => spare / 2,
                        Alignment::Left | Alignment::None => 0,
                    };
                    let [left, right] =
                        [left, spare - left].map(|it| label(&" ".repeat(it), Tone::Text));
                    [left, own, right].concat()
                });
            columns.collect::<Vec<_>>().join(&label(" │ ", Tone::Muted)[..])
        };
        (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(row).collect()
    }

    fn listed(&self, columns: usize, most: usize) -> Vec<Row> {
        let (headings, records) = self.cells.split_at(columns.min(self.cells.len()));
        let field = |(heading, cell): (&Row, &Row)| {
            wrap(&[&heading[..], &label(": ", Tone::Muted), cell].concat(), most, &[], &[])
        };
        let records =
            records.chunks(columns).map(|it| headings.iter().zip(it).flat_map(field).collect());
        records.collect::<Vec<Vec<_>>>().join(&label(&"─".repeat(most), Tone::Muted))
    }
}
