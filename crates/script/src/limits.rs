//! The limits on what is compiled. Those on columns and keys are the schema's.

use flushlab_schema::Value;

use crate::Expr;
use crate::error::{Result, over_limit};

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
/// The memory for what the set-up compiles to, and for what the scripts do.
pub const LARGEST_PROGRAM: usize = 256 << 20;

/// Counts towards [`LARGEST_PROGRAM`]. A short file can ask for much: each row of an INSERT gets a
/// copy of every default, and constants are folded.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    spent_bytes: usize,
}

impl Budget {
    pub(crate) fn spend(&mut self, bytes: usize) -> Result<()> {
        self.spent_bytes += bytes;
        if self.spent_bytes > LARGEST_PROGRAM {
            return Err(over_limit(LARGEST_PROGRAM, "bytes of compiled statements"));
        }
        Ok(())
    }

    /// Pays for one node, without its operands.
    pub(crate) fn spend_on_node(&mut self, expr: &Expr) -> Result<()> {
        let text_bytes = match expr {
            Expr::Constant(Value::Text(text)) => text.len(),
            _ => 0,
        };
        self.spend(2 * size_of::<Expr>() + text_bytes)
    }

    pub(crate) fn spend_on_tree(&mut self, expr: &Expr) -> Result<()> {
        self.spend_on_node(expr)?;
        expr.operands().iter().try_for_each(|operand| self.spend_on_tree(operand))
    }
}
