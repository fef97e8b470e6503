//! Turns what a plugin describes into clean data under its name, which the front ends draw.

use cas_api::{
    Button, CleanText, Code, Error, ListItem, ListMark, PluginPane, StatusItem, StatusTone,
    TableRow, Widget, command_message,
};
use cas_ports::{FormField, FormInput, FormValue, HostRequest, ScreenChange};
use cas_signing::Right;

use super::{
    Reply, one_line,
    ui::{MAX_LINE_CHARS, MAX_OPTIONS},
};
use crate::{
    bindings::cas::screen::{form, notifications, screen},
    state::{Call, State},
};

const MAX_LABEL_CHARS: usize = 80;
const MAX_CELL_CHARS: usize = 1000;
const MAX_PANE_BYTES: usize = 256 << 10;
/// What each text, row and widget counts towards a pane's size besides its bytes, which bounds their
/// number.
const PART_BYTES: usize = 16;
const MOST_FIELDS: usize = 20;

fn label(text: &str) -> String {
    one_line(text, MAX_LABEL_CHARS)
}

fn cells(texts: Vec<String>) -> Vec<String> {
    texts.iter().map(|text| one_line(text, MAX_CELL_CHARS)).collect()
}

fn size(widget: &screen::Widget) -> usize {
    let one = |text: &String| text.len() + PART_BYTES;
    let row = |row: &Vec<String>| PART_BYTES + row.iter().map(one).sum::<usize>();
    PART_BYTES
        + match widget {
            screen::Widget::Markdown(text) | screen::Widget::Diff(text) => text.len(),
            screen::Widget::Items(items) => items.iter().map(|it| one(&it.text)).sum(),
            screen::Widget::Table(it) => it.rows.iter().chain([&it.columns]).map(row).sum(),
            screen::Widget::Progress(progress) => progress.label.len(),
            screen::Widget::Buttons(all) => {
                all.iter().map(|it| one(&it.label) + it.command.len()).sum()
            }
        }
}

fn list_item(screen::Item { text, mark }: screen::Item) -> ListItem {
    let mark = match mark {
        screen::Mark::Bullet => ListMark::Bullet,
        screen::Mark::Todo => ListMark::Todo,
        screen::Mark::Active => ListMark::Active,
        screen::Mark::Done => ListMark::Done,
    };
    ListItem { text: one_line(&text, MAX_CELL_CHARS), mark }
}

impl Call {
    fn button(&self, button: screen::Button) -> Result<Button, Error> {
        let command = one_line(&button.command, MAX_CELL_CHARS);
        if !self.code.manifest().commands.iter().any(|own| own.starts(&command)) {
            let why =
                format!("a button runs one of the plugin's commands, and {command:?} is none");
            return Err(Error::usage(Code::Invalid, why));
        }
        Ok(Button { label: label(&button.label), message: command_message(&self.plugin, &command) })
    }

    fn widget(&self, widget: screen::Widget) -> Result<Widget, Error> {
        Ok(match widget {
            screen::Widget::Markdown(text) => {
                Widget::Markdown { text: CleanText::stripped(&text).to_string() }
            }
            screen::Widget::Items(items) => {
                Widget::List { items: items.into_iter().map(list_item).collect() }
            }
            screen::Widget::Table(screen::Table { columns, rows }) => {
                let rows = rows.into_iter().map(|row| TableRow { cells: cells(row) }).collect();
                Widget::Table { columns: cells(columns), rows }
            }
            screen::Widget::Diff(text) => {
                Widget::Diff { text: CleanText::visible(&text).to_string() }
            }
            screen::Widget::Progress(screen::Progress { label: text, done, total }) => {
                Widget::Progress { label: label(&text), done, total }
            }
            screen::Widget::Buttons(all) => {
                let buttons = all.into_iter().map(|button| self.button(button));
                Widget::Buttons { buttons: buttons.collect::<Result<_, _>>()? }
            }
        })
    }

