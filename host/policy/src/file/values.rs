//! The types of policy values. Each is validated as it is parsed, so that a typo is an error and
//! not a rule that matches nothing.

use std::{
    cmp::Ordering,
    fmt,
    marker::PhantomData,
    path::{Component, Path, PathBuf},
    str::FromStr,
};

use cas_signing::{Digest, PublicKey, Right, check_publisher, check_variable, origins};
use cas_text::hosts::HostPattern;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use semver::{Version, VersionReq};
use serde::{Deserialize, Deserializer, de};
use url::Url;
use wildmatch::WildMatch;

use super::Standing;
use crate::{Exposure, disk};

const LONGEST_PERIOD_SECONDS: i64 = 3650 * 24 * 60 * 60;
const PROXY_SCHEMES: &[&str] = &["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

/// Implements `FromStr` and `Deserialize` for a value written as a string, which serde trims first.
macro_rules! written {
    ($type:ty, |$text:ident| $read:expr) => {
        impl FromStr for $type {
            type Err = String;

            fn from_str($text: &str) -> Result<Self, String> {
                $read
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_str(Written(PhantomData))
            }
        }
    };
}

/// Parses inside a serde visitor, so that an error points at the value and not at its whole list.
struct Written<T>(PhantomData<T>);

impl<T: FromStr<Err = String>> de::Visitor<'_> for Written<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.trim().parse().map_err(E::custom)
    }
}

#[derive(Debug)]
pub struct Release(pub Digest);

written!(Release, |text| text.to_lowercase().parse().map(Self));

/// The hosts that one entry lets commands connect to.
#[derive(Debug)]
pub struct Hosts(pub HostPattern);

written!(Hosts, |text| text.parse().map(Self));

/// A case-insensitive name pattern, in which `*` matches any characters.
#[derive(Debug)]
pub struct Glob(WildMatch);

written!(Glob, |text| {
    if text.is_empty() || text.contains(|c: char| c.is_whitespace() || c == ',') {
        return Err(format!("`{text}` is not one name"));
    }
    Ok(Self(WildMatch::new_case_insensitive(text)))
});

