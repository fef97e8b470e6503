//! Draws a frame from the state.

use cas_api::{CleanText, is_unsafe};
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Color, Style, Stylize},
    text::{Line, Span, Text},
    widgets::{Block, BorderType, Clear, Padding, Paragraph, Wrap},
};
use ratatui_textarea::TextArea;
use unicode_width::UnicodeWidthStr;

use crate::{
    app::{App, Focus},
    editor::CARET,
    page::wrap,
    panes::{Panes, Source},
};

/// On a narrower terminal only the pane with the focus is shown.
const TWO_PANES_FROM: u16 = 60;
/// The rows that the borders of a question and the composer take.
const QUESTION_MARGIN: usize = 5;
const MOST_COMPOSER_ROWS: usize = 6;

const WELCOME: &str = "Ask in plain words:

create a python script that prints the first ten primes

write a project proposal

make a packing list

Then edit it, or say \"run it\". /help lists the commands.";

const HELP: &str = "\
Anywhere   Tab          switch between chat and tabs
           Esc          cancel what is running
           Ctrl+C       cancel, or quit when idle
           Ctrl+N       new session     Ctrl+L  redraw
Chat       Enter        send            Up Down recall
           Alt+Enter    new line (or Ctrl+J)
           PgUp PgDn    scroll          /help   commands
Tabs       [ ]          switch          e       edit
           Ctrl+Z       undo            Ctrl+Y  redo
           Ctrl+E       export to ~/cas-exports
           Up Down PgUp PgDn Home End   scroll
           /            search          n N     next, previous
           K            keep a draft    D D     discard it
Editor     Ctrl+S       save            Esc     save and leave
           Ctrl+Z       undo            Ctrl+Y  redo
           Shift+arrow  select          Ctrl+C X V  copy, cut, paste";

pub fn draw(frame: &mut Frame, app: &mut App) {
    let [body, status] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
    let [left, right] = Layout::horizontal([Constraint::Fill(9), Constraint::Fill(11)]).areas(body);
    let rows = app.question.as_ref().map_or(0, |it| it.rows(left.width.saturating_sub(4)).len());
    let needs_width = app.focus == Focus::Chat && rows + QUESTION_MARGIN > body.height.into();
    if body.width >= TWO_PANES_FROM && !(needs_width && rows > 0) {
        draw_chat(frame, app, left);
        draw_workspace(frame, app, right);
    } else if app.focus == Focus::Chat {
        draw_chat(frame, app, body);
    } else {
        draw_workspace(frame, app, body);
    }
    draw_status(frame, app, status);
    if app.help {
        let area = body
            .centered(Constraint::Length(72), Constraint::Length(HELP.lines().count() as u16 + 2));
        frame.render_widget(Clear, area);
        frame.render_widget(Paragraph::new(HELP).block(border(true).title(" Keys ")), area);
    }
    // The last line of defence: the editor shows its text as it is, control characters and all.
    for cell in &mut frame.buffer_mut().content {
        if cell.symbol().contains(|c: char| is_unsafe(c) || c.is_control()) {
            cell.set_symbol(" ");
        }
        if !app.options.colour {
            cell.fg = Color::Reset;
        }
    }
}

fn border(focused: bool) -> Block<'static> {
    let style = if focused { Style::new().cyan() } else { Style::new().dim() };
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(style)
        .padding(Padding::horizontal(1))
}

fn draw_chat(frame: &mut Frame, app: &mut App, area: Rect) {
    let focused = app.focus == Focus::Chat;
    let width = area.width.saturating_sub(4);
    let typed = app.composer.area.lines().iter().take(MOST_COMPOSER_ROWS);
    let rows = typed.map(|line| wrap(&line[..line.floor_char_boundary(4096)], width).len());
    let typing = rows.sum::<usize>().min(MOST_COMPOSER_ROWS) as u16 + 2;
    let room = area.height.saturating_sub(typing).into();
    let asking = app.question.as_ref().map_or(0, |it| (it.rows(width).len() + 2).min(room));
    let heights =
        [Constraint::Fill(1), Constraint::Length(asking as u16), Constraint::Length(typing)];
    let [log, asking, typing] = Layout::vertical(heights).areas(area);

    let inner = framed(frame, border(false).title(" Chat ".not_dim()), log);
    if app.chat.is_empty() {
        frame.render_widget(Paragraph::new(WELCOME).dim().wrap(Wrap { trim: false }), inner);
    }
    app.chat.page.draw(inner, frame.buffer_mut());
    if let Some(question) = &mut app.question {
        question.draw(frame, border(true).border_style(Style::new().yellow()), asking);
    }
    let queued =
        if app.queue.is_empty() { String::new() } else { format!(" {} queued ", app.queue.len()) };
    let inner = framed(frame, border(focused).title(queued), typing);
    draw_text_area(frame, &app.composer.area, inner, focused && !app.help);
}

