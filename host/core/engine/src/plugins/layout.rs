//! Formats a command's reply as Markdown that also reads well as plain text.

use cas_api::CleanText;
use cas_ports::Block;
use unicode_width::UnicodeWidthStr;

/// Columns are padded to at most this width, so that one long cell cannot bloat every row.
const WIDEST_COLUMN: usize = 40;
const MOST_PADDED_CELLS: usize = 50_000;

pub fn markdown(blocks: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Markdown(text) => text.trim_end().trim_start_matches(['\r', '\n']).to_owned(),
        Block::Table { columns, rows } => table(columns, rows),
        Block::Tab(_) | Block::Task(_) => String::new(),
        Block::Items(items) => {
            let item = |text: &String| format!("- {}", text.trim().replace('\n', "\n  "));
            items.iter().map(item).collect::<Vec<_>>().join("\n")
        }
    };
    blocks.iter().map(block).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn table(columns: &[String], rows: &[Vec<String>]) -> String {
    let cell =
        |text: &String| CleanText::stripped(text).replace('|', "\\|").replace(['\n', '\t'], " ");
    let mut rows: Vec<Vec<_>> = ([columns].into_iter().chain(rows.iter().map(Vec::as_slice)))
        .map(|row| row.iter().map(cell).collect())
        .collect();
    let mut widths = vec![3; rows.iter().map(Vec::len).max().unwrap_or(0)];
    if widths.is_empty() {
        return String::new();
    }
    // Markdown drops the cells that have no heading.
    rows[0].resize(widths.len(), String::new());
    if rows.iter().map(Vec::len).sum::<usize>() <= MOST_PADDED_CELLS {
        for (at, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
            widths[at] = widths[at].max(cell.width().min(WIDEST_COLUMN));
        }
    }
    rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let pad = |(cell, width): (&String, &usize)| {
        format!(" {cell}{} |", " ".repeat(width.saturating_sub(cell.width())))
    };
    let line =
        |row: &Vec<String>| format!("|{}", row.iter().zip(&widths).map(pad).collect::<String>());
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
