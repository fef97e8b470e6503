use async_trait::async_trait;
use cas_api::Error;
use cas_ports::{AdviceRequest, Advisor, HostLink};

use super::guest_error;
use crate::{Plugin, bindings::exports::cas::advisor::advisor, state::Scope};

#[async_trait]
impl Advisor for Plugin {
    fn plugin(&self) -> &str {
        self.name()
    }

    async fn prepare(&self) -> Result<(), Error> {
        self.load().await
    }

    async fn advise(
        &self,
        advice_request: AdviceRequest,
        link: HostLink,
    ) -> Result<Option<String>, Error> {
        let AdviceRequest { action, kind, language, message } = advice_request;
        let (action, kind) = (action.to_owned(), kind.map(|kind| kind.to_string()));
        let advice_request =
            advisor::Occasion { action, kind, language, message, extras: Vec::new() };
        let scope = Scope { is_advice: true, ..self.scope(link) };
        let advice = invoke!(self, scope, advisor.call_advise(&advice_request)).await?;
        advice.map_err(|error| guest_error(self.name(), &error))
    }
}
