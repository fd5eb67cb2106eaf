//! Queues with many requests in flight. Where a machine has none, its refusal is checked.

use std::io::{self, ErrorKind};

use super::bypass::unless_refused;
use super::{Runner, check_in_folder, contents, create, error_kind, pattern};
use crate::{Directory, File, IoQueue, OpenOptions, Platform, QueueOptions, Request};

const BLOCK: usize = 4096;
const DEPTH: usize = 8;

fn open<P: Platform>(
    folder: &P::Directory,
    is_direct: bool,
    options: QueueOptions,
) -> io::Result<Option<Box<dyn IoQueue>>> {
    let file = folder.open("file", OpenOptions::default().direct(is_direct));
    unless_refused(file.and_then(|file| file.open_queue(options)))
}

/// Gives every slot a request, and awaits them in two unequal parts.
fn run_all(queue: &mut dyn IoQueue, request: impl Fn(usize) -> Request) -> io::Result<()> {
    (0..DEPTH).try_for_each(|slot| queue.push(slot, request(slot)))?;
    let mut done = Vec::new();
    queue.submit(3, &mut done)?;
    assert_eq!(done.len(), 3);
    queue.submit(DEPTH - 3, &mut done)?;
    done.sort_unstable();
    assert!(done.into_iter().eq(0..DEPTH));
    Ok(())
}

pub(super) fn each_slot_reads_and_writes_its_own_block<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        for [is_direct, registers, polls] in (0..8).map(|bits| [1, 2, 4].map(|bit| bits & bit != 0))
        {
            let blocks = Vec::from_iter((0..DEPTH).flat_map(|index| [index as u8; BLOCK]));
            let cached = create(&folder, "file", &blocks)?;
            let mut options = QueueOptions::new(DEPTH, BLOCK);
            options.register_buffers = registers;
            options.poll_submissions = polls;
            let Some(mut queue) = open::<P>(&folder, is_direct, options)? else { continue };

            run_all(&mut *queue, |slot| Request::Read((slot * BLOCK) as u64))?;
            let mut block = [0; BLOCK];
            for slot in 0..DEPTH {
                queue.load(slot, &mut block);
                assert!(block == [slot as u8; BLOCK]);
            }
            // The blocks go back in reverse, and the last slot's with new bytes.
            queue.store(DEPTH - 1, &pattern(BLOCK));
            let write = [Request::Write, Request::WriteAndSync];
            run_all(&mut *queue, |slot| write[slot % 2](((DEPTH - 1 - slot) * BLOCK) as u64))?;
            run_all(&mut *queue, |slot| [Request::SyncData, Request::SyncAll][slot % 2])?;
            let reversed = blocks.into_iter().rev().skip(BLOCK);
            assert!(
                contents(&cached)? == Vec::from_iter(pattern(BLOCK).into_iter().chain(reversed))
            );
        }
        Ok(())
    });
}

pub(super) fn a_short_read_or_an_impossible_request_fails<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let cached = create(&folder, "file", &pattern(BLOCK + 8))?;
        let mut options = QueueOptions::new(DEPTH, BLOCK);
        let Some(mut queue) = open::<P>(&folder, false, options)? else { return Ok(()) };
        queue.push(0, Request::Read(BLOCK as u64))?;
        assert_eq!(error_kind(queue.submit(1, &mut Vec::new())), Some(ErrorKind::UnexpectedEof));
        if let Some(mut queue) = open::<P>(&folder, true, options)? {
            assert_eq!(error_kind(queue.push(0, Request::Read(8))), Some(ErrorKind::InvalidInput));
        }
        options.poll_completions = true;
        assert_eq!(error_kind(cached.open_queue(options)), Some(ErrorKind::InvalidInput));
        Ok(())
    });
}

pub(super) fn dropping_a_queue_waits_for_its_writes<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let cached = create(&folder, "file", &[0; BLOCK])?;
        let options = QueueOptions::new(DEPTH, BLOCK);
        let Some(mut queue) = open::<P>(&folder, false, options)? else { return Ok(()) };
        queue.store(0, &pattern(BLOCK));
        queue.push(0, Request::WriteAndSync(0))?;
        queue.submit(0, &mut Vec::new())?;
        drop(queue);
        assert!(contents(&cached)? == pattern(BLOCK));
        Ok(())
    });
}
