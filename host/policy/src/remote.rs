//! Signed policies from an address, and the copy of each that this machine keeps. Nothing here uses
//! the network: the caller fetches, and [`PolicyStore::accept`] decides.

use std::path::{Path, PathBuf};

use cas_api::{Code, Error};
use cas_os::files;
use cas_signing::PolicyBundle;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toml::Spanned;

use crate::{
    File, Policy, PolicyStore, Rule, Sources, Standing,
    audit::Event,
    file::{Fault, RemoteSource},
};

pub const MAX_SIGNED_BYTES: usize = 8 << 20;
const FORMAT: u32 = 1;
const USUAL_MAX_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);
const USUAL_REFRESH: SignedDuration = SignedDuration::from_mins(5);
/// How far ahead of this machine's clock a signature may be. A later one would outrank its successors.
const SIGNER_CLOCK_SLACK: SignedDuration = SignedDuration::from_hours(24);
/// How far this machine's own clock may be set back before a copy's age counts as unknown.
const OWN_CLOCK_SLACK: SignedDuration = SignedDuration::from_hours(1);

/// The `[remote]` table of one policy file.
#[derive(Clone)]
pub struct Remote {
    pub url: String,
    /// How often to fetch it.
    pub refresh: SignedDuration,
    max_age: SignedDuration,
    /// The fingerprints of the keys that may sign it.
    keys: Vec<String>,
    standing: Standing,
    pub is_trial: bool,
    rule: Rule,
    /// The file that holds this machine's copy.
    pub(crate) path: PathBuf,
}

/// This machine's copy of a remote policy.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// The signed file. It is verified again whenever it is read.
    signed: Option<String>,
    /// When the address last served that very version.
    confirmed: Option<Timestamp>,
    /// Why the latest fetch has failed or was refused.
    problem: Option<String>,
}

#[derive(Serialize)]
pub struct RemoteStatus {
    pub url: String,
    pub trial: bool,
    /// When the policy was signed.
    pub version: Option<Timestamp>,
    pub confirmed: Option<Timestamp>,
    /// When cas stops working, unless it fetches the policy before.
    pub valid_until: Option<Timestamp>,
    pub problem: Option<String>,
}

struct Verified {
    bundle: PolicyBundle,
    version: Timestamp,
    expires: Option<Timestamp>,
}

impl RemoteSource {
    pub(crate) fn check(source: &Spanned<Self>) -> Result<(), Fault> {
        let Self { keys, max_age, refresh, .. } = source.get_ref();
        let max_age = max_age.map_or(USUAL_MAX_AGE, |it| it.0);
        let why = match refresh {
            _ if keys.is_empty() => "`remote.keys` needs at least one key",
            Some(refresh) if refresh.0 >= max_age => "`remote.refresh` must be less than `max-age`",
            _ => return Ok(()),
        };
        Err((source.span(), why.into()))
    }
}

impl Remote {
    pub(crate) fn of(file: &File, folder: &Path) -> Option<Self> {
        let table = file.body.remote.as_ref()?;
        let RemoteSource { url, keys, max_age, refresh } = table.get_ref();
        let max_age = max_age.map_or(USUAL_MAX_AGE, |it| it.0);
        // A user's file that names the same address must not be able to replace the system's copy.
        let key = Sha256::digest(format!("{:?} {}", file.standing, url.0));
        Some(Self {
            url: url.0.clone(),
            refresh: refresh.map_or(USUAL_REFRESH.min(max_age / 2), |it| it.0),
            max_age,
            keys: keys.iter().map(|key| key.0.clone()).collect(),
            standing: file.standing,
            is_trial: file.is_trial,
            rule: file.rule("remote", table),
            path: folder.join(format!("{}.json", hex::encode(&key[..8]))),
        })
    }

    /// Returns the address without its query, which may hold a token.
    pub fn name(&self) -> &str {
        self.url.split(['?', '#']).next().unwrap_or_default()
    }

    /// Reads the copy. A missing one has no bytes.
    pub(crate) fn read(&self) -> Vec<u8> {
        files::read(&self.path, 4 * MAX_SIGNED_BYTES).unwrap_or_default()
    }

