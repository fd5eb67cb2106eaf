//! The crash test passes what is safe, and fails what is not.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use flushlab_crash::{CRASHES_PER_SEED, CrashTest, Summary, campaign};
use flushlab_engine::Strategies;
use flushlab_experiment::Library;
use flushlab_settings::Kind;
use flushlab_sim::{Machine, Sim};

/// It knows the repository's machines, devices and processors, and the key that plants a bug.
fn library() -> Library {
    let experiments = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../experiments");
    let mut files = BTreeMap::new();
    for folder in ["machines", "machines/devices", "machines/processors"] {
        for entry in fs::read_dir(experiments.join(folder)).unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                let name = format!("{folder}/{}", entry.file_name().display());
                files.insert(name, fs::read_to_string(entry.path()).unwrap());
            }
        }
    }
    let workloads = flushlab_pgbench::workloads();
    let engine = flushlab_pgbench::keys(&workloads, &Strategies::<Sim>::built_in());
    let keys = [engine, Machine::keys(), flushlab_crash::keys(), flushlab_wal::planted::keys()];
    Library::new(keys.concat(), Vec::new(), files)
}

fn test<'a>(library: &'a Library, set: &str) -> CrashTest<'a> {
    CrashTest::new(library, &Vec::from_iter(set.split_whitespace().map(String::from))).unwrap()
}

fn crash(set: &str, crashes: u64, jobs: usize) -> Summary {
    let (library, strategies) = (library(), Strategies::built_in());
    let test = test(&library, set);
    campaign(1, crashes, jobs, |seed, crashes| test.simulate(&strategies, seed, crashes)).unwrap()
}

/// Fails unless one of the first seeds does, for a reason that holds one of `causes`.
#[track_caller]
fn assert_caught(set: &str, causes: &[&str]) {
    let (library, strategies) = (library(), Strategies::built_in());
    let test = test(&library, set);
    let life = |seed| test.simulate(&strategies, seed, CRASHES_PER_SEED).unwrap().failures;
    let caught = (1..=200)
        .flat_map(life)
        .find(|failure| causes.iter().any(|cause| failure.cause.contains(cause)));
    let caught = caught.unwrap_or_else(|| panic!("{set} went unnoticed"));
    println!("{set}: seed {}: {}", caught.seed, caught.cause);
    assert_eq!(life(caught.seed), [caught], "the seed replays it");
}

const LOST: &str = "commits are lost";
const CORRUPT: &str = "is corrupt";

#[test]
fn safe_configurations_lose_nothing() {
    let summary = crash("", 500, 2);
    assert_eq!(summary.failures, []);
    assert_eq!((summary.crashes, summary.commits_lost), (500, 0));
    for what in [
        "aborts replayed",
        "checkpoints under load",
        "clog pages replayed",
        "crashes during a checkpoint",
        "crashes during recovery",
        "deletes replayed",
        "dirty pages evicted",
        "failed syncs",
        "full disks",
        "index splits replayed",
        "logs with a blank segment",
        "logs with a flipped bit",
        "logs with a missing segment",
        "logs with a short segment",
        "logs with a zeroed sector",
        "removals of index leaves replayed",
        "segments recycled",
        "torn pages repaired",
        "vacuumed pages replayed",
    ] {
        assert!(summary.coverage.get(what) > Some(&0), "no {what}");
    }
    for key in Strategies::<Sim>::built_in().keys() {
        if let (
            Kind::Choice(names),
            "wal.io" | "wal.commit_protocol" | "wal.reservation" | "clog.locking",
        ) = (key.kind(), key.name())
        {
            assert_eq!(summary.crashes_by[key.name()].len(), names.len(), "{}", key.name());
        }
    }
}

#[test]
fn the_outcome_does_not_depend_on_the_jobs() {
    assert_eq!(crash("", 35, 1), crash("", 35, 3));
}

#[test]
fn asynchronous_commit_loses_commits_and_corrupts_nothing() {
    let summary = crash("wal.synchronous_commit=off", 120, 2);
    assert_eq!(summary.failures, []);
    assert!(summary.commits_lost > 0 && summary.oldest_lost_ns > 0);
}

#[test]
fn unlogged_tables_lose_everything_and_corrupt_nothing() {
    let summary = crash("workload.logged=off", 40, 2);
    assert_eq!(summary.failures, []);
    assert!(summary.commits_lost >= summary.commits_acknowledged && summary.commits_lost > 0);
}

#[test]
fn without_fsync_commits_are_lost_and_databases_corrupted() {
    assert_caught("wal.fsync=off", &[LOST]);
    assert_caught("wal.fsync=off", &[CORRUPT]);
}

#[test]
fn without_images_a_torn_page_corrupts_unless_the_filesystem_copies_on_write() {
    let without = "wal.full_page_writes=off hardware.filesystem.kind";
    assert_caught(&format!("{without}=ext4 buffers.checksums=on"), &["fails its checksum"]);
    assert_caught(&format!("{without}=ext4 buffers.checksums=off"), &[CORRUPT]);
    assert_eq!(crash(&format!("{without}=zfs"), 60, 2).failures, []);
}

#[test]
fn a_flipped_bit_is_counted_apart() {
    let Summary { flipped_bits: flips, failures, commits_lost, .. } = {
        let (library, strategies) = (library(), Strategies::built_in());
        let test = test(&library, "crash.faults=flipped-bit buffers.checksums=on");
        campaign(1, 200 * CRASHES_PER_SEED, 2, |seed, _| test.simulate(&strategies, seed, 1))
            .unwrap()
    };
    assert_eq!((failures, commits_lost), (Vec::new(), 0));
    assert!(flips.harmless > 0 && flips.refused > flips.unnoticed, "{flips:?}");
}

#[test]
fn catches_an_acknowledgement_before_the_flush() {
    assert_caught("wal.planted_bug=early-acknowledgement", &[LOST]);
}

#[test]
fn catches_a_missing_directory_sync() {
    assert_caught("wal.planted_bug=missing-directory-sync", &[LOST]);
}

#[test]
fn catches_damage_that_is_taken_for_the_end_of_the_log() {
    assert_caught("wal.planted_bug=ignored-marks", &["went unnoticed by Reader::open"]);
}

#[test]
fn catches_a_retried_sync() {
    let planted = "wal.planted_bug=retried-sync crash.faults=failed-write";
    assert_caught(planted, &["acknowledged after a sync had failed"]);
}

#[test]
fn catches_a_missing_fence() {
    for design in ["copy", "in-place"] {
        assert_caught(
            &format!("wal.planted_bug=missing-fence wal.io=pmem wal.pmem.design={design}"),
            &[LOST],
        );
    }
}

#[test]
fn catches_a_stale_record_from_a_recycled_segment() {
    assert_caught(
        "wal.planted_bug=stale-record wal.recycle=on wal.io=mmap wal.compression=off",
        &[LOST, CORRUPT],
    );
}
