//! `/plugins` and `/install`.

use cas_api::{Code, Error, Outcome};
use cas_ports::{Change, Order, Source};
use cas_store::Tab;

use super::Turn;
use crate::blocking;

impl Turn {
    pub(super) async fn manage(&mut self, order: Order) -> Result<Outcome, Error> {
        let Change { question, apply } =
            self.until_cancelled(self.parts.catalog.prepare(order)).await?;
        if let Some(question) = question {
            let mut refusal =
                Error::refused(Code::NotApproved, "it was not approved; nothing changed");
            if !self.prompt.attended {
                refusal = refusal.hint("Use a terminal, or `cas plugin install` or `grant`.");
            }
            self.confirm(question, refusal).await?;
        }
        let text = blocking(apply).await?;
        self.finish(|_| Ok(Outcome::Text { text })).await
    }

    pub(super) async fn install(&mut self, tab: Tab) -> Result<Outcome, Error> {
        let source = self.session.source(tab).await?;
        let language = crate::recognise(&self.parts.runners, &source).await.ok().flatten();
        let tag = language.map(|language| language.name).or(source.tag);
        self.manage(Order::Install(Source { tag, ..source })).await
    }
}
