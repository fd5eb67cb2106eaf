//! Keys that name files. The harness reads each file, and its text travels with the value.

use std::fmt;
use std::sync::Arc;

use crate::Value;

/// A file that a key names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextFile {
    /// Its path as the user wrote it, or `builtin:NAME`.
    pub name: String,
    /// How often it is chosen, relative to the others of its list.
    pub weight: u32,
    /// With `\n` for every line end. It is empty for a built-in one.
    pub text: Arc<str>,
}

/// The lists that a key of files takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileRules {
    /// The longest list.
    pub most: usize,
    /// Whether a name may end in `@WEIGHT`.
    pub has_weights: bool,
    /// What may follow `builtin:` in place of a path.
    pub built_in: &'static [&'static str],
}

const BUILT_IN: &str = "builtin:";
/// pgbench keeps a weight in a C `int`.
const MOST_WEIGHT: u32 = i32::MAX as u32;

impl TextFile {
    /// `NAME`, if it is `builtin:NAME`.
    pub fn built_in(&self) -> Option<&str> {
        self.name.strip_prefix(BUILT_IN)
    }
}

impl fmt::Display for TextFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.weight {
            1 => f.write_str(&self.name),
            weight => write!(f, "{}@{weight}", self.name),
        }
    }
}

impl FileRules {
    /// Reads `[A, B]`, or one name. The files' texts are left empty.
    pub(crate) fn parse(&self, text: &str) -> Result<Value, String> {
        match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(inner) if inner.trim().is_empty() => self.parse_items(&[]),
            Some(inner) => self.parse_items(&Vec::from_iter(inner.split(','))),
            None if text.is_empty() => self.parse_items(&[]),
            None => self.parse_items(&[text]),
        }
    }

    /// Reads names that are apart already, and so may hold commas. The files' texts are left empty.
    pub fn parse_items(&self, items: &[&str]) -> Result<Value, String> {
        if items.len() > self.most {
            return Err(format!("it names {} files, and the limit is {}", items.len(), self.most));
        }
        let files = items.iter().map(|item| self.parse_item(item.trim()));
        let files = files.collect::<Result<Vec<_>, _>>()?;
        if !files.is_empty() && files.iter().all(|file| file.weight == 0) {
            return Err("every weight is 0, so nothing would run".to_owned());
        }
        Ok(Value::Files(files))
    }

    fn parse_item(&self, item: &str) -> Result<TextFile, String> {
        // An `@` in the name of a folder begins no weight.
        let weighted =
            item.rsplit_once('@').filter(|(_, weight)| self.has_weights && !weight.contains('/'));
        let (name, weight) = match weighted {
            Some((name, weight)) => (name.trim_end(), parse_weight(weight.trim_start())?),
            None => (item, 1),
        };
        if name.is_empty() {
            return Err("a file's name is empty".to_owned());
        }
        let file = TextFile { name: name.to_owned(), weight, text: "".into() };
        match file.built_in() {
            Some(_) if self.built_in.is_empty() => {
                Err(format!("`{name}` is no file, and this key takes only files"))
            }
            Some(script) if !self.built_in.contains(&script) => {
                Err(format!("the built-in `{script}` is not one of {}", self.built_in.join(", ")))
            }
            _ => Ok(file),
        }
    }
}

fn parse_weight(text: &str) -> Result<u32, String> {
    let weight = text.parse().ok().filter(|weight| *weight <= MOST_WEIGHT);
    weight.ok_or_else(|| {
        format!("the weight `{text}` after `@` is not a whole number from 0 to {MOST_WEIGHT}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCRIPTS: FileRules = FileRules { most: 3, has_weights: true, built_in: &["one"] };

    #[test]
    fn a_list_reads_back_as_it_prints() {
        for text in ["[]", "a.sql", "a@b/c.sql", "[a.sql@3, builtin:one, b@c.sql@0]"] {
            assert_eq!(SCRIPTS.parse(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn bad_weights_and_names_are_refused() {
        let texts = ["a@", "a@-1", "a@1.5", "a@2147483648", "@2", "[a@0, b@0]", "[a,,b]"];
        for text in texts.into_iter().chain(["builtin:two", "[a, b, c, d]"]) {
            assert!(SCRIPTS.parse(text).is_err(), "{text}");
        }
    }
}
