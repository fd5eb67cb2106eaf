//! Reading every row that a new transaction would see. Whether they are right is for the caller.
//!
//! It sets no hint, so that a later crash still depends on the commit log, and it trusts no page.

use std::io;

use flushlab_clog::{Status, Xid};
use flushlab_platform::Platform;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::database::Database;
use crate::page::heap::{Row, Version, XMAX_COMMITTED, XMAX_VOID, XMIN_ABORTED, XMIN_COMMITTED};
use crate::page::{Page, Pointer, Slot, Tid};
use crate::relation::{PageId, Relation, Table};

/// One TPC-B transaction, and the row that it leaves in the history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transfer {
    /// Its name. The history row stores it in its timestamp column.
    pub id: u64,
    /// The account's key, from 1.
    pub account: u32,
    /// The teller's.
    pub teller: u32,
    /// The branch's.
    pub branch: u32,
    /// What is added to all three balances.
    pub delta: i32,
}

/// The visible rows of all tables, in the order of their pages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Contents {
    /// The accounts, the tellers and the branches.
    pub balances: [Vec<Balance>; 3],
    /// The history.
    pub history: Vec<Transfer>,
}

/// One row of a table that has a primary key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Balance {
    /// Its key.
    pub key: u32,
    /// Its balance.
    pub amount: i32,
    /// Whether the index leads from that key to it.
    pub is_indexed: bool,
}

pub(super) fn read<P: Platform>(database: &Database<P>) -> io::Result<Contents> {
    let mut scan = Scan {
        database,
        wal: database.wal.session()?,
        statuses: Statuses { clog: database.clog.session(0), known: FxHashMap::default() },
    };
    let mut contents = Contents::default();
    for table in [Table::Accounts, Table::Tellers, Table::Branches] {
        let entries = scan.index(table)?;
        scan.rows(Relation::Heap(table), |row, root| {
            let (key, amount) = (row.integer(0), row.integer(table.balance_column()) as i32);
            let is_indexed = root.is_some_and(|root| entries.contains(&(key, root)));
            contents.balances[table as usize].push(Balance { key, amount, is_indexed });
        })?;
    }
    scan.rows(Relation::History, |row, _| {
        let [teller, branch, account, delta, low, high] = std::array::from_fn(|n| row.integer(n));
        let id = u64::from(high) << 32 | u64::from(low);
        contents.history.push(Transfer { id, account, teller, branch, delta: delta as i32 });
    })?;
    Ok(contents)
}

struct Scan<'a, P: Platform> {
    database: &'a Database<P>,
    wal: flushlab_wal::Session<P>,
    statuses: Statuses<P>,
}

impl<P: Platform> Scan<'_, P> {
    /// The entries of the leaves that can be reached from the first.
    fn index(&mut self, table: Table) -> io::Result<FxHashSet<(u32, Tid)>> {
        let (relation, mut entries, mut next) =
            (Relation::Index(table), FxHashSet::default(), Some(0));
        let blocks = self.database.pool.files.blocks(relation);
        for _ in 0..blocks {
            let Some(block) = next.filter(|&block| block < blocks) else { break };
            next = self.visit(relation.page(block), |leaf, _| {
                let all = leaf.slots().map(|slot| leaf.entry(slot));
                entries.extend(all.map(|entry| (entry.key, entry.target)));
                Ok(leaf.right_neighbour().map(|right| right.block))
            })?;
        }
        Ok(entries)
    }

    /// Gives `take` each visible row, and the start of the chain that leads to it.
    fn rows(
        &mut self,
        relation: Relation,
        mut take: impl FnMut(Row, Option<Tid>),
    ) -> io::Result<()> {
        for block in 0..self.database.pool.files.blocks(relation) {
            self.visit(relation.page(block), |page, statuses| {
                let roots = roots(page);
                for version in page.slots().filter_map(|slot| page.version(slot)) {
                    if statuses.sees(version)? {
                        let root = roots[usize::from(version.slot)].map(|slot| Tid { block, slot });
                        take(page.row(version.slot), root);
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn visit<T>(
        &mut self,
        id: PageId,
        look: impl FnOnce(&Page, &mut Statuses<P>) -> io::Result<T>,
    ) -> io::Result<T> {
        let pin = self.database.pool.pin(id, &mut self.wal)?;
        let page = pin.shared();
        page.check_items(id)?;
        let seen = match page.lsn() > self.database.wal.inserted() {
            true => Err(invalid(format!("its last change, at {}, is not in the log", page.lsn()))),
            false => look(&page, &mut self.statuses),
        };
        seen.map_err(|error| {
            // The commit log's damage names its own file, and callers tell it by its type.
            if flushlab_clog::Damage::of(&error).is_some() {
                return error;
            }
            let name = id.relation.file_name();
            io::Error::new(error.kind(), format!("{name}, block {}: {error}", id.block))
        })
    }
}

/// For each slot, the slot at which its chain starts.
fn roots(page: &Page) -> Vec<Option<Slot>> {
    let version = |slot| page.slots().contains(&slot).then(|| page.version(slot)).flatten();
    let mut roots = vec![None; usize::from(page.slot_count()) + 1];
    for root in page.slots() {
        let mut next = match page.pointer(root) {
            Pointer::Redirect(target) => version(target),
            _ => version(root).filter(|first| !first.is_heap_only()),
        };
        // A damaged chain may go in a circle.
        while let Some(old) = next.filter(|old| roots[usize::from(old.slot)].is_none()) {
            roots[usize::from(old.slot)] = Some(root);
            next = old.hot_successor().and_then(version).filter(|new| new.xmin == old.xmax);
        }
    }
    roots
}

struct Statuses<P: Platform> {
    clog: flushlab_clog::Session<P>,
    known: FxHashMap<Xid, bool>,
}

impl<P: Platform> Statuses<P> {
    fn sees(&mut self, version: Version) -> io::Result<bool> {
        let is_standing = version.has_hint(XMAX_VOID) || version.is_lock_only();
        let is_made = version.xmin == Xid::FROZEN
            || self.committed(
                version.xmin,
                version.has_hint(XMIN_COMMITTED),
                version.has_hint(XMIN_ABORTED),
            )?;
        Ok(is_made
            && (is_standing
                || !self.committed(version.xmax, version.has_hint(XMAX_COMMITTED), false)?))
    }

    /// A hint that contradicts the commit log would show a transaction on some pages only.
    fn committed(&mut self, xid: Xid, hints_yes: bool, hints_no: bool) -> io::Result<bool> {
        let committed = match self.known.get(&xid) {
            Some(&known) => known,
            None => {
                let committed = self.clog.status(xid, &mut |_| Ok(()))? == Status::Committed;
                *self.known.entry(xid).or_insert(committed)
            }
        };
        if if committed { hints_no } else { hints_yes } {
            return Err(invalid(format!(
                "a hint and the commit log disagree on transaction {xid}"
            )));
        }
        Ok(committed)
    }
}

fn invalid(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
