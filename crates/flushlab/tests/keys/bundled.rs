//! The real keys, as the bundled files, PostgreSQL's names and the command meet them.

use std::collections::BTreeMap;
use std::fs;

use assert_cmd::cargo::cargo_bin_cmd;
use flushlab::Registry;
use flushlab_experiment::{Library, Options};

use crate::{key, path};

fn library() -> Library {
    let mut files = BTreeMap::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(path("experiments").join(&folder)).unwrap().map(Result::unwrap) {
            let name = format!("{folder}{}", entry.file_name().display());
            if entry.path().is_dir() {
                folders.push(name + "/");
            } else {
                files.insert(name, fs::read_to_string(entry.path()).unwrap());
            }
        }
    }
    let registry = Registry::standard();
    Library::new(registry.keys(), registry.metrics(), files)
}

#[test]
fn every_experiment_compares_only_keys_that_apply() {
    let library = library();
    let bundled = library.list().unwrap().into_iter().filter(|file| file.kind == "experiment");
    let others = ["starter.toml", "validate/native.toml", "validate/postgres.toml"]
        .map(|name| path("crates/flushlab/src/cli").join(name).display().to_string());
    for name in bundled.map(|file| file.name).chain(others) {
        library.study(&name, &Options::default()).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
fn postgresqls_names_lead_to_keys_that_exist() {
    let library = library();
    let table = fs::read_to_string(path("crates/experiment/src/input/parameters.txt")).unwrap();
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    for name in lines.map(|line| line.split(' ').next().unwrap()) {
        let error = library.flag_values(&[format!("{name}=1")]).unwrap_err();
        let help = error.help().unwrap();
        assert!(help.starts_with(&format!("PostgreSQL's `{name}` is ")), "{help}");
        let ours = help.split('`').skip(3).step_by(2);
        let ours: Vec<_> =
            ours.filter(|name| !name.starts_with("postgres.settings.")).map(key).collect();
        assert!(!ours.is_empty() || help.contains("not modelled"), "{help}");
    }
}

#[test]
fn postgresqls_names_are_known_in_any_case_and_section() {
    let library = library();
    for (written, advice) in [
        ("data_checksums", "is `buffers.checksums` here"),
        ("num_xloginsert_locks", "is `wal.insert_locks` here"),
        ("wal.wal_sync_method", "is `wal.io` here"),
        ("buffers.huge_pages", "is not modelled"),
        ("IO_METHOD", "is not modelled"),
    ] {
        let in_flag = library.flag_values(&[format!("{written}=1")]).unwrap_err();
        for error in [in_flag, library.keys(written).unwrap_err()] {
            assert!(error.help().unwrap().contains(advice), "{written}: {:?}", error.help());
        }
    }
}

#[test]
fn the_command_refuses_a_sweep_without_effect() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    // A variant may spell out all the keys of its strategy, whichever the script needs.
    let text = "[variants.head]\n[variants.patch]\n\
                clog = { locking = 'group-update', group.most_subtransactions = 64 }";
    fs::write(folder.path().join("mine.toml"), text).unwrap();
    for (flag, status, words) in [
        ("workload.skew=0,1.5", 2, "`workload.script` is `touch-relations`"),
        ("wal.mmap.populate=on,off", 2, "`wal.io` is `mmap`"),
        ("wal.commit_delay=0,1ms", 2, "`workload.clients` is above `wal.commit_siblings`"),
        ("hardware.filesystem.arc_size=1GiB,2GiB", 2, "`hardware.filesystem.kind` is `zfs`"),
        ("clog.locking=group-update", 2, "`workload.script` is `savepoints`"),
        ("workload.skew=1.5", 0, "`workload.skew` has no effect here"),
        ("postgres.wait_interval=20ms,30ms", 0, "only with --on postgres"),
    ] {
        let mut command = cargo_bin_cmd!("flushlab");
        command.current_dir(folder.path()).args(["run", "mine.toml", "--dry-run", "--set", flag]);
        let output = command.output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && said.contains(words), "{flag}: {said}");
    }
}
