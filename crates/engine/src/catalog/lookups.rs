//! Which entries a statement looks up.
//!
//! How many rows and descriptors it asks for was counted on PostgreSQL 15, with pgbench's tables.
//! Which they are is assumed: the table's own entries, and for the rest a few built-in rows again
//! and again, such as those of `int4` and its operators.

use std::ops::Range;

use flushlab_cache::{Catalog, Key, Kind, TableId};

/// The different built-in rows that statements ask for.
const COMMON_ROWS: u32 = 12;
/// Those that a new backend reads before its first statement. Assumed.
pub(super) const CONNECTION_ROWS: Range<u32> = COMMON_ROWS..COMMON_ROWS + 100;

/// What a statement does, and to which table.
#[derive(Clone, Copy, Debug)]
pub struct Query {
    pub verb: Verb,
    pub table: TableId,
    /// The partitioned table that the statement names, if it reaches `table` through one.
    pub parent: Option<TableId>,
}

#[derive(Clone, Copy, Debug)]
pub enum Verb {
    Select,
    Update,
    Insert,
}

impl Verb {
    pub(super) const COUNT: usize = 3;

    /// Its look-ups of rows and of descriptors.
    fn lookups(self, is_prepared: bool) -> (usize, usize) {
        match (self, is_prepared) {
            (Self::Select, false) => (23, 7),
            (Self::Select, true) => (5, 2),
            (Self::Update, false) => (33, 10),
            (Self::Update, true) => (7, 3),
            (Self::Insert, false) => (36, 6),
            (Self::Insert, true) => (13, 1),
        }
    }
}

/// Fills `keys` with a statement's look-ups, in order. A table with many columns or indexes needs
/// more than were counted.
pub(super) fn list(catalog: &Catalog, query: Query, is_prepared: bool, keys: &mut Vec<Key>) {
    keys.clear();
    // A prepared statement is neither parsed nor planned, and only opens its relations.
    keys.extend(own_keys(catalog, query).filter(|key| !is_prepared || key.is_descriptor()));
    let own_descriptors = keys.iter().filter(|key| key.is_descriptor()).count();
    let own_rows = keys.len() - own_descriptors;
    let (rows, descriptors) = query.verb.lookups(is_prepared);
    keys.extend((own_rows..rows).map(|number| Key::built_in(number as u32 % COMMON_ROWS)));
    keys.extend((own_descriptors..descriptors).map(|_| Key::new(query.table, Kind::Descriptor)));
}

/// The entries of its own tables that a statement needs in order to be parsed and planned.
pub(super) fn own_keys(catalog: &Catalog, query: Query) -> impl Iterator<Item = Key> + use<> {
    let named = query.parent.unwrap_or(query.table);
    let by_name = [Kind::SystemName, Kind::Name, Kind::Class].map(|kind| Key::new(named, kind));
    let opened = query.parent.into_iter().chain([query.table]);
    let for_planning = catalog.keys_of(query.table).filter(|key| {
        use Kind::{Index, IndexDescriptor, Statistics};
        matches!(key.parts(), Some((_, Statistics(_) | Index(_) | IndexDescriptor(_))))
    });
    by_name
        .into_iter()
        .chain(opened.map(|table| Key::new(table, Kind::Descriptor)))
        .chain(for_planning)
}
