//! Reading every row that a new transaction would see. Whether they are right is for the caller.
//!
//! It sets no hint, so that a later crash still depends on the commit log, and it trusts no page.

mod index;
mod statuses;

use std::io;

use flushlab_platform::Platform;
use flushlab_schema::Value;
use statuses::Statuses;

use crate::database::Database;
use crate::page::{Page, Pointer, Slot, Tid};
use crate::relation::PageId;
use crate::row::Row;
use crate::schema::TableDescriptor;

/// A row that a new transaction would see.
pub struct VisibleRow<'r> {
    table: &'r TableDescriptor,
    pub(crate) row: Row,
    /// Where its chain starts, if any leads to it.
    pub(crate) root: Option<Tid>,
    /// Whether each index leads from its key to it.
    pub is_indexed: bool,
}

impl VisibleRow<'_> {
    pub fn value(&self, column: usize) -> Value {
        self.table.format.value(&self.row, column)
    }
}

pub(crate) struct Reading<'a, P: Platform> {
    database: &'a Database<P>,
    wal: flushlab_wal::Session<P>,
    statuses: Statuses<P>,
}

impl<'a, P: Platform> Reading<'a, P> {
    pub(crate) fn new(database: &'a Database<P>) -> io::Result<Self> {
        let statuses = Statuses::new(database.clog.session(0));
        Ok(Self { database, wal: database.wal.session()?, statuses })
    }

    /// Gives `take` a table's rows in the order of their pages. It fails if an index is out of order,
    /// or has an entry that could lead a search to another row.
    pub(crate) fn table(
        &mut self,
        table: &TableDescriptor,
        mut take: impl FnMut(VisibleRow<'_>),
    ) -> io::Result<()> {
        let entries = table.indexes.iter().map(|index| self.index(index));
        let entries = entries.collect::<io::Result<Vec<_>>>()?;
        let mut reached = vec![0; entries.len()];
        let count_entries = |block, page: &Page| {
            let used = page.slots().filter(|&slot| is_root(page, slot));
            for tid in used.map(|slot| Tid { block, slot }) {
                let counts = reached.iter_mut().zip(&entries);
                counts.for_each(|(count, entries)| *count += usize::from(entries.has(tid)));
            }
        };
        self.rows(table, count_entries, |row| {
            let mut indexes = table.indexes.iter().zip(&entries);
            let leads_to =
                |root| indexes.all(|(index, entries)| entries.lead(table, index, &row.row, root));
            take(VisibleRow { is_indexed: row.root.is_some_and(leads_to), ..row });
        })?;
        match (0..entries.len()).find(|&place| reached[place] != entries[place].count()) {
            Some(place) => {
                let name = &table.indexes[place].definition.name;
                Err(invalid(format!("{name}: an entry leads to a line pointer that is free")))
            }
            None => Ok(()),
        }
    }

    /// The same without the indexes. `on_page` sees each page first.
    pub(crate) fn rows(
        &mut self,
        table: &TableDescriptor,
        mut on_page: impl FnMut(u32, &Page),
        mut take: impl FnMut(VisibleRow<'_>),
    ) -> io::Result<()> {
        for block in 0..self.database.pool.files.blocks(table.relation) {
            self.visit(table.relation.page(block), |page, statuses| {
                on_page(block, page);
                let roots = roots(page);
                for version in page.slots().filter_map(|slot| page.version(slot)) {
                    if statuses.sees(version)? {
                        let root = roots[usize::from(version.slot)].map(|slot| Tid { block, slot });
                        take(VisibleRow {
                            table,
                            row: page.row(version.slot),
                            root,
                            is_indexed: false,
                        });
                    } else if page.is_all_visible() {
                        return Err(invalid("it is marked all-visible, and is not".to_owned()));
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
        let file = self.database.config.schema.file(id.relation);
        let blame = |error: io::Error| {
            // The commit log's damage names its own file, and callers tell it by its type.
            if flushlab_clog::Damage::of(&error).is_some() {
                return error;
            }
            io::Error::new(error.kind(), format!("{}, block {}: {error}", file.name, id.block))
        };
        if id.block >= self.database.pool.files.blocks(id.relation) {
            return Err(blame(invalid("it lies past the file's end".to_owned())));
        }
        let pin = self.database.pool.pin(id, &mut self.wal)?;
        let page = pin.shared();
        page.check_items(file.kind, file.name, id.block)?;
        let seen = match file.is_logged && page.lsn() > self.database.wal.inserted() {
            true => Err(invalid(format!("its last change, at {}, is not in the log", page.lsn()))),
            false => look(&page, &mut self.statuses),
        };
        seen.map_err(blame)
    }
}

/// Whether an index may have an entry for this slot.
fn is_root(page: &Page, slot: Slot) -> bool {
    page.pointer(slot) != Pointer::Unused && page.version(slot).is_none_or(|it| !it.is_heap_only())
}

/// For each slot, the slot at which its chain starts.
fn roots(page: &Page) -> Vec<Option<Slot>> {
    let mut roots = vec![None; usize::from(page.slot_count()) + 1];
    for root in page.slots() {
        // A damaged chain may go in a circle.
        for version in page.chain(root).take(roots.len()) {
            roots[usize::from(version.slot)].get_or_insert(root);
        }
    }
    roots
}

fn invalid(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
