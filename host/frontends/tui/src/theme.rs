//! Colour themes. Text is laid out with abstract [`Tone`]s, which a theme maps to colours.

use cas_api::plugin_label;
use ratatui::style::{Color, Modifier, Style};

/// The plugin whose themes are listed without its name.
const BUNDLED_THEMES: &str = "cas/themes";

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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Theme {
    pub name: String,
    /// What a list of themes says about it.
    pub(crate) summary: String,
    /// The background, then each tone from `Text` to `Cyan`. `None` uses the terminal's colours.
    palette: Option<[u32; 10]>,
}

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
    /// Returns the only built-in theme. All others come from plugins.
    fn default() -> Self {
        Self {
            name: "terminal".into(),
            summary: "the terminal's own colours".into(),
            palette: None,
        }
    }
}

impl From<&cas_api::Theme> for Theme {
    fn from(declared: &cas_api::Theme) -> Self {
        let cas_api::Theme {
            background,
            text,
            muted,
            accent,
            red,
            green,
            yellow,
            blue,
            purple,
            cyan,
            ..
        } = *declared;
        let brightness: u32 = background.to_be_bytes().into_iter().map(u32::from).sum();
        let shade = if brightness > 3 * 128 { "light" } else { "dark" };
        let summary = match declared.plugin.as_str() {
            BUNDLED_THEMES => shade.to_owned(),
            plugin => format!("{shade} · {}", plugin_label(plugin)),
        };
        let palette = [background, text, muted, accent, red, green, yellow, blue, purple, cyan];
        Self { name: declared.name.clone(), summary, palette: Some(palette) }
    }
}

impl Theme {
    /// Returns the built-in theme, and then those of the plugins, which cannot replace it.
    pub(crate) fn all(declared: &[cas_api::Theme]) -> Vec<Self> {
        let built_in = Self::default();
        let others = declared.iter().filter(|theme| theme.name != built_in.name).map(Self::from);
        std::iter::once(built_in.clone()).chain(others).collect()
    }

    /// Finds the built-in theme, or one of those that plugins have `declared`.
    pub fn named(name: &str, declared: &[cas_api::Theme]) -> Result<Self, String> {
        let (all, wanted) = (Self::all(declared), name.trim().replace([' ', '_'], "-"));
        all.iter().find(|theme| theme.name.eq_ignore_ascii_case(&wanted)).cloned().ok_or_else(
            || {
                let names: Vec<&str> = all.iter().map(|theme| theme.name.as_str()).collect();
                format!("there is no theme `{name}`; there are {}", names.join(", "))
            },
        )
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
    pub fn new(theme: &Theme, colours: Colours) -> Self {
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
        let manifest = include_str!("../../../../plugins/themes/plugin.toml");
        let themes: Vec<&str> = manifest.split("[[themes]]").skip(1).collect();
        assert_eq!(themes.len(), 9);
        for theme in themes {
            let colour = |rest: &str| u32::from_str_radix(&rest[..6], 16).unwrap();
            let colours: Vec<u32> = theme.split("\"#").skip(1).map(colour).collect();
            // Each theme lists its background first.
            let [back, fronts @ ..] = <[u32; 10]>::try_from(colours).unwrap();
            for front in fronts {
                let (one, other) = (luminance(back) + 0.05, luminance(front) + 0.05);
                assert!(one.max(other) / one.min(other) >= 3.0, "{front:06x} in {theme}");
            }
        }
    }
}
