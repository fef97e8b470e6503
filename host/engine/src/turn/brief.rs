//! What the model is told, and how that is cut down to fit its window.

use cas_api::{Error, Kind, Role};
use cas_ports::{Message, ModelRequest, Part, Reasoning, Speaker};
use cas_store::{Exchange, Tab};

use super::Turn;
use crate::{Prompts, extract::fenced, phrases::fill};

/// No window takes more, and reading more would slow down every turn of a long chat.
const MOST_HISTORY_BYTES: usize = 1 << 20;
/// How much of the chat goes with a request for a tab.
const EXCHANGES_FOR_A_TAB: usize = 4;
const EARLIER_OUTPUT_BYTES: usize = 2000;

pub struct Brief {
    pub system: String,
    /// The user's words and their attachment. These are never cut.
    pub request: String,
    pub tab: Option<Shown>,
    pub history: Vec<Earlier>,
}

pub struct Shown {
    pub tab: Tab,
    pub text: String,
    /// An edit needs all of the text, and room to write it out again.
    pub editing: bool,
}

pub enum Earlier {
    Chat {
        asked: String,
        answer: Message,
    },
    /// Something that the workbench did. As a message of the model's, it would be imitated.
    Deed(String),
}

/// What had to go.
#[derive(Default)]
pub struct Cuts {
    pub history: bool,
    pub tab: bool,
}

impl Turn {
    pub(super) async fn brief(
        &self,
        system: String,
        request: &str,
        tab: Option<(Tab, bool)>,
        is_chat: bool,
    ) -> Result<Brief, Error> {
        let (parts, wants_history) = (self.parts.clone(), self.prompt.history);
        let request = attached(&parts.phrases.prompts, request, self.prompt.attachment.as_deref());
        if tab.is_none() && !wants_history {
            return Ok(Brief { system, request, tab: None, history: Vec::new() });
        }
        self.session
            .read(move |read, own| {
                let text =
                    tab.as_ref().map(|(tab, _)| read.content(&tab.id, tab.version)).transpose()?;
                let tab = tab.zip(text).map(|((tab, editing), text)| Shown { tab, text, editing });
                let (mut count, mut bytes) = (0, 0);
                let enough = |exchange: &Exchange| {
                    count += 1;
                    bytes +=
                        exchange.messages.iter().map(|message| message.text.len()).sum::<usize>();
                    bytes > MOST_HISTORY_BYTES || (!is_chat && count == EXCHANGES_FOR_A_TAB)
                };
                let stored =
                    if wants_history { read.exchanges(&own.id, 0, enough)? } else { Vec::new() };
                let recall = |(_, exchange)| earlier(&parts.phrases.prompts, exchange, is_chat);
                Ok(Brief {
                    system,
                    request,
                    tab,
                    history: stored.into_iter().filter_map(recall).collect(),
                })
            })
            .await
    }
}

impl Brief {
    /// In bytes, with nothing cut.
    pub fn size(&self) -> usize {
        self.fixed_size()
            + self.tab.as_ref().map_or(0, |shown| shown.text.len())
            + self.history_size()
    }

    /// The room that the reply needs, beyond the usual.
    pub fn reply_size(&self) -> usize {
        self.tab.as_ref().filter(|shown| shown.editing).map_or(0, |shown| shown.text.len())
    }

