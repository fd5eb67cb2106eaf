//! The tables of a run, and which of them shrinking divides.

use std::sync::Arc;

use flushlab_engine::{BtreeConfig, Definition, Schema, TableDescriptor, Tables, Wear};
use flushlab_script::Program;
use flushlab_settings::{Section, SettingError, Settings};

use super::Plan;
use crate::benchmark::SETUP;
use crate::config::Script;

/// A set-up that takes a pass over no more rows than this is tried before the run.
const QUICK_LOAD: u64 = 200_000;

/// The ages of xids follow from the largest table, at full scale.
pub(super) fn wear(program: &Program, script: Script, tables: &Tables) -> Wear {
    let rows = program.tables.iter().map(|table| table.rows.count).max().unwrap_or(0);
    Wear::new(tables, rows as u32, script == Script::Savepoints)
}

/// `shrinkable` is of the program at full scale, where the tables' sizes say which are small.
pub(super) fn definition(
    program: &Program,
    shrinkable: &Result<Vec<usize>, String>,
    settings: &Settings,
    wear: Wear,
) -> Definition {
    Definition {
        tables: program.tables.clone(),
        sequences: program.sequences.clone(),
        shrunk: shrinkable.clone().unwrap_or_default(),
        unread: Vec::new(),
        deduplicates: BtreeConfig::read(settings).deduplication,
        wear,
    }
}

impl Plan {
    /// Divides the tables of a plan at full scale.
    pub(super) fn shrink_tables(&mut self, wear: Wear) {
        if self.shrink > 1 {
            self.program = Arc::new(self.program.shrunk(self.shrink));
        }
        let unread = self.profile.unread.clone();
        self.schema = Arc::new(Schema::new(Definition {
            unread,
            ..definition(&self.program, &self.shrinkable, &self.settings, wear)
        }));
    }

    /// Refuses a set-up that breaks a constraint or a limit, if that is quick to find out. Otherwise
    /// the run fails.
    pub(crate) fn try_loading(&self) -> Result<(), SettingError> {
        if self.schema.rows_to_load() > QUICK_LOAD {
            return Ok(());
        }
        self.schema.load().map_err(|cause| SettingError::new(SETUP, cause))
    }

    /// The script, if it is a built-in one that runs alone on pgbench's tables.
    pub(crate) fn lone_script(&self) -> Option<Script> {
        let is_alone = self.program.background.is_empty() && self.settings.files(SETUP).is_empty();
        Some(self.script).filter(|&script| is_alone && script != Script::Custom)
    }

    /// The tables over which transactions spread: those that shrinking divides, or else all.
    pub(super) fn large_tables(&self) -> impl Iterator<Item = &TableDescriptor> + Clone {
        self.schema.tables().iter().filter(|table| table.is_shrunk || self.shrinkable.is_err())
    }

    pub(super) fn large_heap_pages(&self) -> u64 {
        self.large_tables().map(|table| table.heap_pages).sum()
    }

    /// The pages that shrinking leaves: those of the small tables, and one that each client inserts into.
    pub(super) fn unshrunk_pages(&self) -> u64 {
        let small = self.schema.tables().iter().filter(|table| !table.is_shrunk);
        small.map(|table| table.heap_pages + table.index_pages()).sum::<u64>()
            + self.load.clients as u64
    }

    pub(super) fn updated_tables(&self) -> impl Iterator<Item = &TableDescriptor> {
        self.profile.updated.iter().map(|&place| self.schema.table(place))
    }
}
