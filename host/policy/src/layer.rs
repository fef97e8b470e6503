//! The permission decision, as a pure function that reads no files and logs nothing.

use cas_signing::{Right, Rights, origins::covers};

use crate::{Effect, Policy, Rule, Subject};

/// A set of rights that an effect must stay within: a manifest, a script's declaration or a grant.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub rule: Rule,
    pub rights: Rights,
    /// Whether this is a grant. Other layers request rights, and `http-ask` requests every origin.
    pub is_grant: bool,
}

impl Layer {
    fn allows(&self, effect: &Effect) -> bool {
        let rights = &self.rights;
        let any_of = |folders: &[String], right: fn(String) -> Right| {
            folders.iter().any(|folder| rights.allows(&right(folder.clone())))
        };
        let requests_any_origin = || !self.is_grant && rights.allows(&Right::HttpAsk);
        match *effect {
            Effect::Http { origin, is_endpoint } => {
                (is_endpoint && rights.allows(&Right::Endpoint))
                    || requests_any_origin()
                    || rights.iter().any(|it| matches!(it, Right::Http(it) if covers(it, origin)))
            }
            Effect::AskFor(_) => rights.allows(&Right::HttpAsk),
            Effect::Private { origin, is_chosen } => {
                let fits = |it: &Right| matches!(it, Right::Private(it) if covers(it, origin));
                is_chosen || requests_any_origin() || rights.iter().any(fits)
            }
            Effect::Socket => false,
            Effect::Run(program) => rights.allows(&Right::Exec(program.into())),
            Effect::Read { folders, .. } => any_of(folders, Right::Files),
            Effect::Write { folders, .. } => any_of(folders, Right::Write),
            Effect::Secret { right, .. } | Effect::Use(right) => rights.allows(right),
            Effect::ReadProject(_) => rights.allows(&Right::ReadProject),
            Effect::WriteProject(_) => rights.allows(&Right::WriteProject),
            Effect::Command(_) => rights.allows(&Right::Shell),
            // The user chooses these, so only a policy can limit them.
            Effect::SecretFiles
            | Effect::Job
            | Effect::Push(_)
            | Effect::Import
            | Effect::Start(_)
            | Effect::Tool(_)
            | Effect::Autonomy(_)
            | Effect::Server(_)
            | Effect::ServerProgram(_)
            | Effect::Proxy(_)
            | Effect::Network
            | Effect::Host(_)
            | Effect::Unconfined
            | Effect::Build
            | Effect::Provider(_)
            | Effect::Channel(_)
            | Effect::Model(_)
            | Effect::Parameter(_)
            | Effect::Relay { .. }
            | Effect::Listen(_)
            | Effect::Share
            | Effect::Prompt(_) => true,
        }
    }
}

/// Allows the effect, or fails with a rule that forbids it. `layers[0]` must be the manifest. The
/// manifest is reported first, then the policy, then a grant: granting cannot override the policy.
pub fn decide(
    policy: &Policy,
    subject: &Subject,
    layers: &[Layer],
    effect: &Effect,
) -> Result<(), Rule> {
    let refuser = layers.iter().position(|layer| !layer.allows(effect));
    if refuser != Some(0) {
        policy.check(subject, effect)?;
    }
    refuser.map_or(Ok(()), |at| Err(layers[at].rule.clone()))
}
