//! The limits on what is compiled. Those on columns and keys are the schema's.

/// The bytes of one file, and of one statement once its variables are filled in.
pub const LONGEST_FILE: usize = 1 << 20;
/// The scripts of one benchmark, as in pgbench, and its background scripts.
pub const MOST_SCRIPTS: usize = 128;
/// The commands and statements of one file.
pub const MOST_COMMANDS: usize = 10_000;
/// The depth of `\if`, of parentheses, and of an expression. Each operator of a chain is a level.
pub const DEEPEST_NESTING: usize = 64;
/// The tokens of one SQL clause or list item, with those of the longest item nested in it.
pub const LONGEST_CLAUSE: usize = 1000;
/// Tables, with their partitions.
pub const MOST_TABLES: usize = 1024;
/// The indexes of one table.
pub const MOST_INDEXES: usize = 32;
/// The rows that the set-up gives one table.
pub const MOST_ROWS: u64 = 2_000_000_000;
/// The bytes of a text value.
pub const LONGEST_TEXT: usize = 8192;