fn draw_workspace(frame: &mut Frame, app: &mut App, area: Rect) {
    let editor = app.editor.as_ref().filter(|editor| editor.visible);
    let about = match (editor, app.panes.selected().map(|pane| &pane.source)) {
        (Some(editor), _) => {
            format!(" editing{} ", if editor.touched { ", unsaved" } else { "" }).yellow()
        }
        (_, Some(Source::Tab { tab, .. })) => {
            let what = tab.language.as_deref().unwrap_or(tab.kind.name());
            format!(" {} · version {} ", CleanText::visible(what), tab.version).into()
        }
        (_, Some(Source::Draft { streaming: true, .. })) => " writing ".yellow(),
        (_, Some(Source::Draft { .. })) => " not applied: /keep or /discard ".yellow(),
        (_, None) => Span::default(),
    };
    let block = border(app.focus == Focus::Workspace)
        .title(tab_bar(&app.panes, area.width.saturating_sub(4).into()))
        .title_bottom(Line::from(about).right_aligned());
    let mut inner = framed(frame, block, area);
    if let Some(editor) = editor {
        return draw_text_area(frame, &editor.area, inner, !app.help);
    }
    if let Some(Source::Draft { draft, streaming: false }) =
        app.panes.selected().map(|pane| &pane.source)
    {
        let problem =
            CleanText::stripped(draft.problem.as_deref().unwrap_or("this draft is unfinished"));
        let rows = wrap(&problem, inner.width);
        let banner: Text = rows.into_iter().take(3).collect();
        let [top, rest] =
            Layout::vertical([Constraint::Length(banner.height() as u16 + 1), Constraint::Fill(1)])
                .areas(inner);
        frame.render_widget(banner.red(), top);
        inner = rest;
    }
    match app.panes.page() {
        Some(page) => page.draw(inner, frame.buffer_mut()),
        None => frame.render_widget("What you ask for opens here.".dim(), inner),
    }
}

/// Starts far enough to the right for the selected tab to be in view.
fn tab_bar(panes: &Panes, width: usize) -> Line<'static> {
    let selected = panes.selected_index();
    let label = |at: usize| format!(" {} ", panes.all[at].label());
    if panes.all.is_empty() {
        return " Tabs ".not_dim().into();
    }
    let (mut first, mut used) = (selected, label(selected).width());
    while first > 0 && used + label(first - 1).width() < width {
        first -= 1;
        used += label(first).width() + 1;
    }
    let mut spans = vec![Span::raw(if first > 0 { "‹" } else { "" })];
    for at in (first..panes.all.len()).take(width / 4 + 1) {
        let style = Style::new().fg(Color::Reset).not_dim();
        spans.push(Span::styled(
            label(at),
            if at == selected { style.reversed().bold() } else { style },
        ));
        spans.push(Span::raw("─"));
    }
    spans.into()
}

fn draw_status(frame: &mut Frame, app: &App, area: Rect) {
    let left = match (app.jobs.last(), &app.status, &app.turn) {
        _ if app.search.typing => format!("/{}", app.search.query),
        (Some(job), ..) => format!("{} {}", job.label, job.bar()),
        (_, Some(status), _) => status.clone(),
        _ if app.is_editing() => "Ctrl+S save · Esc save and leave".into(),
        _ if app.question.is_some() => "Enter answers · Esc cancels".into(),
        (_, _, Some(turn)) if turn.intent == "run" => "running · Esc cancels".into(),
        (_, _, Some(_)) => "working · Esc cancels".into(),
        _ if app.focus == Focus::Chat => "Enter send · Tab tabs · F1 help".into(),
        _ => "e edit · [ ] switch · Ctrl+Z undo · Tab chat".into(),
    };
    let tokens = app.usage.map_or(String::new(), |usage| {
        let window = usage.context.map_or(String::new(), |window| format!("/{window}"));
        format!(" · {}{window} tokens", usage.input.saturating_add(usage.output))
    });
    let left = Line::from(format!(" {} ", CleanText::stripped(&left)));
    let right = Line::from(format!("{}{tokens} ", CleanText::stripped(&app.model))).dim();
    let [first, second] =
        Layout::horizontal([Constraint::Length(left.width() as u16), Constraint::Fill(1)])
            .areas(area);
    if app.search.typing {
        frame.set_cursor_position((first.right().saturating_sub(1), area.y));
    }
    frame.render_widget(left, first);
    frame.render_widget(right.right_aligned(), second);
}

fn framed(frame: &mut Frame, block: Block, area: Rect) -> Rect {
    let inner = block.inner(area);
    frame.render_widget(block, area);
    inner
}

/// The terminal's own cursor goes on the caret, which is where an input method opens its window.
fn draw_text_area(frame: &mut Frame, text: &TextArea, area: Rect, focused: bool) {
    if area.is_empty() {
        return;
    }
    frame.render_widget(text, area);
    let mut caret = None;
    for position in area.positions() {
        let cell = &mut frame.buffer_mut()[position];
        if cell.modifier.contains(CARET) {
            cell.modifier.remove(CARET);
            caret.get_or_insert(position);
        }
    }
    if let Some(position) = caret.filter(|_| focused) {
        frame.set_cursor_position(position);
    }
}
