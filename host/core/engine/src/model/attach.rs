//! Attaches files to a message. Text is added to its attachment, and images are sent unchanged.

use std::{io::Read, path::PathBuf};

use cas_api::{Code, Error, Topic};
use cas_os::paths;
use cas_ports::{Image, fill};
use cas_session::blocking::blocking;
use cas_store::Images;
use cas_tabs::{
    contracts, disk,
    disk::{MOST_LISTED_FILES, typed_path},
};
use cas_text::secrets::{SNIFFED_BYTES, is_secret};

use crate::turn::Turn;

const MOST_FILES: usize = 20;
const MOST_IMAGE_BYTES: usize = 10 << 20;
/// The limit for all images of a message, chosen so that they fit one request in base64.
const MOST_BYTES_OF_IMAGES: usize = 40 << 20;

/// Returns the `named` files that may be attached. A name may come from pasted text, so a file that
/// the project does not list needs the user's approval or, if nobody is there to ask, a message of
/// one line. A secret file always needs approval.
pub async fn permitted(turn: &Turn, named: Vec<PathBuf>) -> Result<Vec<PathBuf>, Error> {
    if named.is_empty() {
        return Ok(named);
    }
    let (env, policy) = (turn.session.env.clone(), turn.services.policy.clone());
    let (directory, mut permitted) = (policy.resolve(turn.session.directory()), Vec::new());
    let root = directory.clone();
    let listed = blocking(move || env.disk.list(&root, MOST_LISTED_FILES)).await?;
    for path in named {
        let real = policy.resolve(&path);
        let is_plain = real
            .strip_prefix(&directory)
            .is_ok_and(|relative| listed.iter().any(|it| relative.as_os_str() == &**it));
        let is_secret = is_secret(&real, &disk::start_of(&real, SNIFFED_BYTES));
        let may_go = match (is_plain && !is_secret, turn.prompt.attended) {
            (true, _) => true,
            (_, true) => {
                let topic = Topic::SendFile { path: real, is_secret };
                turn.ask_user(topic, Vec::new(), None).await?.is_some()
            }
            (_, false) => !is_secret && !turn.prompt.text.trim().contains('\n'),
        };
        if may_go {
            permitted.push(path)
        } else {
            let how =
                if is_secret && !turn.prompt.attended { "; --attach sends a secret" } else { "" };
            turn.notice(format!("{} was not attached{how}", path.display()))
        }
    }
    Ok(permitted)
}

pub async fn attach(turn: &mut Turn, paths: Vec<PathBuf>) -> Result<(), Error> {
    if paths.len() > MOST_FILES {
        return Err(Error::usage(Code::File, format!("a message has at most {MOST_FILES} files")));
    }
    let mut image_bytes = 0;
    for path in paths {
        let (env, directory) = (turn.session.env.clone(), turn.session.directory());
        let whole = typed_path(&*env.disk, directory, &path.to_string_lossy());
        let name = paths::relative(&whole, directory);
        let bytes = blocking(move || {
            let (mut bytes, (path, file)) = (Vec::new(), disk::open_regular(&*env.disk, &whole)?);
            let read = file.take(cas_api::MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes);
            let failed = |cause| {
                Error::failed(Code::File, format!("cannot read {}: {cause}", path.display()))
            };
            read.map(|_| bytes).map_err(failed)
        });
        let bytes = bytes.await?;
        match media_type(&bytes) {
            Some(_) if bytes.len() > MOST_IMAGE_BYTES => {
                let limit = MOST_IMAGE_BYTES >> 20;
                let why = format!("{name} is larger than the limit of {limit} MiB for an image");
                return Err(Error::failed(Code::File, why));
            }
            Some(_) if image_bytes + bytes.len() > MOST_BYTES_OF_IMAGES => {
                let why =
                    format!("a message has at most {} MiB of images", MOST_BYTES_OF_IMAGES >> 20);
                return Err(Error::failed(Code::File, why));
            }
            Some(known) => {
                image_bytes += bytes.len();
                turn.record
                    .lock()
                    .images
                    .all
                    .push(Image { media_type: known.into(), data: bytes }.encoded())
            }
            None => {
                let text = disk::read_text(&bytes[..], &name)?;
                // The user has either attached this file explicitly or approved it.
                turn.record.lock().exchange.shares_secrets |= is_secret(name.as_ref(), &bytes);
                add_text(turn, &name, &text)?;
            }
        }
        turn.notice(format!("attached {name}"));
    }
    Ok(())
}

/// Adds a named text to the message's attachment.
pub fn add_text(turn: &mut Turn, name: &str, text: &str) -> Result<(), Error> {
    let file = fill(&turn.services.phrases.prompts.file, &[("name", name), ("text", text)]);
    let all = turn.prompt.attachment.get_or_insert_default();
    all.extend([if all.is_empty() { "" } else { "\n\n" }, &file]);
    contracts::check_size(all.len(), "the attachment")?;
    turn.record.lock().exchange.attachment = Some(all.clone());
    Ok(())
}

pub fn decoded(images: &Images) -> Vec<Image> {
    images.all.iter().filter_map(Image::decoded).collect()
}

/// Returns the media type of an image, if it is in a format that every provider accepts.
fn media_type(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => return None,
    })
}