impl Glob {
    pub fn matches(&self, name: &str) -> bool {
        self.0.matches(name)
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A pattern of plugin or script names. It is compared and ordered by its source text.
#[derive(Debug)]
pub struct Names(pub String, pub Glob);

written!(Names, |text| {
    let is_word = |half: &str| check_publisher(&half.replace('*', "x").to_lowercase()).is_ok();
    match text.split_once('/') {
        Some((publisher, plugin)) if is_word(publisher) && is_word(plugin) => {}
        None if text == "*" || text.contains('.') => {}
        _ => return Err(format!("`{text}` is not PUBLISHER/PLUGIN, such as `acme/*`")),
    }
    Ok(Self(text.to_owned(), text.parse()?))
});

impl Ord for Names {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Names {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Names {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Names {}

/// A pattern of plugin releases: `NAMES` or `NAMES@VERSIONS`.
#[derive(Debug)]
pub struct Releases(pub Names, Option<VersionReq>);

written!(Releases, |text| {
    let (names, versions) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b.trim())));
    if names.contains('.') {
        return Err(format!("`{names}` is not a package; use `loose-scripts` for scripts"));
    }
    let versions = versions.map(|versions| {
        // Cargo's syntax lets a bare version match later ones, which no administrator would expect.
        let exactly = if versions.starts_with(|c: char| c.is_ascii_digit()) { "=" } else { "" };
        format!("{exactly}{versions}").parse().map_err(|why| format!("in `{text}`: {why}"))
    });
    Ok(Self(names.trim().parse()?, versions.transpose()?))
});

impl Releases {
    pub fn has(&self, name: &str, version: &Version) -> bool {
        self.0.1.matches(name) && self.1.as_ref().is_none_or(|wanted| wanted.matches(version))
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Publisher(pub String);

written!(Publisher, |text| match text {
    "cas" => Err("the publisher `cas` is only for the bundled plugins".into()),
    _ => check_publisher(text).map(|()| Self(text.to_owned())),
});

#[derive(Debug)]
pub struct WholeKey(pub PublicKey);

written!(WholeKey, |text| {
    // The error does not quote the text, which may be a private key.
    let advice = "give the text of KEY.pub, or ALGORITHM:HEX as `cas plugin keygen` and `verify --json` show it";
    text.parse().map(Self).map_err(|why| format!("a key: {why}; {advice}"))
});

/// A key's fingerprint. The policy may give either the fingerprint or the whole key.
#[derive(Debug, PartialEq)]
pub struct KeyId(pub String);

written!(KeyId, |text| match text.to_lowercase() {
    print if print.starts_with("sha256:") =>
        Ok(Self(format!("sha256:{}", print.parse::<Digest>()?))),
    _ => Ok(Self(text.parse::<WholeKey>()?.0.fingerprint())),
});

#[derive(Debug)]
pub struct Origins(pub String);

written!(Origins, |text| origins::pattern(text, origins::WEB).map(Self));

#[derive(Debug)]
pub struct Proxies(pub String);

written!(Proxies, |text| origins::pattern(text, PROXY_SCHEMES).map(Self));

/// A secret and where it may be sent: `VARIABLE@ORIGINS`, or `VARIABLE` for any origin.
#[derive(Debug)]
pub struct Binding(pub String, pub Option<Origins>);

written!(Binding, |text| {
    let (name, origin) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
    check_variable(name.trim())?;
    Ok(Self(name.trim().to_owned(), origin.map(str::parse).transpose()?))
});

impl Binding {
    pub fn allows(&self, name: &str, origin: &str) -> bool {
        self.0.eq_ignore_ascii_case(name)
            && self.1.as_ref().is_none_or(|it| origins::covers(&it.0, origin))
    }
}

/// A program's name, or an absolute path, which is then the only file run for that name.
#[derive(Debug)]
pub struct Program(pub PathBuf);

written!(Program, |text| {
    let is_name = !text.is_empty() && !text.contains(['/', '\\', ' ', ',']);
    if text.contains('*') || !(is_name || Path::new(text).is_absolute()) {
        return Err(format!("`{text}` is not a program's name or its absolute path"));
    }
    Ok(Self(text.into()))
});

impl Program {
    pub fn is_named(&self, name: &str) -> bool {
        let own = self.0.file_name().and_then(|own| own.to_str()).unwrap_or_default();
        own == name || own.strip_suffix(".exe") == Some(name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tabs {
    None,
    Read,
    Write,
}

written!(Tabs, |text| match &*text.to_lowercase() {
    "none" => Ok(Self::None),
    "read" => Ok(Self::Read),
    "write" => Ok(Self::Write),
    _ => Err(format!("`{text}` is not none, read or write")),
});

written!(Exposure, |text| (Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(text)))
    .ok_or_else(|| format!("`{text}` is not none, socket, loopback or network")));

/// A path that covers a folder and everything under it, or a single file.
#[derive(Debug)]
pub struct Folder(pub PathBuf);

written!(Folder, |text| {
    let path = Path::new(text);
    if !(path.is_absolute() || path.starts_with("~")) {
        Err(format!("`{text}` must be an absolute path, or start with `~/`"))
    } else if text.contains(['*', '$']) || path.components().any(|it| it == Component::ParentDir) {
        Err(format!("`{text}` must be a plain path, with no `*`, `$` or `..`"))
    } else {
        Ok(Self(path.into()))
    }
});

impl Folder {
    /// Expands `~` and resolves symlinks, so that the path can be compared with canonical paths.
    pub(super) fn anchor(
        &mut self,
        standing: Standing,
        home: &dyn Fn() -> Option<PathBuf>,
    ) -> Result<(), String> {
        if let Ok(rest) = self.0.strip_prefix("~") {
            self.0 = home().ok_or("this account has no home for `~` to stand for")?.join(rest);
        }
        self.0 = match standing {
            Standing::System => disk::resolve_for_root(&self.0),
            Standing::User => disk::resolve(&self.0),
        };
        Ok(())
    }
}

/// Where packages may come from.
#[derive(Debug)]
pub enum Registry {
    /// A URL prefix, which ends with `/`.
    Address(String),
    Folder(Folder),
}

written!(Registry, |text| match address(text) {
    Some(address) if !address.contains('*') => Ok(Self::Address(address)),
    _ => text.parse().map(Self::Folder).map_err(|_| {
        format!(
            "`{text}` is not oci://HOST[/PATH], https://HOST[/PATH] or a folder's absolute path"
        )
    }),
});

/// Normalizes a registry URL: removes any tag, digest or query, and ends it with `/`.
fn address(text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(|url| !url.authority().contains('@'))?;
    let path = match url.scheme() {
        "oci" => url.path().split([':', '@']).next()?,
        // A server may decode an escaped slash, and a `..` before it would then leave the prefix.
        "https" if !["%2f", "%5c"].iter().any(|it| text.to_lowercase().contains(it)) => url.path(),
        _ => return None,
    };
    let host = Some(url.authority().to_lowercase()).filter(|host| !host.is_empty())?;
    Some(format!("{}://{host}{}/", url.scheme(), path.trim_end_matches('/')))
}

impl Registry {
    pub(super) fn folder(&mut self) -> Option<&mut Folder> {
        if let Self::Folder(folder) = self { Some(folder) } else { None }
    }

    /// Whether `source` is inside this registry. A `source` that is a path must be canonical.
    pub fn has(&self, source: &str) -> bool {
        match self {
            Self::Address(start) => address(source).is_some_and(|it| it.starts_with(start)),
            Self::Folder(folder) => Path::new(source).starts_with(&folder.0),
        }
    }
}

/// A command prefix: the first words of a command line.
#[derive(Debug)]
pub struct Prefix(pub String);

written!(Prefix, |text| cas_text::commands::check_prefix(text).map(|()| Self(text.to_owned())));

/// A pattern of MCP servers: their origins, or the first words of their command lines.
#[derive(Debug)]
pub enum Servers {
    At(Origins),
    Started(Prefix),
}

written!(Servers, |text| {
    let is_origin = text.split_whitespace().next().is_some_and(|it| it.contains("://"));
    if is_origin { text.parse().map(Self::At) } else { text.parse().map(Self::Started) }
});

impl Servers {
    /// Whether the pattern matches `place`, which is an origin or a command line.
    pub fn has(&self, place: &str) -> bool {
        match self {
            Self::At(origins) => origins::covers(&origins.0, place),
            Self::Started(prefix) => cas_text::commands::is_covered(place, [&*prefix.0]),
        }
    }
}

/// An entry under `[grants]`: `all`, or a right as `cas plugin grant` accepts it.
#[derive(Debug)]
pub struct GrantWord(pub String);

written!(GrantWord, |text| {
    let (kind, object) = text.split_once(':').unwrap_or((text, ""));
    match (&*kind.to_lowercase(), object) {
        (kind, "") if kind == "all" || Right::kinds().contains(&kind) => Ok(Self(kind.to_owned())),
        (kind @ ("http" | "private"), _) => {
            Ok(Self(format!("{kind}:{}", origins::pattern(object, origins::WEB)?)))
        }
        ("workspaces" | "project", _) => {
            text.to_lowercase().parse::<Right>().map(|it| Self(it.to_string()))
        }
        (kind, _) if Right::kinds().contains(&kind) => {
            format!("{kind}:{object}").parse::<Right>().map(|it| Self(it.to_string()))
        }
        _ => Err(format!(
            "`{text}` is not `all` or a right; those start with {}",
            Right::kinds().join(", ")
        )),
    }
});

/// A length of time, such as `5m` or `7d`.
#[derive(Clone, Copy, Debug)]
pub struct Period(pub SignedDuration);

written!(Period, |text| {
    let span = text.to_lowercase().parse::<Span>();
    let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let length = length.ok().filter(|it| (1..=LONGEST_PERIOD_SECONDS).contains(&it.as_secs()));
    length
        .map(Self)
        .ok_or_else(|| format!("`{text}` is not a time from 1s to 3650d, such as 5m or 7d"))
});

/// An `http://` or `https://` address with no password in it.
#[derive(Debug)]
pub struct WebAddress(pub Url);

written!(WebAddress, |text| {
    let is_plain =
        |url: &Url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@');
    let url = Url::parse(text).ok().filter(is_plain);
    url.map(Self)
        .ok_or_else(|| "this is not an http:// or https:// address with no password in it".into())
});

/// Where a signed policy is published.
#[derive(Debug)]
pub struct PolicyAddress(pub String);

written!(PolicyAddress, |text| {
    let is_local = text.parse().is_ok_and(|WebAddress(url)| crate::is_loopback(&url));
    if is_local {
        Ok(Self(text.to_owned()))
    } else {
        text.parse().map(|PackageAddress(it)| Self(it))
    }
});

/// Where a package is published.
#[derive(Debug)]
pub struct PackageAddress(pub String);

written!(PackageAddress, |text| match address(text).is_some() || Path::new(text).is_absolute() {
    true => Ok(Self(text.to_owned())),
    false => Err("this is not an https:// or oci:// address, or a file's absolute path".into()),
});
