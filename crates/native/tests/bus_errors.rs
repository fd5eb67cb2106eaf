//! Page faults that the kernel refuses.
//!
//! Filling a disk needs root, so that is left to `.ci/guest`. Here the file is cut short under its
//! mapping, which raises the same signal.

#![cfg(target_os = "linux")]

use std::fs;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use flushlab_native::{NativeDirectory, NativeFile, NativeRun};
use flushlab_platform::{Directory, File, MapOptions, Mapping, OpenOptions, Source};

const SIZE: usize = 256 << 10;

fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

fn segment(folder: &NativeDirectory) -> NativeFile {
    let file = folder.open("segment", OpenOptions::default().create(true)).unwrap();
    file.write_at(SIZE as u64 - 1, Source::Slice(&[0])).unwrap();
    file
}

fn resize(folder: &Path, size: usize) {
    let file = fs::File::options().write(true).open(folder.join("segment")).unwrap();
    file.set_len(size as u64).unwrap();
}

#[test]
fn a_refused_store_fails_the_mapping_and_keeps_what_was_stored_before() {
    let scratch = scratch();
    let mapping = segment(&NativeDirectory::open(&scratch).unwrap()).map(MapOptions::default());
    let mapping = mapping.unwrap();
    mapping.store(0, b"a commit");
    mapping.check().unwrap();

    resize(scratch.path(), SIZE / 2);
    mapping.store(SIZE - 8, b"refused!");
    mapping.store(0, b"too late");
    let error = mapping.check().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
    assert!(error.to_string().contains("segment: the file has been truncated"), "{error}");
    assert!(mapping.sync(0..8).is_err());
    assert!(fs::read(scratch.path().join("segment")).unwrap().starts_with(b"a commit"));
}

#[test]
fn a_refused_fault_in_a_sound_file_is_a_full_disk_and_the_folder_goes() {
    let scratch = scratch();
    let mut run = NativeRun::new(scratch.path());
    let refusal = run.run(|volumes| {
        let mapping = segment(&volumes.wal).map(MapOptions::default()).unwrap();
        resize(volumes.wal.path(), 0);
        mapping.load(0, &mut [0; 8]);
        resize(volumes.wal.path(), SIZE);
        mapping.check().unwrap_err().kind()
    });
    assert_eq!(refusal.unwrap(), ErrorKind::StorageFull);
    assert!(run.found_disk_full());
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);

    run.run(drop).unwrap();
    assert!(!run.found_disk_full());
}

#[cfg(target_arch = "x86_64")]
#[test]
fn every_access_to_persistent_memory_survives_a_refusal() {
    use flushlab_native::NativePersistent;
    use flushlab_platform::{PersistentMemory, PersistentOptions};

    let accesses: [fn(&NativePersistent); 4] = [
        |memory| memory.load(0, &mut [0; 8]),
        |memory| memory.store(0, Source::Slice(&[1; 8])),
        |memory| memory.stream(0, Source::Slice(&[1; 8])),
        |memory| memory.write_back(0..8),
    ];
    for access in accesses {
        let scratch = scratch();
        let file = segment(&NativeDirectory::open(&scratch).unwrap());
        let memory = file.map_persistent(PersistentOptions::default().emulate(true)).unwrap();
        resize(scratch.path(), 0);
        access(&memory);
        assert_eq!(memory.check().unwrap_err().kind(), ErrorKind::UnexpectedEof);
    }
}

#[test]
#[allow(unsafe_code, reason = "a mapping that the platform does not own")]
fn a_bus_error_in_another_mapping_still_ends_the_process() {
    const NAME: &str = "a_bus_error_in_another_mapping_still_ends_the_process";
    const FOLDER: &str = "FLUSHLAB_TEST_BUS_ERROR_IN";
    if let Some(folder) = std::env::var_os(FOLDER) {
        let folder = NativeDirectory::open(folder).unwrap();
        let _installs_the_handler = segment(&folder).map(MapOptions::default()).unwrap();
        let file = fs::File::open(folder.path().join("segment")).unwrap();
        let foreign = memmap2::MmapOptions::new().map_raw_read_only(&file).unwrap();
        resize(folder.path(), 0);
        // SAFETY: the address is mapped, and the signal ends this process.
        unsafe { foreign.as_ptr().read_volatile() };
        return;
    }
    let scratch = scratch();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", NAME]).env(FOLDER, scratch.path()).current_dir(&scratch);
    assert_eq!(child.output().unwrap().status.signal(), Some(libc::SIGBUS));
}
