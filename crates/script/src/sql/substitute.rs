//! Fills in a statement's `:variables`.
//!
//! Where pgbench would put a constant into the text, so does this. Any other variable becomes the
//! placeholder `$name`. One inside a string stays there, for the literal to pick up.

use super::Context;
use crate::error::{Result, mistake, over_limit, unsupported};
use crate::expr::variable_text;
use crate::limits::LONGEST_FILE;
use crate::pgbench::{Lexeme, lexeme};
use crate::variables::{Content, is_name_character, name_at};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Substitution {
    /// pgbench's simple query mode, which also fills in variables inside quotes.
    Text,
    /// Its extended and prepared modes.
    Parameters,
    /// The set-up, where quotes protect their contents, and `:'name'` gives a string.
    Psql,
}

pub(super) fn substitute(mut rest: &str, context: &mut Context<'_>) -> Result<String> {
    let mut output = String::with_capacity(rest.len());
    while !rest.is_empty() {
        let (lexeme, mut length) = lexeme(rest)?;
        match lexeme {
            Lexeme::Quoted if context.substitution != Substitution::Psql => {
                inside_quotes(&rest[..length], context, &mut output)?;
            }
            Lexeme::Blank if context.substitution == Substitution::Parameters => {
                inside_quotes(&rest[..length], context, &mut output)?;
            }
            // `\:` stands for a colon, which psql then takes literally.
            Lexeme::Symbol('\\') if context.substitution == Substitution::Psql => {
                output.push(':');
                length = 2;
            }
            Lexeme::Symbol('\\') => {}
            Lexeme::Symbol('$') => {
                return Err(mistake("a statement can't have parameters like `$1`"));
            }
            Lexeme::Symbol(':') if rest.starts_with("::") => {
                output.push_str("::");
                length = 2;
            }
            Lexeme::Symbol(':') => length += variable(&rest[1..], context, &mut output)?,
            _ => output.push_str(&rest[..length]),
        }
        check_length(&output)?;
        rest = &rest[length..];
    }
    Ok(output)
}

/// Replaces what follows a colon, and returns the length of that.
fn variable(text: &str, context: &mut Context<'_>, output: &mut String) -> Result<usize> {
    if context.substitution == Substitution::Psql {
        return psql_variable(text, context, output);
    }
    let name = name_at(text);
    if name.is_empty() {
        output.push(':');
        return Ok(0);
    }
    match context.variables.peek(name) {
        Content::Constant(value) if context.substitution == Substitution::Text => {
            context.variables.read(name);
            output.push_str(&variable_text(&value));
        }
        _ if output.ends_with(|c| is_name_character(c) || c == '.') => {
            return Err(unsupported(format_args!("`:{name}` as part of a name or a number")));
        }
        _ => output.extend(["$", name, " "]),
    }
    Ok(name.len())
}

fn psql_variable(text: &str, context: &mut Context<'_>, output: &mut String) -> Result<usize> {
    let quote = ["'", "\""].into_iter().find(|quote| text.starts_with(quote)).unwrap_or("");
    let name = name_at(&text[quote.len()..]);
    if name.is_empty() || !text[quote.len() + name.len()..].starts_with(quote) {
        output.push(':');
        return Ok(0);
    }
    let Content::Constant(value) = context.variables.peek(name) else {
        return Err(mistake(format_args!("nothing has set the variable `{name}`")));
    };
    let mut text = variable_text(&value);
    if !quote.is_empty() {
        text = text.replace(quote, &quote.repeat(2));
    }
    output.extend([quote, &text, quote]);
    Ok(name.len() + 2 * quote.len())
}

fn inside_quotes(mut rest: &str, context: &mut Context<'_>, output: &mut String) -> Result<()> {
    while let Some((before, name, after)) = next_mention(rest) {
        if context.substitution == Substitution::Parameters {
            return Err(mistake(format_args!(
                "`:{name}` inside quotes or a comment works only in the simple query mode"
            )));
        }
        output.push_str(before);
        match context.variables.peek(name) {
            Content::Constant(value) => output.push_str(&variable_text(&value)),
            Content::Unset | Content::Varying(_) => output.extend([":", name]),
        }
        check_length(output)?;
        rest = after;
    }
    output.push_str(rest);
    Ok(())
}

/// The text before the first `:name`, the name, and the text after it.
pub(super) fn next_mention(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices(':').find_map(|(colon, _)| {
        let name = name_at(&text[colon + 1..]);
        let is_mention = !name.is_empty() && !text[..colon].ends_with(':');
        is_mention.then(|| (&text[..colon], name, &text[colon + 1 + name.len()..]))
    })
}

fn check_length(statement: &str) -> Result<()> {
    if statement.len() > LONGEST_FILE {
        return Err(over_limit(LONGEST_FILE, "bytes in a statement"));
    }
    Ok(())
}
