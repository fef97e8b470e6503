//! `[[keys]]` and `[[themes]]`: the parts of the screen that a manifest declares.

use serde::{Deserialize, Serialize};

use super::{
    CommandEntry,
    checks::{check_line, check_word},
};

/// The least contrast ratio, as WCAG defines it, between a theme's background and its other colours.
/// With less, a theme could hide a part of what the user is asked to approve.
const LEAST_CONTRAST: f64 = 1.8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyEntry {
    /// `alt+` and a lower-case letter, or `f5` to `f12`.
    pub key: String,
    /// One of the plugin's commands and its arguments, without a slash.
    pub command: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ThemeEntry {
    pub name: String,
    pub background: Colour,
    pub text: Colour,
    pub muted: Colour,
    pub accent: Colour,
    pub red: Colour,
    pub green: Colour,
    pub yellow: Colour,
    pub blue: Colour,
    pub purple: Colour,
    pub cyan: Colour,
}

/// A colour as `0xRRGGBB`. Its text form is `#rrggbb`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Colour(pub u32);

impl TryFrom<String> for Colour {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bytes = text.strip_prefix('#').and_then(|digits| hex::FromHex::from_hex(digits).ok());
        let [red, green, blue]: [u8; 3] =
            bytes.ok_or_else(|| format!("{text:?} is not a colour such as \"#1e1e2e\""))?;
        Ok(Self(u32::from_be_bytes([0, red, green, blue])))
    }
}

impl From<Colour> for String {
    fn from(colour: Colour) -> Self {
        format!("#{:06x}", colour.0)
    }
}

impl Colour {
    fn luminance(self) -> f64 {
        let [_, red, green, blue] =
            self.0.to_be_bytes().map(|byte| match f64::from(byte) / 255.0 {
                dark if dark <= 0.04045 => dark / 12.92,
                light => ((light + 0.055) / 1.055).powf(2.4),
            });
        0.2126 * red + 0.7152 * green + 0.0722 * blue
    }
}

impl ThemeEntry {
    pub(super) fn check(&self) -> Result<(), String> {
        check_word(&self.name, "the theme")?;
        let Self { text, muted, accent, red, green, yellow, blue, purple, cyan, .. } = *self;
        let behind = self.background.luminance() + 0.05;
        let is_faint = |colour: &Colour| {
            let own = colour.luminance() + 0.05;
            own.max(behind) / own.min(behind) < LEAST_CONTRAST
        };
        match [text, muted, accent, red, green, yellow, blue, purple, cyan]
            .into_iter()
            .find(is_faint)
        {
            Some(faint) => {
                let (faint, name) = (String::from(faint), &self.name);
                Err(format!("{faint} is too hard to read on the background of `{name}`"))
            }
            None => Ok(()),
        }
    }
}

impl KeyEntry {
    pub(super) fn check(&self, commands: &[CommandEntry]) -> Result<(), String> {
        let Self { key, command } = self;
        let is_letter =
            key.strip_prefix("alt+").is_some_and(|it| matches!(it.as_bytes(), [b'a'..=b'z']));
        if !is_letter && !(5..=12).any(|number| *key == format!("f{number}")) {
            return Err(format!("the key {key:?} must be `alt+a` to `alt+z`, or `f5` to `f12`"));
        }
        check_line(command)?;
        match commands.iter().any(|it| it.starts(command)) {
            true => Ok(()),
            false => Err(format!("the key {key} must run one of the plugin's [[commands]]")),
        }
    }
}
