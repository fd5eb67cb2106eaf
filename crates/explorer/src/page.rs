//! The page's own files, which are the same whether they are served or exported.

use include_dir::{Dir, include_dir};

static PAGE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/page");

pub(crate) const INDEX: &str = "index.html";
/// The script that says what there is to explore.
pub(crate) const CATALOG: &str = "catalog.js";
/// The folder of the report.
pub(crate) const REPORT: &str = "report";

/// Each file by its name. The folder's others are for the type checker and the linter.
pub(crate) fn files() -> impl Iterator<Item = (&'static str, &'static [u8])> {
    let files = PAGE.files().filter_map(|file| Some((file.path().to_str()?, file.contents())));
    files.filter(|(name, _)| media_type(name).is_some())
}

pub(crate) fn media_type(path: &str) -> Option<&'static str> {
    Some(match path.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "svg" => "image/svg+xml",
        "csv" => "text/csv; charset=utf-8",
        "txt" => "text/plain; charset=utf-8",
        _ => return None,
    })
}
