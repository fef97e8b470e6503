//! Builds the prompt for the model, and cuts it down to fit the context window.

use cas_agent::compaction::summary_text;
use cas_api::{Error, Kind, Role};
use cas_ports::{Image, Message, ModelRequest, Part, Prompts, Speaker, fill, history::Summary};
use cas_store::{Exchange, Read, Tab};
use cas_text::{
    credentials::{MASK, mask, mask_private_keys},
    excerpt, fenced,
};

use crate::{
    hooks::message::start_context,
    model::{
        attach::decoded,
        disclose::{disclose, disclose_attachment, disclose_context},
    },
    turn::Turn,
};

/// The number of recent exchanges that are sent with a request to write a tab.
const EXCHANGES_FOR_A_TAB: usize = 4;
/// The most exchanges sent with a chat message. Normally a summary replaces older ones much sooner.
const EXCHANGES_FOR_A_CHAT: usize = 2000;
/// Images are sent again only for this many of the latest exchanges.
const EXCHANGES_WITH_IMAGES: usize = 10;
const EARLIER_OUTPUT_BYTES: usize = 2000;

#[derive(Default)]
pub struct PromptParts {
    pub system: String,
    /// The user's words and their attachment. These are never cut.
    pub request: String,
    pub images: Vec<Image>,
    pub tabs: Vec<Shown>,
    pub is_chat: bool,
    /// The summary of the chat before `history`.
    pub summary: Option<Summary>,
    pub history: Vec<(u64, PastExchange)>,
    /// The expected size of the reply in bytes. A quarter of the window is always reserved for it.
    pub reply_size: usize,
    /// An earlier reply that was rejected, and the message that tells the model why.
    pub failed_reply: Option<[String; 2]>,
}

pub struct Shown {
    pub tab: Tab,
    pub text: String,
    pub used_as: Use,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// The tab is background information. Its middle is left out if it does not fit.
    Context,
    /// The tab is to be edited or combined, so it is never cut.
    Material,
}

pub enum PastExchange {
    Chat {
        /// The part of `asked` that the user typed, without the attachment.
        words: String,
        asked: String,
        answer: Message,
        /// The model that accepted the images, and the images. Another model might refuse them.
        images: Option<(String, Vec<Image>)>,
    },
    /// An action of the workbench. It is sent as user text, or the model would imitate it.
    Action(String),
}

/// Says what was cut from a prompt to make it fit.
#[derive(Default)]
pub struct Cuts {
    pub history: bool,
    /// The titles of the tabs that were shortened.
    pub tabs: Vec<String>,
}

pub async fn prompt_parts(
    turn: &Turn,
    system: String,
    request: &str,
    tabs: Vec<(Tab, Use)>,
    is_chat: bool,
) -> Result<PromptParts, Error> {
    let (services, wants_history) = (turn.services.clone(), turn.prompt.history);
    let request =
        attached(&services.phrases.prompts, request, disclose_attachment(turn).as_deref());
    let request = after_context(&turn.record.lock().exchange.context, request);
    let system =
        Vec::from_iter([system].into_iter().chain(start_context(turn).await?)).join("\n\n");
    let images = decoded(&turn.record.lock().images);
    let mut parts = PromptParts { system, request, images, is_chat, ..PromptParts::default() };
    if tabs.is_empty() && !wants_history {
        return Ok(parts);
    }
    let fill_in = move |read: &Read, own: &cas_store::Session| {
        for (tab, used_as) in tabs {
            let text = read.content(&tab.id, tab.version)?;
            parts.tabs.push(Shown { tab, text, used_as });
        }
        if wants_history {
            parts.summary = if is_chat { read.chat_summary(&own.id)? } else { None };
            let after = parts.summary.as_ref().map_or(0, |summary| summary.through);
            parts.history = history(read, own, after, &services.phrases.prompts, is_chat)?;
        }
        Ok(parts)
    };
    let mut parts = turn.session.read(fill_in).await?;
    for Shown { tab, text, used_as } in std::mem::take(&mut parts.tabs) {
        let text = match used_as {
            Use::Context => disclose_context(turn, &tab, &text).await?,
            Use::Material => Some(disclose(turn, &tab, &text, &text).await?),
        };
        parts.tabs.extend(text.map(|text| Shown { tab, text, used_as }));
    }
    Ok(parts)
}

