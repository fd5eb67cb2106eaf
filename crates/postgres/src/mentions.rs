//! Whether a benchmark with a set-up of its own needs pgbench's tables too.

use flushlab_settings::TextFile;

const TABLES: [&str; 4] =
    ["pgbench_accounts", "pgbench_history", "pgbench_branches", "pgbench_tellers"];

/// Whether any of these files names one of pgbench's tables that the set-up does not create.
pub(super) fn needs_pgbench_tables<'a>(
    setup: &TextFile,
    scripts: impl Iterator<Item = &'a TextFile>,
) -> bool {
    let in_setup = words(&setup.text);
    let in_scripts = scripts.flat_map(|script| match script.built_in() {
        None => words(&script.text),
        Some("select-only") => words(TABLES[0]),
        Some("simple-update") => words(&TABLES[..2].join(" ")),
        Some(_) => words(&TABLES.join(" ")),
    });
    let mut named = in_scripts.chain(in_setup.iter().cloned());
    named.any(|word| TABLES.contains(&&word[..]) && !creates(&in_setup, &word))
}

fn creates(words: &[String], table: &str) -> bool {
    let is_optional = |word: &&str| ["unlogged", "if", "not", "exists", "public"].contains(word);
    let words = Vec::from_iter(words.iter().map(String::as_str).filter(|word| !is_optional(word)));
    words.windows(3).any(|words| words == ["create", "table", table])
}

/// The words outside comments, in lower case. Those in strings count, since a string may hold SQL.
fn words(sql: &str) -> Vec<String> {
    let (mut code, mut rest) = (String::new(), sql);
    while let Some(at) = rest.find(['\'', '-', '/']) {
        code += &rest[..at];
        code.push(' ');
        rest = match rest[at..].split_at(1) {
            ("'", after) => {
                let (string, after) = after.split_once('\'').unwrap_or((after, ""));
                code.extend([string, " "]);
                after
            }
            ("-", after) if after.starts_with('-') => after.split_once('\n').unwrap_or_default().1,
            ("/", after) if after.starts_with('*') => after.split_once("*/").unwrap_or_default().1,
            (_, after) => after,
        };
    }
    code += rest;
    let words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needs(setup: &str, script: &str) -> bool {
        let file = |text: &str| TextFile { name: text.to_owned(), weight: 1, text: text.into() };
        needs_pgbench_tables(&file(setup), [&file(script)].into_iter())
    }

    #[test]
    fn tables_are_loaded_unless_nobody_names_them_or_the_setup_creates_them() {
        let own = "create unlogged table if not exists public.\"pgbench_accounts\" (aid int);";
        assert!(needs("CREATE INDEX ON PGBENCH_ACCOUNTS (bid);", "SELECT 1;"));
        assert!(needs("CREATE TABLE t ();", "SELECT '--', 4/2-1 FROM pgbench_tellers;"));
        assert!(needs(own, "builtin:tpcb-like"));
        assert!(!needs(own, "builtin:select-only"));
        assert!(!needs(
            "-- It's like pgbench_accounts.\nCREATE TABLE t ();",
            "/* pgbench_history */"
        ));
        assert!(!needs("CREATE TABLE pgbench_extra ();", "TABLE pgbench_extra;"));
    }
}
