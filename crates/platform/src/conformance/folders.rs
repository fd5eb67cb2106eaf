//! Names in folders, and preloading.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use super::{Runner, check_in_folder, contents, create, error_kind, pattern};
use crate::{Bytes, Directory, File, OpenOptions, Platform, Source};

fn read<P: Platform>(folder: &P::Directory, name: &str) -> io::Result<Vec<u8>> {
    contents(&folder.open(name, OpenOptions::default())?)
}

pub(super) fn the_volumes_are_empty_and_separate<P: Platform>(runner: &impl Runner<P>) {
    let names = runner.run(1, |volumes| {
        create(&volumes.data.clone(), "table", b"").unwrap();
        create(&volumes.wal.clone(), "segment", b"").unwrap();
        [volumes.data.list().unwrap(), volumes.wal.list().unwrap()]
    });
    assert_eq!(names.unwrap(), [["table"], ["segment"]]);
}

pub(super) fn a_missing_file_is_not_found<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        create(&folder, "kept", b"kept")?;
        let not_found = Some(ErrorKind::NotFound);
        assert_eq!(error_kind(folder.open("missing", OpenOptions::default())), not_found);
        assert_eq!(error_kind(folder.rename("missing", "kept")), not_found);
        assert_eq!(error_kind(folder.remove("missing")), not_found);
        assert_eq!(folder.list()?, ["kept"]);
        assert_eq!(read::<P>(&folder, "kept")?, b"kept");
        Ok(())
    });
}

pub(super) fn create_keeps_an_existing_file<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        create(&folder, "file", b"kept")?;
        assert_eq!(contents(&folder.open("file", OpenOptions::default().create(true))?)?, b"kept");
        Ok(())
    });
}

pub(super) fn names_that_are_paths_are_refused<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        create(&folder, "file", b"")?;
        for name in ["", ".", "..", "a/b", "../file", "./file", "file/"] {
            let kinds = [
                error_kind(folder.open(name, OpenOptions::default().create(true))),
                error_kind(folder.rename("file", name)),
                error_kind(folder.rename(name, "file")),
                error_kind(folder.remove(name)),
                error_kind(folder.preload(name, 8_192, Arc::new(|_, page| page.fill(1)))),
            ];
            assert_eq!(kinds, [Some(ErrorKind::InvalidInput); 5], "for {name:?}");
        }
        assert_eq!(folder.list()?, ["file"]);
        Ok(())
    });
}

pub(super) fn names_are_listed_in_order<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        for name in ["b", "10", "a b", ".hidden", "9", "C"] {
            create(&folder, name, b"")?;
        }
        folder.sync()?;
        assert_eq!(folder.list()?, [".hidden", "10", "9", "C", "a b", "b"]);
        Ok(())
    });
}

pub(super) fn rename_replaces_and_handles_stay_valid<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let (moved, replaced) = (create(&folder, "from", b"new")?, create(&folder, "to", b"old")?);
        folder.rename("from", "to")?;
        folder.rename("to", "to")?;
        folder.sync()?;
        moved.write_at(3, Source::Slice(b"er"))?;
        assert_eq!(folder.list()?, ["to"]);
        assert_eq!(read::<P>(&folder, "to")?, b"newer");
        assert_eq!(contents(&replaced)?, b"old");
        Ok(())
    });
}

pub(super) fn remove_frees_the_name_and_handles_stay_valid<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let removed = create(&folder, "file", b"old")?;
        folder.remove("file")?;
        folder.sync()?;
        assert_eq!(folder.list()?, [""; 0]);
        let fresh = create(&folder, "file", b"")?;
        removed.write_at(3, Source::Slice(b"er"))?;
        removed.sync_data()?;
        assert_eq!(contents(&removed)?, b"older");
        assert_eq!(fresh.size()?, 0);
        Ok(())
    });
}

pub(super) fn a_preloaded_file_is_an_ordinary_one<P: Platform>(runner: &impl Runner<P>) {
    const SIZE: usize = 5 * 8_192;
    check_in_folder(runner, |folder| {
        let fill = |offset: u64, page: &mut [u8]| {
            assert!(offset.is_multiple_of(8_192));
            page.copy_from_slice(&pattern(SIZE)[offset as usize..][..8_192]);
        };
        folder.preload("table", SIZE as u64, Arc::new(fill))?;
        folder.preload("empty", 0, Arc::new(fill))?;
        assert_eq!(folder.list()?, ["empty", "table"]);
        assert_eq!(read::<P>(&folder, "empty")?, b"");

        let (file, mut expected) = (folder.open("table", OpenOptions::default())?, pattern(SIZE));
        file.write_at(13_000, Source::Slice(&[0; 3]))?;
        expected[13_000..13_003].fill(0);
        file.write_at(SIZE as u64 + 10_000, Source::Slice(&[0]))?;
        expected.resize(SIZE + 10_001, 0);
        assert_eq!(contents(&file)?, expected);
        Ok(())
    });
}

pub(super) fn the_load_counts_what_is_synced<P: Platform>(runner: &impl Runner<P>) {
    const SIZE: usize = 1 << 16;
    check_in_folder(runner, |folder| {
        let before = folder.load();
        create(&folder, "file", &pattern(SIZE))?.sync_data()?;
        let after = folder.load();
        assert!(after.bytes_read >= before.bytes_read);
        assert!(after.flushes >= before.flushes && after.busy >= before.busy);
        assert!(after.bytes_written >= before.bytes_written.map(|b| b + Bytes(SIZE as u64)));
        Ok(())
    });
}