fn history(
    read: &Read,
    session: &cas_store::Session,
    after: u64,
    prompts: &Prompts,
    is_chat: bool,
) -> Result<Vec<(u64, PastExchange)>, Error> {
    let mut count = 0;
    let stored = read.standing_exchanges(session, after, |exchange| {
        count += usize::from(exchange.ended);
        count == if is_chat { EXCHANGES_FOR_A_CHAT } else { EXCHANGES_FOR_A_TAB }
    })?;
    let (mut history, recent) = (Vec::new(), stored.len().saturating_sub(EXCHANGES_WITH_IMAGES));
    for (at, (number, exchange)) in stored.into_iter().enumerate() {
        let images = if at < recent { None } else { read.images(&session.id, exchange.request)? };
        let images = images.and_then(|images| Some((images.model.clone()?, decoded(&images))));
        history.extend(past_exchange(prompts, exchange, images, is_chat).map(|it| (number, it)));
    }
    Ok(history)
}

impl PromptParts {
    /// Returns the size of the prompt in bytes, with nothing cut.
    pub fn size(&self) -> usize {
        self.fixed_size() + self.size_of(Use::Context) + self.history_size()
    }

    /// Fills `template` with `text` as a fenced block, and puts the result before the request.
    pub fn prepend(&mut self, template: &str, about: &str, text: &str) {
        let preamble = fill(template, &[("about", about), ("text", &fenced(text, ""))]);
        self.request = format!("{preamble}\n\n{}", self.request);
    }

    /// Returns the request, its size and what was cut to fit `budget` bytes. It may still be too
    /// large. The oldest history is cut first, and then the middle of the longest tabs.
    pub fn fit(
        &self,
        prompts: &Prompts,
        model: &str,
        budget: usize,
    ) -> (ModelRequest, usize, Cuts) {
        let (mut size, mut cuts) = (self.fixed_size(), Cuts::default());
        let most =
            self.tab_limit(budget.saturating_sub(size + self.history_size().min(budget / 4)));
        let mut tabs = Vec::new();
        for Shown { tab, text, used_as } in &self.tabs {
            let limit = if *used_as == Use::Context { most.min(text.len()) } else { text.len() };
            size += if *used_as == Use::Context { limit } else { 0 };
            cuts.tabs.extend((limit < text.len()).then(|| tab.title.clone()));
            let language = tab.language.as_deref().unwrap_or("");
            let tag = if tab.kind == Kind::Code { language } else { "markdown" };
            let text = fenced(&excerpt(text, limit, &prompts.gap), tag);
            let values = [("kind", tab.kind.name()), ("title", &tab.title), ("text", &text)];
            tabs.push(fill(&prompts.tab, &values));
        }
        let summary = self.summary.as_ref().map(|it| summary_text(it, prompts, budget));
        size += summary.as_ref().map_or(0, String::len);
        let fits = |(_, earlier): &&(u64, PastExchange)| {
            let fits = size + earlier.size() <= budget;
            size += if fits { earlier.size() } else { 0 };
            fits
        };
        let kept = self.history.iter().rev().take_while(fits).count();
        cuts.history = kept < self.history.len();

        let (mut messages, mut pending) = (Vec::new(), Vec::from_iter(summary.as_deref()));
        for (_, earlier) in &self.history[self.history.len() - kept..] {
            match earlier {
                PastExchange::Action(text) => pending.push(text.as_str()),
                PastExchange::Chat { asked, answer, images, .. } => {
                    pending.push(asked);
                    let images = images.as_ref().filter(|(taker, _)| taker == model);
                    let images: &[Image] = images.map_or(&[], |(_, images)| images);
                    messages.push(user_message(&mut pending, images));
                    messages.push(answer.clone());
                }
            }
        }
        // Tabs go last and not in the system prompt, so that an edit keeps the cached prefix valid.
        let has_masks = tabs.iter().chain([&self.request]).any(|text| text.contains(MASK));
        let masks = has_masks.then_some(&prompts.masked);
        pending.extend(tabs.iter().chain(masks).chain([&self.request]).map(String::as_str));
        messages.push(user_message(&mut pending, &self.images));
        if let Some([reply, complaint]) = &self.failed_reply {
            messages.push(Message::text(Speaker::Assistant, reply));
            messages.push(Message::text(Speaker::User, complaint));
        }
        let (model, system) = (model.to_owned(), self.system.clone());
        (ModelRequest { model, system, messages, ..ModelRequest::default() }, size, cuts)
    }

