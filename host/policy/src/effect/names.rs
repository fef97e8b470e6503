//! Reads an effect from the name that a denial gives it, so that an administrator can test a policy.

use std::path::Path;

use cas_signing::{Right, origins};

use super::{Effect, Exposure};
use crate::disk::resolve;

impl Effect<'_> {
    /// Calls `then` with the effect whose [`right`](Self::right) is `name`. In a path, `~` is the account's home,
    /// as in a system file.
    pub fn with_name<T>(name: &str, then: impl FnOnce(&Effect) -> T) -> Result<T, String> {
        let (kind, object) = name.split_once(':').unwrap_or((name, ""));
        let origin = |text: &str| {
            let url = url::Url::parse(text).ok().filter(url::Url::has_host);
            let url =
                url.ok_or_else(|| format!("`{text}` is not an address such as https://a.example"))?;
            match url.origin() {
                origin if origin.is_tuple() => Ok(origin.ascii_serialization()),
                _ => origins::pattern(text, &[url.scheme()]),
            }
        };
        let path = || match Path::new(object) {
            path if let Ok(rest) = path.strip_prefix("~") => {
                Ok(resolve(&cas_os::access::recorded_home().unwrap_or_default().join(rest)))
            }
            path if path.is_absolute() => Ok(resolve(path)),
            _ => Err(format!("`{object}` must be an absolute path, or start with `~/`")),
        };
        let unfit = |wanted: &str| format!("in `{name}`, `{object}` is not {wanted}");
        Ok(match (&*kind.to_lowercase(), object.is_empty()) {
            ("run-network", true) => then(&Effect::Network),
            ("unconfined", true) => then(&Effect::Unconfined),
            ("development", true) => then(&Effect::Build),
            ("secret-files", true) => then(&Effect::SecretFiles),
            ("job", true) => then(&Effect::Job),
            ("import", true) => then(&Effect::Import),
            ("share", true) => then(&Effect::Share),
            ("shell", true) => return Err("give the command line as `command`".into()),
            ("http", false) => then(&Effect::Http { origin: &origin(object)?, is_endpoint: false }),
            ("private", false) => {
                then(&Effect::Private { origin: &origin(object)?, is_chosen: false })
            }
            ("proxy", false) => then(&Effect::Proxy(&origin(object)?)),
            ("secret", false) => {
                let (name, to) = object.split_once('@').ok_or_else(|| unfit("VARIABLE@ORIGIN"))?;
                then(&Effect::Secret {
                    right: &Right::Secret(object.into()),
                    name,
                    origin: &origin(to)?,
                })
            }
            ("host", false) => {
                let url = url::Url::parse(&format!("tcp://{object}"))
                    .map_err(|_| unfit("HOST[:PORT]"))?;
                let to = cas_text::hosts::Destination::new(
                    url.host_str().unwrap_or_default(),
                    url.port().unwrap_or(443),
                );
                then(&Effect::Host(&to.ok_or_else(|| unfit("HOST[:PORT]"))?))
            }
            ("exec", false) => then(&Effect::Run(object)),
            ("files", false) => then(&Effect::ReadProject(&path()?)),
            ("write", false) => then(&Effect::WriteProject(&path()?)),
            ("git-push", false) => then(&Effect::Push(object)),
            ("tool", false) => then(&Effect::Tool(object)),
            ("provider", false) => then(&Effect::Provider(object)),
            ("channel", false) => then(&Effect::Channel(object)),
            ("parameter", false) => then(&Effect::Parameter(object)),
            ("model-name", false) => then(&Effect::Model(object)),
            ("mcp", false) if object.starts_with("http") && object.contains("://") => {
                then(&Effect::Server(&origin(object)?))
            }
            ("mcp", false) => then(&Effect::ServerProgram(object)),
            ("autonomy", false) => then(&Effect::Autonomy(object.parse()?)),
            ("listen", false) => then(&Effect::Listen(object.parse::<Exposure>()?)),
            ("input-tokens", false) => {
                then(&Effect::Prompt(object.parse().map_err(|_| unfit("a number"))?))
            }
            _ => then(&Effect::Use(
                &name
                    .parse()
                    .map_err(|_| format!("`{name}` is not an action, as a denial names one"))?,
            )),
        })
    }
}
