//! The manual's results match the committed data, and its links lead somewhere.
//!
//! `UPDATE_MANUAL=1 cargo test -p flushlab --test manual` rewrites the stale results.
//!
//! A generated block starts with a comment that opens with `<!-- generated`, and ends at
//! `<!-- end -->`. Each line of the comment is one of these instructions:
//!
//! | Instruction | Effect |
//! |---|---|
//! | `from FILE; FILTER…` | Chooses the CSV records that the following lines read |
//! | `key HEADING; COLUMN` | Adds a column that names the rows, in the order of the file |
//! | `show HEADING; COLUMN; FORMAT; FILTER…` | Adds a column of numbers; see [`format_number`] |
//! | `misses FILE` | Lists the missed claims in a figure's caption, in place of a table |
//!
//! A filter is `COLUMN=VALUE`, with `|` between alternatives. Paths start at the repository's root.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const START: &str = "<!-- generated\n";
const END: &str = "<!-- end -->";

type Record = BTreeMap<String, String>;

#[test]
fn results_match_the_committed_data() {
    let mut blocks = 0;
    let mut stale = Vec::new();
    for page in pages() {
        let text = read(&page);
        blocks += text.matches(START).count();
        let fresh = regenerate(&text);
        if fresh != text && std::env::var_os("UPDATE_MANUAL").is_some() {
            fs::write(&page, fresh).unwrap();
        } else if fresh != text {
            stale.push(page);
        }
    }
    assert!(blocks > 0, "the manual has no generated block");
    assert!(stale.is_empty(), "stale: {stale:#?}\nRerun with UPDATE_MANUAL=1, and check the prose");
}

#[test]
fn relative_links_resolve() {
    let mut broken = Vec::new();
    for page in pages() {
        for line in prose(&read(&page)) {
            let links = line.split("](").skip(1).filter_map(|rest| rest.split(')').next());
            for link in links.filter(|link| !link.contains("://") && !resolves(&page, link)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links: {broken:#?}");
}

fn pages() -> Vec<PathBuf> {
    let mut pages = Vec::new();
    let mut pending =
        ["README.md", "CHANGELOG.md", "docs"].map(|name| Path::new(ROOT).join(name)).to_vec();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The lines outside code blocks.
fn prose(text: &str) -> impl Iterator<Item = &str> {
    text.split("```").step_by(2).flat_map(str::lines)
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    let is_the_heading = |line: &str| line.starts_with('#') && anchor(line) == fragment;
    target.exists() && (fragment.is_empty() || prose(&read(&target)).any(is_the_heading))
}

/// The fragment that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
}

fn regenerate(text: &str) -> String {
    let mut parts = text.split(START);
    let mut fresh = parts.next().unwrap().to_owned();
    for part in parts {
        let (instructions, rest) = part.split_once("-->").expect("the comment is closed");
        let (_, after) = rest.split_once(END).expect("the block has an end");
        let body = match instructions.strip_prefix("misses ") {
            Some(caption) => misses(caption.trim()),
            None => table(instructions),
        };
        fresh += &format!("{START}{instructions}-->\n\n{body}\n{END}{after}");
    }
    fresh
}

fn misses(caption: &str) -> String {
    let caption = read(&Path::new(ROOT).join(caption));
    let missed = caption.lines().filter_map(|line| line.strip_prefix("Missed: "));
    missed
        .map(|miss| miss.rsplit_once(" (found ").expect("a miss says what was found"))
        .map(|(claim, found)| (claim, found.trim_end_matches([')', '.'])))
        .map(|(claim, found)| format!("- *Claim:* {claim}. *Simulated:* {found}.\n"))
        .collect()
}

fn table(instructions: &str) -> String {
    let mut records = Vec::new();
    let mut headings = Vec::new();
    let mut keys = Vec::new();
    let mut rows: Vec<Vec<String>> = Vec::new();
    for line in instructions.lines() {
        let (verb, fields) = line.split_once(' ').unwrap_or((line, ""));
        match (verb, fields.split("; ").collect::<Vec<_>>().as_slice()) {
            ("from", [file, filters @ ..]) => records = select(&load(file), filters),
            ("key", &[heading, column]) if headings.len() == keys.len() => {
                headings.push(heading);
                keys.push(column);
                rows = distinct(&records, &keys);
            }
            ("show", &[heading, column, format, ref filters @ ..]) => {
                headings.push(heading);
                let chosen = select(&records, filters);
                for row in &mut rows {
                    let mut found = chosen.iter().filter(|r| row.starts_with(&values(r, &keys)));
                    let text = found.next().map(|record| &record[column]).filter(|t| !t.is_empty());
                    let cell = text.map(|text| format_number(text, format));
                    assert!(found.next().is_none(), "several records fit {row:?} in `{line}`");
                    row.push(cell.unwrap_or_default());
                }
            }
            _ => panic!("cannot follow `{line}`"),
        }
    }
    let body: String = rows.iter().map(|row| format!("| {} |\n", row.join(" | "))).collect();
    format!("| {} |\n|{}\n{body}", headings.join(" | "), "---|".repeat(headings.len()))
}

fn load(file: &str) -> Vec<Record> {
    let text = read(&Path::new(ROOT).join(file));
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn select(records: &[Record], filters: &[&str]) -> Vec<Record> {
    let mut chosen = records.to_vec();
    for filter in filters {
        let (column, wanted) = filter.split_once('=').expect("a filter is COLUMN=VALUE");
        chosen.retain(|record| wanted.split('|').any(|value| record[column] == value));
    }
    assert!(!chosen.is_empty(), "no record passes {filters:?}");
    chosen
}

fn values(record: &Record, columns: &[&str]) -> Vec<String> {
    columns.iter().map(|&column| record[column].clone()).collect()
}

fn distinct(records: &[Record], columns: &[&str]) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for row in records.iter().map(|record| values(record, columns)) {
        if !rows.contains(&row) {
            rows.push(row);
        }
    }
    rows
}

/// A format is a unit after as many zeros as the number has decimals, such as `0` or `0.0%`.
/// The units are `%`, `k` for thousands, `G` for billions, `change` for a ratio's distance from 1,
/// and `change%` for a change that is in percent already.
fn format_number(text: &str, format: &str) -> String {
    let number: f64 = text.parse().unwrap_or_else(|_| panic!("`{text}` is not a number"));
    let unit = format.trim_start_matches(['0', '.']);
    let decimals = format.matches('0').count() - 1;
    match unit {
        "" => format!("{number:.decimals$}"),
        "%" => format!("{:.decimals$}%", number * 100.0),
        "k" => format!("{:.decimals$}", number / 1e3),
        "G" => format!("{:.decimals$}", number / 1e9),
        "change" => format!("{:+.decimals$}%", (number - 1.0) * 100.0),
        "change%" => format!("{number:+.decimals$}%"),
        _ => panic!("unknown format `{format}`"),
    }
}
