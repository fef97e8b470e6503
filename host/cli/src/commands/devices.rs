//! `cas pair` and `cas devices`: give a phone a token of its own, and take it back.

use std::io::IsTerminal;

use cas_api::{Code, Error};
use cas_grpc::local::Folder;
use cas_policy::audit::Event;
use cas_remote::Connection;
use cas_server::{Access, Device, Devices};
use jiff::tz::TimeZone;
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use serde_json::json;

use crate::{args::serve::DevicesCommand, console, wiring::Setup};

const REACH: &str = "A phone needs an address that it can reach: start the backend with `cas web --address IP --tls-cert FILE --tls-key FILE`, or behind an HTTPS proxy with `cas web --url URL`.";

pub async fn pair(
    setup: &Setup,
    name: Option<String>,
    access: Access,
    json: bool,
) -> Result<(), Error> {
    let folder = Folder::of(&setup.cas_home);
    let url = match Connection::open(&folder).await? {
        Some(connection) => connection.status(Default::default()).await?.url,
        None => None,
    };
    let url = url.ok_or(
        Error::failed(Code::NotListening, "no backend is serving the browser client").hint(REACH),
    )?;
    let code = Devices::of(&folder).invite(&name.unwrap_or_default(), access)?;
    // The code is in the fragment, which browsers send to no server.
    let link = format!("{url}/#pair={code}");
    if json {
        return console::print_json(
            &json!({ "url": url, "code": code, "link": link, "access": access }),
        );
    }
    let picture = QrCode::with_error_correction_level(&link, EcLevel::L)
        .map_err(|cause| Error::failed(Code::TooLarge, cause))?;
    // The blocks are the light parts. In a terminal, their colours must not depend on its theme.
    let picture = picture.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    let (start, end) =
        if std::io::stdout().is_terminal() { ("\x1b[97;40m", "\x1b[0m") } else { ("", "") };
    console::print_exact(&String::from_iter(
        picture.lines().map(|line| format!("{start}{line}{end}\n")),
    ))?;
    console::print_table([[link]])?;
    console::note(&format!(
        "Scan it within ten minutes. It works once, and gives {} access.",
        access.name()
    ));
    if url.parse().is_ok_and(|url| cas_policy::is_loopback(&url)) {
        console::note(&format!("This link works only on this machine. {REACH}"));
    }
    Ok(())
}

pub fn run(setup: &Setup, command: Option<DevicesCommand>, json: bool) -> Result<(), Error> {
    let (devices, guard) = (Devices::of(&Folder::of(&setup.cas_home)), setup.registry.guard());
    let object = |Device { id, name, access, paired, seen, .. }: &Device| json!({ "id": id, "name": name, "access": access, "paired": paired, "seen": paired.and(Some(seen)) });
    if let Some(DevicesCommand::Revoke { device }) = command {
        // A lost phone must be shut out even if the policy or the log is broken.
        let device = devices.revoke(&device)?;
        let name = format!("{} {}", device.id, device.name);
        let event =
            Event::Device { device: name.trim_end(), access: device.access.name(), paired: false };
        if let Err(error) =
            guard.last_policy().and_then(|policy| guard.record(&policy, "cas", event))
        {
            console::note(&format!("That was not logged: {error}"));
        }
        return console::report(&format!("revoked {}", name.trim_end()), object(&device), json);
    }
    let all = devices.list()?;
    if json {
        return console::print_json(&Vec::from_iter(all.iter().map(object)));
    } else if all.is_empty() {
        console::note("No device is paired. `cas pair` pairs one.");
    }
    console::print_table(all.into_iter().map(|device| {
        let seen = device
            .seen
            .to_zoned(TimeZone::system())
            .strftime("last seen %Y-%m-%d %H:%M")
            .to_string();
        let state =
            if device.paired.is_some() { seen } else { "its code has not been scanned yet".into() };
        [device.id, device.name, device.access.name().into(), state]
    }))
}
