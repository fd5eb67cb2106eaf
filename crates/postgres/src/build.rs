//! What tells one build of PostgreSQL from another. Its version does not: a patch keeps that.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

pub(super) const PROGRAMS: [&str; 5] = ["postgres", "initdb", "pg_ctl", "psql", "pgbench"];
/// Where the loadable modules may be, from the programs' folder.
const MODULE_FOLDERS: [&str; 3] = ["../lib/postgresql", "../lib64/pgsql", "../lib"];
/// Every build has this module, which tells its modules' folder from the system's libraries.
const PLPGSQL: [&str; 2] = ["plpgsql.so", "plpgsql.dylib"];

/// A hash of the programs in `folder` and of their loadable modules. An error is the cause.
pub(super) fn hash(folder: &Path) -> Result<String, String> {
    let unreadable = |path: &Path, error| format!("cannot read {}: {error}", path.display());
    let mut files = Vec::from(PROGRAMS.map(|program| folder.join(program)));
    let mut folders = MODULE_FOLDERS.iter().map(|name| folder.join(name));
    if let Some(modules) = folders.find(|it| PLPGSQL.iter().any(|name| it.join(name).is_file())) {
        files.extend(files_in(&modules).map_err(|error| unreadable(&modules, error))?);
    }
    let mut hash = Sha256::new();
    for file in files {
        hash.update(Sha256::digest(fs::read(&file).map_err(|error| unreadable(&file, error))?));
    }
    Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut files = paths.collect::<io::Result<Vec<_>>>()?;
    files.retain(|path| path.is_file());
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_of_programs_and_modules_tell_builds_apart_and_their_folder_does_not() {
        let install = |changed: &str| {
            let prefix = tempfile::tempdir().unwrap();
            let programs = PROGRAMS.map(|program| format!("bin/{program}"));
            let others = ["lib/postgresql/plpgsql.so", "lib/postgresql/mine.so", "lib/libc.so"];
            for name in programs.iter().map(String::as_str).chain(others) {
                let path = prefix.path().join(name);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, if name == changed { "patched" } else { "stock" }).unwrap();
            }
            hash(&prefix.path().join("bin")).unwrap()
        };
        let stock = install("");
        assert_eq!(install("lib/libc.so"), stock);
        for changed in ["bin/postgres", "bin/pgbench", "lib/postgresql/mine.so"] {
            assert_ne!(install(changed), stock, "{changed}");
        }
    }
}
