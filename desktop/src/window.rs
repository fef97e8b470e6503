//! The window with the browser client. The page gets one native right, which is to notify.

use std::{
    error::Error,
    path::Path,
    sync::{Mutex, PoisonError},
};

use cas_os::paths::RealPath;
use tauri::{
    AppHandle, Manager, Url, WebviewUrl, WebviewWindowBuilder, WindowEvent, ipc::CapabilityBuilder,
    webview::NewWindowResponse,
};
use tauri_plugin_opener::OpenerExt;

use crate::backend;

/// How many windows there have been. A backend at a new address gets a new one, under a new label.
static OPENED: Mutex<u32> = Mutex::new(0);

/// Shows the window, in `folder` if one is given. It starts the backend if that is not running.
pub fn show(app: &AppHandle, folder: Option<&Path>) -> Result<(), Box<dyn Error>> {
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    let mut link = backend::link(&app.path().app_log_dir()?.join("backend.log"))?;
    if let Some(folder) = folder {
        let folder =
            folder.real_path().map_err(|cause| format!("{}: {cause}", folder.display()))?;
        let path =
            folder.to_str().ok_or_else(|| format!("{} is not valid text", folder.display()))?;
        let encoded = Url::parse_with_params("x:", [("directory", path)])?;
        let fragment = format!(
            "{}&{}",
            link.fragment().unwrap_or_default(),
            encoded.query().unwrap_or_default()
        );
        link.set_fragment(Some(&fragment));
    }
    let old = app.get_webview_window(&format!("cas-{opened}"));
    if let Some(window) =
        old.as_ref().filter(|it| it.url().is_ok_and(|url| url.origin() == link.origin()))
    {
        folder.map(|_| window.navigate(link)).transpose()?;
        window.unminimize().and(window.show()).and(window.set_focus())?;
        return Ok(());
    }
    *opened += 1;
    open(app, &format!("cas-{opened}"), link)?;
    Ok(old.map_or(Ok(()), |window| window.destroy())?)
}

fn open(app: &AppHandle, label: &str, link: Url) -> tauri::Result<()> {
    let origin = link.origin();
    let right = CapabilityBuilder::new(label)
        .window(label)
        .local(false)
        .remote(format!("{}/*", origin.ascii_serialization()));
    let calls = ["notify", "is-permission-granted", "request-permission"];
    app.add_capability(
        calls
            .iter()
            .fold(right, |right, call| right.permission(format!("notification:allow-{call}"))),
    )?;

    let (for_links, for_popups) = (app.clone(), app.clone());
    let window = WebviewWindowBuilder::new(app, label, WebviewUrl::External(link))
        .title("cas")
        // The page then keeps listening while it is hidden.
        .initialization_script("window.casDesktop = true;")
        .inner_size(1200.0, 800.0)
        .min_inner_size(360.0, 480.0)
        // The page takes dropped files itself.
        .disable_drag_drop_handler()
        .on_document_title_changed(|window, title| _ = window.set_title(&title))
        .on_navigation(move |url| {
            let is_own = url.origin() == origin;
            if !is_own {
                open_in_browser(&for_links, url);
            }
            is_own
        })
        .on_new_window(move |url, _| {
            open_in_browser(&for_popups, &url);
            NewWindowResponse::Deny
        })
        .build()?;
    // A closed window is only hidden, so that the page can go on notifying.
    window.clone().on_window_event(move |event| {
        if let WindowEvent::CloseRequested { api, .. } = event {
            api.prevent_close();
            let _ = window.hide();
        }
    });
    Ok(())
}

/// A link may be a model's, so only web pages and mail are opened.
fn open_in_browser(app: &AppHandle, url: &Url) {
    if matches!(url.scheme(), "http" | "https" | "mailto") {
        let _ = app.opener().open_url(url.as_str(), None::<&str>);
    }
}
