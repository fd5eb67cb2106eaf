//! What the engine charges for its own work. The values are in this crate's `costs.toml`.

use flushlab_settings::condition::{is, on};
use flushlab_settings::{CostFile, section};

use crate::conditions::{changes_pages, reads_tables, runs_statements, writes_tables};

pub(crate) static COSTS: CostFile = CostFile::new(include_str!("../costs.toml"));

section! {
    pub struct EngineCosts in "cost.engine" {
        when on(["sim"]);

        /// The cycles of a binary search through one index page.
        search_cycles: u32 = COSTS, within "0" to "100000", when reads_tables();
        /// The cycles to form an index entry and add it, besides the searches.
        entry_cycles: u32 = COSTS, within "0" to "100000", when writes_tables();
        /// The cycles to judge whether one row version is visible.
        version_cycles: u32 = COSTS, within "0" to "100000", when reads_tables();
        /// The cycles to pass one visible row through a sequential scan's filter.
        filter_cycles: u32 = COSTS, within "0" to "100000", when reads_tables();
        /// The cycles to judge one version while pruning, and sort it for the compaction.
        prune_cycles: u32 = COSTS, within "0" to "100000", when changes_pages();
        /// The cycles to find a page in the buffer mapping table.
        lookup_cycles: u32 = COSTS, within "0" to "100000", when reads_tables();
        /// The cycles that reading a page into the pool takes outside the kernel.
        read_cycles: u32 = COSTS, within "0" to "100000", when reads_tables();
        /// The cache lines that one visit to a page touches.
        lines_visited: u32 = COSTS, within "0" to "128", when reads_tables();
        /// The cycles to find, add or remove a heavyweight lock and its holder.
        lock_table_cycles: u32 = COSTS, within "0" to "100000", when runs_statements();
        /// The cache lines that this writes.
        lock_table_lines: u32 = COSTS, within "0" to "128", when runs_statements();
        /// The cycles that a snapshot takes for each backend.
        snapshot_cycles: u32 = COSTS, within "0" to "100000", when runs_statements();
        /// How many cache misses overlap while a backend reads the others' xmins.
        overlapping_misses: u32 = COSTS, within "1" to "64",
            when changes_pages() & is("proc_array.dense_snapshots", ["on"]);
    }
}
