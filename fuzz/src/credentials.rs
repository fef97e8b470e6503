//! The masking of credentials, for a model and for the audit log.

use cas_text::credentials::{MASK, mask, mask_command, mask_with, unmask};

use crate::input::{text, texts};

const SECRET: &str = "s3cr3t-0f-the-fuzzer";

/// A file, and a model's edit of its masked form.
pub fn file(bytes: &[u8]) {
    let [original, edited] = texts(bytes);
    let masked = mask(&original);
    assert_eq!(masked.lines().count(), original.lines().count(), "the lines keep their numbers");
    if let Ok(restored) = unmask(&original, &masked) {
        assert_eq!(restored, original, "an edit that changes nothing loses nothing");
    }
    if let Ok(restored) = unmask(&original, &edited) {
        assert!(original.contains(MASK) || !restored.contains(MASK), "no mask is written");
    }
    assert!(!mask_with(&format!("{original}{SECRET}{edited}"), &[SECRET.into()]).contains(SECRET));
}

/// Nothing earlier in a command line keeps a credential from being masked.
pub fn command(bytes: &[u8]) {
    let before = text(bytes).replace(SECRET, "");
    for place in ["API_TOKEN=", "login --password ", "curl -u ada:"] {
        let line = format!("{before} ; {place}{SECRET}");
        assert!(!mask_command(&line, &[]).contains(SECRET), "{line}");
    }
}
