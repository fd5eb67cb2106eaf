//! The driver's memory as the controller reaches it, and the page addresses (PRPs) in a command.

use std::ops::Range;
use std::sync::Arc;

use flushlab_platform::SharedBytes;

use super::queues::Status;
use crate::pages::PAGE;

/// Each region starts at a multiple of this, so that a stray address reaches nothing.
const REGION_BITS: u32 = 32;

#[derive(Default)]
pub(super) struct Memory(Vec<Arc<SharedBytes>>);

impl Memory {
    pub(super) fn add(&mut self, region: &Arc<SharedBytes>) -> u64 {
        self.0.push(Arc::clone(region));
        (self.0.len() as u64) << REGION_BITS
    }

    pub(super) fn address_of(&self, region: &SharedBytes, offset: usize) -> Option<u64> {
        let index = self.0.iter().position(|known| std::ptr::eq(&**known, region))?;
        Some(((index as u64 + 1) << REGION_BITS) + offset as u64)
    }

    pub(super) fn load(&self, address: u64, buffer: &mut [u8]) -> Result<(), Status> {
        self.find(address, buffer.len()).map(|(region, offset)| region.load(offset, buffer))
    }

    pub(super) fn store(&self, address: u64, bytes: &[u8]) -> Result<(), Status> {
        self.find(address, bytes.len()).map(|(region, offset)| region.store(offset, bytes))
    }

    /// The `size` bytes that a command's two entries describe.
    pub(super) fn gather(&self, entries: [u64; 2], size: usize) -> Result<Vec<u8>, Status> {
        let mut bytes = vec![0; size];
        self.walk(entries, size, |address, part| self.load(address, &mut bytes[part]))?;
        Ok(bytes)
    }

    pub(super) fn scatter(&self, entries: [u64; 2], bytes: &[u8]) -> Result<(), Status> {
        self.walk(entries, bytes.len(), |address, part| self.store(address, &bytes[part]))
    }

    /// The first entry may point into a page. The second is the next page, or if more follow, a
    /// list of them. A list that needs another page names it in its last place.
    fn walk(
        &self,
        [first, mut second]: [u64; 2],
        size: usize,
        mut visit: impl FnMut(u64, Range<usize>) -> Result<(), Status>,
    ) -> Result<(), Status> {
        let entry = |address| {
            let mut bytes = [0; 8];
            self.load(address, &mut bytes).map(|()| u64::from_le_bytes(bytes))
        };
        let mut done = size.min(PAGE - first as usize % PAGE);
        visit(first, 0..done)?;
        let is_list = size - done > PAGE;
        while done < size {
            if is_list && second as usize % PAGE == PAGE - 8 && size - done > PAGE {
                second = entry(second)?;
            }
            let page = if is_list { entry(second)? } else { second };
            if !page.is_multiple_of(PAGE as u64) {
                return Err(Status::INVALID_OFFSET);
            }
            visit(page, done..size.min(done + PAGE))?;
            done += PAGE;
            second += 8;
        }
        Ok(())
    }

    fn find(&self, address: u64, size: usize) -> Result<(&SharedBytes, usize), Status> {
        let offset = (address % (1 << REGION_BITS)) as usize;
        let region = self.0.get(((address >> REGION_BITS) as usize).wrapping_sub(1));
        let is_within = |region: &&Arc<SharedBytes>| {
            offset + size <= region.size() && (offset | size).is_multiple_of(8)
        };
        Ok((region.filter(is_within).ok_or(Status::TRANSFER_ERROR)?, offset))
    }
}
