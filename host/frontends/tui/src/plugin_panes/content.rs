//! Turns the widgets of a plugin's pane into sheets.

use std::ops::Range;

use cas_api::{Button, ListItem, ListMark, Progress, TableRow, Widget};

use crate::{
    chat::diff_tone,
    sheet::{Form, Sheet},
    theme::{TextStyle, Tone},
};

/// A button, and where its label is among the sheets.
#[derive(PartialEq)]
pub struct PlacedButton {
    pub sheet: usize,
    pub bytes: Range<usize>,
    pub message: String,
}

#[derive(Default)]
pub struct Content {
    pub sheets: Vec<Sheet>,
    pub buttons: Vec<PlacedButton>,
}

impl Content {
    pub fn new(widgets: &[Widget]) -> Self {
        let mut content = Self::default();
        for widget in widgets {
            let sheets = &mut content.sheets;
            match widget {
                Widget::Markdown { text } => {
                    sheets.push(Sheet::new(text.trim_end(), Form::Markdown))
                }
                Widget::List { items } => sheets.extend(items.iter().map(list_item)),
                Widget::Table { columns, rows } => sheets.push(table(columns, rows)),
                Widget::Diff { text } => sheets.push(diff(text.trim_end_matches('\n'))),
                Widget::Progress { label, done, total } => {
                    sheets.push(progress(label, *done, *total))
                }
                Widget::Buttons { buttons } => content.add_buttons(buttons),
            }
        }
        content
    }

    fn add_buttons(&mut self, buttons: &[Button]) {
        let (sheet, mut text) = (self.sheets.len(), String::new());
        for Button { label, message } in buttons {
            let start = text.len();
            text += &format!("[{label}]");
            self.buttons.push(PlacedButton {
                sheet,
                bytes: start..text.len(),
                message: message.clone(),
            });
            // The last button needs this space too, so that a click beyond it presses nothing.
            text.push(' ');
        }
        self.sheets.push(Sheet::plain(&text, Tone::Blue.bold()));
    }

    /// Highlights the button with this index, and no other.
    pub fn highlight(&mut self, chosen: Option<usize>) {
        for button in &self.buttons {
            self.sheets[button.sheet].marks.clear();
        }
        if let Some(button) = chosen.and_then(|at| self.buttons.get(at)) {
            self.sheets[button.sheet].marks.push((button.bytes.clone(), Tone::Selected.bold()));
        }
    }
}

fn list_item(item: &ListItem) -> Sheet {
    let (lead, tone, ink): (&str, Tone, TextStyle) = match item.mark {
        ListMark::Bullet => ("• ", Tone::Muted, Tone::Text.into()),
        ListMark::Todo => ("○ ", Tone::Muted, Tone::Text.into()),
        ListMark::Active => ("● ", Tone::Blue, Tone::Text.bold()),
        ListMark::Done => ("✓ ", Tone::Green, Tone::Muted.into()),
    };
    Sheet::plain(&item.text, ink).led_by(lead, tone)
}

/// Writes the table as Markdown, whose layout fits it to the pane. The cells stay plain text.
fn table(columns: &[String], rows: &[TableRow]) -> Sheet {
    let count = rows.iter().map(|row| row.cells.len()).fold(columns.len().max(1), usize::max);
    let line = |cells: &[String]| {
        let mut line = String::from("| ");
        for cell in cells {
            for letter in cell.chars() {
                line.extend(letter.is_ascii_punctuation().then_some('\\'));
                line.push(letter);
            }
            line += " | ";
        }
        line
    };
    let headings = line(columns) + &" |".repeat(count - columns.len());
    let mut lines: Vec<String> = vec![headings, format!("|{}", "---|".repeat(count))];
    lines.extend(rows.iter().filter(|row| !row.cells.is_empty()).map(|row| line(&row.cells)));
    Sheet::new(&lines.join("\n"), Form::Markdown)
}

fn diff(text: &str) -> Sheet {
    let (mut sheet, mut start) = (Sheet::plain(text, Tone::Text), 0);
    for line in text.split_inclusive('\n') {
        sheet.marks.push((start..start + line.len(), diff_tone(line).into()));
        start += line.len();
    }
    sheet
}

fn progress(label: &str, done: u64, total: u64) -> Sheet {
    let amount = match total {
        0 => format!("{done}…"),
        _ => Progress { label: String::new(), done, total, finished: false }.bar(),
    };
    Sheet::plain(format!("{label} {amount}").trim_start(), Tone::Text)
}
