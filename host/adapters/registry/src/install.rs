//! Installing plugins. All checks and questions come first, and then a single write of the index
//! installs the whole batch.

use std::path::Path;

use cas_api::{Code, Error};
use cas_policy::{Subject, audit::Event};
use cas_runtime::{Location, PluginCode, interfaces};
use cas_signing::{
    Digest, Inspection, Listing, PublicKey, Rights, Statements, Trust, VerifiedPackage, VerifyError,
};

use crate::{
    BUNDLED_PUBLISHER, ConsentPrompt, PluginSet, Source,
    consent::Consent,
    disk,
    index::{Index, Installed, Release, real_source},
    report::key_line,
    source::Fetched,
};

#[derive(Clone, Default)]
pub struct InstallOptions {
    /// Grants what the manifest requests without asking. It never trusts a key or grants a secret.
    pub yes: bool,
    pub allow_downgrade: bool,
    pub allow_key_change: bool,
    /// A plugin to disable, because the new one replaces it.
    pub replace: Option<String>,
    /// Whether cas installs it because a policy requires it.
    pub is_for_policy: bool,
}

/// A fetched package with a valid signature, whose key may not be trusted yet.
pub(crate) struct Candidate {
    pub source: Source,
    pub fetched: Fetched,
    pub found: Inspection,
    pub statements: Option<Statements>,
    /// The exact rights to grant, when installing from a lock file.
    pub rights: Option<Rights>,
    /// What an import holds, and what of it cannot work.
    notes: Vec<String>,
}

/// A package that the user has approved and that has been compiled.
pub(crate) struct Accepted {
    package: VerifiedPackage,
    release: Release,
    /// The digest of the installed release that this one replaces.
    after: Option<Digest>,
    new_key: Option<PublicKey>,
    statements: Option<Statements>,
    give: Rights,
    take: Rights,
    /// Rights not granted this time, even if an earlier release had them. A policy may grant them.
    lapse: Rights,
    /// Rights that a policy grants in advance.
    advance: Rights,
}

pub(crate) fn refused(error: impl std::fmt::Display) -> Error {
    Error::refused(Code::Signature, error)
}

impl PluginSet {
    /// Installs the package at `source`, which may also be the name of a plugin in an index.
    pub async fn install(
        &self,
        source: &str,
        options: &InstallOptions,
        person: &dyn ConsentPrompt,
    ) -> Result<String, Error> {
        let replaced = match &options.replace {
            Some(name) => Some(self.find(name).await?.name.clone()),
            None => None,
        };
        replaced.iter().try_for_each(|name| self.registry.check_optional(name, "replace"))?;
        let options = InstallOptions { replace: replaced.clone(), ..options.clone() };
        let accepted = self.accept_source(source, &options, person).await?;
        let name = accepted.release.manifest.name.clone();
        let replaced = replaced.filter(|replaced| replaced != name.as_str());
        let mut report = self.commit(vec![accepted])?;
        if let Some(replaced) = replaced {
            if !self.is_disabled(&replaced) {
                self.registry.note_replacement(name.as_str(), &replaced)?;
            }
            self.registry.switch(&replaced, false)?;
            report += &format!("\ndisabled {replaced}");
        }
        if self.is_disabled(name.as_str()) {
            report += &format!("\nIt is disabled; `cas plugin enable {name}` turns it on.");
        }
        Ok(report)
    }

    /// Fetches and checks a package, and asks for consent. It installs nothing.
    pub(crate) async fn accept_source(
        &self,
        text: &str,
        options: &InstallOptions,
        person: &dyn ConsentPrompt,
    ) -> Result<Accepted, Error> {
        let source = Source::parse(text)?;
        let may_be_a_name =
            matches!(&source, Source::Path(path) if !path.is_file() && path.extension().is_none());
        let mut candidate = match if may_be_a_name { self.listed(text).await? } else { None } {
            Some(listing) => self.listed_candidate(listing).await?,
            None if may_be_a_name && !Path::new(text).exists() => {
                let why =
                    format!("there is no file {text}, and no index has a plugin of that name");
                return Err(Error::usage(Code::File, why)
                    .hint("`cas plugin search WORDS` looks in your indexes."));
            }
            None => self.candidate(source).await?,
        };
        let name = candidate.found.manifest.name.clone();
        candidate.statements =
            self.apply_statements(&candidate.source, name.publisher(), person).await?;
        let mut trust = self.registry.index()?.trust(&self.policy);
        self.accept(candidate, &mut trust, options, person).await
    }