    fn pane(
        &self,
        id: &str,
        title: &str,
        widgets: Vec<screen::Widget>,
    ) -> Result<PluginPane, Error> {
        if widgets.iter().map(size).sum::<usize>() > MAX_PANE_BYTES {
            let why = format!("a pane holds at most {} KiB", MAX_PANE_BYTES >> 10);
            return Err(Error::usage(Code::TooLarge, why));
        }
        let widgets = widgets.into_iter().map(|it| self.widget(it)).collect::<Result<_, _>>()?;
        Ok(PluginPane {
            plugin: self.plugin.to_string(),
            id: label(id),
            title: label(title),
            widgets,
        })
    }

    async fn change_screen(&mut self, right: Right, change: ScreenChange) -> Reply<()> {
        self.request_with(right, |answer| HostRequest::Screen(change, answer)).await
    }
}

impl screen::Host for State {
    async fn set_status(&mut self, id: String, text: String, tone: screen::Tone) -> Reply<()> {
        let tone = match tone {
            screen::Tone::Plain => StatusTone::Plain,
            screen::Tone::Muted => StatusTone::Muted,
            screen::Tone::Good => StatusTone::Good,
            screen::Tone::Warning => StatusTone::Warning,
            screen::Tone::Bad => StatusTone::Bad,
        };
        let item = StatusItem {
            plugin: self.call.plugin.to_string(),
            id: label(&id),
            text: label(&text),
            tone,
        };
        self.call.change_screen(Right::Screen, ScreenChange::Status(item)).await
    }

    async fn set_pane(
        &mut self,
        id: String,
        title: String,
        widgets: Vec<screen::Widget>,
    ) -> Reply<()> {
        let pane = self.call.pane(&id, &title, widgets);
        let pane = self.call.reply(pane)?;
        self.call.change_screen(Right::Screen, ScreenChange::Pane(pane)).await
    }

    async fn remove_pane(&mut self, id: String) -> Reply<()> {
        self.call.change_screen(Right::Screen, ScreenChange::RemovePane(label(&id))).await
    }
}

impl notifications::Host for State {
    async fn notify(&mut self, text: String) -> Reply<()> {
        let change = ScreenChange::Notify(one_line(&text, MAX_LINE_CHARS));
        self.call.change_screen(Right::Notifications, change).await
    }
}

fn field(form::Field { label, input }: form::Field) -> Result<FormField, Error> {
    let line = |text: &String| one_line(text, MAX_LINE_CHARS);
    let input = match input {
        form::Input::Text(default) => FormInput::Text(line(&default)),
        form::Input::YesOrNo => FormInput::YesOrNo,
        form::Input::Choice(options) if (1..=MAX_OPTIONS).contains(&options.len()) => {
            FormInput::Choice(options.iter().map(line).collect())
        }
        form::Input::Choice(_) => {
            return Err(Error::usage(
                Code::Options,
                format!("a choice has 1 to {MAX_OPTIONS} options"),
            ));
        }
    };
    Ok(FormField { label: line(&label), input })
}

impl form::Host for State {
    async fn fill(
        &mut self,
        title: String,
        fields: Vec<form::Field>,
    ) -> Reply<Option<Vec<form::Value>>> {
        let fields = match fields.len() {
            1..=MOST_FIELDS => fields.into_iter().map(field).collect(),
            _ => Err(Error::usage(Code::Options, format!("a form has 1 to {MOST_FIELDS} fields"))),
        };
        let fields = self.call.reply(fields)?;
        let values =
            self.call.host_request(|answer| HostRequest::Form(label(&title), fields, answer)).await;
        let value = |value| match value {
            FormValue::Text(text) => form::Value::Text(text),
            FormValue::YesOrNo(yes) => form::Value::YesOrNo(yes),
            FormValue::Choice(index) => form::Value::Choice(index as u32),
        };
        Ok(self.call.reply(values)?.map(|all| all.into_iter().map(value).collect()))
    }
}
