//! Telling a damaged page: by its checksum if it has one, and else by its shape.

use std::io;

use super::heap::{MOST_SLOTS, VERSION_HEADER};
use super::{
    CHECKSUM, HEADER, LAYOUT_VERSION, PAGE_SIZE, Page, Pointer, SIZE_AND_VERSION, SPECIAL, index,
    sequence,
};
use crate::relation::Kind;

/// Puts the checksum into a page that is on its way to block `block`. In memory its place is zero.
pub(crate) fn seal(bytes: &mut [u8], block: u32) {
    let checksum = checksum(bytes, block);
    bytes[CHECKSUM..][..2].copy_from_slice(&checksum.to_le_bytes());
}

/// Checks the checksum and takes it out. The zeros that extend a file need none.
pub(crate) fn unseal(bytes: &mut [u8], block: u32) -> io::Result<()> {
    let stored = u16::from_le_bytes([bytes[CHECKSUM], bytes[CHECKSUM + 1]]);
    bytes[CHECKSUM..][..2].fill(0);
    if stored == checksum(bytes, block) || stored == 0 && bytes.iter().all(|&byte| byte == 0) {
        return Ok(());
    }
    Err(invalid(format!("block {block} fails its checksum")))
}

/// Sixteen bits, as in PostgreSQL, so one damaged page in 65,536 passes.
fn checksum(bytes: &[u8], block: u32) -> u16 {
    let crc = crc32c::crc32c_append(block, bytes);
    (crc ^ crc >> 16) as u16
}

impl Page {
    /// Refuses another layout version, and a header that points outside the page.
    pub(crate) fn check_header(&self, block: u32) -> io::Result<()> {
        let (hole, special) = (self.hole(), usize::from(self.u16(SPECIAL)));
        if (0..HEADER).step_by(8).all(|at| self.word(at) == 0) {
            return Ok(());
        }
        let version = self.u16(SIZE_AND_VERSION) ^ PAGE_SIZE as u16;
        if version != LAYOUT_VERSION {
            return Err(invalid(format!(
                "block {block} is in format {version}, and this flushlab reads only format {LAYOUT_VERSION}"
            )));
        }
        let is_ordered = [HEADER, hole.start, hole.end, special, PAGE_SIZE].is_sorted();
        is_ordered
            .then_some(())
            .ok_or_else(|| invalid(format!("block {block} has a damaged header")))
    }

    /// Fails unless its items fill their part of the page without overlapping, as they always do.
    /// A page that passes can be read and pruned, though its rows may be stale.
    pub(crate) fn check_items(&self, kind: Kind, name: &str, block: u32) -> io::Result<()> {
        if self.is_new() || self.items_tile(kind) {
            return Ok(());
        }
        Err(invalid(format!("{name}: the line pointers of block {block} are damaged")))
    }

    fn items_tile(&self, kind: Kind) -> bool {
        let (end, most_slots) = match kind {
            Kind::Heap => (PAGE_SIZE, MOST_SLOTS),
            Kind::Index => (PAGE_SIZE - index::SPECIAL, u16::MAX),
            Kind::Sequence => (PAGE_SIZE - sequence::SPECIAL, 0),
        };
        // For each word: where the item that starts there ends.
        let (mut ends, mut items) = ([0_u16; PAGE_SIZE / 8], 0);
        let mut note = |(at, size): (usize, usize)| {
            let is_within = at.is_multiple_of(8) && size > 0 && at + size <= end;
            if is_within {
                ends[at / 8] = (at + size).next_multiple_of(8) as u16;
                items += 1;
            }
            is_within
        };
        let is_sound = |slot| match (kind, self.pointer(slot)) {
            (Kind::Index, _) => note(self.extent(slot)) && self.is_entry_sound(slot),
            (_, Pointer::Item { at, size }) => size >= VERSION_HEADER && note((at, size)),
            (_, Pointer::Redirect(target)) => self.slots().contains(&target),
            (_, Pointer::Unused | Pointer::Dead) => true,
        };
        if self.slot_count() > most_slots || !self.slots().all(is_sound) {
            return false;
        }
        let next = |at: usize, _| Some(usize::from(*ends.get(at / 8)?)).filter(|&next| next > at);
        (0..items).try_fold(self.hole().end, next) == Some(end)
    }
}

fn invalid(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
