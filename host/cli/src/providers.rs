//! Resolves one provider's settings. The user's settings override its manifest's defaults.

use std::{num::NonZeroU32, path::PathBuf, sync::Arc};

use cas_api::{Code, Error, Kind};
use cas_policy::{Denial, Effect};
use cas_ports::{ModelChoice, ModelFacts, Price, Profile};
use cas_registry::{Entry, PluginSet};
use cas_runtime::{BoundSecret, Endpoint};
use cas_signing::{Models, ProviderEntry, Right, Rights, SecretBinding};
use cas_text::hosts::Destination;
use parking_lot::Mutex;
use url::Url;

use crate::{
    address,
    catalogue::Catalogue,
    config::{self, Config, ProviderConfig, variable},
};

#[derive(Clone)]
pub struct Settings {
    /// The name by which the user chooses it. That is the entry's, unless they have named it themselves.
    pub name: String,
    pub entry: ProviderEntry,
    /// Whether this is the default provider.
    pub selected: bool,
    /// Whether `CAS_BASE_URL` and the `CAS_MODEL` variables apply to it, as they do to only one.
    pub has_variables: bool,
    /// The model from the command line.
    pub forced_model: Option<String>,
    pub config: ProviderConfig,
    /// The rights granted to the provider's plugin.
    pub granted: Rights,
}

impl Settings {
    pub fn url(&self) -> Result<Url, Error> {
        match self.given_address() {
            Some((source, text)) => address::parse(&text, &self.entry).map_err(|why| {
                Error::usage(Code::Config, format!("{source} is not an address: {why}"))
            }),
            None => (self.entry.endpoint.clone())
                .ok_or_else(|| self.not_set_up(format!("{} has no address", self.name))),
        }
    }

    /// Whether the user has named it and given it an address. It then takes neither the address nor the
    /// key of the provider that speaks for it, since those belong to another server.
    fn is_a_server_of_its_own(&self) -> bool {
        self.config.service.is_some() && self.config.base_url.is_some()
    }

    /// Returns the name of the secret that is its key, if it has one.
    pub fn key_name(&self) -> Option<&String> {
        let usual =
            self.entry.secret.as_ref().map(|it| &it.env).filter(|_| !self.is_a_server_of_its_own());
        self.config.secret.as_ref().or(usual)
    }

    /// Returns the name of the setting that gives the user's address, if any, and its value.
    fn given_address(&self) -> Option<(&str, String)> {
        let variables = self.has_variables.then_some("CAS_BASE_URL").into_iter();
        // Read only granted variables, because the plugin can see the resulting address.
        let granted = |name: &&String| self.granted.allows(&Right::Variable((*name).clone()));
        let own = self
            .entry
            .endpoint_env
            .iter()
            .filter(granted)
            .filter(|_| !self.is_a_server_of_its_own());
        let mut variables = variables.chain(own.map(String::as_str));
        let configured = self.config.base_url.clone().map(|text| ("base-url in config.toml", text));
        variables.find_map(|name| Some((name, variable(name)?))).or(configured)
    }

    /// Returns any denial that is known in advance, without making a request or reading a key.
    pub fn denial(&self, plugin_set: &PluginSet, plugin: &Entry) -> Option<Denial> {
        let (policy, subject) = (plugin_set.policy(), plugin_set.subject(plugin).ok()?);
        let origin = self.url().map(|url| url.origin().ascii_serialization());
        let http = origin.as_deref().ok().map(|origin| Effect::Http { origin, is_endpoint: true });
        let refusal = |effect: Effect| {
            let rule = policy.check(&subject, &effect).err()?;
            Some(Denial::new(&plugin.name, effect, effect.right(), rule))
        };
        let mut effects = [Effect::Provider(&self.entry.name)].into_iter().chain(http);
        let key = self.entry.secret.iter().filter(|binding| !binding.optional);
        let key = key.map(|binding| Right::secret(binding, Some(&self.entry)));
        let mut needed = [Right::provider(&self.entry)].into_iter().chain(key);
        let ungranted = needed.find(|right| !self.granted.allows(right)).map(|right| {
            let short = right.to_string().split('@').next().unwrap_or_default().to_owned();
            let remedy = format!("`cas plugin grant {} {short}` gives it.", plugin.name);
            let rule = plugin_set.grant_layer(plugin, "its grant").rule.remedy(remedy);
            Denial::new(&plugin.name, format!("use {short}"), right, rule)
        });
        policy.admit(&subject).err().or_else(|| effects.find_map(refusal)).or(ungranted)
    }

