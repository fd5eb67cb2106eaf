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
use crate::schema::Schema;

pub(crate) struct Files<P: Platform> {
    relations: Vec<RelationFile<P>>,
    pub requests: SyncQueue<P>,
    pub(super) checksums: bool,
    discards_unread: bool,
    pub schema: Arc<Schema>,
}

struct RelationFile<P: Platform> {
    file: P::File,
    blocks: AtomicU32,
}

impl<P: Platform> Files<P> {
    /// Puts the initial tables in place, cached as they would be after loading.
    pub(crate) fn create(directory: &P::Directory, config: &Config) -> io::Result<Self> {
        let create = |(relation, _)| RelationFile::create(directory, config, relation);
        Ok(Self::new(config.schema.files().map(create).collect::<io::Result<_>>()?, config))
    }

    /// Opens the files that a crash left. Nothing says which of an unlogged relation's pages were
    /// written, so none can be trusted, and the relation goes back to how it was loaded. So do those
    /// that `is_obsolete`.
    pub(crate) fn open(
        directory: &P::Directory,
        config: &Config,
        is_obsolete: impl Fn(Relation) -> bool,
    ) -> io::Result<Self> {
        let (schema, present) = (&config.schema, directory.list()?);
        let is_reset = |relation| !schema.file(relation).is_logged || is_obsolete(relation);
        let reset = schema.files().filter(|(relation, _)| is_reset(*relation));
        let old = Vec::from_iter(reset.filter(|(_, file)| present.contains(&file.file_name)));
        if !old.is_empty() {
            old.iter().try_for_each(|(_, file)| directory.remove(&file.file_name))?;
            directory.sync()?;
        }
        let open = |(relation, _)| match is_reset(relation) {
            true => RelationFile::create(directory, config, relation),
            false => RelationFile::open(directory, schema, relation),
        };
        let files = Self::new(schema.files().map(open).collect::<io::Result<_>>()?, config);
        // If only the server died, its last writes may still be in the kernel's cache.
        let kept = schema.files().filter(|(relation, _)| !is_reset(*relation));
        kept.for_each(|(relation, _)| files.requests.request(relation, Writer::Checkpointer));
        Ok(files)
    }

    fn new(relations: Vec<RelationFile<P>>, config: &Config) -> Self {
        Self {
            relations,
            requests: SyncQueue::new(config),
            checksums: config.buffers.checksums,
            discards_unread: config.discards_unread,
            schema: Arc::clone(&config.schema),
        }
    }

    pub(crate) fn blocks(&self, relation: Relation) -> u32 {
        self.of(relation).blocks.load(SeqCst)
    }

    /// A damaged page is [`InvalidData`](io::ErrorKind::InvalidData).
    pub(super) fn read(&self, id: PageId, page: &mut Page) -> io::Result<()> {
        let mut bytes = [0; PAGE_SIZE];
        let read = || self.of(id.relation).file.read_at(offset_of(id.block), &mut bytes);
        if P::waiting(events::DATA_FILE_READ, read)? < PAGE_SIZE {
            return Err(io::Error::other(format!("block {} lies past its end", id.block)));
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
        if self.discards_unread && is_abandoned {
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
        self.requests.take_all().into_iter().try_for_each(|relation| {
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

impl<P: Platform> RelationFile<P> {
    fn create(directory: &P::Directory, config: &Config, relation: Relation) -> io::Result<Self> {
        let (schema, checksums) = (Arc::clone(&config.schema), config.buffers.checksums);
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
        let name = &config.schema.file(relation).file_name;
        directory.preload(name, offset_of(blocks), Arc::new(fill))?;
        let file = directory.open(name, OpenOptions::default())?;
        file.warm_cache()?;
        Ok(Self { file, blocks: AtomicU32::new(blocks) })
    }

    /// A page that got only in part into its file is not counted.
    fn open(directory: &P::Directory, schema: &Schema, relation: Relation) -> io::Result<Self> {
        let name = &schema.file(relation).file_name;
        let file = directory.open(name, OpenOptions::default());
        let file =
            file.map_err(|error| io::Error::new(error.kind(), format!("{name}: {error}")))?;
        let blocks = (file.size()? / PAGE_SIZE as u64) as u32;
        if blocks < schema.initial_pages(relation) {
            let cause = format!("{name}: the file is shorter than when it was loaded");
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        Ok(Self { file, blocks: AtomicU32::new(blocks) })
    }
}

fn offset_of(block: u32) -> u64 {
    u64::from(block) * PAGE_SIZE as u64
}
