//! The `cas plugin` subcommands for keys, signatures, publishing and statements.

use std::{fmt::Display, path::Path, str::FromStr};

use cas_api::{Code, Error};
use cas_registry::{
    PluginRegistry, PluginSet, Source, read_bytes, read_text, write_new, write_over,
};
use cas_signing::{
    Algorithm, Change, Digest, MAX_PACKAGE_BYTES, PublicKey, SigningKey, Statements, inspect,
};
use serde_json::json;

use crate::{
    args::plugin::{Issuer, Statement},
    console,
};

const MAX_TEXT_BYTES: usize = 4 << 20;

fn parse<T: FromStr<Err: Display>>(path: &Path) -> Result<T, Error> {
    let parsed = read_text(path, MAX_TEXT_BYTES)?.parse();
    parsed.map_err(|why| Error::usage(Code::File, format!("{}: {why}", path.display())))
}

pub fn public(path: &Path) -> Result<PublicKey, Error> {
    parse(path)
}

pub fn private(path: &Path) -> Result<SigningKey, Error> {
    parse(path)
}

fn refused<E: Display>(path: &Path) -> impl Fn(E) -> Error {
    move |why| Error::refused(Code::Package, format!("{}: {why}", path.display()))
}

/// Reads a release that is given as its digest or as its file.
pub fn digest(release: &str) -> Result<Digest, Error> {
    let file = Path::new(release);
    release.parse().or_else(|_| {
        Ok(inspect(&read_bytes(file, MAX_PACKAGE_BYTES)?).map_err(refused(file))?.digest)
    })
}

pub fn generate(out: &Path, algorithm: Algorithm) -> Result<String, Error> {
    let public_file = out.with_added_extension("pub");
    if let Some(taken) = [out, &public_file].iter().find(|path| path.symlink_metadata().is_ok()) {
        let why = format!("{} is there already, and a key is never overwritten", taken.display());
        return Err(Error::usage(Code::Key, why));
    }
    let failed = |why| Error::failed(Code::Key, why);
    let key = SigningKey::generate(algorithm).map_err(failed)?;
    let public = key.public();
    write_new(out, key.to_pem().map_err(failed)?.as_bytes(), 0o600)?;
    write_new(&public_file, public.to_pem().map_err(failed)?.as_bytes(), 0o644)?;
    let (out, public_file) = (out.display(), public_file.display());
    let wrote = format!("wrote {out}, to keep secret, and {public_file}, to hand out");
    Ok(format!("{wrote}\nfor a policy {public}\nfingerprint {}", public.fingerprint()))
}

pub fn sign(file: &Path, key: &Path) -> Result<String, Error> {
    let (key, package) = (private(key)?, read_bytes(file, MAX_PACKAGE_BYTES)?);
    let found = inspect(&package).map_err(refused(file))?;
    // Do not countersign a package that was changed after its author signed it.
    if found.void > 0 {
        found.author().map_err(refused(file))?;
    }
    write_over(file, &cas_signing::sign(&package, &key).map_err(refused(file))?)?;
    let (manifest, fingerprint) = (found.manifest, key.public().fingerprint());
    Ok(format!("signed {} {} with key {fingerprint}", manifest.name, manifest.version))
}

pub fn verify(plugin_set: &PluginSet, file: &Path, json: bool) -> Result<(), Error> {
    let found = inspect(&read_bytes(file, MAX_PACKAGE_BYTES)?).map_err(refused(file))?;
    let (manifest, digest) = (&found.manifest, found.digest);
    let trusted =
        found.author().and_then(|_| plugin_set.trust().check(manifest, digest, &found.signers));
    let verdict = (trusted.map_err(|why| Error::refused(Code::Signature, why)))
        .and_then(|_| cas_runtime::interfaces::check(manifest, &found.interfaces));
    let verdict = plugin_set.check_package(&found).and(verdict);
    let (lines, objects): (Vec<_>, Vec<_>) =
        cas_registry::signatures(plugin_set, &found.signers).into_iter().unzip();
    if json {
        console::print_json(&json!({
            "name": manifest.name,
            "version": manifest.version,
            "digest": digest,
            "requested": manifest.rights(),
            "signatures": objects,
            "void_signatures": found.void,
            "trusted": verdict.is_ok(),
        }))?;
    } else {
        let mut text = format!("{} {}\ndigest {digest}\n", manifest.name, manifest.version);
        text.extend(lines.iter().map(|line| format!("signed with {line}\n")));
        text.extend(
            (found.void > 0).then(|| format!("signatures that do not hold: {}\n", found.void)),
        );
        console::print_visible(&text)?;
    }
    verdict
}