    pub fn endpoint(&self, plugin_set: &PluginSet, plugin: &Entry) -> Result<Endpoint, Error> {
        let (url, given) = (self.url()?, self.given_address());
        // An alias does not count as the user's choice, since the manifest decides its target.
        let is_chosen =
            given.is_some() && !self.entry.endpoint_aliases.values().any(|it| *it == url);
        let headers = self.config.header_map().map_err(|why| Error::usage(Code::Config, why))?;
        Ok(Endpoint { secret: self.secret(plugin_set, plugin, &url)?, url, is_chosen, headers })
    }

    fn secret(
        &self,
        plugin_set: &PluginSet,
        plugin: &Entry,
        url: &Url,
    ) -> Result<Option<BoundSecret>, Error> {
        let unfit =
            |why: &str| Error::usage(Code::Config, format!("providers.{} {why}", self.name));
        let (binding, name) = match (&self.entry.secret, self.key_name()) {
            (None, Some(_)) => return Err(unfit("has a `secret`, and its provider takes no key")),
            (Some(binding), None) if !binding.optional => {
                return Err(unfit(
                    "has an address of its own, so it needs a `secret` of its own too",
                ));
            }
            (Some(binding), Some(name)) => (binding, name),
            (_, None) => return Ok(None),
        };
        let right = Right::secret(binding, Some(&self.entry));
        let optional = binding.optional && self.config.secret.is_none();
        let binding = &SecretBinding { env: name.clone(), optional, ..binding.clone() };
        if let Some(service) = &self.entry.endpoint
            && let Some(login) = plugin_set.login_of(plugin, binding, &right, service)?
        {
            if url.origin() != service.origin() {
                let (name, origin) = (&self.entry.name, service.origin().ascii_serialization());
                let why = format!("the login of {name} is for {origin}, and no other address");
                return Err(
                    Error::usage(Code::Config, why).hint("Remove the address that you set.")
                );
            } else if !binding.optional {
                login.require()?;
            }
            return Ok(Some(login.into_secret()));
        }
        let value = self.granted.allows(&right).then(|| plugin_set.registry().secrets().get(name));
        let value = value.transpose()?.flatten();
        match value.map(|value| BoundSecret::new(binding, right, url, Ok(value))) {
            None if !binding.optional => {
                let unset = self.not_set_up(format!("{name} is not set"));
                Err(unset.hint(format!("`cas secret set {name}` stores it.")))
            }
            Some(BoundSecret { secret: Err(why), .. }) => Err(Error::usage(Code::Config, why)),
            secret => Ok(secret),
        }
    }

    /// Whether it is a server on this machine.
    pub fn is_local(&self) -> bool {
        self.entry.local && self.is_on_loopback()
    }

    fn is_on_loopback(&self) -> bool {
        let host = |url: Url| Destination::new(url.host_str()?, 0);
        self.url().ok().and_then(host).is_some_and(|it| it.is_loopback())
    }

    pub fn catalogue_id(&self) -> String {
        self.entry.catalogue.clone().unwrap_or(self.entry.name.clone())
    }

    pub fn profile(&self, catalogue: Arc<Catalogue>) -> Result<Profile, Error> {
        let parse = |text: String| {
            let why = format!("CAS_CONTEXT is `{text}`, and must be a number of tokens above 0");
            text.parse::<NonZeroU32>().map_err(|_| Error::usage(Code::Config, why))
        };
        let context = variable("CAS_CONTEXT").map(parse).transpose()?.or(self.config.context);
        let (own, id) = (&self.config, self.catalogue_id());
        let (price, is_local) = (own.price, self.is_local());
        let facts = move |model: &str| {
            // A local server passes a model with a tag such as `120b-cloud` on to a paid service.
            let price = price.or((is_local && !model.ends_with("cloud")).then(Price::default));
            let listed = catalogue.look_up(&id, model).unwrap_or_default();
            ModelFacts { price: price.or(listed.price), ..listed }
        };
        Ok(Profile {
            name: self.name.clone(),
            service: self.entry.name.clone(),
            setup: self.setup_hint(),
            can_pull: self.entry.pull,
            is_self_hosted: self.entry.local || self.is_on_loopback(),
            context: context.map(u32::from),
            effort: own.effort.as_ref().map(|it| it.trim().to_lowercase()),
            temperature: own.temperature,
            parameters: own.parameters.clone().map(|it| serde_json::Value::from(it).to_string()),
            fallback: own.fallback.clone(),
            facts: Arc::new(facts),
        })
    }

