//! The keys for the catalog's size, shape and use.

use flushlab_settings::condition::above;
use flushlab_settings::{Key, Nanos, Section, section};

use crate::conditions::*;
use crate::costs::COSTS;

pub(crate) fn keys() -> Vec<Key> {
    [Usage::keys(), Start::keys()].concat()
}

section! {
    pub(crate) struct Usage in "workload" {
        /// How many empty tables there are besides pgbench's, for `touch-relations` and for DDL.
        relations: u32 = "1000", within "1" to "10000000", when has_relations();
        /// The columns of each of them.
        columns: u32 = "2", within "1" to "1600", when has_relations();
        /// The indexes of each of them.
        indexes: u32 = "0", within "0" to "100", when has_relations();
        /// Makes them partitions, so many to a parent, through which statements reach them. With 0
        /// they are plain tables.
        partitions: u32 = "0", within "0" to "1000000", when has_relations();
        /// Whether a statement's key leads to one partition. Otherwise it locks and scans them all.
        pruning: bool = "on", when script("touch-relations") & above(".partitions", "1");
        /// The nth table is chosen about n to the power of this times less often than the first.
        /// 0 is uniform, and 1 is Zipf's law.
        skew: f64 = "0", within "0" to "10",
            when script("touch-relations") & above(".relations", "1");
        /// How many times a second a session of its own alters one of those tables, chosen uniformly.
        ddl_rate: f64 = "0", within "0" to "1000000", when runs_server();
        /// Whether such a change locks its table exclusively, so that it waits for the table's
        /// readers, and they for it.
        ddl_locks: bool = "on", when alters_relations();
        /// The computing for one such change. A rate that it can't keep up with is not reached.
        cpu_per_ddl: Nanos = COSTS, within "1us" to "1s", when alters_relations() & on_engine();
        /// Whether each transaction has a new connection, as with `pgbench --connect`. A private
        /// catalog cache then starts empty.
        reconnect: bool = "off", when runs_statements();
        }
}

section! {
    pub(crate) struct Start in "catalog" {
        /// Whether the caches start as long use leaves them, with every entry that the script can
        /// need, as far as they fit.
        prewarm: bool = "on", when runs_statements();
    }
}
