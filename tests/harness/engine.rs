//! The engine in this process, for what takes too many requests to start a binary for each.

use std::sync::Arc;

use cas_api::{Action, Client, Outcome, SessionChoice, Update};
use cas_tui::{Colours, Options, Theme};

use super::{Cas, Server};

impl Cas {
    /// It reads no variable of this user's, so a model has to be in `config.toml`.
    pub fn engine(&self) -> Client {
        let home = self.path("home/.cas");
        let setup =
            cas::Setup::at(self.path("home"), home.clone(), Some(home.join("cas.redb")), None);
        setup.unwrap().start_engine().unwrap()
    }

    pub async fn opened(&self) -> Client {
        let (mut client, directory) = (self.engine(), self.path("project"));
        ask(&mut client, Action::Open { directory, session: SessionChoice::Latest, watch: true })
            .await;
        client
    }

    pub fn configured_for(server: &Server) -> Self {
        let (cas, url) = (Self::new(), &server.url);
        let provider = "openai-compatible";
        let config = format!(
            "provider = '{provider}'\n[providers.{provider}]\nbase-url = '{url}'\nmodel = 'mock'"
        );
        cas.write("home/.cas/config.toml", config);
        cas
    }

    pub fn workbench_options(&self) -> Options {
        Options {
            directory: self.path("project"),
            session: SessionChoice::Latest,
            agent: false,
            autonomy: Default::default(),
            theme: Theme::default(),
            colours: Colours::All,
            vim: false,
            mouse: true,
            editor: None,
            remember: Arc::new(|_| Ok(())),
        }
    }
}

pub async fn ask(client: &mut Client, action: Action) -> Outcome {
    let id = Some(client.requests.send(action));
    loop {
        let event = client.events.recv().await.unwrap();
        match event.update {
            Update::Done(outcome) if event.request == id => return outcome,
            Update::Failed(error) if event.request == id => panic!("{error}"),
            _ => {}
        }
    }
}
