//! The decision itself. It reads nothing and records nothing.

use cas_signing::{Right, Rights, origins::covers};

use crate::{Effect, Policy, Rule, Subject};

/// A manifest, a script's declaration or a grant.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub rule: Rule,
    pub rights: Rights,
    /// Any other layer only asks for rights, and with `http-ask` it asks for every origin.
    pub is_grant: bool,
}

impl Layer {
    fn allows(&self, effect: &Effect) -> bool {
        let rights = &self.rights;
        let any_of = |folders: &[String], right: fn(String) -> Right| {
            folders.iter().any(|folder| rights.allows(&right(folder.clone())))
        };
        match *effect {
            Effect::Http { origin, is_endpoint } => {
                (is_endpoint && rights.allows(&Right::Endpoint))
                    || (!self.is_grant && rights.allows(&Right::HttpAsk))
                    || rights.iter().any(|it| matches!(it, Right::Http(it) if covers(it, origin)))
            }
            Effect::AskFor(_) => rights.allows(&Right::HttpAsk),
            Effect::Private { origin, is_chosen } => {
                is_chosen
                    || (!self.is_grant && rights.allows(&Right::HttpAsk))
                    || rights
                        .iter()
                        .any(|it| matches!(it, Right::Private(it) if covers(it, origin)))
            }
            Effect::Socket => false,
            Effect::Run(program) => rights.allows(&Right::Exec(program.into())),
            Effect::Read { folders, .. } => any_of(folders, Right::Files),
            Effect::Write { folders, .. } => any_of(folders, Right::Write),
            Effect::Secret { right, .. } | Effect::Use(right) => rights.allows(right),
            Effect::ReadProject(_) => rights.allows(&Right::ReadProject),
            Effect::WriteProject(_) => rights.allows(&Right::WriteProject),
            Effect::Command(_) => rights.allows(&Right::Shell),
            // These are the user's choices, which only a policy limits.
            Effect::SecretFiles
            | Effect::Start(_)
            | Effect::Tool(_)
            | Effect::Autonomy(_)
            | Effect::Server(_)
            | Effect::ServerProgram(_)
            | Effect::Proxy(_)
            | Effect::Network
            | Effect::Unconfined
            | Effect::Build
            | Effect::Provider(_)
            | Effect::Channel(_)
            | Effect::Model(_)
            | Effect::Relay { .. }
            | Effect::Listen(_)
            | Effect::Share
            | Effect::Prompt(_) => true,
        }
    }
}

/// Fails with a rule that does not allow the effect. The first of `layers` is the manifest; after
/// it the policy is named before a grant, which it would be no use to give.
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
