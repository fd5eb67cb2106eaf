//! Redoing the log: first on the pages, and then in the commit log, which must know the last xid.

use std::io;
use std::ops::Range;

use flushlab_clog::{Clog, Status, Xid};
use flushlab_platform::{Platform, Work};
use flushlab_wal::{Record, Session, Wal};

use super::{ControlFile, Recovery};
use crate::buffers::Pool;
use crate::page::PAGE_SIZE;
use crate::redo::{Block, Change, Dialect, Logged};
use crate::relation::Relation;

pub(super) struct Replay {
    /// The first xid that no record names. A page can't name a later one: its records came first.
    pub next_xid: Xid,
    clog_pages: Vec<Xid>,
    commits: Vec<(Xid, Vec<Xid>)>,
    counts: Recovery,
}

impl Replay {
    /// Redoes the changes to pages, and notes those to the commit log.
    pub(super) fn pages<P: Platform>(
        wal: &Wal<P>,
        pool: &Pool<P>,
        control: &ControlFile,
        dialect: Dialect,
        is_obsolete: impl Fn(Relation) -> bool,
    ) -> io::Result<Self> {
        let mut replay = Self {
            next_xid: control.next_xid,
            clog_pages: Vec::new(),
            commits: Vec::new(),
            counts: Recovery::default(),
        };
        let (mut reader, mut session) = (wal.reader(Some(control.redo))?, wal.session()?);
        while let Some(record) = reader.next_record()? {
            replay.counts.records += 1;
            replay.note(Xid(record.xid));
            match Logged::decode(&record, dialect)? {
                Logged::Pages(blocks) => {
                    replay.count(&blocks);
                    for block in blocks.iter().filter(|block| !is_obsolete(block.id.relation)) {
                        replay.redo(pool, &mut session, &record, block)?;
                    }
                }
                Logged::Commit { subxids } => {
                    subxids.iter().for_each(|&subxid| replay.note(subxid));
                    replay.commits.push((Xid(record.xid), subxids));
                }
                Logged::Abort { subxids } => {
                    subxids.iter().for_each(|&subxid| replay.note(subxid));
                    replay.counts.aborts += 1;
                }
                Logged::ClogPage { first } => {
                    replay.note(first);
                    replay.clog_pages.push(first);
                }
                Logged::Other => {}
            }
        }
        Ok(replay)
    }

    /// The xids that the last checkpoint may not have written to the commit log: those assigned
    /// since, and all on a page that was added while it ran.
    pub(super) fn unwritten_xids(&self, control: &ControlFile) -> Range<Xid> {
        let first_added = self.clog_pages.first().copied();
        first_added.map_or(control.next_xid, |first| first.min(control.next_xid))..self.next_xid
    }

    /// A page that was added after the redo pointer starts afresh, since all its commits follow.
    pub(super) fn statuses<P: Platform>(self, clog: &Clog<P>) -> io::Result<Recovery> {
        // Opening the log made all of it durable.
        let (mut session, flush) = (clog.session(0), &mut |_| Ok(()));
        for &first in &self.clog_pages {
            session.extend(first, flush)?;
        }
        for (xid, subxids) in &self.commits {
            session.finish(*xid, subxids, Status::Committed, None, flush)?;
        }
        let (commits, clog_pages) = (self.commits.len() as u64, self.clog_pages.len() as u64);
        Ok(Recovery { commits, clog_pages, ..self.counts })
    }

    /// A page's image stands in for its change, so these fall a little short.
    fn count(&mut self, blocks: &[Block<'_>]) {
        let counts = &mut self.counts;
        match blocks.iter().find_map(Block::change) {
            Some(Change::IndexBuild { links, .. }) if links.is_deleted => {
                counts.removed_leaves += 1
            }
            Some(Change::IndexBuild { .. } | Change::IndexTruncate { .. }) => {
                counts.index_splits += 1
            }
            Some(Change::Delete { .. }) => counts.deletes += 1,
            Some(Change::Vacuum { .. }) => counts.vacuumed_pages += 1,
            _ => {}
        }
    }

    fn note(&mut self, xid: Xid) {
        self.next_xid = self.next_xid.max(Xid(xid.0.saturating_add(1)));
    }

    fn redo<P: Platform>(
        &mut self,
        pool: &Pool<P>,
        wal: &mut Session<P>,
        record: &Record<'_>,
        block: &Block<'_>,
    ) -> io::Result<()> {
        let (id, schema) = (block.id, &pool.files.schema);
        let misfit = |name: &str| {
            let at = record.span.start;
            let cause = format!("{name}: the record at {at} does not fit block {}", id.block);
            io::Error::new(io::ErrorKind::InvalidData, cause)
        };
        let file = schema.files().nth(id.relation.number()).ok_or_else(|| misfit("no file"))?.1;
        // A file's growth is durable only after a checkpoint.
        while pool.files.blocks(id.relation) <= id.block {
            pool.extend(id.relation, wal)?;
        }
        // An image is restored whatever the page's LSN, since a torn page may have a new header.
        let (pin, was_damaged) = match block.overwrites() {
            true => pool.pin_to_overwrite(id, wal)?,
            false => (pool.pin(id, wal)?, false),
        };
        let mut page = pin.exclusive();
        if !block.overwrites() {
            if page.lsn() >= record.span.end {
                return Ok(());
            }
            // The flag of an all-visible page may meet a torn page, which a later image restores.
            if block.sets_lsn() {
                page.check_items(file.kind, file.name, id.block)?;
            }
        }
        if block.is_image() {
            P::charge(Work::Copy(PAGE_SIZE));
            self.counts.images += 1;
        }
        self.counts.repaired_pages += u64::from(was_damaged);
        block.redo(&mut page, Xid(record.xid)).ok_or_else(|| misfit(file.name))?;
        if block.sets_lsn() {
            page.set_lsn(record.span.end);
        }
        pin.mark_dirty();
        Ok(())
    }
}
