//! Text on its way in from users' files, and on its way out to their shells.

use std::io::Read;
use std::path::Path;

/// What the names of bundled files start with, in messages and in results.
pub const BUNDLED: &str = "bundled:";

/// A file's text, with plain line ends and no byte-order mark.
#[derive(Debug)]
pub struct InputFile {
    pub name: String,
    pub text: String,
}

impl InputFile {
    /// Its name without folder or extension.
    pub fn stem(&self) -> String {
        let path = Path::new(self.name.strip_prefix(BUNDLED).unwrap_or(&self.name));
        path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// Reads text as editors save it: UTF-8 or UTF-16, with any line ends. An error is the cause.
pub fn read_text(path: &Path, limit: u64) -> Result<String, String> {
    let too_large = || format!("it is larger than the limit of {} MiB", limit >> 20);
    let file = std::fs::File::open(path).map_err(|error| error.to_string())?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > limit) {
        return Err(too_large());
    }
    // A pipe has no length to check beforehand.
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > limit {
        return Err(too_large());
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or("").split('\n').count();
        return Err(format!("line {line} is not UTF-8 text; save the file as UTF-8"));
    }
    Ok(plain_lines(&text))
}

/// The text without a byte-order mark, and with `\n` for every line end.
pub fn plain_lines(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Makes any text one word of a POSIX shell.
pub fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./=,:+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Bytes, such as a hash, in hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
