//! Reading the records of a database in format 1, which had only pgbench's tables.
//!
//! Its changes to tables have their like today. Those to indexes don't, and are left out, since the
//! upgrade builds the indexes anew.

use super::block::Dialect;
use super::change::{Change, Kept};
use super::codec::Decoder;
use crate::page::heap::Shape;
use crate::relation::Relation;

const INSERT: u8 = 1;
const HOT_UPDATE: u8 = 2;
const INDEX_INSERT: u8 = 6;
const INSERT_PADDING: usize = 7;
const HOT_UPDATE_PADDING: usize = 17;

const HISTORY: usize = 3;
/// The shape and the size of every row of the accounts, the tellers, the branches and the history.
const ROWS: [(Shape, usize); 4] = [
    (Shape { columns: 4, nulls: 0, has_text: true }, 97),
    (Shape { columns: 4, nulls: 1 << 3, has_text: false }, 12),
    (Shape { columns: 3, nulls: 1 << 2, has_text: false }, 8),
    (Shape { columns: 6, nulls: 1 << 5, has_text: false }, 24),
];

pub(crate) const VERSION_1: Dialect = Dialect { relation, change };

/// The history came after the indexes.
fn relation(number: u32) -> Option<Relation> {
    [0, 1, 2, 4, 5, 6, 3].get(number as usize).copied().map(Relation)
}

fn change(relation: Relation, bytes: &[u8]) -> Option<Change<'_>> {
    let mut input = Decoder(bytes);
    Some(match (input.u8(), input.u8()) {
        (Some(INSERT), flag) => Change::Insert {
            slot: input.u16()?,
            initialise: flag? != 0,
            is_update: relation.number() != HISTORY,
            shape: ROWS.get(relation.number())?.0,
            columns: input.rest_after(INSERT_PADDING)?,
        },
        (Some(HOT_UPDATE), _) => {
            let &(shape, size) = ROWS.get(relation.number())?;
            let (old, new, prefix) = (input.u16()?, input.u16()?, input.u16()?);
            let middle = input.rest_after(HOT_UPDATE_PADDING)?;
            let suffix = size.checked_sub(usize::from(prefix) + middle.len())? as u16;
            Change::Update { old, new, is_hot: true, shape, kept: Kept { prefix, suffix }, middle }
        }
        (Some(INDEX_INSERT), _) => Change::Hinted,
        _ => Change::decode(bytes)?,
    })
}
