//! Reading and writing files.

use std::sync::Arc;

use super::{Runner, check_in_folder, contents, create, on_threads, pattern};
use crate::{Directory, File, OpenOptions, Platform, SharedBytes, Source};

pub(super) fn writes_read_back_across_pages<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let mut expected = pattern(20_001);
        let file = create(&folder, "file", &expected)?;
        for (offset, length) in [(0, 1), (4_090, 13), (8_191, 8_194), (20_000, 1)] {
            expected[offset..offset + length].fill(length as u8);
            file.write_at(offset as u64, Source::Slice(&expected[offset..offset + length]))?;
        }
        assert_eq!(contents(&file)?, expected);
        let mut part = [0; 5_000];
        assert_eq!(file.read_at(4_001, &mut part)?, 5_000);
        assert_eq!(part, expected[4_001..9_001]);
        Ok(())
    });
}

pub(super) fn reads_stop_at_the_end<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let file = create(&folder, "file", b"0123456789")?;
        let mut buffer = [b'-'; 6];
        assert_eq!(file.read_at(7, &mut buffer)?, 3);
        assert_eq!(&buffer[..3], b"789");
        assert_eq!(file.read_at(10, &mut buffer)?, 0);
        assert_eq!(file.read_at(1 << 30, &mut buffer)?, 0);
        assert_eq!(file.read_at(0, &mut [])?, 0);
        Ok(())
    });
}

pub(super) fn a_write_past_the_end_leaves_zeros<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let file = create(&folder, "file", b"head")?;
        file.write_at(30_000, Source::Slice(b"tail"))?;
        assert_eq!(contents(&file)?, [&b"head"[..], &[0; 29_996], b"tail"].concat());
        Ok(())
    });
}

pub(super) fn an_empty_write_changes_nothing<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let file = create(&folder, "file", b"head")?;
        file.write_at(10_000, Source::Slice(&[]))?;
        assert_eq!(contents(&file)?, b"head");
        Ok(())
    });
}

pub(super) fn any_range_of_shared_bytes_is_written<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let (shared, bytes) = (SharedBytes::new(16_384), pattern(16_384));
        shared.store(0, &bytes);
        for range in [0..16_384, 4_096..12_296, 3..9_001] {
            let file = create(&folder, &format!("from-{}", range.start), b"head:")?;
            file.write_at(5, Source::Shared(&shared, range.clone()))?;
            assert_eq!(contents(&file)?, [b"head:", &bytes[range]].concat());
        }
        Ok(())
    });
}

pub(super) fn handles_share_one_file<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let first = create(&folder, "file", b"one")?;
        let second = folder.open("file", OpenOptions::default().data_sync(true))?;
        second.write_at(3, Source::Slice(b"two"))?;
        first.write_at(6, Source::Slice(b"three"))?;
        assert_eq!(contents(&first)?, b"onetwothree");
        assert_eq!(contents(&second)?, b"onetwothree");
        Ok(())
    });
}

pub(super) fn syncs_and_hints_keep_the_contents<P: Platform>(runner: &impl Runner<P>) {
    type Step<F> = fn(&F) -> std::io::Result<()>;
    check_in_folder(runner, |folder| {
        let steps: [Step<P::File>; 6] = [
            |_| Ok(()),
            File::sync_data,
            File::sync_all,
            |file| file.start_writeback(0..8_192),
            |file| file.start_writeback(100..100),
            |file| file.start_writeback(4_096..1 << 30),
        ];
        let (file, mut expected) = (create(&folder, "file", b"")?, Vec::new());
        for step in steps {
            file.write_at(expected.len() as u64, Source::Slice(&pattern(5_000)))?;
            expected.extend(pattern(5_000));
            step(&file)?;
            file.drop_cache()?;
            assert_eq!(contents(&file)?, expected);
        }
        Ok(())
    });
}

pub(super) fn part_of_an_uncached_page_can_be_written<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let mut expected = pattern(16_384);
        let file = create(&folder, "file", &expected)?;
        file.sync_data()?;
        file.drop_cache()?;
        file.write_at(5_000, Source::Slice(&[0; 10]))?;
        expected[5_000..5_010].fill(0);
        assert_eq!(contents(&file)?, expected);
        Ok(())
    });
}

pub(super) fn threads_write_and_sync_side_by_side<P: Platform>(runner: &impl Runner<P>) {
    const PIECE: usize = 1_000;
    check_in_folder(runner, |folder| {
        let file = Arc::new(create(&folder, "file", b"")?);
        let theirs = Arc::clone(&file);
        on_threads::<P, _>(4, move |index| {
            for (number, piece) in pattern(20 * PIECE).chunks(PIECE).enumerate() {
                if number as u64 % 4 == index {
                    theirs.write_at((number * PIECE) as u64, Source::Slice(piece)).unwrap();
                    theirs.sync_data().unwrap();
                }
            }
        });
        assert_eq!(contents(&*file)?, pattern(20 * PIECE));
        Ok(())
    });
}
