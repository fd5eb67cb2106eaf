//! Telling a damaged page: by its checksum if it has one, and else by its shape.

use std::io;

use super::heap::{MOST_SLOTS, VERSION_HEADER, WIDEST};
use super::{
    CHECKSUM, HEADER, LAYOUT_VERSION, PAGE_SIZE, Page, Pointer, SIZE_AND_VERSION, SPECIAL, index,
};
use crate::relation::{PageId, Relation};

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

    /// Fails unless its items are of one size and fill their part of the page, as they always do.
    /// A page that passes can be read and pruned, though its rows may be stale.
    pub(crate) fn check_items(&self, id: PageId) -> io::Result<()> {
        if self.is_new() || self.items_tile(id.relation) {
            return Ok(());
        }
        let name = id.relation.file_name();
        Err(invalid(format!("{name}: the line pointers of block {} are damaged", id.block)))
    }

    fn items_tile(&self, relation: Relation) -> bool {
        let is_index = matches!(relation, Relation::Index(_));
        let (sizes, end) = match is_index {
            true => (index::ENTRY..=index::ENTRY, PAGE_SIZE - index::SPECIAL),
            false => (VERSION_HEADER + 8..=VERSION_HEADER + WIDEST, PAGE_SIZE),
        };
        let (mut taken, mut first_size, mut filled) = ([false; PAGE_SIZE / 8], None, 0);
        let is_sound = |slot| match self.pointer(slot) {
            Pointer::Item { at, size } => {
                let width = size.next_multiple_of(8);
                filled += width;
                sizes.contains(&size)
                    && size == *first_size.get_or_insert(size)
                    && (self.hole().end..end).contains(&at)
                    && (end - at).is_multiple_of(width)
                    && !std::mem::replace(&mut taken[at / 8], true)
            }
            Pointer::Redirect(target) => !is_index && self.slots().contains(&target),
            Pointer::Unused | Pointer::Dead => !is_index,
        };
        (is_index || self.slot_count() <= MOST_SLOTS)
            && self.slots().all(is_sound)
            && self.hole().end + filled == end
    }
}

fn invalid(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
