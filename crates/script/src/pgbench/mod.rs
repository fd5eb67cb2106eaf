//! pgbench's language: meta-commands, their expressions, and the SQL between them.

mod commands;
mod expression;
mod flow;
mod functions;
mod split;

pub(crate) use commands::compile_script;
pub(crate) use split::{Item, Lexeme, Sql, lexeme, split};
