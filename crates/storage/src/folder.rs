//! Folders: the names that programs see, and those that would survive a power cut.
//!
//! Only a sync of the folder makes its names durable. That is all POSIX promises, and stricter than
//! ext4, so that a missing sync shows.

use std::collections::BTreeMap;
use std::io::{Error, ErrorKind, Result};

use flushlab_platform::Fill;

use crate::inode::Preloaded;
use crate::{Host, InodeId, State, Storage};

/// One of a machine's two folders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Volume {
    /// On the data device.
    Data,
    /// On the log's device.
    Wal,
}

pub(crate) type Names = BTreeMap<String, InodeId>;

#[derive(Default)]
pub(crate) struct Folder {
    pub device: usize,
    pub durable_names: Names,
    names: Names,
    /// The last journal transaction that changed a name.
    transaction: u64,
    syncs_started: u64,
    newest_sync_done: u64,
}

impl Folder {
    pub(crate) fn on(device: usize) -> Self {
        Self { device, ..Self::default() }
    }
}

impl<H: Host> Storage<H> {
    /// Opens a file. Pair it with [`close`](Self::close).
    pub fn open(&self, volume: Volume, name: &str, create: bool) -> Result<InodeId> {
        self.name_call(&[name])?;
        let state = &mut *self.state();
        let folder = &state.folders[volume as usize];
        let id = match folder.names.get(name) {
            Some(&id) => id,
            None if create => {
                let id = state.inodes.create(folder.device);
                state.bind(volume, name, id);
                id
            }
            None => return Err(not_found(name)),
        };
        state.inodes.retain(id);
        Ok(id)
    }

    /// Closes a file. No other thread runs.
    pub fn close(&self, id: InodeId) {
        H::run(self.cache.system_call);
        self.state().release(id);
    }

    /// Renames a file, replacing any called `to`.
    pub fn rename(&self, volume: Volume, from: &str, to: &str) -> Result<()> {
        self.name_call(&[from, to])?;
        let state = &mut *self.state();
        let id = state.changed_names(volume).remove(from).ok_or_else(|| not_found(from))?;
        state.bind(volume, to, id);
        Ok(())
    }

    /// Removes a name.
    pub fn remove(&self, volume: Volume, name: &str) -> Result<()> {
        self.name_call(&[name])?;
        let state = &mut *self.state();
        let id = state.changed_names(volume).remove(name).ok_or_else(|| not_found(name))?;
        state.release(id);
        Ok(())
    }

    /// The names, sorted.
    pub fn list(&self, volume: Volume) -> Vec<String> {
        H::run(self.filesystem.name_call);
        H::settle();
        self.state().folders[volume as usize].names.keys().cloned().collect()
    }

    /// Makes the names durable.
    pub fn sync_folder(&self, volume: Volume) {
        self.system_call();
        let (device, transaction, names, number) = {
            let state = &mut *self.state();
            let folder = &mut state.folders[volume as usize];
            folder.syncs_started += 1;
            folder.names.values().for_each(|&id| state.inodes.retain(id));
            (folder.device, folder.transaction, folder.names.clone(), folder.syncs_started)
        };
        self.commit(device, transaction);
        let state = &mut *self.state();
        let folder = &mut state.folders[volume as usize];
        // A sync that started later may have finished first, with newer names.
        let mut outdated = names;
        if number > folder.newest_sync_done {
            folder.newest_sync_done = number;
            std::mem::swap(&mut folder.durable_names, &mut outdated);
        }
        outdated.into_values().for_each(|id| state.release(id));
    }

    /// Adds a durable, uncached file whose bytes come from `fill`. It takes no time.
    pub fn preload(&self, volume: Volume, name: &str, size: u64, fill: Fill) -> Result<()> {
        check(name)?;
        H::settle();
        let state = &mut *self.state();
        let id = state.add_durable_file(volume, name, size);
        state.inodes[id].preloaded = Some(Preloaded { size, fill });
        Ok(())
    }

    fn name_call(&self, names: &[&str]) -> Result<()> {
        H::run(self.filesystem.name_call);
        H::settle();
        names.iter().copied().try_for_each(check)
    }
}

impl State {
    /// Adds a file whose name and size are already on the medium.
    pub(crate) fn add_durable_file(&mut self, volume: Volume, name: &str, size: u64) -> InodeId {
        let folder = &mut self.folders[volume as usize];
        let id = self.inodes.create(folder.device);
        self.inodes.retain(id);
        (self.inodes[id].size, self.inodes[id].durable_size) = (size, size);
        let replaced = [&mut folder.names, &mut folder.durable_names]
            .map(|names| names.insert(name.to_owned(), id));
        replaced.into_iter().flatten().for_each(|old| self.release(old));
        id
    }

    /// Points `name` at a file, handing it one of the file's references.
    fn bind(&mut self, volume: Volume, name: &str, id: InodeId) {
        if let Some(replaced) = self.changed_names(volume).insert(name.to_owned(), id) {
            self.release(replaced);
        }
    }

    fn changed_names(&mut self, volume: Volume) -> &mut Names {
        let folder = &mut self.folders[volume as usize];
        folder.transaction = self.journals[folder.device].running();
        &mut folder.names
    }
}

fn check(name: &str) -> Result<()> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '\0']) {
        return Err(Error::new(ErrorKind::InvalidInput, format!("`{name}` is not a file name")));
    }
    Ok(())
}

fn not_found(name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no file `{name}`"))
}
