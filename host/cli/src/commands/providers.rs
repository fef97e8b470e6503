//! `cas --providers`, which loads no plugin, and `cas catalogue refresh`.

use cas_api::{Code, Error, Kind};
use cas_ports::ModelChoice;
use serde_json::json;
use url::Url;

use crate::{catalogue, console, wiring::Setup};

pub fn list(setup: &Setup, json: bool) -> Result<(), Error> {
    let plugin_set = setup.plugin_set()?;
    let (mut objects, mut rows) = (Vec::new(), Vec::new());
    for (entry, settings) in setup.providers(&plugin_set) {
        let address = settings.url().ok().map(|url| url.as_str().trim_end_matches('/').to_owned());
        let problem = (settings.denial(&plugin_set, entry).map(Error::from))
            .or_else(|| {
                plugin_set.plugin(entry).and_then(|_| settings.endpoint(&plugin_set, entry)).err()
            })
            .map(|error| error.message);
        let models = settings.models(None);
        let (chat, code) = (models.model(None), models.model(Some(Kind::Code)));
        objects.push(json!({
            "name": settings.name,
            "plugin": entry.name,
            "selected": settings.selected,
            "address": address,
            "key": settings.key_name(),
            "models": {
                "chat": chat,
                "document": models.model(Some(Kind::Document)),
                "list": models.model(Some(Kind::List)),
                "code": code,
            },
            "problem": problem,
        }));
        let other = code.filter(|code| Some(code) != chat.as_ref());
        let for_code = other.map(|code| format!(", {code} for code"));
        rows.push([
            format!("{} {}", if settings.selected { "*" } else { " " }, settings.name),
            address.unwrap_or("-".into()),
            chat.unwrap_or("-".into()) + &for_code.unwrap_or_default(),
            problem.unwrap_or_default(),
        ]);
    }
    if json {
        console::print_json(&objects)?;
    } else {
        console::print_table(rows)?;
        console::note("`--provider NAME` or CAS_PROVIDER chooses one, and `cas doctor` tries it.");
    }
    setup.selected(&plugin_set).map(drop)
}

/// Replaces the user's catalogue with the data at `source`, which is an HTTPS address or a file.
pub async fn refresh_catalogue(setup: &Setup, source: &str, json: bool) -> Result<(), Error> {
    let data = match source.parse::<Url>().ok().filter(|url| url.has_host()) {
        Some(url) => {
            cas_registry::download_file(&setup.registry, &url, catalogue::MAX_BYTES).await?
        }
        None => cas_registry::read_bytes(source.as_ref(), catalogue::MAX_BYTES)?,
    };
    let wanted =
        Vec::from_iter(setup.providers(&*setup.plugin_set()?).iter().map(|it| it.1.catalogue_id()));
    let credit =
        format!("Windows and prices from {source:?}, as of {}.", jiff::Zoned::now().date());
    let unfit =
        |why| Error::failed(Code::Download, format!("{source} is no catalogue of models: {why}"));
    let (text, models) = catalogue::convert(&data, &wanted, &credit).map_err(unfit)?;
    cas_registry::write_over(&setup.cas_home.join(catalogue::FILE_NAME), text.as_bytes())?;
    if json {
        return console::print_json(&json!({ "models": models }));
    }
    console::note(&format!("The catalogue now has {models} models from {source}."));
    Ok(())
}