    /// Fetches what an index lists, and checks that it is that.
    pub(crate) async fn listed_candidate(&self, listing: Listing) -> Result<Candidate, Error> {
        let candidate = self.candidate(Source::parse(&listing.source)?).await?;
        let Inspection { manifest, digest, .. } = &candidate.found;
        if manifest.name != listing.name || listing.digest.is_some_and(|it| it != *digest) {
            let why = format!(
                "{} is not the release of {} that the index lists",
                candidate.source, listing.name
            );
            return Err(self.log_refusal(
                listing.name.as_str(),
                &candidate.source,
                Error::refused(Code::Package, why),
            ));
        }
        Ok(candidate)
    }

    fn log_refusal(&self, plugin: &str, source: &Source, mut error: Error) -> Error {
        let (whole, plain) = (source.to_string(), real_source(&source.to_string()));
        error.message = error.message.replace(&whole, &plain);
        self.registry.guard().refuse_package(plugin, plain, error)
    }

    pub(crate) async fn candidate(&self, source: Source) -> Result<Candidate, Error> {
        let read = self.read_candidate(source.clone()).await;
        read.map_err(|error| self.log_refusal("cas", &source, error))
    }

    async fn read_candidate(&self, source: Source) -> Result<Candidate, Error> {
        let (fetched, notes) = match &source {
            Source::Import(import) => self.import_for_install(import).await?,
            _ => (source.fetch(&self.registry).await?, Vec::new()),
        };
        let found = cas_signing::inspect(&fetched.bytes)
            .map_err(|error| Error::refused(Code::Package, format!("{source}: {error}")))?;
        let sign_it = "Its publisher signs it with `cas plugin sign`.";
        found.author().map_err(|error| match error {
            VerifyError::Unsigned(_) => refused(error).hint(sign_it),
            _ => refused(error),
        })?;
        if found.manifest.name.publisher() == BUNDLED_PUBLISHER {
            let why =
                format!("the publisher `{BUNDLED_PUBLISHER}` is only for the bundled plugins");
            let hint = "Give it a name of your own, and install it with --replace.";
            return Err(refused(why).hint(hint));
        }
        interfaces::check(&found.manifest, &found.interfaces)?;
        Ok(Candidate { source, fetched, found, statements: None, rights: None, notes })
    }

    /// Checks a candidate and asks for consent. A newly trusted key is added only to `trust`.
    pub(crate) async fn accept(
        &self,
        candidate: Candidate,
        trust: &mut Trust,
        options: &InstallOptions,
        person: &dyn ConsentPrompt,
    ) -> Result<Accepted, Error> {
        let (name, source) = (candidate.found.manifest.name.clone(), candidate.source.clone());
        let weighed = self.review_candidate(candidate, trust, options, person).await;
        weighed.map_err(|error| self.log_refusal(name.as_str(), &source, error))
    }

