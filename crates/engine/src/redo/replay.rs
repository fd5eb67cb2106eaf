//! Replaying the whole log over the initial tables, and comparing the outcome with the live ones.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use flushlab_clog::{Status, Xid};
use flushlab_platform::Platform;

use super::record::{Logged, malformed};
use crate::database::Database;
use crate::page::heap::Row;
use crate::page::{PAGE_SIZE, Page};
use crate::relation::{PageId, Relation, Table};

/// The column of a history row that holds the amount.
const DELTA_COLUMN: usize = 3;

/// Fails unless every page and every transaction's status equals what the log leads to, and the
/// balances agree with each other. No transaction may be running. Returns the pages compared.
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

    let (mut expected, mut totals, mut compared) = (Page::zeroed(), BTreeMap::new(), 0);
    for relation in Relation::ALL {
        for id in (0..database.pool.files.blocks(relation)).map(|block| relation.page(block)) {
            let pin = database.pool.pin(id, &mut wal)?;
            let live = pin.shared();
            database.config.schema.generate(id, &mut expected);
            if logged_bytes(id, &live)
                != logged_bytes(id, replayed.pages.get(&id).unwrap_or(&expected))
            {
                return Err(io::Error::other(format!("replaying the log gives another {id:?}")));
            }
            add_balances(&mut totals, relation, &live);
            compared += 1;
        }
    }
    check_totals(database, &totals).map(|()| compared)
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
            match Logged::decode(&record)? {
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
                        page.set_lsn(record.span.end);
                    }
                }
                Logged::ClogPage { .. } | Logged::Other => {}
            }
        }
        Ok(replayed)
    }
}

/// A page without what the log leaves out: its hints and its hole.
fn logged_bytes(id: PageId, page: &Page) -> [u8; PAGE_SIZE] {
    let mut bytes = [0; PAGE_SIZE];
    page.read(0, &mut bytes);
    if !matches!(id.relation, Relation::Index(_)) {
        let mut copy = Page::zeroed();
        copy.load(&bytes);
        copy.clear_hints();
        copy.read(0, &mut bytes);
    }
    bytes[page.hole()].fill(0);
    bytes
}

/// The number of current rows in each relation, and the sum of their amounts.
type Totals = BTreeMap<Relation, (u64, u32)>;

/// Every transaction has committed, so the current versions are those that nobody replaced.
fn add_balances(totals: &mut Totals, relation: Relation, page: &Page) {
    let amount = |row: Row| match relation {
        Relation::Heap(table) => row.integer(table.balance_column()),
        _ => row.integer(DELTA_COLUMN),
    };
    let (rows, sum) = totals.entry(relation).or_default();
    if !matches!(relation, Relation::Index(_)) {
        let versions = page.slots().filter_map(|slot| page.version(slot));
        for version in
            versions.filter(|version| version.xmax == Xid::INVALID || version.is_lock_only())
        {
            *rows += 1;
            *sum = sum.wrapping_add(amount(page.row(version.slot)));
        }
    }
}

/// A lost or doubled update would show as a row too many or too few, or in a sum.
fn check_totals<P: Platform>(database: &Database<P>, totals: &Totals) -> io::Result<()> {
    let history = totals.get(&Relation::History).map_or(0, |&(_, sum)| sum);
    let recorded = database.config.balanced_tables;
    for table in [Table::Accounts, Table::Tellers, Table::Branches] {
        let (rows, sum) = totals[&Relation::Heap(table)];
        if rows != u64::from(database.config.schema.rows(table))
            || recorded.contains(&table) && sum != history
        {
            return Err(io::Error::other(format!(
                "{table:?} has {rows} rows whose balances sum to {}, and the history sums to {}",
                sum as i32, history as i32
            )));
        }
    }
    Ok(())
}
