//! What shared mappings hold.

use std::io::ErrorKind;
use std::sync::Arc;

use super::{Runner, check_in_folder, contents, create, error_kind, pattern};
use crate::{Directory, File, Join, MapOptions, Mapping, Platform, Source, ThreadSpec};

/// Whole words, but not whole pages.
const SIZE: usize = 20_008;

fn loaded(mapping: &impl Mapping) -> Vec<u8> {
    let mut bytes = vec![0xff; mapping.size()];
    mapping.load(0, &mut bytes);
    bytes
}

pub(super) fn a_mapping_holds_the_whole_file<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let file = create(&folder, "file", &pattern(SIZE))?;
        for populate in [false, true] {
            assert_eq!(loaded(&file.map(MapOptions::default().populate(populate))?), pattern(SIZE));
        }
        Ok(())
    });
}

pub(super) fn stores_and_writes_see_each_other<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let mut expected = pattern(SIZE);
        let file = create(&folder, "file", &expected)?;
        let mapping = file.map(MapOptions::default())?;
        mapping.store(4_088, b"across two pages");
        expected[4_088..4_104].copy_from_slice(b"across two pages");
        assert_eq!(contents(&file)?, expected);
        file.write_at(4_093, Source::Slice(b"written"))?;
        expected[4_093..4_100].copy_from_slice(b"written");
        assert_eq!(loaded(&mapping), expected);
        Ok(())
    });
}

pub(super) fn processes_see_each_others_stores<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let file = Arc::new(create(&folder, "file", &[0; SIZE])?);
        let own = file.map(MapOptions::default().populate(true))?;
        let store_every_fourth_word = |first: usize| {
            let file = Arc::clone(&file);
            P::spawn(ThreadSpec::new("backend").own_process(true), move || {
                let mapping = file.map(MapOptions::default()).unwrap();
                for (index, word) in pattern(SIZE).chunks(8).enumerate().skip(first).step_by(4) {
                    mapping.store(index * 8, word);
                }
                mapping.sync(0..SIZE).unwrap();
            })
        };
        [0, 1, 2, 3].map(store_every_fourth_word).into_iter().for_each(Join::join);
        assert_eq!(loaded(&own), pattern(SIZE));
        Ok(())
    });
}

pub(super) fn stores_outlast_syncs_and_unmapping<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let file = create(&folder, "file", &[0; SIZE])?;
        let mapping = file.map(MapOptions::default())?;
        for range in [0..SIZE, 4_099..8_201, SIZE - 1..SIZE, 16..16] {
            mapping.store(0, &[1; SIZE]);
            mapping.sync(range)?;
        }
        mapping.store(0, &pattern(SIZE));
        drop(mapping);
        file.drop_cache()?;
        assert_eq!(contents(&file)?, pattern(SIZE));
        Ok(())
    });
}

pub(super) fn a_mapping_outlasts_its_handle_and_name<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let mapping = create(&folder, "file", &pattern(SIZE))?.map(MapOptions::default())?;
        folder.remove("file")?;
        folder.sync()?;
        mapping.store(0, &[0; 8]);
        mapping.sync(0..8)?;
        assert_eq!(loaded(&mapping), [&[0; 8], &pattern(SIZE)[8..]].concat());
        Ok(())
    });
}

pub(super) fn only_whole_words_are_mapped<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        for size in [0, 7, 4_100] {
            let mapped = create(&folder, "file", &pattern(size))?.map(MapOptions::default());
            assert_eq!(error_kind(mapped), Some(ErrorKind::InvalidInput), "for {size} bytes");
        }
        Ok(())
    });
}

pub(super) fn access_outside_whole_words_panics<P: Platform>(runner: &impl Runner<P>) {
    let succeeds = |offset: usize, length: usize, is_store: bool| {
        let result = runner.run(1, move |volumes| {
            let file = create(&volumes.wal, "file", &[0; 64]).unwrap();
            let (mapping, mut bytes) = (file.map(MapOptions::default()).unwrap(), vec![0; length]);
            if is_store { mapping.store(offset, &bytes) } else { mapping.load(offset, &mut bytes) }
        });
        result.is_ok()
    };
    for is_store in [false, true] {
        assert!(succeeds(56, 8, is_store) && succeeds(64, 0, is_store));
        for (offset, length) in [(4, 8), (0, 12), (56, 16), (64, 8), (usize::MAX - 7, 16)] {
            assert!(!succeeds(offset, length, is_store), "{length} bytes at {offset}");
        }
    }
}
