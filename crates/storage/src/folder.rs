//! Folders: the names that programs see, and those that would survive a power cut.
//!
//! Only a sync of the folder, or the periodic commit, makes its names durable. That is stricter than
//! the real filesystems, where a sync of a file often does too, so that a missing sync shows.

use std::collections::BTreeMap;
use std::io::{Error, ErrorKind, Result};

use flushlab_platform::{Fill, Layer};

use crate::inode::{Inodes, Preloaded};
use crate::locks::Lock;
use crate::pages::PAGE;
use crate::{Chance, Host, InodeId, State, Storage};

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
    /// Whether its new files [discard](crate::inode::Inode::discards) what is written.
    discards: bool,
    names: Names,
    /// The last journal transaction that changed a name.
    transaction: u64,
    /// How many changes `names` and `durable_names` have seen.
    version: u64,
    durable_version: u64,
    /// The changes between the two, oldest first.
    unsynced: Vec<Change>,
}

/// A file is created, renamed or removed.
struct Change {
    version: u64,
    file: InodeId,
    from: Option<String>,
    to: Option<String>,
}

/// The names that were not durable at one moment, on their way to the medium. It holds their files.
/// Copying all of a folder's names would make filling it take quadratic time.
pub(crate) struct Listing {
    folder: usize,
    /// `None` for a name that is gone.
    names: BTreeMap<String, Option<InodeId>>,
    version: u64,
}

impl Folder {
    pub(crate) fn on(device: usize) -> Self {
        Self { device, ..Self::default() }
    }

    /// Makes some of the unsynced changes durable, in a power cut.
    pub(crate) fn keep_some_changes(&mut self, inodes: &mut Inodes, chance: &mut Chance) {
        let names = &mut self.durable_names;
        for Change { file, from, to, .. } in self.unsynced.drain(..) {
            let follows = from.as_ref().is_none_or(|from| names.get(from) == Some(&file));
            // The bytes of a file that has come and gone are no longer known.
            if follows && !inodes[file].is_deleted() && chance.keeps() {
                from.and_then(|from| names.remove(&from));
                names.extend(to.map(|to| (to, file)));
            }
        }
    }

    fn note(&mut self, file: InodeId, from: Option<&str>, to: Option<&str>) {
        let (from, to) = (from.map(str::to_owned), to.map(str::to_owned));
        self.unsynced.push(Change { version: self.version, file, from, to });
    }
}

impl<H: Host> Storage<H> {
    /// Has the files that are created in `volume` keep none of the bytes written to them, which
    /// changes no timing. Reading such a file after a write panics.
    pub fn discard_writes(&self, volume: Volume) {
        self.state().folders[volume as usize].discards = true;
    }

    /// Opens a file. Pair it with [`close`](Self::close).
    pub fn open(&self, volume: Volume, name: &str, create: bool) -> Result<InodeId> {
        self.name_call(&[name])?;
        let state = &mut *self.state();
        let folder = &state.folders[volume as usize];
        let id = match folder.names.get(name) {
            Some(&id) => id,
            None if create => {
                let id = state.inodes.create(folder.device);
                state.inodes[id].is_table = volume == Volume::Data;
                state.inodes[id].discards = folder.discards;
                self.bind(state, volume, name, id);
                state.folders[volume as usize].note(id, None, Some(name));
                id
            }
            None => return Err(not_found(name)),
        };
        state.inodes.retain(id);
        Ok(id)
    }

    /// Opens an open file once more. It takes no time.
    pub fn retain(&self, id: InodeId) {
        self.state().inodes.retain(id);
    }

    /// Closes a file. No other thread runs.
    pub fn close(&self, id: InodeId) {
        H::run_in(Layer::SystemCall, self.cache.system_call);
        self.state().release(id);
    }

    /// Renames a file, replacing any called `to`.
    pub fn rename(&self, volume: Volume, from: &str, to: &str) -> Result<()> {
        self.name_call(&[from, to])?;
        let state = &mut *self.state();
        let id = self.changed_names(state, volume).remove(from).ok_or_else(|| not_found(from))?;
        self.bind(state, volume, to, id);
        state.folders[volume as usize].note(id, Some(from), Some(to));
        Ok(())
    }

