//! The keys of autovacuum.

use flushlab_settings::condition::{above, is};
use flushlab_settings::{Condition, Nanos, section};

use crate::conditions::writes_tables;

section! {
    pub(crate) struct VacuumConfig in "vacuum" {
        when writes_tables();

        /// Whether autovacuum runs.
        auto: bool = "on";
        /// The time from one worker's start to the next one's.
        naptime: Nanos = "1min", within "1ms" to "1d", when is_on();
        /// The most workers at once. They share `vacuum.cost_limit`.
        max_workers: usize = "3", within "1" to "64", when is_on();
        /// A table is vacuumed once it has more dead rows than this and the scale factor's part together.
        threshold: u64 = "50", within "0" to "2000000000", when is_on();
        /// That part of a table's rows.
        scale_factor: f64 = "0.2", within "0" to "100", when is_on();
        /// Whether inserts alone make a table due, so that its pages become all-visible.
        after_inserts: bool = "on", when is_on();
        /// As `vacuum.threshold`, for the rows that were inserted since the last vacuum.
        insert_threshold: u64 = "1000", within "0" to "2000000000", when follows_inserts();
        /// As `vacuum.scale_factor`, for those rows.
        insert_scale_factor: f64 = "0.2", within "0" to "100", when follows_inserts();
        /// A worker's sleep each time that its work has cost the limit. With 0 it never sleeps.
        cost_delay: Nanos = "2ms", within "0" to "100ms", when is_on();
        /// That limit.
        cost_limit: u32 = "200", within "1" to "10000", when is_throttled();
        /// The cost of a page that is in the buffer pool.
        cost_page_hit: u32 = "1", within "0" to "10000", when is_throttled();
        /// The cost of a page that has to be read.
        cost_page_miss: u32 = "2", within "0" to "10000", when is_throttled();
        /// The further cost of dirtying a clean page.
        cost_page_dirty: u32 = "20", within "0" to "10000", when is_throttled();
        /// Whether the indexes are left alone while under 2% of a table's pages have dead rows.
        index_bypass: bool = "on", when is_on();
    }
}

impl VacuumConfig {
    pub(crate) fn workers(&self) -> usize {
        if self.auto { self.max_workers } else { 0 }
    }
}

fn is_on() -> Condition {
    is(".auto", ["on"])
}

fn follows_inserts() -> Condition {
    is_on() & is(".after_inserts", ["on"])
}

fn is_throttled() -> Condition {
    is_on() & above(".cost_delay", "0")
}
