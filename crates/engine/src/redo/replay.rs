//! Replaying the whole log over the initial tables, and comparing the outcome with the live ones.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use flushlab_clog::{Status, Xid};
use flushlab_platform::Platform;

use super::Dialect;
use super::record::{Logged, malformed};
use crate::database::Database;
use crate::page::{PAGE_SIZE, Page};
use crate::relation::{Kind, PageId};

/// Fails unless every logged page and every transaction's status equals what the log leads to. No
/// transaction may be running. Returns the pages compared.
pub(crate) fn replay_and_compare<P: Platform>(database: &Database<P>) -> io::Result<u64> {
    let replayed = Replayed::from_log(database)?;
    let mut wal = database.wal.session()?;
    let mut clog = database.clog.session(0);
    for xid in (database.config.schema.next_xid().0..database.transactions.next_xid().0).map(Xid) {
        let status = clog.status(xid, &mut |_| Ok(()))?;
        if (status == Status::Committed) != replayed.committed.contains(&xid) {
            return Err(io::Error::other(format!("{xid:?} is {status:?}, but not so in the log")));
        }
    }

    let (schema, mut expected, mut compared) = (&database.config.schema, Page::zeroed(), 0);
    for (relation, file) in schema.files().filter(|(_, file)| file.is_logged) {
        for id in (0..database.pool.files.blocks(relation)).map(|block| relation.page(block)) {
            let pin = database.pool.pin(id, &mut wal)?;
            schema.generate(id, &mut expected);
            let expected = replayed.pages.get(&id).unwrap_or(&expected);
            if logged_bytes(file.kind, &pin.shared()) != logged_bytes(file.kind, expected) {
                let cause = format!("replaying the log gives another block {}", id.block);
                return Err(io::Error::other(format!("{}: {cause}", file.name)));
            }
            compared += 1;
        }
    }
    Ok(compared)
}

#[derive(Default)]
struct Replayed {
    /// The pages that any record touched.
    pages: BTreeMap<PageId, Box<Page>>,
    committed: BTreeSet<Xid>,
}

impl Replayed {
    fn from_log<P: Platform>(database: &Database<P>) -> io::Result<Self> {
        let (mut reader, mut replayed) = (database.wal.reader(None)?, Self::default());
        while let Some(record) = reader.next_record()? {
            match Logged::decode(&record, Dialect::CURRENT)? {
                Logged::Commit { subxids } => {
                    replayed.committed.insert(Xid(record.xid));
                    replayed.committed.extend(subxids);
                }
                Logged::Pages(blocks) => {
                    for block in blocks {
                        let page = replayed.pages.entry(block.id).or_insert_with(|| {
                            let mut page = Page::zeroed();
                            database.config.schema.generate(block.id, &mut page);
                            page
                        });
                        block.redo(page, Xid(record.xid)).ok_or_else(|| malformed(&record))?;
                        if block.sets_lsn() {
                            page.set_lsn(record.span.end);
                        }
                    }
                }
                Logged::Abort { .. } | Logged::ClogPage { .. } | Logged::Other => {}
            }
        }
        Ok(replayed)
    }
}

/// A page without what the log leaves out: its hints and its hole.
fn logged_bytes(kind: Kind, page: &Page) -> [u8; PAGE_SIZE] {
    let (mut bytes, mut copy) = ([0; PAGE_SIZE], Page::zeroed());
    page.read(0, &mut bytes);
    copy.load(&bytes);
    match kind {
        Kind::Heap => copy.clear_hints(),
        Kind::Index => copy.slots().for_each(|slot| copy.revive_entry(slot)),
        Kind::Sequence => {}
    }
    copy.read(0, &mut bytes);
    bytes[page.hole()].fill(0);
    bytes
}