    async fn review_candidate(
        &self,
        Candidate { source, fetched, found, statements, rights, notes }: Candidate,
        trust: &mut Trust,
        options: &InstallOptions,
        person: &dyn ConsentPrompt,
    ) -> Result<Accepted, Error> {
        let name = found.manifest.name.clone();
        let mut package = Release::found(&found, source.to_string()).package(Some(trust));
        if package.trusted.is_empty() {
            // Check the policy against the key that the user would be asked to trust.
            package.trusted.extend(found.signers.first().cloned());
        }
        self.admit(package.clone())?;
        let subject = Subject::Package(package.into());
        let new_key = decide_on_key(trust, &found, options, person)?;
        if let Some(key) = &new_key {
            trust.bind(name.publisher(), key.clone());
            // Ignore errors: statements that this key did not sign do not concern the user.
            statements.iter().for_each(|statements| drop(trust.apply(statements)));
        }
        let package = trust.verify(fetched.bytes.into()).map_err(refused)?;
        let release = Release::new(&package, source.to_string(), fetched.pinned);
        self.registry.revoked_by_indexes()?.check(&release, trust, &self.policy)?;
        let old = self.index.plugins.get(&name).map(|installed| &installed.current);
        let is_provided =
            self.policy.requirements().any(|it| it.name() == name.as_str() && it.source.is_some());
        let is_the_user_s_pick = match old {
            Some(old) if old.digest == release.digest && old.source == release.source => false,
            Some(old) => is_provided || release.manifest.version < old.manifest.version,
            None => is_provided,
        };
        if is_the_user_s_pick && !options.is_for_policy {
            self.registry.check_optional(name.as_str(), "choose the release of")?;
        }
        if let Some(old) = old {
            // If the policy lists the new key, the administrator has already approved the change.
            let is_lent = self.policy.keys().any(|it| it == (name.publisher(), package.signer()));
            let allow_key_change = options.allow_key_change || is_lent;
            let options = InstallOptions { allow_key_change, ..options.clone() };
            check_succession(trust, old, &release, &options)?;
        }

        let manifest = package.manifest();
        let (version, signer) = (&manifest.version, key_line(package.signer()));
        person.tell(&format!("{name} {version}: {}\nsigned with {signer}", manifest.description));
        notes.iter().for_each(|note| person.tell(note));
        let requested = manifest.rights();
        // The grant may also hold rights of older releases, so keep only the current release's.
        let known = old.map(|old| old.manifest.rights()).unwrap_or_default();
        let held = known.within(&self.index.granted(name.as_str(), Rights::default()));
        let (more, take) = match &rights {
            Some(locked) => (requested.within(locked).beyond(&held), requested.beyond(locked)),
            None => (requested.beyond(&known), Rights::default()),
        };
        let own: Vec<_> = [name.as_str()].into_iter().chain(options.replace.as_deref()).collect();
        let (yielded, clashes) = self.clashes(&own, &more).await;
        clashes.iter().for_each(|clash| person.tell(clash));
        let all = requested.beyond(&yielded);
        self.withheld(&subject, &all).iter().for_each(|line| person.tell(line));
        let advance = self.policy.grant(name.as_str(), &requested);
        let consent =
            Consent { name: name.as_str(), all: &all, yes: options.yes, advance: advance.as_ref() };
        let mut give = consent.obtain(&more.beyond(&yielded), person)?;
        let taken = take.iter().filter(|right| !(right.is_explicit() && held.allows(right)));
        let mut take: Rights = taken.cloned().collect();
        take.extend(yielded.iter().cloned());
        let advance = advance.unwrap_or_default().beyond(&yielded);
        // Grant command names for good, or a policy change would send the commands to the model.
        give.extend(advance.within(&more).named("command"));
        let lapse = more.beyond(&give);
        // A smaller amount in a lock file replaces a larger one that is already granted.
        let locked = rights.unwrap_or_default();
        give.extend(locked.iter().filter(|it| held.allows(it)).cloned());

        let bytes = Location::Memory(package.bytes().to_vec().into());
        let trusted = trust.only(name.publisher());
        PluginCode::new(self.registry.runtime(), bytes, manifest.clone(), trusted).load().await?;
        let after = old.map(|old| old.digest);
        Ok(Accepted { package, release, after, new_key, statements, give, take, lapse, advance })
    }

    pub(crate) fn commit(&self, batch: Vec<Accepted>) -> Result<String, Error> {
        self.registry.edit(|index| {
            let reports = batch.into_iter().map(|accepted| self.put(index, accepted));
            Ok(reports.collect::<Result<Vec<_>, _>>()?.join("\n"))
        })
    }

    fn put(&self, index: &mut Index, accepted: Accepted) -> Result<String, Error> {
        let Accepted { package, release, after, new_key, statements, give, take, lapse, advance } =
            accepted;
        let (name, version) = (release.manifest.name.clone(), release.manifest.version.clone());
        let old = index.plugins.remove(&name);
        if old.as_ref().map(|old| old.current.digest) != after {
            let why = format!("another process has changed {name} meanwhile");
            return Err(Error::failed(Code::Index, why).hint("Try again."));
        }
        if let Some(key) = new_key {
            index.publishers.bind(name.publisher(), key);
            statements.iter().for_each(|it| drop(index.apply_statements(it, &self.policy)));
        }
        let trust = index.trust(&*self.registry.guard().policy()?);
        release.check_trusted(&trust)?;
        disk::write_over(&self.registry.package_file(release.digest), package.bytes())?;

        if !advance.is_empty() {
            let event = Event::Grant { rights: &advance, advance: true };
            self.registry.record(name.as_str(), event)?;
        }
        let grant = index.grant(name.as_str());
        lapse.iter().for_each(|right| grant.granted.remove(right));
        take.iter().for_each(|right| grant.take(right.clone()));
        give.iter().for_each(|right| grant.give(right.clone()));
        let (previous, report) = match old {
            None => (None, format!("installed {name} {version}")),
            Some(old) if old.current.digest == release.digest => {
                let is_same = release.signers.iter().all(|key| old.current.signers.contains(key));
                let state = if is_same { "is up to date" } else { "has a new signature" };
                (old.previous, format!("{name} {version} {state}"))
            }
            Some(Installed { current, .. }) => {
                let (to, from) = (release.label(&current), current.label(&release));
                (Some(current), format!("installed {name} {to} in place of {from}"))
            }
        };
        index.plugins.insert(name, Installed { current: release.into(), previous });
        Ok(report)
    }
}

