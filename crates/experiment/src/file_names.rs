//! File names made from users' words.

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;

/// Leaves room for a number, an ending and a temporary file's marks in a filesystem's 255 bytes.
const LONGEST_BYTES: usize = 160;

/// Hands out names that differ even on a filesystem that ignores letter case and how accents are
/// encoded, as macOS's does.
#[derive(Debug, Default)]
pub struct FileNames(BTreeSet<String>);

impl FileNames {
    /// A name without an ending for `words`, which keeps the characters of every script. ASCII
    /// punctuation and spaces become `-`, and a name that is taken gets a number.
    pub fn take(&mut self, words: &str) -> String {
        let is_kept = |c: char| match c.is_ascii() {
            true => c.is_ascii_alphanumeric() || c == '_',
            false => !c.is_whitespace() && !c.is_control(),
        };
        let mut stem = words.replace(|c| !is_kept(c), "-");
        stem.truncate(stem.floor_char_boundary(LONGEST_BYTES));
        let (mut name, mut number) = (stem.clone(), 1);
        while !self.0.insert(name.to_uppercase().to_lowercase().nfd().collect()) {
            number += 1;
            name = format!("{stem}-{number}");
        }
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_their_script_and_never_collide() {
        let mut names = FileNames::default();
        let words =
            ["малый", "Малый", "小/大", "ไม่", "ไม้", "caf\u{e9}", "cafe\u{301}", "a b", "a.b"];
        let wanted =
            ["малый", "Малый-2", "小-大", "ไม่", "ไม้", "caf\u{e9}", "cafe\u{301}-2", "a-b", "a-b-2"];
        assert_eq!(words.map(|words| names.take(words)), wanted);
        let long = ["a", "b"].map(|last| names.take(&("語".repeat(100) + last)));
        assert_eq!(long, ["語".repeat(53), "語".repeat(53) + "-2"]);
    }
}
