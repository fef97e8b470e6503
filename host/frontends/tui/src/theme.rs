//! Colour themes. Text is laid out with abstract [`Tone`]s, which a theme maps to colours.

use ratatui::style::{Color, Modifier, Style};

/// A colour role, which the theme maps to an actual style.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Text,
    Muted,
    Accent,
    Red,
    Green,
    Yellow,
    Blue,
    Purple,
    Cyan,
    Added,
    Removed,
    Selected,
    Found,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TextStyle(pub Tone, pub Modifier);

impl From<Tone> for TextStyle {
    fn from(tone: Tone) -> Self {
        Self(tone, Modifier::empty())
    }
}

impl Tone {
    pub fn bold(self) -> TextStyle {
        TextStyle(self, Modifier::BOLD)
    }

    pub fn italic(self) -> TextStyle {
        TextStyle(self, Modifier::ITALIC)
    }
}

/// The terminal's level of colour support.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colours {
    None,
    Indexed,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Theme {
    pub name: &'static str,
    /// The background, then each tone from `Text` to `Cyan`. `None` uses the terminal's colours.
    palette: Option<[u32; 10]>,
}

const fn theme(name: &'static str, palette: [u32; 10]) -> Theme {
    Theme { name, palette: Some(palette) }
}

#[rustfmt::skip]
pub const THEMES: [Theme; 10] = [
    Theme { name: "terminal", palette: None },
    //                        back      text      muted     accent    red       green     yellow    blue      purple    cyan
    theme("mocha",           [0x1e1e2e, 0xcdd6f4, 0x7f849c, 0xb4befe, 0xf38ba8, 0xa6e3a1, 0xf9e2af, 0x89b4fa, 0xcba6f7, 0x94e2d5]),
    theme("dracula",         [0x282a36, 0xf8f8f2, 0x7b89bd, 0xbd93f9, 0xff5555, 0x50fa7b, 0xf1fa8c, 0x8be9fd, 0xff79c6, 0x8be9fd]),
    theme("gruvbox",         [0x282828, 0xebdbb2, 0x928374, 0xfe8019, 0xfb4934, 0xb8bb26, 0xfabd2f, 0x83a598, 0xd3869b, 0x8ec07c]),
    theme("nord",            [0x2e3440, 0xd8dee9, 0x7f8ca6, 0x88c0d0, 0xd57780, 0xa3be8c, 0xebcb8b, 0x81a1c1, 0xb48ead, 0x8fbcbb]),
    theme("solarized",       [0x002b36, 0x93a1a1, 0x657b83, 0x268bd2, 0xe4514e, 0x859900, 0xb58900, 0x268bd2, 0xd95294, 0x2aa198]),
    theme("paper",           [0xffffff, 0x1f2328, 0x6e7781, 0x0969da, 0xcf222e, 0x116329, 0x9a6700, 0x0550ae, 0x8250df, 0x1b7c83]),
    theme("latte",           [0xeff1f5, 0x4c4f69, 0x7c7f93, 0x1e66f5, 0xd20f39, 0x32841f, 0xa86a0f, 0x1e66f5, 0x8839ef, 0x13818a]),
    theme("gruvbox-light",   [0xfbf1c7, 0x3c3836, 0x7c6f64, 0xaf3a03, 0x9d0006, 0x79740e, 0xa36a12, 0x076678, 0x8f3f71, 0x427b58]),
    theme("solarized-light", [0xfdf6e3, 0x586e75, 0x7f8f91, 0x1f7ac0, 0xdc322f, 0x6c7c00, 0x9a7400, 0x1f7ac0, 0xd33682, 0x1f877f]),
];

/// The terminal's own colour for each tone that has one.
const TERMINAL_COLOURS: [(Tone, Color); 7] = [
    (Tone::Accent, Color::Cyan),
    (Tone::Red, Color::Red),
    (Tone::Green, Color::Green),
    (Tone::Yellow, Color::Yellow),
    (Tone::Blue, Color::Blue),
    (Tone::Purple, Color::Magenta),
    (Tone::Cyan, Color::Cyan),
];

impl Default for Theme {
    fn default() -> Self {
        THEMES[0]
    }
}