    /// The request, in at most `budget` bytes if cutting can do that, and its size. The oldest
    /// history goes first, and then the middle of the tab.
    pub fn fit(
        &self,
        prompts: &Prompts,
        model: &str,
        budget: usize,
    ) -> (ModelRequest, usize, Cuts) {
        let (mut size, mut cuts) = (self.fixed_size(), Cuts::default());
        let tab = self.tab.as_ref().map(|Shown { tab, text, editing }| {
            let room = budget.saturating_sub(size + self.history_size().min(budget / 4));
            let room = if *editing { text.len() } else { room.min(text.len()) };
            (size, cuts.tab) = (size + room, room < text.len());
            let tag = if tab.kind == Kind::Code {
                tab.language.as_deref().unwrap_or("")
            } else {
                "markdown"
            };
            let text = fenced(&excerpt(text, room, &prompts.gap), tag);
            fill(&prompts.tab, &[("kind", tab.kind.name()), ("title", &tab.title), ("text", &text)])
        });
        let fits = |earlier: &&Earlier| {
            let fits = size + earlier.size() <= budget;
            size += if fits { earlier.size() } else { 0 };
            fits
        };
        let kept = self.history.iter().rev().take_while(fits).count();
        cuts.history = kept < self.history.len();

        let (mut messages, mut pending) = (Vec::new(), Vec::new());
        for earlier in &self.history[self.history.len() - kept..] {
            match earlier {
                Earlier::Deed(text) => pending.push(text.as_str()),
                Earlier::Chat { asked, answer } => {
                    pending.push(asked);
                    messages.push(Message::text(
                        Speaker::User,
                        std::mem::take(&mut pending).join("\n\n"),
                    ));
                    messages.push(answer.clone());
                }
            }
        }
        // The tab goes last and not in the system prompt, so that a cached prefix outlives an edit.
        pending.extend(tab.as_deref().into_iter().chain([self.request.as_str()]));
        messages.push(Message::text(Speaker::User, pending.join("\n\n")));
        let (model, system) = (model.to_owned(), self.system.clone());
        (ModelRequest { model, system, messages, ..ModelRequest::default() }, size, cuts)
    }

    fn fixed_size(&self) -> usize {
        self.system.len() + self.request.len()
    }

    fn history_size(&self) -> usize {
        self.history.iter().map(Earlier::size).sum()
    }
}

impl Earlier {
    fn size(&self) -> usize {
        // A chat template spends a few tokens on each message.
        const FRAMING_BYTES: usize = 32;
        let text = |part: &Part| if let Part::Text(text) = part { text.len() } else { 0 };
        match self {
            Self::Chat { asked, answer } => {
                asked.len() + answer.parts.iter().map(text).sum::<usize>() + FRAMING_BYTES
            }
            Self::Deed(text) => text.len(),
        }
    }
}

/// A failed exchange is left out, so that half a reply never passes for a whole one.
fn earlier(prompts: &Prompts, exchange: Exchange, all_deeds: bool) -> Option<Earlier> {
    let said = |role| exchange.messages.iter().find(|message| message.role == role);
    let asked = &said(Role::User)?.text;
    if let Some(reply) = said(Role::Assistant) {
        let blocks = reply.reasoning.iter().cloned();
        let blocks = blocks.map(|b| {
            Part::Reasoning(Reasoning { provider: b.provider, text: b.text, opaque: b.opaque })
        });
        let parts = blocks.chain([Part::Text(reply.text.clone())]).collect();
        let asked = attached(prompts, asked, exchange.attachment.as_deref());
        return Some(Earlier::Chat {
            asked,
            answer: Message { speaker: Speaker::Assistant, parts },
        });
    }
    let mut result = said(Role::Report)?.text.clone();
    match said(Role::Output) {
        Some(output) => {
            result += &format!(
                "\n{}",
                fenced(&excerpt(&output.text, EARLIER_OUTPUT_BYTES, &prompts.gap), "")
            )
        }
        None if all_deeds => {}
        None => return None,
    }
    Some(Earlier::Deed(fill(&prompts.earlier, &[("request", asked), ("result", &result)])))
}

fn attached(prompts: &Prompts, request: &str, attachment: Option<&str>) -> String {
    match attachment {
        Some(text) => {
            format!("{}\n\n{request}", fill(&prompts.attachment, &[("text", &fenced(text, ""))]))
        }
        None => request.to_owned(),
    }
}

/// The start and the end of `text`, about `bytes` long together.
fn excerpt(text: &str, bytes: usize, gap: &str) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(bytes / 2)];
    format!("{head}\n{gap}\n{}", &text[text.ceil_char_boundary(text.len() - bytes / 2)..])
}
