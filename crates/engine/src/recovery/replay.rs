//! Redoing the log: first on the pages, and then in the commit log, which must know the last xid.

use std::io;
use std::ops::Range;

use flushlab_clog::{Clog, Status, Xid};
use flushlab_platform::{Platform, Work};
use flushlab_wal::{Record, Session, Wal};

use super::{ControlFile, Recovery};
use crate::buffers::Pool;
use crate::page::PAGE_SIZE;
use crate::redo::{Block, Logged};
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
            match Logged::decode(&record)? {
                Logged::Pages(blocks) => {
                    let is_split =
                        blocks.len() == 2 && matches!(blocks[0].id.relation, Relation::Index(_));
                    replay.counts.index_splits += u64::from(is_split);
                    for block in blocks {
                        replay.redo(pool, &mut session, &record, &block)?;
                    }
                }
                Logged::Commit { subxids } => {
                    subxids.iter().for_each(|&subxid| replay.note(subxid));
                    replay.commits.push((Xid(record.xid), subxids));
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
        let id = block.id;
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
            page.check_items(id)?;
        }
        if block.is_image() {
            P::charge(Work::Copy(PAGE_SIZE));
            self.counts.images += 1;
        }
        self.counts.repaired_pages += u64::from(was_damaged);
        block.redo(&mut page, Xid(record.xid)).ok_or_else(|| {
            let (name, at) = (id.relation.file_name(), record.span.start);
            let cause = format!("{name}: the record at {at} does not fit block {}", id.block);
            io::Error::new(io::ErrorKind::InvalidData, cause)
        })?;
        page.set_lsn(record.span.end);
        pin.mark_dirty();
        Ok(())
    }
}
