//! Trusting publishers' keys, and applying their statements.

use cas_api::{Code, Error};
use cas_signing::{PublicKey, StatementError, Statements, check_publisher};

use crate::{
    BUNDLED_PUBLISHER, ConsentPrompt, PluginRegistry, PluginSet, Source, install::refused,
    report::key_line,
};

impl PluginRegistry {
    pub fn trust(&self, publisher: &str, key: PublicKey) -> Result<String, Error> {
        check_publisher(publisher).map_err(|why| Error::usage(Code::Publisher, why))?;
        if publisher == BUNDLED_PUBLISHER {
            return Err(refused(format!("`{publisher}` is only for the bundled plugins")));
        }
        let (line, policy) = (key_line(&key), self.guard().policy()?);
        policy.admit_key(publisher, &key).map_err(|denial| self.guard().deny(&policy, denial))?;
        self.edit(|index| match index.publishers.bind(publisher, key) {
            true => Ok(format!("trusted for {publisher}: {line}")),
            false => Err(refused(format!("{publisher} has revoked this key")).hint(format!(
                "If a stolen key did that: cas plugin untrust {publisher} --forget-revocations"
            ))),
        })
    }

    pub fn distrust(&self, publisher: &str, forget_revocations: bool) -> Result<String, Error> {
        let is_lent = self.guard().policy()?.keys().any(|(name, _)| name == publisher);
        let still = format!("the policy trusts `{publisher}`; `cas plugin disable` stops a plugin");
        self.edit(|index| {
            let why = if is_lent { still.clone() } else { format!("`{publisher}` is not trusted") };
            let unknown = || Error::usage(Code::Publisher, why);
            index.publishers.publisher(publisher).ok_or_else(unknown)?;
            index.publishers.unbind(publisher);
            if forget_revocations {
                index.publishers.forget(publisher);
            }
            if is_lent {
                return Ok(format!("your own keys for it are forgotten, but {still}"));
            }
            Ok(format!("no key is trusted for {publisher} now, and its plugins do not run"))
        })
    }

    /// Applies statements, and reports the plugins that they stop. `None` means nothing was new.
    pub fn apply(&self, statements: &Statements) -> Result<Option<String>, Error> {
        let policy = self.guard().policy()?;
        if !self.index()?.apply_statements(statements, &policy).map_err(refused)? {
            return Ok(None);
        }
        self.edit(|index| {
            index.apply_statements(statements, &policy).map_err(refused)?;
            let (publisher, trust) = (statements.publisher(), index.trust(&policy));
            let sequence = index.publishers.publisher(publisher).map_or(0, |known| known.sequence);
            let own = index.plugins.iter().filter(|(name, _)| name.publisher() == publisher);
            let stopped =
                own.filter_map(|(_, installed)| installed.current.check_trusted(&trust).err());
            let stopped: String = stopped.map(|why| format!("\nstopped: {why}")).collect();
            Ok(Some(format!("statement {sequence} of {publisher} is in force{stopped}")))
        })
    }
}

impl PluginSet {
    /// Fetches the statements published beside a package, and applies them if the publisher is
    /// known. Statements are optional, so a failure to fetch or verify them is only a warning.
    pub(crate) async fn apply_statements(
        &self,
        source: &Source,
        publisher: &str,
        person: &dyn ConsentPrompt,
    ) -> Result<Option<Statements>, Error> {
        let ignored = |why: String| {
            person.tell(&format!("The statements of {publisher} were not used: {why}"))
        };
        let found = source.statements_of(publisher).statements(&self.registry).await;
        let found = found.map_err(|error| ignored(error.message)).ok().flatten();
        let Some(statements) = found.filter(|it| it.publisher() == publisher) else {
            return Ok(None);
        };
        match self.registry.index()?.apply_statements(&statements, &self.policy) {
            Ok(_) => self.registry.apply(&statements)?.iter().for_each(|it| person.tell(it)),
            Err(StatementError::Untrusted(..)) if self.trust().publisher(publisher).is_none() => {}
            Err(error) => ignored(error.to_string()),
        }
        Ok(Some(statements))
    }
}
