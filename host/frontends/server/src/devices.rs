//! The devices that the user has paired, each with a token of its own. Only hashes are stored.

use std::{fs::File, io, path::PathBuf, str::FromStr};

use cas_api::{Action, CleanText, Code, Error, GoalAction};
use cas_grpc::local::Folder;
use cas_os::files;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::random_hex;

const FORMAT: u32 = 1;
const MAX_BYTES: usize = 4 << 20;
const MOST_DEVICES: usize = 1000;
const NAME_CHARS: usize = 60;
const CODE_LIFETIME: SignedDuration = SignedDuration::from_mins(10);
/// A device's last use is written at most this often.
const SEEN_PRECISION: SignedDuration = SignedDuration::from_mins(10);

/// What a client may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    /// Reading, answering questions and stopping work.
    Approve,
    Full,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Device {
    pub id: String,
    /// It is empty until a device that the user has not named has named itself.
    pub name: String,
    pub access: Access,
    /// When the device got its token. Until then, `secret` is that of its pairing code.
    pub paired: Option<Timestamp>,
    /// When it was last used, or when its code was made.
    pub seen: Timestamp,
    /// The SHA-256 of its token or its code.
    secret: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    devices: Vec<Device>,
}

pub struct Devices(pub(crate) PathBuf);

impl FromStr for Access {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let all = [Self::Read, Self::Approve, Self::Full];
        all.into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(text))
            .ok_or("it must be read, approve or full")
    }
}

impl Access {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Approve => "approve",
            Self::Full => "full",
        }
    }

    pub(crate) fn allows(self, action: &Action) -> bool {
        // These two change nothing themselves, but pass the client's text to plugins.
        let reads =
            action.only_reads() && !matches!(action, Action::Route(_) | Action::Complete { .. });
        // A revision would write any text to a file, and a withdrawal would delete the user's words.
        let answers = matches!(
            action,
            Action::Answer { revision: None, .. }
                | Action::Goal(GoalAction::Answer { .. })
                | Action::Cancel
        );
        self == Self::Full || reads || (self == Self::Approve && answers)
    }

    pub(crate) fn refusal(self) -> Error {
        let allowed = if self == Self::Read { "read" } else { "read and approve" };
        Error::refused(Code::Denied, format!("this device may only {allowed}"))
            .hint("`cas pair` pairs it again with more access.")
    }
}

fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

fn clean(name: &str) -> String {
    let words = Vec::from_iter(CleanText::stripped(name).split_whitespace().map(str::to_owned));
    words.join(" ").chars().take(NAME_CHARS).collect()
}

impl Devices {
    pub fn of(folder: &Folder) -> Self {
        Self(folder.token_file().with_file_name("devices.json"))
    }

    /// Lists the devices, and the pairing codes that are still valid.
    pub fn list(&self) -> Result<Vec<Device>, Error> {
        let bad = |why: String| Error::failed(Code::File, format!("{}: {why}", self.0.display()));
        let bytes = match files::read(&self.0, MAX_BYTES) {
            Err(missing) if missing.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.map_err(|cause| bad(cause.to_string()))?,
        };
        let Stored { format, mut devices } =
            serde_json::from_slice(&bytes).map_err(|cause| bad(cause.to_string()))?;
        if format != FORMAT {
            return Err(bad(format!("it has format {format}; update cas")));
        }
        devices.retain(|it| {
            it.paired.is_some() || Timestamp::now().duration_since(it.seen).abs() < CODE_LIFETIME
        });
        Ok(devices)
    }

    fn edit<T>(
        &self,
        change: impl FnOnce(&mut Vec<Device>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let failed = |cause| {
            Error::failed(Code::File, format!("cannot write {}: {cause}", self.0.display()))
        };
        let lock = File::create(self.0.with_extension("lock")).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let mut devices = self.list()?;
        let value = change(&mut devices)?;
        let bytes = serde_json::to_vec(&Stored { format: FORMAT, devices })
            .map_err(|it| failed(it.into()))?;
        files::replace(&self.0, &bytes, 0o600).map(|()| value).map_err(failed)
    }

    /// Returns a new pairing code, which works once.
    pub fn invite(&self, name: &str, access: Access) -> Result<String, Error> {
        let (code, id) = (random_hex()?[..32].to_owned(), random_hex()?[..8].to_owned());
        let device = Device {
            id,
            name: clean(name),
            access,
            paired: None,
            seen: Timestamp::now(),
            secret: hash(&code),
        };
        self.edit(|all| {
            Code::Limit.require(
                all.len() < MOST_DEVICES,
                format!("{MOST_DEVICES} devices are paired already"),
            )?;
            all.push(device);
            Ok(code)
        })
    }

    /// Returns the device whose token or pairing code this is.
    pub(crate) fn find(&self, secret: &str) -> Result<Option<Device>, Error> {
        // The time that comparing hashes takes says nothing about the secret.
        let wanted = hash(secret);
        let Some(device) = self.list()?.into_iter().find(|it| it.secret == wanted) else {
            return Ok(None);
        };
        let now = Timestamp::now();
        if device.paired.is_some() && now.duration_since(device.seen) > SEEN_PRECISION {
            let _ = self.edit(|all| {
                Ok(all.iter_mut().find(|it| it.id == device.id).map(|it| it.seen = now))
            });
        }
        Ok(Some(device))
    }

    /// Exchanges a pairing code for a token, once `log` has recorded that.
    pub(crate) fn pair(
        &self,
        id: &str,
        own_name: &str,
        log: impl FnOnce(&Device) -> Result<(), Error>,
    ) -> Result<String, Error> {
        let token = random_hex()?;
        self.edit(|all| {
            let used =
                || Error::refused(Code::Denied, "this pairing code has been used, or has expired");
            let device =
                all.iter_mut().find(|it| it.id == id && it.paired.is_none()).ok_or_else(used)?;
            let names = [device.name.clone(), clean(own_name), "device".into()];
            device.name = names.into_iter().find(|it| !it.is_empty()).unwrap_or_default();
            (device.secret, device.paired, device.seen) =
                (hash(&token), Some(Timestamp::now()), Timestamp::now());
            log(device).map(|()| token)
        })
    }

    /// Revokes the device or the code with this ID or name.
    pub fn revoke(&self, name: &str) -> Result<Device, Error> {
        let is_it = |it: &Device| {
            [&it.id, &it.name]
                .iter()
                .any(|own| !own.is_empty() && own.eq_ignore_ascii_case(name.trim()))
        };
        let found = Vec::from_iter(self.list()?.into_iter().filter(is_it));
        match &found[..] {
            [] => Err(Error::usage(Code::Usage, format!("there is no device `{name}`"))
                .hint("`cas devices` lists them.")),
            [one] => self.edit(|all| {
                all.retain(|it| it.id != one.id);
                Ok(one.clone())
            }),
            several => {
                let ids = Vec::from_iter(several.iter().map(|it| &*it.id)).join(" or ");
                Err(Error::usage(
                    Code::Usage,
                    format!("several devices are called `{name}`, so give the ID: {ids}"),
                ))
            }
        }
    }
}