impl Theme {
    pub fn named(name: &str) -> Result<Self, String> {
        let wanted = name.trim().replace([' ', '_'], "-");
        THEMES.into_iter().find(|theme| theme.name.eq_ignore_ascii_case(&wanted)).ok_or_else(|| {
            format!("there is no theme `{name}`; there are {}", THEMES.map(|it| it.name).join(", "))
        })
    }

    pub(crate) fn summary(&self) -> &'static str {
        match self.palette {
            None => "the terminal's own colours",
            Some([back, ..]) if back > 0x80_0000 => "light",
            Some(_) => "dark",
        }
    }
}

/// A theme resolved to the styles that this terminal supports.
#[derive(Clone, Copy)]
pub struct Palette {
    pub base: Style,
    pub has_colour: bool,
    tones: [Style; 13],
}

impl Palette {
    pub fn new(theme: Theme, colours: Colours) -> Self {
        let (plain, has_colour) = (Style::new(), colours != Colours::None);
        let Some([back, fronts @ ..]) = theme.palette.filter(|_| has_colour) else {
            let mut tones = [plain; 13];
            for (tone, colour) in TERMINAL_COLOURS.into_iter().filter(|_| has_colour) {
                tones[tone as usize] = plain.fg(colour);
            }
            tones[Tone::Muted as usize] = plain.dim();
            tones[Tone::Added as usize] = tones[Tone::Green as usize].underlined();
            tones[Tone::Removed as usize] = tones[Tone::Red as usize].crossed_out();
            tones[Tone::Selected as usize] = plain.reversed();
            tones[Tone::Found as usize] = tones[Tone::Yellow as usize].reversed();
            return Self { base: plain, has_colour, tones };
        };
        let colour = |rgb: u32| {
            let [_, r, g, b] = rgb.to_be_bytes();
            match colours {
                Colours::All => Color::Rgb(r, g, b),
                _ => Color::Indexed(anstyle_lossy::rgb_to_xterm(anstyle::RgbColor(r, g, b)).0),
            }
        };
        // Blends `percent` of a tone's colour into the background.
        let wash = |tone: Tone, percent: u32| {
            let (back, front) = (back.to_be_bytes(), fronts[tone as usize].to_be_bytes());
            let mix = |at: usize| {
                ((u32::from(back[at]) * (100 - percent) + u32::from(front[at]) * percent) / 100)
                    as u8
            };
            plain.bg(colour(u32::from_be_bytes([0, 1, 2, 3].map(mix))))
        };
        let mut tones = [plain; 13];
        tones.iter_mut().zip(fronts).for_each(|(style, front)| *style = plain.fg(colour(front)));
        tones[Tone::Added as usize] = tones[Tone::Green as usize].patch(wash(Tone::Green, 18));
        tones[Tone::Removed as usize] =
            tones[Tone::Red as usize].patch(wash(Tone::Red, 15)).crossed_out();
        tones[Tone::Selected as usize] = wash(Tone::Accent, 28);
        tones[Tone::Found as usize] = tones[Tone::Yellow as usize].reversed();
        Self { base: tones[0].bg(colour(back)), has_colour, tones }
    }

    pub fn style(&self, ink: impl Into<TextStyle>) -> Style {
        let TextStyle(tone, modifier) = ink.into();
        self.tones[tone as usize].add_modifier(modifier)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the relative luminance, as WCAG 2 defines it.
    fn luminance(rgb: u32) -> f64 {
        let linear = |byte: u8| match f64::from(byte) / 255.0 {
            dark if dark <= 0.04045 => dark / 12.92,
            bright => ((bright + 0.055) / 1.055).powf(2.4),
        };
        let [_, r, g, b] = rgb.to_be_bytes().map(linear);
        0.2126 * r + 0.7152 * g + 0.0722 * b
    }

    #[test]
    fn every_tone_can_be_read_on_its_background() {
        for Theme { name, palette } in THEMES {
            let Some([back, fronts @ ..]) = palette else { continue };
            for front in fronts {
                let (one, other) = (luminance(back) + 0.05, luminance(front) + 0.05);
                assert!(one.max(other) / one.min(other) >= 3.0, "{front:06x} in {name}");
            }
        }
    }
}