    /// Returns the model settings. `file` is the configuration file that saves choices, if any.
    pub fn models(&self, file: Option<PathBuf>) -> ModelLayers {
        let set = |suffix: &str| {
            variable(&format!("CAS_MODEL{suffix}"))
                .filter(|_| self.has_variables && self.forced_model.is_none())
        };
        let environment = Models {
            default: self.forced_model.clone().or(set("")),
            chat: set("_CHAT"),
            document: set("_DOCUMENT"),
            list: set("_LIST"),
            code: set("_CODE"),
        };
        let layers = Mutex::new([environment, self.configured(), self.entry.models.clone()]);
        let in_file = Mutex::new(Some(self.configured()));
        ModelLayers { provider: self.name.clone(), file, layers, in_file, is_served: false }
    }

    fn configured(&self) -> Models {
        let own = self.config.clone();
        Models {
            default: own.model,
            chat: own.model_chat,
            document: own.model_document,
            list: own.model_list,
            code: own.model_code,
        }
    }

    fn not_set_up(&self, why: String) -> Error {
        Error::usage(Code::NotSetUp, why).hint(self.setup_hint())
    }

    fn setup_hint(&self) -> String {
        match self.config.service {
            Some(_) => format!("Its settings are under [providers.{}] in config.toml.", self.name),
            None => self.entry.setup.clone(),
        }
    }
}

pub struct ModelLayers {
    provider: String,
    file: Option<PathBuf>,
    /// The environment, file and manifest, by priority. In each, a kind's model beats the default.
    layers: Mutex<[Models; 3]>,
    /// The models last read from the file, or `None` if this process has since written a choice.
    in_file: Mutex<Option<Models>>,
    is_served: bool,
}

impl ModelLayers {
    pub fn served(self, is_served: bool) -> Self {
        Self { is_served, ..self }
    }

    /// Returns whether the provider or its configured models were changed from outside.
    pub fn is_outdated_by(&self, settings: &Settings) -> bool {
        let mut in_file = self.in_file.lock();
        let before = in_file.replace(settings.configured());
        self.provider != settings.name || (before.is_some() && before != *in_file)
    }
}

fn slot(models: &mut Models, kind: Option<Kind>) -> &mut Option<String> {
    match kind {
        None => &mut models.chat,
        Some(Kind::Document) => &mut models.document,
        Some(Kind::List) => &mut models.list,
        Some(Kind::Code) => &mut models.code,
    }
}

impl ModelChoice for ModelLayers {
    fn model(&self, kind: Option<Kind>) -> Option<String> {
        let mut layers = self.layers.lock();
        layers.iter_mut().find_map(|layer| slot(layer, kind).clone().or(layer.default.clone()))
    }

    fn choose(&self, kind: Option<Kind>, model: &str) -> Result<(), Error> {
        // A backend must not override its variables, since its clients rely on sharing them.
        let mut environment = self.layers.lock()[0].clone();
        let is_set = slot(&mut environment, kind).is_some() || environment.default.is_some();
        if self.is_served && is_set {
            let error =
                Error::usage(Code::Config, "the backend's model is set by a CAS_MODEL variable");
            return Err(error.hint("To use /model, restart the backend without that variable."));
        }
        if let Some(file) = &self.file {
            let mut in_file = self.in_file.lock();
            *in_file = None;
            Config::edit(file, |document| {
                let providers = config::table(document.as_item_mut(), "providers");
                let own = config::table(providers, &self.provider);
                let key = kind.map_or("model".into(), |kind| format!("model-{kind}"));
                config::set(&mut own[&key], toml_edit::value(model));
                if kind.is_none() && own.get("model-chat").is_some() {
                    own["model-chat"] = toml_edit::value(model);
                }
            })?;
        }
        // The new choice overrides the environment for as long as this process runs.
        let [environment, configured, _] = &mut *self.layers.lock();
        *slot(if self.is_served { configured } else { environment }, kind) = Some(model.to_owned());
        if kind.is_none() {
            (environment.default, configured.default) = (None, Some(model.to_owned()));
        }
        Ok(())
    }
}
