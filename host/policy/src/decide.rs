//! The decision itself. It reads nothing and records nothing.

use std::{fmt, path::Path};

use cas_signing::{Right, Rights};
use url::Origin;

#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    /// For the message that names who refused.
    pub name: String,
    pub rights: Rights,
    /// How the layer can be widened.
    pub remedy: Option<String>,
}

impl Layer {
    pub fn new(name: &str, rights: Rights) -> Self {
        Self { name: name.to_owned(), rights, remedy: None }
    }
}

pub enum Effect<'a> {
    /// `endpoint` is the provider address that the user configured for this call.
    Http {
        origin: &'a Origin,
        endpoint: Option<&'a Origin>,
    },
    /// Whichever of `programs` is installed. The network is the user's to give, not the plugin's.
    Run {
        programs: &'a [String],
        network: bool,
    },
    /// `folders` are those of the manifest that hold the real `path`.
    Read {
        path: &'a Path,
        folders: &'a [String],
    },
    Use(&'a Right),
}

impl fmt::Display for Effect<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http { origin, .. } => write!(f, "connect to {}", origin.ascii_serialization()),
            Self::Run { programs, network } => {
                write!(f, "run {}", programs.join(" or "))?;
                f.write_str(if *network { " with the network" } else { "" })
            }
            Self::Read { path, .. } => write!(f, "read {}", path.display()),
            Self::Use(Right::ReadTabs) => f.write_str("read tabs"),
            Self::Use(Right::WriteTabs) => f.write_str("change tabs"),
            Self::Use(Right::Model(tokens)) => write!(f, "spend {tokens} tokens on the model"),
            Self::Use(Right::State(_)) => f.write_str("keep state"),
            Self::Use(right) => write!(f, "use {right}"),
        }
    }
}

/// Fails with the first layer that does not allow the effect.
pub fn decide<'l>(layers: &'l [Layer], effect: &Effect) -> Result<(), &'l Layer> {
    let allows = |rights: &Rights| match *effect {
        Effect::Http { origin, endpoint } => {
            (endpoint == Some(origin) && rights.allows(&Right::Endpoint))
                || rights.allows(&Right::Http(origin.ascii_serialization()))
        }
        Effect::Run { programs, .. } => {
            programs.iter().all(|program| rights.allows(&Right::Exec(program.clone())))
        }
        Effect::Read { folders, .. } => {
            folders.iter().any(|folder| rights.allows(&Right::Files(folder.clone())))
        }
        Effect::Use(right) => rights.allows(right),
    };
    layers.iter().find(|layer| !allows(&layer.rights)).map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use cas_signing::Capabilities;
    use url::Url;

    use super::*;

    fn layer(name: &'static str, http: &[&str], endpoint: bool) -> Layer {
        let http = http.iter().map(|url| url.parse().unwrap()).collect();
        Layer::new(name, Capabilities { http, endpoint, ..Capabilities::default() }.rights())
    }

    #[test]
    fn an_origin_must_match_in_every_layer_by_scheme_host_and_port() {
        let layers = [
            layer("manifest", &["https://a.example", "https://b.example"], true),
            layer("grant", &["https://a.example"], true),
        ];
        let endpoint = Url::parse("http://127.0.0.1:11434").unwrap().origin();
        for (url, refuser) in [
            ("https://A.example:443/path", None),
            ("http://127.0.0.1:11434/api", None),
            ("https://b.example", Some("grant")),
            ("http://a.example", Some("manifest")),
            ("https://a.example:444", Some("manifest")),
            ("https://a.example@c.example", Some("manifest")),
            ("http://127.0.0.1:11435", Some("manifest")),
        ] {
            let origin = &Url::parse(url).unwrap().origin();
            let decision = decide(&layers, &Effect::Http { origin, endpoint: Some(&endpoint) });
            assert_eq!(decision.err().map(|layer| &*layer.name), refuser, "{url}");
        }
    }

    #[test]
    fn no_right_is_there_by_default() {
        let nothing = [layer("manifest", &[], false)];
        let origin = &Url::parse("https://a.example").unwrap().origin();
        assert!(decide(&nothing, &Effect::Http { origin, endpoint: Some(origin) }).is_err());
        assert!(
            decide(&nothing, &Effect::Run { programs: &["sh".into()], network: false }).is_err()
        );
    }
}
