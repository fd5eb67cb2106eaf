//! The warning about characters that cannot be drawn.

use std::collections::BTreeSet;
use std::fmt;

/// Characters that neither the bundled font nor any font of this host has. It displays as a warning
/// that names them and the remedy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MissingFont {
    /// Never empty.
    pub characters: BTreeSet<char>,
}

impl MissingFont {
    const MOST_NAMED: usize = 12;

    /// One warning in place of several, such as those of a run's figures.
    pub fn merge(warnings: impl IntoIterator<Item = Self>) -> Option<Self> {
        Self::of(warnings.into_iter().flat_map(|warning| warning.characters).collect())
    }

    pub(crate) fn of(characters: BTreeSet<char>) -> Option<Self> {
        (!characters.is_empty()).then_some(Self { characters })
    }
}

impl fmt::Display for MissingFont {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The terminal probably lacks the font too, so each character comes with its code point.
        let name = |&character: &char| format!("{character} (U+{:04X})", u32::from(character));
        let named = Vec::from_iter(self.characters.iter().take(Self::MOST_NAMED).map(name));
        write!(f, "No font on this host has {}", named.join(", "))?;
        if self.characters.len() > named.len() {
            write!(f, " or {} more", self.characters.len() - named.len())?;
        }
        write!(
            f,
            ", so PNG and PDF files show boxes instead. Install a font that does, and draw again. \
             On Debian, fonts-noto-cjk has Chinese, Japanese and Korean, and fonts-noto-core has \
             most other scripts."
        )
    }
}
