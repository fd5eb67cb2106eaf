//! Bringing a database from format 1 to format 2, at the end of its recovery.
//!
//! The tables' pages are the same in both. The indexes' are not, so they are built anew from the rows.
//! Until a checkpoint replaces the control file, a crash only makes the upgrade start over.

use std::io;

use flushlab_platform::Platform;

use crate::contents::Reading;
use crate::database::Database;
use crate::page::Page;
use crate::schema::{IndexDescriptor, build_sorted};

pub(super) fn rebuild_indexes<P: Platform>(database: &Database<P>) -> io::Result<()> {
    let mut reading = Reading::new(database)?;
    for table in database.config.schema.tables() {
        for index in &table.indexes {
            let mut keys = Vec::new();
            reading.rows(
                table,
                |_, _| {},
                |row| {
                    keys.extend(row.root.map(|root| (index.key_of(table, &row.row), root)));
                },
            )?;
            let pages = build_sorted(index, keys).map_err(io::Error::other)?;
            overwrite(database, index, &pages)?;
        }
    }
    Ok(())
}

/// The checkpoint that follows writes the pages, so they need no records.
fn overwrite<P: Platform>(
    database: &Database<P>,
    index: &IndexDescriptor,
    pages: &[Box<Page>],
) -> io::Result<()> {
    let (pool, mut wal) = (&database.pool, database.wal.session()?);
    for (block, built) in (0..).zip(pages) {
        let pin = match block < pool.files.blocks(index.relation) {
            true => pool.pin(index.relation.page(block), &mut wal)?,
            false => pool.extend(index.relation, &mut wal)?,
        };
        let mut page = pin.exclusive();
        page.copy_from(built);
        pin.mark_dirty();
    }
    Ok(())
}
