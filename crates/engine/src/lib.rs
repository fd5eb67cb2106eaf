//! A small transactional engine under pgbench's workloads.
