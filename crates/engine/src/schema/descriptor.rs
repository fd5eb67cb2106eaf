//! What the engine works out once about each table and index.

use std::collections::BTreeSet;

use flushlab_schema::{Fill, Index, LONGEST_KEY, LONGEST_ROW, Table};

use super::{Definition, initial_heap, initial_index, pgbench};
use crate::page::PAGE_SIZE;
use crate::page::entry::Key;
use crate::page::heap::Shape;
use crate::relation::{Kind, Relation};
use crate::row::{Format, Row};

#[derive(Debug)]
pub(crate) struct RelationFile {
    /// For messages and traces.
    pub name: &'static str,
    pub file_name: String,
    pub kind: Kind,
    pub is_logged: bool,
    /// Whether shrinking divides the number of its pages.
    pub is_shrunk: bool,
}

#[derive(Debug)]
pub struct TableDescriptor {
    pub definition: Table,
    pub format: Format,
    pub indexes: Vec<IndexDescriptor>,
    /// Once loaded. It is a guess where rows vary in length, and for a partition.
    pub heap_pages: u64,
    /// The room that a row takes on a page, likewise.
    pub row_bytes: usize,
    pub is_shrunk: bool,
    pub(crate) is_unread: bool,
    pub(crate) relation: Relation,
    pub(crate) name: &'static str,
    /// What the fill factor keeps free on each page, for updates.
    pub(crate) reserved: usize,
    /// Set if all initial rows have one length.
    pub(super) rows_per_page: Option<u32>,
}

#[derive(Debug)]
pub struct IndexDescriptor {
    pub definition: Index,
    /// Once built. It is a guess unless the key is a rising integer.
    pub pages: u64,
    pub(crate) relation: Relation,
    pub(crate) format: Format,
    pub(crate) deduplicates: bool,
}

impl TableDescriptor {
    pub fn index_pages(&self) -> u64 {
        self.indexes.iter().map(|index| index.pages).sum()
    }

    /// Refuses a row that PostgreSQL would not store as it is.
    #[inline]
    pub(crate) fn shape_of(&self, row: &Row) -> Result<Shape, String> {
        let shape = Shape::of(&self.format, row);
        match shape.header_size() + row.bytes().len() {
            ..=LONGEST_ROW => Ok(shape),
            size => Err(too_long("a row", &self.definition.name, size, LONGEST_ROW)),
        }
    }

    pub(super) fn rows_to_load(&self) -> u64 {
        let built = self.indexes.iter().filter(|index| index.rising_key(self).is_none()).count();
        self.definition.rows.count * (u64::from(self.rows_per_page.is_none()) + built as u64)
    }
}

impl IndexDescriptor {
    #[inline]
    pub(crate) fn key_of(&self, table: &TableDescriptor, row: &Row) -> Key {
        self.definition.columns.iter().map(|&column| table.format.value(row, column)).collect()
    }

    pub(crate) fn form_key(&self, key: &Key) -> Result<Row, String> {
        let row = self.format.form(key);
        match row.bytes().len() {
            ..=LONGEST_KEY => Ok(row),
            size => Err(too_long("a key", &self.definition.name, size, LONGEST_KEY)),
        }
    }

    pub(crate) fn duplicate(&self) -> String {
        format!("two rows have the same key in the unique index `{}`", self.definition.name)
    }

    /// The first key and the step to each next one, if the initial entries follow from their numbers.
    pub(super) fn rising_key(&self, table: &TableDescriptor) -> Option<(i64, i64)> {
        let &[column] = &self.definition.columns[..] else { return None };
        match *table.definition.rows.fills.get(column)? {
            Fill::Steps { first, step: step @ 1.., run: 1 } => {
                table.rows_per_page.map(|_| (first, step))
            }
            _ => None,
        }
    }
}

fn too_long(what: &str, name: &str, size: usize, limit: usize) -> String {
    format!(
        "{what} of `{name}` has {size} bytes, and the engine stores at most {limit}, since \
         PostgreSQL compresses longer ones; `--on postgres` runs it"
    )
}

pub(super) fn describe(definition: &Definition) -> (Vec<TableDescriptor>, Vec<RelationFile>) {
    let mut files = Vec::new();
    let mut add_file = |name: &str, kind, is_logged, is_shrunk| {
        let relation = Relation(files.len() as u32);
        let short = pgbench::short_name(name);
        let file_name = short.map_or_else(|| format!("relation-{}", relation.0), str::to_owned);
        let name = short.unwrap_or_else(|| intern(name));
        files.push(RelationFile { name, file_name, kind, is_logged, is_shrunk });
        (relation, name)
    };
    let mut tables = Vec::new();
    for (place, table) in definition.tables.iter().enumerate() {
        let is_shrunk = definition.shrunk.contains(&place);
        let (relation, name) = add_file(&table.name, Kind::Heap, table.is_logged, is_shrunk);
        let mut descriptor = TableDescriptor {
            definition: table.clone(),
            format: Format::new(table.columns.iter().map(|column| column.kind)),
            indexes: Vec::new(),
            heap_pages: 0,
            row_bytes: 0,
            is_shrunk,
            is_unread: definition.unread.contains(&place) && table.indexes.is_empty(),
            relation,
            name,
            reserved: PAGE_SIZE * usize::from(100 - table.fill_factor) / 100,
            rows_per_page: None,
        };
        initial_heap::measure(&mut descriptor, definition.wear.rows_per_page(place));
        tables.push(descriptor);
    }
    for table in &mut tables {
        for index in table.definition.indexes.clone() {
            let Table { columns, is_logged, .. } = &table.definition;
            let mut index = IndexDescriptor {
                relation: add_file(&index.name, Kind::Index, *is_logged, table.is_shrunk).0,
                format: Format::new(index.columns.iter().map(|&column| columns[column].kind)),
                deduplicates: definition.deduplicates,
                pages: 0,
                definition: index,
            };
            index.pages = initial_index::expected_pages(table, &index);
            table.indexes.push(index);
        }
    }
    for sequence in &definition.sequences {
        add_file(&sequence.name, Kind::Sequence, sequence.is_logged, false);
    }
    (tables, files)
}

/// A trace's events have static names. Each name is leaked only once.
#[expect(clippy::disallowed_types, reason = "no simulated thread yields while it holds this lock")]
fn intern(name: &str) -> &'static str {
    use std::sync::Mutex;
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().expect("nothing panics under it");
    let known = names.get(name).copied();
    known.unwrap_or_else(|| {
        let name = &*name.to_owned().leak();
        names.insert(name);
        name
    })
}