    /// Removes a name.
    pub fn remove(&self, volume: Volume, name: &str) -> Result<()> {
        self.name_call(&[name])?;
        let state = &mut *self.state();
        let id = self.changed_names(state, volume).remove(name).ok_or_else(|| not_found(name))?;
        state.folders[volume as usize].note(id, Some(name), None);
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
        let listing = self.state().take_listing(volume as usize);
        let Folder { device, transaction, .. } = self.state().folders[volume as usize];
        self.kind.before_folder_sync(self, device);
        let Some(listing) = listing else { return };
        self.kind.sync_names(self, device, transaction);
        self.state().publish_listing(listing);
    }

    /// Adds a durable, uncached file whose bytes come from `fill`. It takes no time.
    pub fn preload(&self, volume: Volume, name: &str, size: u64, fill: Fill) -> Result<()> {
        check(name)?;
        let device = self.state().folders[volume as usize].device;
        // A commit that is under way would put back the names as they were.
        self.lock(Lock::FullCommit(device));
        self.unlock(Lock::FullCommit(device));
        let state = &mut *self.state();
        if !state.fits(device, size / PAGE as u64) {
            return Err(state.refuse(device));
        }
        let id = state.add_durable_file(volume, name, size, Some(Preloaded { size, fill }));
        state.inodes[id].discards = state.folders[volume as usize].discards;
        Ok(())
    }

    fn name_call(&self, names: &[&str]) -> Result<()> {
        H::run(self.filesystem.name_call);
        H::settle();
        names.iter().copied().try_for_each(check)
    }

    /// Points `name` at a file, handing it one of the file's references.
    fn bind(&self, state: &mut State, volume: Volume, name: &str, id: InodeId) {
        if let Some(replaced) = self.changed_names(state, volume).insert(name.to_owned(), id) {
            state.release(replaced);
        }
    }

    fn changed_names<'a>(&self, state: &'a mut State, volume: Volume) -> &'a mut Names {
        let transaction = self.join_transaction(state, state.folders[volume as usize].device);
        let folder = &mut state.folders[volume as usize];
        folder.transaction = transaction;
        folder.version += 1;
        &mut folder.names
    }
}

impl State {
    /// Adds a file whose name and size are already on the medium.
    pub(crate) fn add_durable_file(
        &mut self,
        volume: Volume,
        name: &str,
        size: u64,
        preloaded: Option<Preloaded>,
    ) -> InodeId {
        let folder = &mut self.folders[volume as usize];
        let id = self.inodes.create(folder.device);
        self.inodes.retain(id);
        let replaced = [&mut folder.names, &mut folder.durable_names]
            .map(|names| names.insert(name.to_owned(), id));
        replaced.into_iter().flatten().for_each(|old| self.release(old));
        self.take_blocks(id, preloaded.as_ref().map_or(0, |file| file.size / PAGE as u64));
        let inode = &mut self.inodes[id];
        inode.is_table = volume == Volume::Data;
        inode.size = size;
        inode.durable_size = size;
        inode.preloaded = preloaded;
        id
    }

    /// A folder's changed names, unless it is durable as it is.
    pub(crate) fn take_listing(&mut self, folder: usize) -> Option<Listing> {
        let Folder { names, version, durable_version, unsynced, .. } = &self.folders[folder];
        (version > durable_version).then(|| {
            let changed = unsynced.iter().flat_map(|change| change.from.iter().chain(&change.to));
            let names: BTreeMap<_, _> =
                changed.map(|name| (name.clone(), names.get(name).copied())).collect();
            names.values().flatten().for_each(|&id| self.inodes.retain(id));
            Listing { folder, names, version: *version }
        })
    }

    pub(crate) fn publish_listing(&mut self, Listing { folder, names, version }: Listing) {
        // A sync that started later may have finished first, with newer names.
        if version <= self.folders[folder].durable_version {
            return names.into_values().flatten().for_each(|id| self.release(id));
        }
        self.folders[folder].durable_version = version;
        self.folders[folder].unsynced.retain(|change| change.version > version);
        for (name, file) in names {
            let durable_names = &mut self.folders[folder].durable_names;
            let replaced = match file {
                Some(id) => durable_names.insert(name, id),
                None => durable_names.remove(&name),
            };
            replaced.into_iter().for_each(|id| self.release(id));
        }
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
