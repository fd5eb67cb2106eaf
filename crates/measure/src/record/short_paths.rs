//! Absolute paths without their folders: `/home/me/lab/mine.toml` becomes `.../mine.toml`.

use std::collections::{BTreeMap, BTreeSet};

/// What stands for the folders that were left out.
pub const ELIDED: &str = ".../";

/// What may stand just before a path in a text, besides a space.
const OPENERS: &str = "\"'`=,:([{";
/// What ends a path in a text, besides a space.
const CLOSERS: &str = "\"'`,:;)]}<>\\";
/// The kernel's own folders, which are the same on every host and tell a reader something.
const KERNEL_FOLDERS: [&str; 3] = ["/dev/", "/proc/", "/sys/"];

/// Takes the absolute paths out of texts that will be shared.
///
/// The paths that it was told of stay distinct, and may hold any character. Others end at a space.
#[derive(Clone, Debug, Default)]
pub struct ShortPaths {
    /// The short form of each absolute path.
    known: BTreeMap<String, String>,
}

impl ShortPaths {
    /// Learns the absolute paths among the names of `files` and the `values` of settings, and those
    /// inside `texts`. Files keep their places relative to each other, so one can still name another.
    pub fn new(files: &[&str], values: &[&str], texts: &[&str]) -> Self {
        let everywhere = || files.iter().chain(values).chain(texts);
        let files = Vec::from_iter(files.iter().copied().filter(|file| is_private(file)));
        // Commas and colons join the paths of a list.
        let is_one_path = |value: &&str| is_private(value) && !value.contains([',', ':']);
        let whole = values.iter().map(|value| value.trim()).filter(is_one_path);
        let whole = BTreeSet::from_iter(whole.chain(files.iter().copied()));
        let is_begun =
            |path: &&str| whole.iter().any(|known| known.starts_with(&format!("{path} ")));
        let inside =
            everywhere().flat_map(|text| starts(text, "/").filter_map(|at| path_at(&text[at..])));
        let paths =
            BTreeSet::from_iter(inside.filter(|path| !is_begun(path)).chain(whole.iter().copied()));

        let folders = BTreeSet::from_iter(files.iter().map(|file| folder_of(file)));
        let root_of = |path| {
            let outermost = folders.iter().find(|folder| str::starts_with(path, **folder));
            *outermost.filter(|_| files.contains(&path)).unwrap_or(&folder_of(path))
        };
        let roots = paths.iter().map(|&path| (path, root_of(path))).collect();
        // Results that are run again hold short paths already.
        let taken = everywhere().flat_map(|text| {
            starts(text, ELIDED)
                .map(|at| &text[at..][..ELIDED.len() + word(&text[at + ELIDED.len()..]).len()])
        });
        let taken = taken.chain(everywhere().copied().filter(|text| text.starts_with(ELIDED)));
        Self { known: distinct(&roots, &taken.map(str::to_lowercase).collect()) }
    }

    /// The text with each absolute path in its short form.
    pub fn shorten(&self, text: &str) -> String {
        rewrite(text, "/", |rest| {
            replacement(&self.known, rest).or_else(|| {
                let path = path_at(rest)?;
                Some((path.len(), format!("{ELIDED}{}", &path[folder_of(path).len()..])))
            })
        })
    }

    /// A word of a command, as it would be typed in the folder that holds its file.
    pub fn relative(&self, word: &str) -> String {
        rewrite(&self.shorten(word), ELIDED, |_| Some((ELIDED.len(), String::new())))
    }

    /// Each absolute path with its short form.
    pub fn pairs(&self) -> impl Iterator<Item = (&String, &String)> {
        self.known.iter()
    }

    pub fn learn(&mut self, path: &str, short: &str) {
        if is_private(path) {
            self.known.entry(path.to_owned()).or_insert_with(|| short.to_owned());
        }
    }
}

/// Gives each path its part below its root. Where those are alike, roots give up folders until they
/// are not.
fn distinct(roots: &BTreeMap<&str, &str>, taken: &BTreeSet<String>) -> BTreeMap<String, String> {
    let mut elided: BTreeMap<&str, &str> = roots.values().map(|&root| (root, root)).collect();
    loop {
        let short = |path: &str| format!("{ELIDED}{}", &path[elided[roots[path]].len()..]);
        let mut alike: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
        for (path, root) in roots {
            alike.entry(short(path).to_lowercase()).or_default().insert(root);
        }
        alike.retain(|name, roots| roots.len() > 1 || taken.contains(name));
        let clashing = alike.into_values().flatten().filter(|root| elided[root] != "/");
        let clashing = BTreeSet::from_iter(clashing);
        if clashing.is_empty() {
            return roots.keys().map(|&path| (path.to_owned(), short(path))).collect();
        }
        for root in clashing {
            elided.insert(root, folder_of(elided[root]));
        }
    }
}