pub fn publishers(plugin_set: &PluginSet, json: bool) -> Result<(), Error> {
    let (mut rows, mut objects) = (Vec::new(), Vec::new());
    for (name, known) in plugin_set.trust().publishers() {
        for (standing, keys) in [
            ("current", &known.keys),
            ("retired", &known.retired_keys),
            ("revoked", &known.revoked_keys),
        ] {
            for key in keys {
                let (algorithm, fingerprint) = (key.algorithm().name(), key.fingerprint());
                objects.push(json!({
                    "publisher": name,
                    "standing": standing,
                    "key": key,
                    "fingerprint": fingerprint,
                    "sequence": known.sequence,
                }));
                rows.push([name.clone(), standing.into(), algorithm.into(), fingerprint]);
            }
        }
    }
    if json { console::print_json(&objects) } else { console::print_table(rows) }
}

pub async fn publish(
    registry: &PluginRegistry,
    file: &Path,
    to: &str,
    force: bool,
) -> Result<String, Error> {
    let place = match (Source::parse(to)?, file.extension().is_some_and(|it| it == "json")) {
        (to, true) => to.publish_statements(registry, &parse(file)?, force).await?,
        (to, false) => to.publish(registry, read_bytes(file, MAX_PACKAGE_BYTES)?, force).await?,
    };
    Ok(format!("published {place}"))
}

pub async fn statement(registry: &PluginRegistry, statement: Statement) -> Result<String, Error> {
    match statement {
        Statement::Rotate { to, by } => issue(by, Change::Rotate(&private(&to)?)),
        Statement::RevokeKey { revoked, by } => issue(by, Change::RevokeKey(public(&revoked)?)),
        Statement::RevokeRelease { release, by } => {
            issue(by, Change::RevokeRelease(digest(&release)?))
        }
        Statement::Apply { source } => {
            let missing =
                || Error::usage(Code::Statement, format!("there are no statements at {source}"));
            let statements =
                Source::parse(&source)?.statements(registry).await?.ok_or_else(missing)?;
            let (publisher, sequence) = (statements.publisher(), statements.sequence());
            let known = format!("statement {sequence} of {publisher} is in force already");
            Ok(registry.apply(&statements)?.unwrap_or(known))
        }
    }
}

fn issue(Issuer { publisher, key, file }: Issuer, change: Change) -> Result<String, Error> {
    let failed = |why| Error::usage(Code::Statement, why);
    let blank = Statements::new(&publisher).map_err(failed)?;
    let file = file.unwrap_or(format!("{publisher}.statements.json").into());
    let mut statements = if file.exists() { parse(&file)? } else { blank };
    if statements.publisher() != publisher {
        let why = format!("{} has the statements of {}", file.display(), statements.publisher());
        return Err(Error::usage(Code::Statement, why));
    }
    statements.add(change, &private(&key)?).map_err(failed)?;
    if statements.current_keys() == 0 {
        console::note("That was the last key. Users will have to trust the next one by hand.");
    }
    write_over(&file, statements.to_string().as_bytes())?;
    Ok(format!(
        "wrote statement {} to {}\nPut it beside your packages, or push it with `cas plugin publish`. \
         Keep it: the next one is added to it.",
        statements.sequence(),
        file.display()
    ))
}
