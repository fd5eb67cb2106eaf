//! Direct I/O, io_uring and persistent memory. Where a machine lacks one, its refusal is checked.

use std::io::{self, ErrorKind};

use super::{Backing, Runner, check_in_folder, contents, create, error_kind, pattern};
use crate::{
    Directory, File, IoRing, LineFlush, OpenOptions, PersistentMemory, PersistentOptions, Platform,
    RingOptions, SharedBytes, Source,
};

const BLOCK: usize = 4096;

/// `None` for a refusal, which must give a remedy after its reason.
pub(super) fn unless_refused<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            assert!(error.to_string().contains("; "), "no remedy in: {error}");
            Ok(None)
        }
        result => result.map(Some),
    }
}

fn direct() -> OpenOptions {
    OpenOptions::default().direct(true)
}

pub(super) fn direct_and_cached_writes_see_each_other<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let mut expected = pattern(3 * BLOCK);
        let cached = create(&folder, "file", &expected)?;
        let Some(file) = unless_refused(folder.open("file", direct().data_sync(true)))? else {
            return Ok(());
        };
        let shared = SharedBytes::new(2 * BLOCK);
        shared.store(BLOCK, &[7; BLOCK]);
        file.write_at(BLOCK as u64, Source::Shared(&shared, BLOCK..2 * BLOCK))?;
        expected[BLOCK..2 * BLOCK].fill(7);
        // From an odd address, and past the end.
        file.write_at(3 * BLOCK as u64, Source::Slice(&vec![9; BLOCK + 1][1..]))?;
        expected.resize(4 * BLOCK, 9);
        assert!(contents(&cached)? == expected);

        cached.write_at(5, Source::Slice(b"cached"))?;
        let mut word = [0; 6];
        assert_eq!((file.read_at(5, &mut word)?, &word), (6, b"cached"));
        assert_eq!(file.read_at(4 * BLOCK as u64 - 2, &mut word)?, 2);
        Ok(())
    });
}

pub(super) fn direct_writes_are_aligned_or_refused<P: Platform>(runner: &impl Runner<P>) {
    let backing = runner.backing();
    check_in_folder(runner, move |folder| {
        create(&folder, "file", &pattern(2 * BLOCK))?;
        let Some(block) = unless_refused(folder.direct_alignment())? else {
            assert_eq!(error_kind(folder.open("file", direct())), Some(ErrorKind::Unsupported));
            return Ok(());
        };
        assert!(block.is_power_of_two() && backing != Backing::Memory);
        let (file, bytes) = (folder.open("file", direct())?, vec![0; block]);
        for (offset, size) in [(block / 2, block), (0, block / 2)] {
            let written = file.write_at(offset as u64, Source::Slice(&bytes[..size]));
            assert_eq!(error_kind(written), Some(ErrorKind::InvalidInput));
        }
        file.write_at(block as u64, Source::Slice(&bytes))?;
        assert_eq!(folder.list()?, ["file"]);
        Ok(())
    });
}

pub(super) fn a_ring_writes_its_buffer_and_syncs<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        for (is_direct, polls) in [(false, false), (false, true), (true, false), (true, true)] {
            let cached = create(&folder, "file", &[0; 3 * BLOCK])?;
            let ring = folder.open_ring(RingOptions::new(2 * BLOCK).poll_submissions(polls));
            let file = folder.open("file", OpenOptions::default().direct(is_direct));
            let Some((mut ring, file)) = unless_refused(ring)?.zip(unless_refused(file)?) else {
                continue;
            };
            let bytes = pattern(2 * BLOCK);
            ring.stage(0, Source::Slice(&bytes[..BLOCK]));
            ring.stage(BLOCK, Source::Slice(&bytes[BLOCK..]));
            assert_eq!(ring.write(&file, BLOCK as u64, 0..2 * BLOCK, true)?, 2 * BLOCK);
            assert_eq!(ring.write(&file, 0, BLOCK..2 * BLOCK, false)?, BLOCK);
            ring.sync_data(&file)?;
            assert!(contents(&cached)? == [&bytes[BLOCK..], &bytes].concat());
        }
        Ok(())
    });
}

pub(super) fn a_polled_ring_writes_and_takes_no_sync<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let cached = create(&folder, "file", &[0; BLOCK])?;
        cached.sync_all()?;
        let ring = folder.open_ring(RingOptions::new(BLOCK).poll_completions(true));
        let file = folder.open("file", direct());
        let Some((mut ring, file)) = unless_refused(ring)?.zip(unless_refused(file)?) else {
            return Ok(());
        };
        assert_eq!(error_kind(ring.sync_data(&file)), Some(ErrorKind::InvalidInput));
        ring.stage(0, Source::Slice(&pattern(BLOCK)));
        if unless_refused(ring.write(&file, 0, 0..BLOCK, false))?.is_some() {
            assert!(contents(&cached)? == pattern(BLOCK));
        }
        Ok(())
    });
}

pub(super) fn persistent_memory_is_durable_or_says_not<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let file = create(&folder, "file", &pattern(BLOCK))?;
        let real = unless_refused(file.map_persistent(PersistentOptions::default()))?;
        assert!(real.as_ref().is_none_or(PersistentMemory::is_durable));
        let emulated = file.map_persistent(PersistentOptions::default().emulate(true));
        if cfg!(target_arch = "x86_64") {
            assert_eq!(emulated?.is_durable(), real.is_some());
        }
        Ok(())
    });
}

pub(super) fn each_instruction_stores_the_same_bytes<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let all = [LineFlush::Clwb, LineFlush::Clflushopt, LineFlush::Clflush];
        for instruction in all.map(Some).into_iter().chain([None]) {
            let file = create(&folder, "file", &[0; 2 * BLOCK])?;
            let options = PersistentOptions::default().emulate(true).instruction(instruction);
            let Some(memory) = unless_refused(file.map_persistent(options))? else { continue };
            let (bytes, shared) = (pattern(2 * BLOCK), SharedBytes::new(2 * BLOCK));
            shared.store(0, &bytes);
            memory.stream(0, Source::Shared(&shared, 0..BLOCK - 8));
            memory.store(BLOCK - 8, Source::Slice(&bytes[BLOCK - 8..]));
            memory.write_back(BLOCK - 8..memory.size());
            memory.fence();
            let mut loaded = vec![0; 2 * BLOCK];
            memory.load(0, &mut loaded);
            assert!(loaded == bytes && contents(&file)? == bytes, "{instruction:?}");
        }
        Ok(())
    });
}
