//! The instructions of each statement of a script, from the counts for its kind.

use flushlab_engine::conditions::{on_engine, script};
use flushlab_script::{Command, Operation, Output, Program, Script, Select};
use flushlab_settings::section;

use super::COSTS;
use super::counts::Instructions;
use crate::benchmark::target;

section! {
    pub(super) struct OperationCounts in "cost.operation" {
        when script("custom") & on_engine();
        /// The instructions that a statement which writes takes to commit, outside BEGIN and COMMIT.
        implicit_commit: u64 = COSTS, within "0" to "1000000000";
        /// Those of a DELETE, as a part of an UPDATE's.
        delete_share: f64 = COSTS, within "0" to "100";
        /// Those of a SELECT without a table, as a part of one by a primary key.
        evaluate_share: f64 = COSTS, within "0" to "100";
        /// What each row after the first adds to a SELECT that returns it.
        returned_row: u64 = COSTS, within "0" to "1000000000";
        /// The same for a row that is only counted, summed or filtered out.
        aggregated_row: u64 = COSTS, within "0" to "1000000000";
        /// The same for a row that is updated, deleted or locked.
        changed_row: u64 = COSTS, within "0" to "1000000000";
        /// The same for a row that is inserted.
        inserted_row: u64 = COSTS, within "0" to "1000000000";
        /// What each further row of VALUES adds to that, unless the statement is prepared.
        listed_row: u64 = COSTS, within "0" to "1000000000";
    }
}

/// One statement's instructions.
#[derive(Clone, Copy)]
pub(super) struct Counted {
    pub once: u64,
    pub per_row: u64,
    pub per_partition: u64,
    /// Whether it comes in a message of its own, or first in one.
    pub starts_message: bool,
}

pub(super) struct Counter<'c> {
    pub program: &'c Program,
    pub statements: &'c Instructions,
    pub operations: &'c OperationCounts,
    pub is_prepared: bool,
    /// Whether each SELECT goes to an empty table instead.
    pub is_redirected: bool,
}

impl Counter<'_> {
    /// The commands are taken in their order, as if every `\if` held.
    pub(super) fn script(&self, script: &Script) -> Vec<Counted> {
        let mut counted =
            Vec::from_iter(script.statements.iter().map(|it| self.operation(&it.operation)));
        let (mut is_in_pipeline, mut has_message, mut is_in_block, mut uncommitted) =
            (false, false, false, None);
        for (command, _) in &script.commands {
            match command {
                Command::StartPipeline => is_in_pipeline = true,
                Command::EndPipeline => is_in_pipeline = false,
                Command::Query(statements) => {
                    for place in statements.clone() {
                        counted[place].starts_message = !std::mem::replace(&mut has_message, true);
                        match script.statements[place].operation {
                            Operation::Begin { .. } => is_in_block = true,
                            Operation::Commit | Operation::Rollback => is_in_block = false,
                            Operation::Select(Select { lock: None, .. })
                            | Operation::Evaluate { .. } => {}
                            _ => uncommitted = Some(place).filter(|_| !is_in_block),
                        }
                    }
                }
                _ => {}
            }
            has_message &= is_in_pipeline;
            if let Some(place) =
                uncommitted.take_if(|_| !is_in_pipeline || matches!(command, Command::SyncPipeline))
            {
                counted[place].once += self.operations.implicit_commit;
            }
        }
        counted
    }

    fn operation(&self, operation: &Operation) -> Counted {
        let (counts, extra) = (self.statements, self.operations);
        let share = |count: u64, share: f64| (count as f64 * share) as u64;
        let (once, per_row) = match operation {
            Operation::Select(_) if self.is_redirected => (counts.empty_scan, 0),
            Operation::Begin { .. } => (counts.begin, 0),
            Operation::Commit | Operation::Rollback => (counts.commit, 0),
            Operation::Savepoint(_) | Operation::Release(_) | Operation::RollbackTo(_) => {
                (counts.savepoint, 0)
            }
            Operation::Evaluate { .. } => (share(counts.select, extra.evaluate_share), 0),
            Operation::Select(select) => self.select(select),
            Operation::Insert(insert) => {
                let listed = if self.is_prepared { 0 } else { insert.rows.len() as u64 - 1 };
                (counts.insert + listed * extra.listed_row, extra.inserted_row)
            }
            Operation::Update { target, .. } | Operation::Delete { target, .. } => {
                let is_update = matches!(operation, Operation::Update { .. });
                let own = if is_update {
                    counts.update
                } else {
                    share(counts.update, extra.delete_share)
                };
                (
                    own + target.subquery.as_ref().map_or(0, |it| self.select(&it.select).0),
                    extra.changed_row,
                )
            }
        };
        let relation = target(operation).map(|(_, relation)| &self.program.relations[relation]);
        let indexes =
            relation.map_or(0, |it| self.program.tables[it.tables.start].indexes.len() as u64);
        let is_planned = !matches!(operation, Operation::Insert(_)) && !self.is_redirected;
        Counted {
            // The counts are of tables with one index.
            once: once + counts.index * indexes.saturating_sub(1) * u64::from(is_planned),
            per_row,
            per_partition: if is_planned && indexes > 0 {
                counts.indexed_partition
            } else {
                counts.partition
            },
            starts_message: true,
        }
    }

    fn select(&self, select: &Select) -> (u64, u64) {
        match (select.lock, &select.output) {
            (Some(_), _) => (self.statements.select_for_update, self.operations.changed_row),
            (None, Output::Rows(_)) => (self.statements.select, self.operations.returned_row),
            (None, Output::Aggregates(_)) => {
                (self.statements.select, self.operations.aggregated_row)
            }
        }
    }
}
