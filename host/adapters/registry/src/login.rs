//! A plugin's OAuth logins: where their tokens are kept, and when they are renewed.
//!
//! A login blocks while it waits for the user, a server, the keychain or another process, so it
//! runs on a blocking thread.

mod discovery;
mod flows;
mod redirect;
mod server;

use std::{collections::BTreeMap, sync::Arc};

use cas_api::{Code, Error, ErrorKind};
use cas_policy::{Layer, Permissions, Rule, audit::Event};
use cas_runtime::{BoundSecret, LoginClient};
use cas_signing::{OAuth, Right, Rights, SecretBinding};
use flows::Tokens;
pub use server::{ServerLogin, ServerLoginOptions};
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;
use url::Url;

use crate::{Entry, PluginRegistry, PluginSet, Secrets, secrets::LOGIN_PREFIX};

/// One login of one plugin.
pub struct Login {
    plugin: String,
    binding: SecretBinding,
    oauth: OAuth,
    right: Right,
    /// The address whose origin gets the access token.
    service: Url,
    /// The name of its tokens in the secret store.
    stored_as: String,
    secrets: Arc<Secrets>,
    client: LoginClient,
    /// The token under `cas plugin test`, where nobody logs in.
    dummy: Option<String>,
}

/// Returns how the stored names of all of a plugin's logins start.
fn prefix_of(plugin: &str) -> String {
    format!("{LOGIN_PREFIX}{plugin}:")
}

impl PluginSet {
    /// Returns the login that gives `binding` its value, if it has one. `right` is the binding's
    /// right, and `service` is the address that the manifest binds it to.
    pub fn login_of(
        &self,
        entry: &Entry,
        binding: &SecretBinding,
        right: &Right,
        service: &Url,
    ) -> Result<Option<Login>, Error> {
        let Some(oauth) = &binding.oauth else { return Ok(None) };
        let registry = &self.registry;
        // Only the host's client gets these rights. The plugin itself cannot reach the login's site.
        let sites = [service, oauth.start_url(), &oauth.token_url]
            .map(|url| Right::Http(url.origin().ascii_serialization()));
        let mut grant = self.grant_layer(entry, "its grant");
        grant.rights.extend(sites.clone());
        let requested: Rights = sites.into_iter().chain([right.clone()]).collect();
        let rule = Rule::built_in("the login's addresses");
        let layers = vec![Layer { rule, rights: requested.grantable(), is_grant: false }, grant];
        let permissions = Permissions::new(registry.guard().clone(), self.subject(entry)?, layers);
        // The right names the service's origin, the login's addresses and the scopes.
        let digest = hex::encode(Sha256::digest(format!("{right}\n{}", oauth.client_id)));
        let is_test = registry.runtime().options().responder.is_some();
        Ok(Some(Login {
            plugin: entry.name.clone(),
            binding: binding.clone(),
            oauth: oauth.clone(),
            right: right.clone(),
            service: service.clone(),
            stored_as: format!("{}{digest}", prefix_of(&entry.name)),
            secrets: registry.secrets.clone(),
            client: LoginClient::new(registry.runtime(), permissions, right.clone()),
            dummy: if is_test { (registry.options.variable)(&binding.env) } else { None },
        }))
    }

    /// Runs each of a plugin's logins. `tell` shows the user what to do.
    pub async fn log_in(&self, entry: &Entry, tell: fn(&str)) -> Result<String, Error> {
        // This fails for a plugin that is disabled or revoked.
        self.plugin(entry)?;
        let logins = self.logins(entry)?;
        if logins.is_empty() {
            return Err(Error::usage(Code::Secret, format!("{} has no login", entry.name)));
        }
        let run = move || -> Result<String, Error> {
            let reports = logins.values().map(|login| login.run(tell));
            Ok(reports.collect::<Result<Vec<String>, Error>>()?.join("\n"))
        };
        tokio::task::spawn_blocking(run).await.map_err(|cause| Error::failed(Code::Bug, cause))?
    }

    /// Returns a plugin's logins by their stored names, so that providers can share one.
    fn logins(&self, entry: &Entry) -> Result<BTreeMap<String, Login>, Error> {
        let mut logins: BTreeMap<String, Login> = BTreeMap::new();
        let Some(manifest) = entry.manifest() else { return Ok(logins) };
        let own = manifest.capabilities.secrets.iter().map(|it| (it, None, it.origin.as_ref()));
        let of_providers = (manifest.providers.iter())
            .filter_map(|it| Some((it.secret.as_ref()?, Some(it), it.endpoint.as_ref())));
        for (binding, provider, service) in own.chain(of_providers) {
            let right = Right::secret(binding, provider);
            if let Some(service) = service
                && let Some(login) = self.login_of(entry, binding, &right, service)?
            {
                logins.insert(login.stored_as.clone(), login);
            }
        }
        Ok(logins)
    }
}

