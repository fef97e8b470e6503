//! The desktop app: a window, a tray icon and notifications around the browser client.
//!
//! `cas-desktop [FOLDER]` shows the window, also when the app is running already.

#![windows_subsystem = "windows"]

mod backend;
mod window;

use std::{env, error::Error, path::PathBuf, thread};

use tauri::{
    App, AppHandle, Manager,
    menu::{Menu, MenuBuilder, MenuEvent, MenuItem, SubmenuBuilder},
    tray::TrayIconBuilder,
};
use tauri_plugin_dialog::{DialogExt, MessageDialogKind};

fn main() -> tauri::Result<()> {
    tauri::Builder::default()
        .plugin(tauri_plugin_single_instance::init(|app, args, directory| {
            show(app, args.get(1).map(|folder| PathBuf::from(directory).join(folder)));
        }))
        .plugin(tauri_plugin_dialog::init())
        .plugin(tauri_plugin_notification::init())
        .plugin(tauri_plugin_opener::Builder::new().open_js_links_on_click(false).build())
        .on_menu_event(on_menu)
        .setup(|app| {
            add_menus(app)?;
            show(app.handle(), env::args_os().nth(1).map(PathBuf::from));
            Ok(())
        })
        .run(tauri::generate_context!())
}

/// Puts the same entries in the tray and in the menu bar, since not every desktop shows a tray.
fn add_menus(app: &App) -> tauri::Result<()> {
    let item =
        |id: &str, text: &str, key: Option<&str>| MenuItem::with_id(app, id, text, true, key);
    let entries = || {
        tauri::Result::Ok([
            item("open", "Open Folder…", Some("CmdOrCtrl+O"))?,
            item("stop", "Stop the Backend and Quit", None)?,
            item("quit", "Quit", Some("CmdOrCtrl+Q"))?,
        ])
    };
    let [open, stop, quit] = entries()?;
    let file =
        SubmenuBuilder::new(app, "File").item(&open).separator().items(&[&stop, &quit]).build()?;
    // On macOS, the clipboard's keys work only if a menu has them.
    let edit = SubmenuBuilder::new(app, "Edit").cut().copy().paste().select_all().build()?;
    app.set_menu(Menu::with_items(app, &[&file, &edit])?)?;

    let [open, stop, quit] = entries()?;
    let menu = MenuBuilder::new(app)
        .text("show", "Show cas")
        .item(&open)
        .separator()
        .items(&[&stop, &quit])
        .build()?;
    let tray = TrayIconBuilder::new().tooltip("cas").menu(&menu);
    app.default_window_icon()
        .cloned()
        .into_iter()
        .fold(tray, TrayIconBuilder::icon)
        .build(app)
        .map(drop)
}

fn on_menu(app: &AppHandle, event: MenuEvent) {
    match event.id().as_ref() {
        "show" => show(app, None),
        "open" => in_background(app, |app| {
            match app.dialog().file().set_directory(app.path().home_dir()?).blocking_pick_folder() {
                Some(folder) => window::show(app, Some(&folder.into_path()?)),
                None => Ok(()),
            }
        }),
        "stop" => in_background(app, |app| Ok(backend::stop().map(|()| app.exit(0))?)),
        "quit" => app.exit(0),
        _ => {}
    }
}

fn show(app: &AppHandle, folder: Option<PathBuf>) {
    in_background(app, move |app| window::show(app, folder.as_deref()));
}

/// Runs `work` off the thread that draws, and shows its error. With no window, the app then ends.
fn in_background(
    app: &AppHandle,
    work: impl FnOnce(&AppHandle) -> Result<(), Box<dyn Error>> + Send + 'static,
) {
    let app = app.clone();
    thread::spawn(move || {
        let Err(error) = work(&app) else { return };
        eprintln!("cas-desktop: {error}");
        app.dialog()
            .message(error.to_string())
            .title("cas")
            .kind(MessageDialogKind::Error)
            .blocking_show();
        if app.webview_windows().is_empty() {
            app.exit(1);
        }
    });
}
