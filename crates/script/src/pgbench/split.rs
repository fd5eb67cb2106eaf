//! Cuts a file into SQL statements and meta-commands, where pgbench and psql cut it.

use crate::error::{Result, mistake, over_limit};
use crate::limits::{LONGEST_FILE, MOST_COMMANDS};
use crate::variables::{is_name_character, name_at};

#[derive(Debug)]
pub(crate) enum Item<'a> {
    /// One statement, or several that `\;` joins.
    Query(Vec<Sql<'a>>),
    /// The text after a backslash, with its lines joined.
    Meta { text: String, line: u32 },
}

/// A statement, from its first token.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sql<'a> {
    pub(crate) text: &'a str,
    pub(crate) line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lexeme {
    /// Spaces, or a comment.
    Blank,
    /// A string or a name in quotes of any kind.
    Quoted,
    Word,
    Symbol(char),
}

pub(crate) fn split(text: &str) -> Result<Vec<Item<'_>>> {
    if text.len() > LONGEST_FILE {
        return Err(over_limit(LONGEST_FILE, "bytes in a file"));
    }
    if let Some((before, _)) = text.split_once('\0') {
        return Err(mistake("the file contains a zero byte").at(1 + newlines(before)));
    }
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut splitter = Splitter { text, line: 1, ..Splitter::default() };
    while splitter.offset < text.len() {
        splitter.step().map_err(|refusal| refusal.at(splitter.line))?;
    }
    splitter.end_query()?;
    Ok(splitter.items)
}

#[derive(Default)]
struct Splitter<'a> {
    text: &'a str,
    offset: usize,
    line: u32,
    parentheses: usize,
    /// The offset and line of the present statement's first token.
    start: Option<(usize, u32)>,
    joined: Vec<Sql<'a>>,
    items: Vec<Item<'a>>,
    commands: usize,
}

impl Splitter<'_> {
    fn step(&mut self) -> Result<()> {
        let rest = &self.text[self.offset..];
        let (lexeme, mut length) = lexeme(rest)?;
        match lexeme {
            Lexeme::Blank => {}
            Lexeme::Symbol(';') if self.parentheses == 0 => self.end_query()?,
            Lexeme::Symbol('\\') if rest.starts_with("\\;") => {
                self.end_statement()?;
                length = 2;
            }
            Lexeme::Symbol('\\') if !rest.starts_with("\\:") => {
                self.end_query()?;
                self.count_command(self.line)?;
                length = meta_length(rest);
                let text = rest[1..length].replace("\\\r\n", " ").replace("\\\n", " ");
                self.items.push(Item::Meta { text, line: self.line });
            }
            _ => {
                self.start.get_or_insert((self.offset, self.line));
                match lexeme {
                    Lexeme::Symbol('(') => self.parentheses += 1,
                    Lexeme::Symbol(')') => self.parentheses = self.parentheses.saturating_sub(1),
                    _ => {}
                }
            }
        }
        self.line += newlines(&rest[..length]);
        self.offset += length;
        Ok(())
    }

    fn end_statement(&mut self) -> Result<()> {
        self.parentheses = 0;
        if let Some((start, line)) = self.start.take() {
            self.count_command(line)?;
            self.joined.push(Sql { text: &self.text[start..self.offset], line });
        }
        Ok(())
    }

    fn end_query(&mut self) -> Result<()> {
        self.end_statement()?;
        if !self.joined.is_empty() {
            self.items.push(Item::Query(std::mem::take(&mut self.joined)));
        }
        Ok(())
    }

    fn count_command(&mut self, line: u32) -> Result<()> {
        self.commands += 1;
        if self.commands > MOST_COMMANDS {
            return Err(over_limit(MOST_COMMANDS, "commands in a file").at(line));
        }
        Ok(())
    }
}

fn newlines(text: &str) -> u32 {
    text.matches('\n').count() as u32
}

/// A meta-command ends with the first line that does not end in a backslash.
fn meta_length(text: &str) -> usize {
    let is_end = |&end: &usize| !text[1..end].trim_end_matches('\r').ends_with('\\');
    text.match_indices('\n').map(|(end, _)| end).find(is_end).unwrap_or(text.len())
}

/// The first lexeme of some SQL, and its length.
pub(crate) fn lexeme(text: &str) -> Result<(Lexeme, usize)> {
    let until = |stops: fn(char) -> bool| text.find(stops).unwrap_or(text.len());
    let closed = |length: Option<usize>, what: &str| {
        length.ok_or_else(|| mistake(format_args!("this {what} is never closed")))
    };
    Ok(match text.as_bytes() {
        [b'-', b'-', ..] => (Lexeme::Blank, until(|c| c == '\n' || c == '\r')),
        [b'/', b'*', ..] => (Lexeme::Blank, closed(comment_length(text), "comment")?),
        [b'\'' | b'"', ..] => (Lexeme::Quoted, closed(quoted_length(text, false), "quote")?),
        [b'e' | b'E', b'\'', ..] => {
            (Lexeme::Quoted, 1 + closed(quoted_length(&text[1..], true), "quote")?)
        }
        [b'$', ..] if text[1 + name_at(&text[1..]).len()..].starts_with('$') => {
            let (tag, body) = text.split_at(name_at(&text[1..]).len() + 2);
            (Lexeme::Quoted, 2 * tag.len() + closed(body.find(tag), "quote")?)
        }
        [byte, ..] if byte.is_ascii_whitespace() => {
            (Lexeme::Blank, until(|c| !c.is_ascii_whitespace()))
        }
        _ if text.starts_with(is_name_character) => {
            (Lexeme::Word, until(|c| !is_name_character(c) && c != '$'))
        }
        [byte, ..] => (Lexeme::Symbol(char::from(*byte)), 1),
        [] => (Lexeme::Blank, 0),
    })
}

/// Comments nest in PostgreSQL.
fn comment_length(text: &str) -> Option<usize> {
    let mut depth = 0;
    let mut offset = 0;
    loop {
        match text.as_bytes().get(offset..offset + 2)? {
            b"/*" => depth += 1,
            b"*/" => depth -= 1,
            _ => {
                offset += 1;
                continue;
            }
        }
        offset += 2;
        if depth == 0 {
            return Some(offset);
        }
    }
}

fn quoted_length(text: &str, has_escapes: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let quote = bytes[0];
    let mut offset = 1;
    loop {
        offset += match *bytes.get(offset)? {
            b'\\' if has_escapes => 2,
            byte if byte != quote => 1,
            _ if bytes.get(offset + 1) == Some(&quote) => 2,
            _ => return Some(offset + 1),
        };
    }
}
