//! The files and lines that figures were read from.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::lines;

/// Where figures stand.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub path: Arc<Path>,
    /// The indexes of the lines. There are none for a log, which counts as a whole.
    pub lines: Range<usize>,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&places([self]).concat())
    }
}

/// `FILE:LINES` for each file, in the order of their first sources.
pub(super) fn places<'a>(sources: impl IntoIterator<Item = &'a Source>) -> Vec<String> {
    let mut files: Vec<(&Path, Vec<Range<usize>>)> = Vec::new();
    for Source { path, lines } in sources {
        let at = files.iter().rposition(|(own, _)| *own == &**path).unwrap_or(files.len());
        files.extend((at == files.len()).then(|| (&**path, Vec::new())));
        files[at].1.extend((!lines.is_empty()).then(|| lines.clone()));
    }
    let place = |(path, mut ranges): (&Path, Vec<Range<usize>>)| {
        let name = if path == Path::new("-") { "stdin".into() } else { path.to_string_lossy() };
        ranges.sort_by_key(|range| range.start);
        if ranges.is_empty() { name.into() } else { format!("{name}:{}", lines::ranges(ranges)) }
    };
    files.into_iter().map(place).collect()
}

impl Source {
    pub(super) fn new(path: &Path) -> Self {
        Self { path: path.into(), lines: 0..0 }
    }

    pub(super) fn cover(&mut self, lines: Range<usize>) {
        let start = if self.lines.is_empty() { lines.start } else { self.lines.start };
        self.lines = start..lines.end;
    }
}