/// Replaces what `replace` finds wherever a word begins with `start`. It is given the rest of the
/// text, and returns how many bytes go, and what takes their place.
pub fn rewrite(
    text: &str,
    start: &str,
    replace: impl Fn(&str) -> Option<(usize, String)>,
) -> String {
    let (mut rewritten, mut done) = (String::new(), 0);
    for at in starts(text, start) {
        if let Some((length, new)) = (at >= done).then(|| replace(&text[at..])).flatten() {
            rewritten.extend([&text[done..at], &new]);
            done = at + length;
        }
    }
    rewritten + &text[done..]
}

/// The length of the longest of `paths` that `rest` begins with, and what that path maps to.
pub fn replacement(paths: &BTreeMap<String, String>, rest: &str) -> Option<(usize, String)> {
    let escaped = |path: &str| path.replace('\\', "\\\\").replace('"', "\\\"");
    let matches = |(old, new): (String, String)| {
        let after = rest.strip_prefix(&old)?;
        (after.starts_with('/') || word(after).is_empty()).then_some((old.len(), new))
    };
    // In a TOML file, a path may stand in its escaped form.
    let forms = paths
        .iter()
        .flat_map(|(old, new)| [(old.clone(), new.clone()), (escaped(old), escaped(new))]);
    forms.filter_map(matches).max_by_key(|(length, _)| *length)
}

fn starts<'a>(text: &'a str, start: &'a str) -> impl Iterator<Item = usize> + 'a {
    let opens = |c: char| c.is_whitespace() || OPENERS.contains(c);
    let all = text.match_indices(start).map(|(at, _)| at);
    all.filter(move |&at| text[..at].chars().next_back().is_none_or(opens))
}

/// The absolute path that `rest` begins with. A unit such as `/s` and a URL's `//host` are none.
fn path_at(rest: &str) -> Option<&str> {
    Some(word(rest))
        .filter(|path| !path.starts_with("//") && is_private(path) && folder_of(path) != "/")
}

/// Up to the next space or closer, without a sentence's full stop or a script's `@WEIGHT`.
fn word(rest: &str) -> &str {
    let end = rest.find(|c: char| c.is_whitespace() || CLOSERS.contains(c));
    let word = rest[..end.unwrap_or(rest.len())].trim_end_matches('.');
    let weighted = word.rsplit_once('@').filter(|(_, weight)| weight.parse::<u32>().is_ok());
    weighted.map_or(word, |(path, _)| path)
}

fn is_private(path: &str) -> bool {
    let is_the_kernels = KERNEL_FOLDERS.iter().any(|folder| path.starts_with(folder));
    let has_name = !path.trim_matches('/').is_empty();
    path.starts_with('/') && has_name && (!is_the_kernels || path.starts_with("/dev/shm/"))
}

/// All before the last name, with the final `/`.
fn folder_of(path: &str) -> &str {
    &path[..=path.trim_end_matches('/').rfind('/').unwrap_or(0)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_lose_their_folders_and_stay_distinct() {
        let files = ["/home/J Doe/lab/a.toml", "/home/J Doe/lab/disks/d.toml", "/srv/x/m.toml"];
        let builds = ["/opt/pg/master/bin", "/opt/pg/patched/bin"];
        let paths = ShortPaths::new(&files, &builds, &["machine = '.../m.toml'"]);
        assert_eq!(
            files.map(|file| paths.shorten(file)),
            [".../a.toml", ".../disks/d.toml", ".../x/m.toml"]
        );
        assert_eq!(builds.map(|bin| paths.shorten(bin)), [".../master/bin", ".../patched/bin"]);
        assert_eq!(paths.relative("postgres.bin=/opt/pg/master/bin"), "postgres.bin=master/bin");
    }

    #[test]
    fn any_path_in_a_text_is_shortened_and_nothing_else() {
        let paths = ShortPaths::new(&["/a/say \"hi\"/m.toml", "/a/e.toml"], &[], &[]);
        for (text, short) in [
            ("cannot open /mnt/me/run-1/wal: full.", "cannot open .../wal: full."),
            ("rw,lowerdir=/var/a/1:/var/b/2,relatime", "rw,lowerdir=.../1:.../2,relatime"),
            ("From /usr/pg/bin. See /dev/shm/me/x.", "From .../bin. See .../x."),
            (r#"m = "/a/say \"hi\"/m.toml""#, r#"m = ".../say \"hi\"/m.toml""#),
        ] {
            assert_eq!(paths.shorten(text), short);
        }
        let others =
            "I/O at 5 /s, a/b/c, ~/pg/bin, https://example.org/a/b, /proc/cpuinfo, </b>, /";
        assert_eq!(paths.shorten(others), others);
    }
}
