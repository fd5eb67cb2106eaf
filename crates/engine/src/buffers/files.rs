//! The relations' files.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use flushlab_platform::{Directory, File, OpenOptions, Platform, Source, Work};

use super::sync_queue::{SyncQueue, Writer};

use crate::config::Config;
use crate::events;
use crate::page::{PAGE_SIZE, Page, damage};
use crate::relation::{PageId, Relation};

pub(crate) struct Files<P: Platform> {
    relations: Vec<RelationFile<P>>,
    pub requests: SyncQueue<P>,
    pub(super) checksums: bool,
    discards_history: bool,
}

struct RelationFile<P: Platform> {
    file: P::File,
    blocks: AtomicU32,
}

impl<P: Platform> Files<P> {
    /// Puts the initial tables in place, cached as they would be after loading.
    pub(crate) fn create(directory: &P::Directory, config: &Config) -> io::Result<Self> {
        let (schema, checksums) = (config.schema, config.buffers.checksums);
        let create = |relation: Relation| {
            let blocks = schema.initial_pages(relation);
            let fill = move |offset: u64, bytes: &mut [u8]| {
                let mut page = Page::new();
                let block = (offset / PAGE_SIZE as u64) as u32;
                schema.generate(relation.page(block), &mut page);
                page.read(0, bytes);
                if checksums {
                    damage::seal(bytes, block);
                }
            };
            directory.preload(relation.file_name(), offset_of(blocks), Arc::new(fill))?;
            let file = directory.open(relation.file_name(), OpenOptions::default())?;
            file.warm_cache()?;
            Ok(RelationFile { file, blocks: AtomicU32::new(blocks) })
        };
        Ok(Self {
            relations: Relation::ALL.into_iter().map(create).collect::<io::Result<_>>()?,
            requests: SyncQueue::new(config),
            checksums,
            discards_history: config.discards_history,
        })
    }

    /// Opens the files that a crash left. A page that got only in part into its file is not counted.
    pub(crate) fn open(directory: &P::Directory, config: &Config) -> io::Result<Self> {
        let open = |relation: Relation| {
            let name = relation.file_name();
            let file = directory.open(name, OpenOptions::default());
            let file =
                file.map_err(|error| io::Error::new(error.kind(), format!("{name}: {error}")))?;
            let blocks = (file.size()? / PAGE_SIZE as u64) as u32;
            if blocks < config.schema.initial_pages(relation) {
                let cause = format!("{name}: the file is shorter than when it was loaded");
                return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
            }
            Ok(RelationFile { file, blocks: AtomicU32::new(blocks) })
        };
        // If only the server died, its last writes may still be in the kernel's cache.
        let requests = SyncQueue::new(config);
        Relation::ALL.into_iter().for_each(|it| requests.request(it, Writer::Checkpointer));
        Ok(Self {
            relations: Relation::ALL.into_iter().map(open).collect::<io::Result<_>>()?,
            requests,
            checksums: config.buffers.checksums,
            discards_history: config.discards_history,
        })
    }

    /// Replaces the files by the initial tables.
    pub(crate) fn reset(directory: &P::Directory, config: &Config) -> io::Result<Self> {
        let names = directory.list()?;
        let present = Relation::ALL.map(Relation::file_name).into_iter();
        present
            .filter(|&name| names.iter().any(|found| found == name))
            .try_for_each(|name| directory.remove(name))?;
        directory.sync()?;
        Self::create(directory, config)
    }

    pub(crate) fn blocks(&self, relation: Relation) -> u32 {
        self.of(relation).blocks.load(SeqCst)
    }

    /// A damaged page is [`InvalidData`](io::ErrorKind::InvalidData).
    pub(super) fn read(&self, id: PageId, page: &mut Page) -> io::Result<()> {
        let mut bytes = [0; PAGE_SIZE];
        let read = || self.of(id.relation).file.read_at(offset_of(id.block), &mut bytes);
        if P::waiting(events::DATA_FILE_READ, read)? < PAGE_SIZE {
            return Err(io::Error::other(format!("{id:?} lies past the end of its file")));
        }
        if self.checksums {
            P::charge(Work::Checksum(PAGE_SIZE));
            damage::unseal(&mut bytes, id.block)?;
        }
        page.load(&bytes);
        page.check_header(id.block)
    }

    /// Writes a copy of a page. One that `is_abandoned` will never be read again.
    pub(super) fn write(
        &self,
        id: PageId,
        bytes: &mut [u8; PAGE_SIZE],
        is_abandoned: bool,
        writer: Writer,
    ) -> io::Result<()> {
        if self.checksums {
            P::charge(Work::Checksum(PAGE_SIZE));
            damage::seal(bytes, id.block);
        }
        if self.discards_history && is_abandoned {
            bytes.fill(0);
        }
        P::waiting(events::DATA_FILE_WRITE, || self.write_bytes(id, bytes, writer))
    }

    /// Appends a page of zeros. The caller holds the relation's extension lock.
    pub(super) fn extend(&self, id: PageId) -> io::Result<()> {
        P::waiting(events::DATA_FILE_EXTEND, || {
            self.write_bytes(id, &[0; PAGE_SIZE], Writer::Other)
        })?;
        self.of(id.relation).blocks.store(id.block + 1, SeqCst);
        Ok(())
    }

    pub(crate) fn start_writeback(&self, relation: Relation, blocks: Range<u32>) -> io::Result<()> {
        let bytes = offset_of(blocks.start)..offset_of(blocks.end);
        P::waiting(events::DATA_FILE_FLUSH, || self.of(relation).file.start_writeback(bytes))
    }

    /// Syncs each file that was written since the last call, one after another.
    pub(crate) fn sync(&self) -> io::Result<()> {
        self.requests.take_all().try_for_each(|relation| {
            P::waiting(events::DATA_FILE_SYNC, || self.of(relation).file.sync_all())
        })
    }

    fn write_bytes(&self, id: PageId, bytes: &[u8], writer: Writer) -> io::Result<()> {
        self.of(id.relation).file.write_at(offset_of(id.block), Source::Slice(bytes))?;
        self.requests.request(id.relation, writer);
        Ok(())
    }

    fn of(&self, relation: Relation) -> &RelationFile<P> {
        &self.relations[relation.number()]
    }
}

fn offset_of(block: u32) -> u64 {
    u64::from(block) * PAGE_SIZE as u64
}
