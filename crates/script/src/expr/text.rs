//! SQL's functions of text. They count characters, not bytes.

use flushlab_schema::Value;
use md5::{Digest, Md5};

use super::{Failure, cast, failure};
use crate::limits::LONGEST_TEXT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextFunction {
    Concatenate,
    Md5,
    Repeat,
    PadLeft,
    PadRight,
    Substring,
    Left,
    Right,
    Length,
}

impl TextFunction {
    pub(super) fn apply(self, [first, second, third]: &[Value; 3]) -> Result<Value, Failure> {
        let text = as_text(first)?;
        let characters = || text.chars().count() as i64;
        let count = || cast::integer(second);
        let result = match self {
            Self::Length => return Ok(Value::Integer(characters())),
            Self::Concatenate => [text, as_text(second)?].concat(),
            Self::Md5 => format!("{:032x}", u128::from_be_bytes(Md5::digest(text).into())),
            Self::Repeat => {
                let times = count()?.max(0) as usize;
                check_length(text.len().saturating_mul(times))?;
                text.repeat(times)
            }
            Self::PadLeft | Self::PadRight => {
                let length = check_length(count()?.max(0) as usize)?;
                let missing = length.saturating_sub(characters() as usize);
                let padding: String = as_text(third)?.chars().cycle().take(missing).collect();
                let kept = prefix(text, length);
                if self == Self::PadLeft { padding + kept } else { [kept, &padding].concat() }
            }
            Self::Substring => {
                let start = count()?.saturating_sub(1);
                match third.as_integer() {
                    Some(..0) => return Err(failure("a substring's length can't be negative")),
                    Some(length) => between(text, start, start.saturating_add(length)),
                    None => between(text, start, i64::MAX),
                }
            }
            Self::Left => match count()? {
                count @ ..0 => between(text, 0, characters() + count),
                count => between(text, 0, count),
            },
            Self::Right => match count()? {
                count @ ..0 => between(text, count.saturating_neg(), i64::MAX),
                count => between(text, characters() - count, i64::MAX),
            },
        };
        check_length(result.len())?;
        Ok(Value::Text(result.into()))
    }
}

/// At most this many characters.
pub(super) fn prefix(text: &str, characters: usize) -> &str {
    if text.len() <= characters {
        return text;
    }
    text.char_indices().nth(characters).map_or(text, |(end, _)| &text[..end])
}

/// The characters from `start` up to `end`, counted from 0. Either may lie outside the text.
fn between(text: &str, start: i64, end: i64) -> String {
    let head = prefix(text, end.max(0) as usize);
    head[prefix(head, start.max(0) as usize).len()..].into()
}

fn as_text(value: &Value) -> Result<&str, Failure> {
    match value {
        Value::Text(text) => Ok(text),
        _ => Err(failure(format_args!("`{}` is not a text", cast::variable_text(value)))),
    }
}

fn check_length(bytes: usize) -> Result<usize, Failure> {
    if bytes > LONGEST_TEXT {
        return Err(failure(format_args!("a text exceeds the limit of {LONGEST_TEXT} bytes")));
    }
    Ok(bytes)
}
