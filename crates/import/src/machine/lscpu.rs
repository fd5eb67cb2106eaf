//! The fields of `lscpu`'s output: flat, indented under headings, or as JSON.

use flushlab_measure::InputError;
use flushlab_settings::Bytes;
use serde::Deserialize;

use crate::Text;

/// lscpu's first field has one of these values, in whichever language its name is.
const ARCHITECTURES: [&str; 8] =
    ["x86_64", "i686", "aarch64", "armv7l", "ppc64", "ppc64le", "s390x", "riscv64"];
/// A text with fewer fields only mentions an architecture.
const FEWEST_FIELDS: usize = 3;

pub(super) struct Listing {
    pub file: String,
    fields: Vec<Field>,
}

pub(super) struct Field {
    pub name: String,
    pub value: String,
    /// The file, and the line if that is known.
    place: String,
}

/// A level of cache, as the different versions of lscpu give it.
#[derive(Clone, Copy)]
pub(super) enum Cache {
    /// Up to util-linux 2.33: the size of one.
    Each(Bytes),
    /// From 2.34: the sum of all. From 2.37 it also counts them.
    Total(Bytes, Option<u64>),
}

#[derive(Deserialize)]
struct Node {
    field: Option<String>,
    data: Option<String>,
    #[serde(default, alias = "lscpu")]
    children: Vec<Node>,
}

impl Listing {
    /// `None` if the file has no output of lscpu.
    pub(super) fn read(file: &Text) -> Result<Option<Self>, InputError> {
        let mut fields = match file.lines.iter().position(|line| line.contains("\"lscpu\":")) {
            Some(at) => json_fields(file, at)?,
            None => text_fields(file),
        };
        let is_first = |field: &Field| ARCHITECTURES.contains(&&field.value[..]);
        let Some(first) = fields.iter().position(is_first) else { return Ok(None) };
        fields.drain(..first);
        if let Some(second) = fields[1..].iter().find(|field| field.name == "Architecture")
            && fields.iter().filter(|field| field.name == "CPU(s)").count() > 1
        {
            return Err(second.error("a second output of lscpu starts here; import one at a time"));
        }
        Ok((fields.len() >= FEWEST_FIELDS).then(|| Self { file: file.name.clone(), fields }))
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| !["", "-"].contains(&&field.value[..]))
    }

    /// The field with the first of these names that has a value.
    pub(super) fn get(&self, names: &[&str]) -> Option<&Field> {
        names.iter().find_map(|name| self.fields().find(|it| it.name.eq_ignore_ascii_case(name)))
    }

    pub(super) fn require(&self, names: &[&str]) -> Result<&Field, InputError> {
        self.get(names).ok_or_else(|| {
            let cause =
                format!("lscpu's output has no `{}`, so it is translated or cut short", names[0]);
            InputError::new(&self.file, cause).with_help("import all that `LC_ALL=C lscpu` prints")
        })
    }
}

impl Field {
    pub(super) fn error(&self, cause: impl Into<String>) -> InputError {
        InputError::new(&self.place, cause.into())
    }

    fn is_not(&self, what: &str) -> InputError {
        self.error(format!("`{}` is `{}`, which is not {what}", self.name, self.value))
    }

    pub(super) fn whole_number(&self) -> Result<u32, InputError> {
        self.value.parse().map_err(|_| self.is_not("a whole number"))
    }

    pub(super) fn count(&self) -> Result<u64, InputError> {
        let count = self.value.parse::<u16>().ok().filter(|&count| count > 0);
        count.map(u64::from).ok_or_else(|| self.is_not("a count from 1 to 65535"))
    }

    pub(super) fn number(&self) -> Result<f64, InputError> {
        decimal(&self.value).ok_or_else(|| self.is_not("a number"))
    }

    /// How many processors a list such as `0-7,16-23` has.
    pub(super) fn list_length(&self) -> Result<u64, InputError> {
        let length = |range: &str| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let span = last.trim().parse::<u16>().ok()?.checked_sub(first.trim().parse().ok()?)?;
            Some(u64::from(span) + 1)
        };
        let lengths = self.value.split(',').map(length);
        lengths.sum::<Option<u64>>().ok_or_else(|| self.is_not("a list of processors"))
    }

    /// Reads `32768K`, `71.5 MiB` or `96 MiB (2 instances)`.
    pub(super) fn cache(&self) -> Result<Cache, InputError> {
        let read = || {
            let (size, instances) = match self.value.split_once('(') {
                Some((size, rest)) => (size, Some(rest.split(' ').next()?.parse::<u16>().ok()?)),
                None => (&self.value[..], None),
            };
            let (number, unit) =
                size.split_at(size.find(char::is_alphabetic).unwrap_or(size.len()));
            let shift = match unit.trim() {
                "" | "B" => 0,
                "K" | "KiB" => 10,
                "M" | "MiB" => 20,
                "G" | "GiB" => 30,
                _ => return None,
            };
            let bytes = Bytes((decimal(number)? * f64::from(1 << shift)) as u64);
            match instances {
                Some(0) => None,
                None if unit == "K" => Some(Cache::Each(bytes)),
                _ => Some(Cache::Total(bytes, instances.map(u64::from))),
            }
        };
        read().ok_or_else(|| self.is_not("a cache's size"))
    }
}

/// lscpu never groups thousands, so a comma is a decimal mark.
pub(super) fn decimal(text: &str) -> Option<f64> {
    let number = text.trim().replace(',', ".").parse::<f64>().ok();
    number.filter(|number| number.is_finite() && *number >= 0.0)
}

fn field(name: &str, value: &str, place: String) -> Field {
    let tidy = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    Field { name: tidy(name.trim_end().trim_end_matches([':', '：'])), value: tidy(value), place }
}

fn text_fields(file: &Text) -> Vec<Field> {
    let fields = file.lines.iter().zip(1..).filter_map(|(line, number)| {
        let (name, value) = line.split_once([':', '：'])?;
        Some(field(name, value, format!("{}:{number}", file.name)))
    });
    fields.collect()
}

/// The document around line `at`. A shell's prompts may stand before and after it.
fn json_fields(file: &Text, at: usize) -> Result<Vec<Field>, InputError> {
    let opens = |line: &String| line.trim_start().starts_with('{');
    let start = file.lines[..=at].iter().rposition(opens).unwrap_or(at);
    let text = "\n".repeat(start) + &file.lines[start..].join("\n");
    let root =
        Node::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(|error| {
            InputError::new(&file.name, format!("this is not lscpu's JSON: {error}"))
        })?;
    let mut fields = Vec::new();
    let mut nodes = vec![root];
    while let Some(node) = nodes.pop() {
        if let (Some(name), Some(value)) = (&node.field, &node.data) {
            fields.push(field(name, value, file.name.clone()));
        }
        nodes.extend(node.children.into_iter().rev());
    }
    Ok(fields)
}