impl PluginRegistry {
    /// Removes the tokens of all of a plugin's logins, also those of its earlier releases.
    /// Returns one line for each.
    pub fn log_out(&self, plugin: &str) -> Result<Vec<String>, Error> {
        let names = self.secrets.names_under(&prefix_of(plugin))?;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        // Without the lock, a renewal that is under way would store the tokens again.
        let _lock = self.secrets.lock_logins()?;
        names.iter().map(|name| self.remove_secret(name)).collect()
    }
}

impl Login {
    /// Fails, with the command that helps, unless the user has logged in.
    pub fn require(&self) -> Result<(), Error> {
        match self.dummy.is_some() || !self.secrets.names_under(&self.stored_as)?.is_empty() {
            true => Ok(()),
            false => Err(self.needed("you are not logged in")),
        }
    }

    /// Returns a secret that gets a valid access token before each request.
    pub fn into_secret(self) -> BoundSecret {
        let mut secret = self.bind(Err(self.needed("you are not logged in").to_string()));
        secret.token_source =
            Some(Arc::new(move || self.access_token().map(|token| self.bind(Ok(token)))));
        secret
    }

    fn bind(&self, token: Result<String, String>) -> BoundSecret {
        BoundSecret::new(&self.binding, self.right.clone(), &self.service, token)
    }

    fn post(&self, request: oauth2::HttpRequest) -> Result<oauth2::HttpResponse, Error> {
        Handle::current().block_on(self.client.post(request))
    }

    fn site(&self) -> String {
        self.oauth.start_url().origin().ascii_serialization()
    }

    fn needed(&self, why: &str) -> Error {
        let (plugin, site) = (&self.plugin, self.site());
        let message = format!("{why} at {site}; run `cas plugin login {plugin}`");
        Error::usage(Code::NotSetUp, message)
    }

    fn run(&self, tell: fn(&str)) -> Result<String, Error> {
        self.client.check()?;
        let tokens = flows::log_in(&self.oauth, &|request| self.post(request), tell)?;
        let _lock = self.secrets.lock_logins()?;
        let place = self.store(&tokens, "set")?;
        Ok(format!("logged in at {}; the tokens of {} are in {place}", self.site(), self.plugin))
    }

    fn access_token(&self) -> Result<String, Error> {
        if let Some(dummy) = &self.dummy {
            return Ok(dummy.clone());
        }
        let tokens = self.stored()?;
        if !tokens.is_due() {
            return Ok(tokens.access);
        }
        // A refresh token may work only once. Read it again under the lock, since another process
        // may just have used it.
        let _lock = self.secrets.lock_logins()?;
        let tokens = self.stored()?;
        if !tokens.is_due() {
            return Ok(tokens.access);
        }
        match flows::refresh(&(&self.oauth).into(), &|request| self.post(request), &tokens) {
            Ok(Some(renewed)) => self.store(&renewed, "renewed").map(|_| renewed.access),
            Err(denial) if denial.kind == ErrorKind::Refused => Err(denial),
            _ if !tokens.has_expired() => Ok(tokens.access),
            Ok(None) => Err(self.needed("your login has expired")),
            Err(error) => Err(error),
        }
    }

    fn stored(&self) -> Result<Tokens, Error> {
        let text = self.secrets.stored(&self.stored_as).map_err(|error| {
            error.hint(format!(
                "Once that is fixed, try again or run `cas plugin login {}`.",
                self.plugin
            ))
        })?;
        let tokens: Option<Tokens> = text.and_then(|text| serde_json::from_str(&text).ok());
        tokens.ok_or_else(|| self.needed("you are not logged in"))
    }

    /// Stores `tokens`, and returns where they are.
    fn store(&self, tokens: &Tokens, change: &str) -> Result<String, Error> {
        let text =
            serde_json::to_string(tokens).map_err(|cause| Error::failed(Code::Bug, cause))?;
        self.client.record(Event::Secret { name: &self.stored_as, change })?;
        self.secrets.set_login(&self.stored_as, &text)
    }
}
