use cas_api::{Code, Error};

use super::Reply;
use crate::{
    bindings::cas::plugin::{contents, settings},
    state::State,
};

impl settings::Host for State {
    async fn all(&mut self) -> String {
        self.call.settings.to_string()
    }
}

impl contents::Host for State {
    async fn paths(&mut self) -> Vec<String> {
        self.call.code.files().into_iter().flat_map(|files| files.keys()).cloned().collect()
    }

    async fn read(&mut self, path: String) -> Reply<Vec<u8>> {
        let content = self.call.code.files().and_then(|files| files.get(&path)).cloned();
        let missing =
            || Error::failed(Code::NotFound, format!("the package has no file {path:.200}"));
        self.call.reply(content.ok_or_else(missing))
    }
}
