//! The folder that the agent works in.

use std::sync::Arc;

use cas_api::{Code, Error};
use cas_ports::{Lent, Project};

use crate::turn::Turn;

/// Returns the project at the client's directory. It fails for the root of the disk.
pub fn project(turn: &Turn) -> Result<Arc<Project>, Error> {
    if let Some(work) = &*turn.project_work.lock() {
        return Ok(work.project.clone());
    }
    let (session, policy) = (&turn.session, &turn.services.policy);
    let root = policy.resolve(session.directory());
    // These seldom exist yet, which makes them slow to resolve, and every hook's call comes here.
    let resolve = || [&session.spill, &session.temporary].map(|it| policy.resolve(&it.folder));
    let [spill, session_folder] = turn.memory.own_folders.get_or_init(resolve).clone();
    if root.parent().is_none() {
        let error =
            Error::usage(Code::Project, "the agent works in a project, and this is the whole disk");
        return Err(error.hint("Start cas in the project's directory."));
    }
    let (shell, sandbox) = (turn.services.shell.clone(), turn.services.sandbox.clone());
    let catalog = turn.services.catalog.clone();
    let lent = Arc::new(Lent::new(Box::new(move || catalog.lent())));
    Ok(Arc::new(Project { root, spill, session_folder, shell, sandbox, lent }))
}