    /// Returns the most bytes that one context tab may have, if all of them share `limit` bytes.
    fn tab_limit(&self, mut limit: usize) -> usize {
        let context = self.tabs.iter().filter(|shown| shown.used_as == Use::Context);
        let mut sizes: Vec<_> = context.map(|shown| shown.text.len()).collect();
        sizes.sort();
        for (at, size) in sizes.iter().enumerate() {
            match limit / (sizes.len() - at) {
                even if even < *size => return even,
                _ => limit -= size,
            }
        }
        usize::MAX
    }

    fn size_of(&self, used_as: Use) -> usize {
        self.tabs.iter().filter(|it| it.used_as == used_as).map(|it| it.text.len()).sum()
    }

    fn fixed_size(&self) -> usize {
        let failed_reply: usize = self.failed_reply.iter().flatten().map(String::len).sum();
        self.system.len() + self.request.len() + self.size_of(Use::Material) + failed_reply
    }

    fn history_size(&self) -> usize {
        self.history.iter().map(|(_, earlier)| earlier.size()).sum()
    }
}

impl PastExchange {
    pub fn size(&self) -> usize {
        // A chat template spends a few tokens on each message.
        const FRAMING_BYTES: usize = 32;
        let text = |part: &Part| if let Part::Text(text) = part { text.len() } else { 0 };
        match self {
            Self::Chat { asked, answer, .. } => {
                asked.len() + answer.parts.iter().map(text).sum::<usize>() + FRAMING_BYTES
            }
            Self::Action(text) => text.len(),
        }
    }
}

fn user_message(pieces: &mut Vec<&str>, images: &[Image]) -> Message {
    let text = Part::Text(std::mem::take(pieces).join("\n\n"));
    let parts = images.iter().cloned().map(Part::Image).chain([text]).collect();
    Message { speaker: Speaker::User, parts }
}

/// Converts a stored exchange for the prompt. A failed one gives `None`, so that the model never
/// takes a partial reply for a whole one.
fn past_exchange(
    prompts: &Prompts,
    exchange: Exchange,
    images: Option<(String, Vec<Image>)>,
    all_actions: bool,
) -> Option<PastExchange> {
    let said = |role| exchange.messages.iter().find(|message| message.role == role);
    let asked = &said(Role::User)?.text;
    if let Some(reply) = exchange.messages.iter().rfind(|it| it.role == Role::Assistant) {
        let blocks = reply.reasoning.iter().cloned().map(Part::Reasoning);
        let parts = blocks.chain([Part::Text(reply.text.clone())]).collect();
        let attachment = exchange.attachment.as_deref();
        let attachment =
            attachment.map(|it| if exchange.shares_secrets { it.into() } else { mask(it) });
        let (words, asked) = (asked.clone(), attached(prompts, asked, attachment.as_deref()));
        let asked = after_context(&exchange.context, asked);
        let answer = Message { speaker: Speaker::Assistant, parts };
        return Some(PastExchange::Chat { words, asked, answer, images });
    }
    if let Some((_, output)) = crate::record::typed_command(&exchange) {
        let values = [("request", &**asked), ("result", &fenced(&output, ""))];
        return Some(PastExchange::Action(fill(&prompts.earlier, &values)));
    }
    let mut result = said(Role::Report)?.text.clone();
    match said(Role::Output).or(said(Role::Command)) {
        Some(output) => {
            let output =
                excerpt(&mask_private_keys(&output.text), EARLIER_OUTPUT_BYTES, &prompts.gap);
            result += &format!("\n{}", fenced(&mask(&output), ""))
        }
        None if all_actions => {}
        None => return None,
    }
    Some(PastExchange::Action(fill(&prompts.earlier, &[("request", asked), ("result", &result)])))
}

/// Puts the hooks' context before a message.
pub fn after_context(context: &[String], message: String) -> String {
    context.iter().flat_map(|text| [text, "\n\n"]).collect::<String>() + &message
}

fn attached(prompts: &Prompts, request: &str, attachment: Option<&str>) -> String {
    let Some(text) = attachment else { return request.to_owned() };
    format!("{}\n\n{request}", fill(&prompts.attachment, &[("text", &fenced(text, ""))]))
}