    fn verify(&self, text: &str) -> Result<Verified, String> {
        let bundle = PolicyBundle::verify(text, |key| self.keys.contains(&key.fingerprint()));
        let bundle = bundle.map_err(|why| why.to_string())?;
        let time = |text: &String| text.parse().map_err(|_| format!("`{text:.40}` is not a time"));
        let expires = bundle.expires.as_ref().map(time).transpose()?;
        Ok(Verified { version: time(&bundle.signed)?, expires, bundle })
    }

    /// Parses a copy. One that is damaged, or whose key is no longer listed, counts as none.
    fn open(&self, bytes: &[u8]) -> (Stored, Option<Verified>) {
        let stored = serde_json::from_slice::<Stored>(bytes).ok().filter(|it| it.format == FORMAT);
        let stored = stored.unwrap_or(Stored { format: FORMAT, ..Stored::default() });
        let verified = stored.signed.as_ref().and_then(|text| self.verify(text).ok());
        (stored, verified)
    }

    fn valid_until(&self, stored: &Stored, verified: &Verified) -> Option<Timestamp> {
        let confirmed = stored.confirmed.filter(|it| *it < Timestamp::now() + OWN_CLOCK_SLACK)?;
        verified.expires.into_iter().chain(confirmed.checked_add(self.max_age).ok()).min()
    }

    pub fn status(&self) -> RemoteStatus {
        let (stored, verified) = self.open(&self.read());
        RemoteStatus {
            url: self.name().into(),
            trial: self.is_trial,
            version: verified.as_ref().map(|it| it.version),
            valid_until: verified.as_ref().and_then(|it| self.valid_until(&stored, it)),
            confirmed: stored.confirmed.filter(|_| verified.is_some()),
            problem: stored.problem,
        }
    }

    /// Returns the files of a copy and the time until which they are valid, or why cas must stop.
    pub(crate) fn load(
        &self,
        bytes: &[u8],
        sources: &Sources,
    ) -> Result<(Vec<File>, Timestamp), Error> {
        let ((stored, verified), now) = (self.open(bytes), Timestamp::now());
        let why = match verified.as_ref().map(|it| (it, self.valid_until(&stored, it))) {
            Some((verified, Some(until))) if now < until => {
                return Ok((self.files(verified, sources)?, until));
            }
            Some((Verified { expires: Some(end), .. }, _)) if *end <= now => {
                format!("expired at {end:.0}")
            }
            Some(_) => format!(
                "was last fetched at {:.0}, and its `max-age` is {:#}",
                stored.confirmed.unwrap_or_default(),
                self.max_age
            ),
            None => "has not been fetched yet".into(),
        };
        let why = format!("cas runs nothing, because the policy from {} {why}", self.name());
        let problem = stored.problem.map(|problem| format!("The last attempt: {problem}"));
        let error = problem.into_iter().fold(Error::refused(Code::Policy, why), Error::hint);
        let error = error
            .hint(format!("`cas policy refresh` tries again. {} names it.", self.rule.place()));
        Err(self.rule.remedy.iter().fold(error, Error::hint))
    }

    fn files(&self, verified: &Verified, sources: &Sources) -> Result<Vec<File>, Error> {
        let parse = |file: &cas_signing::PolicyText| {
            let path = format!("{}#{}", self.name(), file.name).into();
            let file = sources.parse((path, self.standing, file.text.clone()))?;
            file.check_signable()?;
            Ok(File { is_remote: true, is_trial: file.is_trial || self.is_trial, ..file })
        };
        verified.bundle.files.iter().map(parse).collect()
    }

    /// Fails unless `new` may take the place of `old`.
    fn check_succession(old: Option<&Verified>, new: &Verified) -> Result<(), String> {
        let (now, version) = (Timestamp::now(), new.version);
        Err(match old {
            _ if version > now + SIGNER_CLOCK_SLACK => {
                format!("it was signed at {version}, which is ahead of this machine's clock")
            }
            Some(old) if version < old.version => {
                format!("version {version} is older than {}, which this machine has", old.version)
            }
            Some(old) if version == old.version && new.bundle != old.bundle => {
                format!("it is not the version {version} that this machine has")
            }
            _ => match new.expires.filter(|end| *end <= now) {
                Some(end) => format!("it expired at {end:.0}"),
                None => return Ok(()),
            },
        })
    }
}

