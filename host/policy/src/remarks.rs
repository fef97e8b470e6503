//! Warnings about policy settings that are valid but may not do what their author intends.

use std::collections::BTreeSet;

use cas_signing::Manifest;

use crate::{
    File, Standing,
    file::{Names, Publisher, value},
};

impl File {
    pub fn remarks(&self, bundled: &[&Manifest]) -> Vec<String> {
        let (body, mut remarks) = (&self.body, Vec::new());
        let (plugins, trust, audit) = (&body.plugins, &body.trust, &body.audit);
        let mut remark =
            |applies: bool, text: &str| remarks.extend(applies.then(|| text.to_owned()));

        let has_own_keys =
            value(&trust.user_keys) != Some(&false) && trust.countersigners.is_none();
        let allowed = value(&plugins.allow).into_iter().flatten().map(|releases| &releases.0);
        let limited = body.ceiling.plugins.keys().map(|names| names.get_ref());
        let required = value(&plugins.required).into_iter().flatten().map(|releases| &releases.0);
        let named: Vec<_> =
            allowed.chain(required).chain(body.grants.keys()).chain(limited).collect();
        for Names(text, names) in named.iter().filter(|it| it.0.to_lowercase().starts_with("cas/"))
        {
            let is_known = bundled.iter().any(|manifest| names.matches(manifest.name.as_str()));
            remark(!is_known, &format!("no bundled plugin is called `{text}`"));
        }
        for name in value(&body.models.providers).into_iter().flatten() {
            let is_known =
                bundled.iter().flat_map(|it| &it.providers).any(|it| name.matches(&it.name));
            remark(!is_known, &format!("no bundled plugin has the provider `{name}`"));
        }
        remark(
            has_own_keys && body.grants.keys().any(|names| names.0 == "*"),
            "the grant for `*` goes to any code that a user signs",
        );
        let publishers: BTreeSet<_> = (named.iter())
            .filter_map(|Names(names, _)| Some(names.split_once('/')?.0.to_lowercase()))
            .collect();
        for name in publishers {
            let has_key = name == "cas" || trust.publishers.contains_key(&Publisher(name.clone()));
            let text = format!(
                "`trust.publishers` has no key for {name}, so a user can sign any code with that name"
            );
            remark(has_own_keys && !has_key, &text);
        }
        let has_bundled =
            |Names(text, _): &Names| text == "*" || text.to_lowercase().starts_with("cas/");
        let is_barred =
            value(&plugins.allow).is_some_and(|all| !all.iter().any(|it| has_bundled(&it.0)));
        remark(is_barred, "`plugins.allow` has no bundled plugin (`cas/*`), so none of them runs");
        let is_barred = trust.countersigners.is_some() && trust.bundled.is_none();
        remark(is_barred, "`trust.bundled` admits no bundled plugin, so none of them runs");
        remark(
            (body.models.providers.is_some() || body.models.allow.is_some())
                && body.ceiling.http.is_none(),
            "with no `ceiling.http`, a user can point an allowed provider at any address",
        );
        remark(
            body.ceiling.http.is_some() && plugins.registries.is_none(),
            "with no `plugins.registries`, `cas plugin install` and `publish` reach any host",
        );
        remark(
            body.ceiling.http.is_some() && body.server.listen.is_none(),
            "with no `server.listen`, a user can serve their tabs to other machines",
        );
        remark(
            value(&body.ceiling.exec).is_some_and(Vec::is_empty),
            "`ceiling.exec` is empty, so nothing can be run: no code tab, no goal's check and no command of the agent's",
        );
        remark(self.is_trial, "this is a trial, so it denies nothing, and logs what it would deny");
        for Names(name, _) in value(&plugins.required).into_iter().flatten().map(|it| &it.0) {
            let is_bundled = name.to_lowercase().starts_with("cas/");
            let has_source = plugins.sources.keys().any(|names| names.1.matches(name));
            remark(
                !is_bundled && !has_source,
                &format!(
                    "`plugins.sources` does not say where {name} is, so it must be in the user's indexes"
                ),
            );
            let is_allowed =
                value(&plugins.allow).is_none_or(|all| all.iter().any(|it| it.0.1.matches(name)));
            remark(
                !is_allowed,
                &format!(
                    "{name} is required and `plugins.allow` does not list it, so cas does no work"
                ),
            );
        }
        if self.standing == Standing::System && !self.is_remote {
            let lacks = |path: &std::path::Path, bits| {
                let mode = path.metadata().ok().and_then(|it| cas_os::access::mode(&it));
                mode.is_some_and(|mode| mode & bits != bits)
            };
            let top = cas_os::SYSTEM_FOLDERS[0];
            let mut above = self.path.ancestors().skip(1).filter(|it| it.starts_with(top));
            let is_closed = lacks(&self.path, 0o004) || above.any(|folder| lacks(folder, 0o005));
            remark(is_closed, "ordinary users cannot read it or its folder, so cas stops for them");
            let is_missing = value(&audit.folder).is_some_and(|folder| !folder.0.is_dir());
            remark(is_missing, "`audit.folder` is not there, so nothing can be logged");
        }
        if self.standing == Standing::User {
            let moves_log = audit.folder.is_some()
                || audit.rotate_kib.is_some()
                || audit.keep.is_some()
                || audit.contents.is_some();
            let manages = body.defaults.is_some()
                || body.telemetry.otlp.is_some()
                || !plugins.settings.is_empty()
                || !plugins.sources.is_empty();
            remark(
                manages,
                "`defaults`, `telemetry.otlp`, `plugins.settings` and `plugins.sources` count only in a system file",
            );
            remark(!body.grants.is_empty(), "`grants` counts only in a system file");
            remark(
                !trust.publishers.is_empty(),
                "outside a system file, `trust.publishers` limits the keys and trusts none",
            );
            remark(moves_log, "of `audit`, only `required` counts outside a system file");
        }
        remarks
    }
}
