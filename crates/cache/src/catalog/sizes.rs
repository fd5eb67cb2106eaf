//! What an entry takes in PostgreSQL's memory.
//!
//! The sizes of its structures are assumed, and are rounded as its allocator rounds them. They were
//! chosen with measurements of PostgreSQL 15 in view, which the manual lists, and the last two
//! constants come straight from those. Omitted: free space in the allocator's blocks, and cached plans.

use super::{Kind, Shape};

/// A catcache entry before its row, and its part of the hash table's buckets.
const ENTRY_HEADER: u32 = 96;
const BUCKET: u32 = 8;
const NAME: u32 = 64;
/// A row of `pg_class`, `pg_index`, `pg_type` or the like.
const ROW: u32 = 200;
const RELATION: u32 = 480;
const ATTRIBUTES_HEADER: u32 = 24;
const ATTRIBUTE: u32 = 108;
/// An index's own memory context, with its operator classes and support functions.
const INDEX_CONTEXT: u32 = 1590;
/// What a partitioned table keeps for each partition: its bounds, and its row of `pg_class`.
const PARTITION: u32 = 1090;

pub(super) const BUILT_IN: u32 = chunk(ENTRY_HEADER + ROW) + BUCKET;

/// The size of an entry for a relation of this `shape`, or of a negative one.
pub(super) fn entry(kind: Kind, shape: Option<Shape>) -> u32 {
    let negative = chunk(ENTRY_HEADER) + BUCKET;
    match (kind, shape) {
        (Kind::SystemName, _) => negative + chunk(NAME),
        // DDL makes statistics appear only to outdate negative entries, which must not add memory.
        (_, None) | (Kind::Statistics(_), _) => negative,
        (Kind::Descriptor, Some(shape)) => descriptor(shape),
        (Kind::IndexDescriptor(_), Some(shape)) => descriptor(shape) + INDEX_CONTEXT,
        (_, Some(_)) => chunk(ENTRY_HEADER + ROW) + BUCKET,
    }
}

fn descriptor(shape: Shape) -> u32 {
    let attributes = ATTRIBUTES_HEADER + ATTRIBUTE * u32::from(shape.columns);
    let own = chunk(RELATION) + chunk(ROW) + chunk(attributes);
    own.saturating_add(PARTITION.saturating_mul(shape.partitions))
}

/// An allocation has a header, and up to 8 KiB it is rounded to a power of two.
const fn chunk(bytes: u32) -> u32 {
    16 + if bytes <= 8192 { bytes.next_power_of_two() } else { bytes }
}