/// Asks the user to trust the package's key and returns it. Returns `None` if already trusted.
fn decide_on_key(
    trust: &Trust,
    found: &Inspection,
    options: &InstallOptions,
    person: &dyn ConsentPrompt,
) -> Result<Option<PublicKey>, Error> {
    let (name, key) = (&found.manifest.name, found.author().map_err(refused)?);
    let untrusted = match trust.check(&found.manifest, found.digest, &found.signers) {
        Ok(_) => return Ok(None),
        Err(error @ VerifyError::Untrusted(_)) => error,
        Err(revoked) => return Err(refused(revoked)),
    };
    let (publisher, line) = (name.publisher(), key_line(key));
    let advice = format!(
        "Anybody can put that name on a package. Check the fingerprint with {publisher}, then: \
         cas plugin trust {publisher} KEY.pub"
    );
    let known = trust.publisher(publisher);
    let known = known.is_some_and(|it| it.sequence > 0 || !it.keys.is_empty());
    if known && !options.allow_key_change {
        let why = format!("the key has changed: {untrusted}\nIt is signed with {line}");
        let flag = "A plugin that is installed also needs --allow-key-change.";
        return Err(refused(why).hint(advice).hint(flag));
    }
    let standing = if known { "a key that is new for" } else { "an unknown publisher," };
    let shown = format!("{name} is signed by {standing} `{publisher}`:\n  {line}");
    let question = format!(
        "{shown}\nAnybody can put that name on a package, so check the fingerprint with them.\n\
         Trust this key for all of `{publisher}`'s plugins?"
    );
    match if options.yes { None } else { person.confirm(&question) } {
        Some(true) => Ok(Some(key.clone())),
        Some(false) => Err(refused(untrusted)),
        None => Err(refused(format!("{shown}\nand that key is not trusted")).hint(advice)),
    }
}

fn check_succession(
    trust: &Trust,
    old: &Release,
    new: &Release,
    options: &InstallOptions,
) -> Result<(), Error> {
    let (name, from, to) = (&new.manifest.name, &old.manifest.version, &new.manifest.version);
    // One key signs all of a user's imports, so only the source tells their authors apart.
    if let [Ok(Source::Import(was)), Ok(Source::Import(is))] =
        [old, new].map(|it| Source::parse(&it.source))
        && was.location != is.location
    {
        let why = format!(
            "you have {name} from {}, and this one would get its rights and its data",
            real_source(&was.location)
        );
        let hint = format!(
            "Run `cas plugin remove {name}` first. If it has only moved, pass --allow-key-change."
        );
        return options
            .allow_key_change
            .then_some(())
            .ok_or_else(|| Error::refused(Code::Signature, why).hint(hint));
    }
    if to.cmp_precedence(from).is_lt() && !options.allow_downgrade {
        let why = format!("{name} {to} would be a downgrade from {from}");
        let hint = "--allow-downgrade installs it anyway.";
        return Err(Error::refused(Code::Downgrade, why).hint(hint));
    }
    // Only a statement can retire or revoke a key, so such a key change is the publisher's own.
    let publisher = trust.publisher(name.publisher());
    let is_ended = |key: &PublicKey| {
        publisher.is_some_and(|it| it.retired_keys.contains(key) || it.revoked_keys.contains(key))
    };
    let goes_on = |key: &PublicKey| new.signers.contains(key) || is_ended(key);
    if old.signers.first().is_some_and(goes_on) || options.allow_key_change {
        return Ok(());
    }
    let [was, is] = [old, new].map(|it| it.signers.first().map(key_line).unwrap_or_default());
    let why = format!("the key of {name} has changed\n  from {was}\n  to   {is}");
    Err(refused(why).hint("--allow-key-change installs it anyway."))
}
