//! How statuses lie on a page: two bits for each id, from the lowest bits of the first byte.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use flushlab_platform::{Platform, Work};

use crate::costs::Costs;
use crate::locking::Update;
use crate::slru::{Files, Frame, Kind, Layout, PAGE_SIZE, Shape, Slru, Syncing, no_log};
use crate::{Status, Xid, events};

const XIDS_PER_BYTE: u32 = 4;
/// Also the size of a group that shares an LSN, so a frame keeps one LSN for each word.
const XIDS_PER_WORD: u32 = 32;
pub(crate) const XIDS_PER_PAGE: u32 = PAGE_SIZE as u32 * XIDS_PER_BYTE;

const KIND: Kind = Kind {
    name: "xact",
    control_event: events::XACT_SLRU,
    buffer_event: events::XACT_BUFFER,
    has_lsns: true,
    layout: Layout::Packed,
};

/// What a page says of one transaction.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) status: Status,
    /// The latest asynchronous commit in its group since the page was read.
    pub(crate) lsn: Option<u64>,
}

/// Whether others may be changing the same page.
#[derive(Clone, Copy)]
pub(crate) enum Writers {
    One,
    /// Each change is then a compare-and-swap, which takes this work.
    Many(Work),
}

pub(crate) fn page_of(xid: Xid) -> u32 {
    xid.0 / XIDS_PER_PAGE
}

/// The word of its page, and the shift within that word.
fn place_of(xid: Xid) -> (usize, u32) {
    ((xid.0 % XIDS_PER_PAGE / XIDS_PER_WORD) as usize, xid.0 % XIDS_PER_WORD * 2)
}

pub(crate) fn get<P: Platform>(frame: &Frame<P>, xid: Xid) -> Entry {
    let (word, shift) = place_of(xid);
    let status = Status::from_bits(frame.word(word).load(Acquire) >> shift);
    let lsn = frame.lsn(word).load(Relaxed);
    Entry { status, lsn: (lsn != 0).then_some(lsn) }
}

pub(crate) fn apply<P: Platform>(frame: &Frame<P>, update: &Update, writers: Writers) {
    let set = |xid, status| set(frame, xid, status, update.async_lsn, writers);
    if let Some(xid) = update.xid {
        // The page may be on its way to disk, or have readers under a shared lock. Neither may see
        // a committed parent with a child in progress, or the reverse.
        if update.status == Status::Committed {
            update.subxids.iter().for_each(|&sub| set(sub, Status::SubCommitted));
        }
        set(xid, update.status);
    }
    update.subxids.iter().for_each(|&sub| set(sub, update.status));
}

/// The LSN goes first, so that whoever sees the status sees that too.
fn set<P: Platform>(frame: &Frame<P>, xid: Xid, status: Status, lsn: Option<u64>, by: Writers) {
    let (index, shift) = place_of(xid);
    let change = |word: u64| word & !(3 << shift) | (status as u64) << shift;
    match by {
        Writers::One => {
            if let Some(lsn) = lsn {
                let latest = frame.lsn_to_change(index);
                latest.store(latest.load(Relaxed).max(lsn), Relaxed);
            }
            let word = frame.word_to_change(index);
            word.store(change(word.load(Relaxed)), Relaxed);
        }
        Writers::Many(compare_and_swap) => {
            if let Some(lsn) = lsn {
                P::charge(compare_and_swap);
                frame.lsn_to_change(index).fetch_max(lsn, Relaxed);
            }
            P::charge(compare_and_swap);
            frame.word_to_change(index).update(Release, Relaxed, change);
        }
    }
}

/// Opens the statuses with the page of `next_xid` in a buffer, and cleared from that id on: a crash
/// may have left statuses there for ids that will now be assigned again.
pub(crate) fn open<P: Platform>(
    directory: P::Directory,
    shape: Shape,
    costs: Costs,
    syncing: Syncing,
    replay_from: Option<Xid>,
    next_xid: Xid,
) -> io::Result<Slru<P>> {
    let newest = page_of(next_xid);
    let slru = Slru::open(directory, KIND, shape, costs, syncing, newest)?;
    // A crash may have cut short the first write of these pages, or come before it.
    let replay_from = replay_from.unwrap_or(Xid(newest * XIDS_PER_PAGE)).min(next_xid);
    let mut written_words = match replay_from > Xid::FIRST {
        true => (replay_from.0 % XIDS_PER_PAGE).div_ceil(XIDS_PER_WORD) as usize,
        false => 0,
    };
    for page in page_of(replay_from)..newest {
        slru.lock(page).read_unfinished(page, std::mem::take(&mut written_words), &mut no_log)?;
    }
    let mut control = slru.lock(newest);
    let slot = control.read_unfinished(newest, written_words, &mut no_log)?;
    let (first, shift) = place_of(next_xid);
    let frame = control.table().frame(slot);
    frame.word_to_change(first).fetch_and((1 << shift) - 1, Relaxed);
    frame.zero_from(first + 1);
    drop(control);
    Ok(slru)
}

pub(crate) fn preload_committed<P: Platform>(
    directory: &P::Directory,
    next_xid: Xid,
) -> io::Result<()> {
    const FOUR_COMMITS: u8 = 0b0101_0101;
    let fill = move |page: u32, bytes: &mut [u8]| {
        let committed = (next_xid.0 - page * XIDS_PER_PAGE).min(XIDS_PER_PAGE);
        let (whole, rest) = bytes.split_at_mut((committed / XIDS_PER_BYTE) as usize);
        whole.fill(FOUR_COMMITS);
        rest.fill(0);
        if let Some(byte) = rest.first_mut() {
            *byte = FOUR_COMMITS & ((1 << (committed % XIDS_PER_BYTE * 2)) - 1);
        }
    };
    let files = Files::<P>::open(directory.clone(), KIND.name, KIND.layout, Syncing::Never)?;
    files.preload(next_xid.0.div_ceil(XIDS_PER_PAGE), Arc::new(fill))
}
