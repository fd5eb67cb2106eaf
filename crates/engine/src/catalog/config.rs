//! The keys for the catalog's size, shape and use.

use flushlab_settings::{Key, Nanos, Section, section};

pub(crate) fn keys() -> Vec<Key> {
    [Usage::keys(), Start::keys()].concat()
}

section! {
    pub(crate) struct Usage in "workload" {
        /// How many empty tables there are besides pgbench's, for `touch-relations` and for DDL.
        relations: u32 = "1000", within "1" to "10000000";
        /// The columns of each of them.
        columns: u32 = "2", within "1" to "1600";
        /// The indexes of each of them.
        indexes: u32 = "0", within "0" to "100";
        /// Makes them partitions, so many to a parent, through which statements reach them. With 0
        /// they are plain tables.
        partitions: u32 = "0", within "0" to "1000000";
        /// For `touch-relations`: the nth table is chosen about n to the power of this times less
        /// often than the first. 0 is uniform, and 1 is Zipf's law.
        skew: f64 = "0", within "0" to "10";
        /// How many times a second a session of its own alters one of those tables, chosen uniformly.
        ddl_rate: f64 = "0", within "0" to "1000000";
        /// The computing for one such change. A rate that it can't keep up with is not reached.
        cpu_per_ddl: Nanos = "50us", within "1us" to "1s";
        /// Whether each transaction has a new connection, as with `pgbench --connect`. A private
        /// catalog cache then starts empty.
        reconnect: bool = "off";
        /// The computing to start a new connection's backend, apart from its catalog look-ups.
        cpu_per_connection: Nanos = "1ms", within "0" to "1s";
    }
}

section! {
    pub(crate) struct Start in "catalog" {
        /// Whether the caches start as long use leaves them, with every entry that the script can
        /// need, as far as they fit.
        prewarm: bool = "on";
    }
}