impl File {
    /// Fails if the file could not be part of a signed policy.
    pub fn check_signable(&self) -> Result<(), Error> {
        let nested = |table| Err(self.fault(table, "a signed policy cannot have a `[remote]`"));
        self.body.remote.as_ref().map_or(Ok(()), nested)
    }
}

impl PolicyStore {
    /// Keeps what was fetched from `remote` if it is signed, current and passes `check`, and returns whether
    /// it is new. Otherwise the copy stays as it is, with a note of the problem. The caller must keep
    /// other processes from doing this at the same time.
    pub fn accept(
        &self,
        remote: &Remote,
        fetched: Result<Vec<u8>, Error>,
        check: impl FnOnce(&Policy) -> Result<(), Error>,
    ) -> Result<bool, Error> {
        let (mut stored, old) = remote.open(&remote.read());
        let refused = |why: String| {
            Error::refused(
                Code::Policy,
                format!("the policy from {} is refused: {why}", remote.name()),
            )
        };
        let checked = fetched.and_then(|bytes| {
            let text = String::from_utf8_lossy(&bytes).into_owned();
            let new = remote.verify(&text).map_err(refused)?;
            Remote::check_succession(old.as_ref(), &new).map_err(refused)?;
            let usable = remote
                .files(&new, self.sources())
                .and_then(|files| self.with_files_of(remote, files));
            usable.and_then(|policy| check(&policy)).map_err(|error| refused(error.message))?;
            Ok((text, new.version))
        });
        let problem = checked.as_ref().err().map(|error| error.message.clone());
        let is_new_problem = std::mem::replace(&mut stored.problem, problem) != stored.problem;
        if let Ok((text, _)) = &checked {
            (stored.signed, stored.confirmed) = (Some(text.clone()), Some(Timestamp::now()));
        }
        let bytes = serde_json::to_vec(&stored).map_err(|cause| Error::failed(Code::Bug, cause))?;
        files::replace(&remote.path, &bytes, 0o600).map_err(|cause| {
            Error::failed(Code::File, format!("cannot write {}: {cause}", remote.path.display()))
        })?;

        let version = checked.as_ref().ok().map(|(_, version)| *version);
        let is_new = version.is_some() && version != old.map(|old| old.version);
        let is_refusal = checked.as_ref().is_err_and(|error| error.code == Code::Policy);
        if is_new || (is_refusal && is_new_problem) {
            let event =
                Event::Policy { url: remote.name(), version, refused: stored.problem.as_deref() };
            // A log that cannot be written must not keep a stricter policy out.
            let _ = self.record(&*self.last_policy()?, "cas", event);
        }
        checked.map(|_| is_new)
    }

    /// Returns the policy that would be in force if `remote` had these files.
    fn with_files_of(&self, remote: &Remote, own: Vec<File>) -> Result<Policy, Error> {
        let (sources, mut files) =
            (self.sources(), self.sources().parse_all(self.sources().read()?)?);
        let (mut is_whole, others) = (true, self.remotes()?);
        for other in others.iter().filter(|other| other.path != remote.path) {
            match other.load(&other.read(), sources) {
                Ok((more, _)) => files.extend(more),
                Err(_) => is_whole &= other.is_trial,
            }
        }
        files.extend(own);
        if is_whole { Policy::new(files) } else { Policy::partial(files) }
    }

    /// Returns the files of every copy that is kept, however old it is.
    pub(crate) fn kept_files(&self) -> Result<Vec<File>, Error> {
        let files =
            |remote: &Remote| remote.files(&remote.open(&remote.read()).1?, self.sources()).ok();
        Ok(self.remotes()?.iter().filter_map(files).flatten().collect())
    }
}
