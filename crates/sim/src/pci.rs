//! The log's device in the hands of a user-space driver: a handle into the storage model.

use std::io::Result;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{Nanos, PciController, SharedBytes};
use flushlab_storage::Storage;

use crate::files::storage;
use crate::host::SimHost;
use crate::world::with_world;

/// Once its world has ended, it acts as a controller that is gone.
pub(crate) struct SimController {
    world: u64,
}

impl SimController {
    pub(crate) fn claim() -> Result<Box<dyn PciController>> {
        storage(None, Storage::claim_controller)??;
        Ok(Box::new(Self { world: with_world(|world| world.id) }))
    }

    fn call<T>(&self, call: impl FnOnce(&Storage<SimHost>) -> T) -> Result<T> {
        storage(Some(self.world), call)
    }
}

impl Sealed for SimController {}

impl PciController for SimController {
    fn read_register(&self, offset: usize) -> u32 {
        self.call(|storage| storage.read_register(offset)).unwrap_or(u32::MAX)
    }

    fn write_register(&self, offset: usize, value: u32) {
        drop(self.call(|storage| storage.write_register(offset, value)));
    }

    fn page_size(&self) -> usize {
        flushlab_storage::PAGE
    }

    fn share(&self, memory: &Arc<SharedBytes>) -> Result<u64> {
        self.call(|storage| storage.share_memory(memory))
    }

    fn poll(
        &self,
        memory: &SharedBytes,
        offset: usize,
        mask: u64,
        wanted: u64,
        deadline: Nanos,
    ) -> bool {
        let word = &memory.words(offset..offset + 8)[0];
        let is_done = || word.load(Relaxed) & mask == wanted;
        self.call(|storage| storage.poll_memory((memory, offset), deadline, is_done))
            .unwrap_or(false)
    }

    /// A simulation's device is new, or is the one that it was told to start from.
    fn owner(&self) -> u64 {
        0
    }

    fn kernel_drives(&self, _: &str) -> Result<bool> {
        Ok(false)
    }
}

impl Drop for SimController {
    fn drop(&mut self) {
        drop(self.call(Storage::release_controller));
    }
}
