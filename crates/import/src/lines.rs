//! A file's lines, one at a time, as they were before an editor or a mail program had them.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use flushlab_measure::InputError;

const LONGEST_LINE: usize = 4 << 20;

pub struct Lines {
    pub name: String,
    reader: Box<dyn BufRead>,
    /// Lines that were looked at, and are still to come.
    ahead: VecDeque<String>,
    /// The number of the last line that was handed out.
    number: usize,
    after_return: bool,
    /// Whether the last line that was read had its line end.
    pub is_whole: bool,
}

impl Lines {
    /// `-` is the standard input.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        if path == Path::new("-") {
            return Ok(Self::new("stdin", io::stdin()));
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
        Ok(Self::new(&name, file))
    }

    pub(crate) fn new(name: &str, reader: impl Read + 'static) -> Self {
        Self {
            name: name.to_owned(),
            reader: Box::new(BufReader::new(DecodeReaderBytes::new(reader))),
            ahead: VecDeque::new(),
            number: 0,
            after_return: false,
            is_whole: true,
        }
    }

    pub(crate) fn next(&mut self) -> Result<Option<String>, InputError> {
        let line = match self.ahead.pop_front() {
            None => self.read()?,
            line => line,
        };
        self.number += usize::from(line.is_some());
        Ok(line)
    }

    /// A line that is still to come, counted from 0.
    pub(crate) fn peek(&mut self, index: usize) -> Result<Option<&str>, InputError> {
        while self.ahead.len() <= index {
            let Some(line) = self.read()? else { return Ok(None) };
            self.ahead.push_back(line);
        }
        Ok(Some(&self.ahead[index]))
    }

    /// An error about the last line that was handed out.
    pub(crate) fn error(&self, cause: impl Into<String>) -> InputError {
        InputError::new(format!("{}:{}", self.name, self.number), cause.into())
    }

    fn read(&mut self) -> Result<Option<String>, InputError> {
        let mut bytes = Vec::new();
        loop {
            let buffer = self.reader.fill_buf().map_err(|error| unreadable(&self.name, &error))?;
            if buffer.is_empty() {
                self.is_whole &= bytes.is_empty();
                return Ok((!bytes.is_empty()).then(|| unquoted(bytes)));
            }
            if std::mem::take(&mut self.after_return) && buffer[0] == b'\n' {
                self.reader.consume(1);
                continue;
            }
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let length = end.unwrap_or(buffer.len());
            bytes.extend_from_slice(&buffer[..length]);
            self.after_return = buffer.get(length) == Some(&b'\r');
            self.reader.consume(length + usize::from(end.is_some()));
            if bytes.len() > LONGEST_LINE || bytes.contains(&0) {
                let cause = "this is not text; a compressed file must be unpacked first";
                return Err(InputError::new(&self.name, cause));
            }
            if end.is_some() {
                return Ok(Some(unquoted(bytes)));
            }
        }
    }
}

/// Ranges of lines' indexes, in rising order, as an editor numbers them: `3-7,12`.
pub(crate) fn ranges(indexes: impl IntoIterator<Item = Range<usize>>) -> String {
    let mut merged: Vec<Range<usize>> = Vec::new();
    for range in indexes {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    let text = |range: &Range<usize>| match range.len() {
        1 => range.end.to_string(),
        _ => format!("{}-{}", range.start + 1, range.end),
    };
    Vec::from_iter(merged.iter().map(text)).join(",")
}

fn unreadable(name: &str, error: &io::Error) -> InputError {
    InputError::new(name, format!("cannot read it: {error}"))
}

/// Without a mail's quote marks, a terminal's colours or an archive's entities, and with plain spaces.
fn unquoted(bytes: Vec<u8>) -> String {
    let mut line = String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    if !line.is_ascii() {
        line = line.replace(['\u{a0}', '\u{202f}'], " ").replace('\u{feff}', "");
    }
    if line.contains('&') {
        line = line.replace("&nbsp;", " ").replace("&lt;", "<").replace("&gt;", ">");
    }
    while let Some(start) = line.find("\x1b[") {
        let end = line[start..].find(|c: char| c.is_ascii_alphabetic());
        line.drain(start..end.map_or(line.len(), |end| start + end + 1));
    }
    let margin = line.len() - line.trim_start_matches(['>', ' ', '\t']).len();
    if let Some(last) = line[..margin].rfind('>') {
        line.drain(..last + 1 + usize::from(line[last + 1..].starts_with(' ')));
    }
    line
}
