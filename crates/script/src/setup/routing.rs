//! Which of the set-up's rows each partition starts with.

use std::sync::Arc;

use flushlab_schema::{Fill, Function, Rows, Value};

use super::draft::Draft;
use super::fills::{Batch, require, skip};
use crate::Partitioning;
use crate::error::{Result, mistake};
use crate::expr::variable_text;

impl Draft {
    /// Refuses a row that fits no partition, or leaves that to the function that computes its key.
    pub(super) fn check_routes(
        &self,
        batch: &mut Batch,
        partitioning: Partitioning,
        origin: &str,
    ) -> Result<()> {
        let key = &mut batch.fills[partitioning.column];
        let name = self.table.name.clone();
        let homeless = move |key: &Value| {
            format!("no partition of `{name}` takes the key {}", variable_text(key))
        };
        match runs(key, batch.count, &partitioning) {
            Some(Ok(_)) => Ok(()),
            Some(Err(key)) => Err(mistake(homeless(&key))),
            None => require(key, origin, move |key| {
                partitioning.route(key).map(drop).ok_or_else(|| homeless(key))
            }),
        }
    }
}

/// Consecutive rows that go to one partition.
struct Run {
    partition: usize,
    start: u64,
    count: u64,
}

/// Where keys are monotonic, finds each partition's rows by bisection. The error is a key without one.
fn runs(keys: &Fill, count: u64, partitioning: &Partitioning) -> Option<Result<Vec<Run>, Value>> {
    match keys {
        Fill::Constant(_) => {}
        Fill::Steps { .. } if partitioning.is_by_range() => {}
        _ => return None,
    }
    let key = |row| keys.value(row).unwrap_or_default();
    let mut runs = Vec::new();
    let mut start = 0;
    while start < count {
        let Some(partition) = partitioning.route(&key(start)) else { return Some(Err(key(start))) };
        let mut inside = start;
        let mut outside = count;
        while outside - inside > 1 {
            let middle = inside.midpoint(outside);
            if partitioning.route(&key(middle)) == Some(partition) {
                inside = middle;
            } else {
                outside = middle;
            }
        }
        runs.push(Run { partition, start, count: outside - start });
        start = outside;
    }
    Some(Ok(runs))
}

pub(super) fn split_rows(all: &Rows, partitioning: &Partitioning, partitions: usize) -> Vec<Rows> {
    let mut split = vec![Rows::default(); partitions];
    let Some(keys) = all.fills.get(partitioning.column) else { return split };
    if let Some(Ok(runs)) = runs(keys, all.count, partitioning) {
        for Run { partition, start, count } in runs {
            let fills = all.fills.iter().map(|fill| skip(fill, start)).collect();
            split[partition] = Rows { count, fills, filter: None };
        }
        return split;
    }
    for (place, rows) in split.iter_mut().enumerate() {
        let keys = keys.clone();
        let partitioning = partitioning.clone();
        // The first partition takes a row whose key fails, so that loading it reports the error.
        let route =
            move |row| keys.value(row).ok().and_then(|key| partitioning.route(&key)).unwrap_or(0);
        *rows = Rows {
            filter: Some(Function(Arc::new(move |row| route(row) == place))),
            ..all.clone()
        };
    }
    split
}
