//! Turns a script's items into commands, with jumps in place of `\if`.

use flushlab_schema::Value;

use super::{Item, Sql, expression, flow, functions};
use crate::error::{Result, excerpt, mistake, over_limit, unsupported};
use crate::expr::{Function, Kind};
use crate::limits::DEEPEST_NESTING;
use crate::sql::{self, Context, Heading, Substitution};
use crate::variables::{Content, Variables, check_name};
use crate::{Capture, Command, Expr, Script, Statement};

/// The caller gives the script its name and weight.
pub(crate) fn compile_script(items: &[Item<'_>], context: Context<'_>) -> Result<Script> {
    let script =
        Script { name: String::new(), weight: 1, commands: Vec::new(), statements: Vec::new() };
    let mut builder = Builder { context, script, blocks: Vec::new(), last_query: Vec::new() };
    for item in items {
        match *item {
            Item::Query(ref statements) => builder.query(statements)?,
            Item::Meta { ref text, line } => {
                builder.move_to(line);
                builder.meta(text).map_err(|refusal| refusal.at(line))?;
                builder.last_query.clear();
            }
        }
    }
    if let Some(block) = builder.blocks.last() {
        return Err(mistake("this `\\if` has no `\\endif`").at(block.line));
    }
    if items.is_empty() {
        return Err(mistake("the script has no commands"));
    }
    flow::check(&builder.script)?;
    Ok(builder.script)
}

struct Builder<'a> {
    context: Context<'a>,
    script: Script,
    blocks: Vec<Block>,
    /// If the previous item was a query: each of its statements, with the columns that it returns.
    last_query: Vec<(usize, Vec<Heading>)>,
}

/// An open `\if`.
struct Block {
    line: u32,
    /// The test that jumps to the next branch. There is none after `\else`.
    test: Option<usize>,
    /// The jumps from the ends of the branches.
    exits: Vec<usize>,
}

impl Builder<'_> {
    fn variables(&mut self) -> &mut Variables {
        self.context.variables
    }

    fn move_to(&mut self, line: u32) {
        self.variables().position.line = line;
        self.variables().position.is_conditional = !self.blocks.is_empty();
    }

    fn push(&mut self, command: Command) -> usize {
        self.script.commands.push((command, self.context.variables.position.line));
        self.script.commands.len() - 1
    }

    fn query(&mut self, statements: &[Sql<'_>]) -> Result<()> {
        if let [_, second, ..] = statements
            && self.context.substitution == Substitution::Parameters
        {
            let cause = "`\\;` joins statements only in the simple query mode";
            return Err(mistake(cause).at(second.line));
        }
        let first = self.script.statements.len();
        self.last_query.clear();
        for &sql in statements {
            self.move_to(sql.line);
            let (operation, headings) =
                sql::compile_statement(sql, &mut self.context).map_err(|it| it.at(sql.line))?;
            self.last_query.push((self.script.statements.len(), headings));
            self.script.statements.push(Statement { line: sql.line, operation, capture: None });
        }
        self.move_to(self.script.statements[first].line);
        self.push(Command::Query(first..self.script.statements.len()));
        Ok(())
    }

    fn meta(&mut self, text: &str) -> Result<()> {
        let (name, rest) = first_word(text);
        let name = name.to_ascii_lowercase();
        let arguments: Vec<&str> = rest.split_ascii_whitespace().collect();
        let pipelining = match (name.as_str(), &arguments[..]) {
            ("set", _) => return self.set(rest),
            ("sleep", _) => return self.sleep(&arguments),
            ("if", _) => return self.open_block(rest),
            ("elif", _) => return self.next_branch(Some(rest)),
            ("else", []) => return self.next_branch(None),
            ("endif", []) => return self.close_block(),
            ("gset" | "aset", [] | [_]) => return self.capture(&name, rest.trim_ascii()),
            ("startpipeline", []) => Command::StartPipeline,
            ("syncpipeline", []) => Command::SyncPipeline,
            ("endpipeline", []) => Command::EndPipeline,
            ("shell" | "setshell", _) => return Err(unsupported(format_args!("`\\{name}`"))),
            ("else" | "endif" | "gset" | "aset", _)
            | ("startpipeline" | "syncpipeline" | "endpipeline", _) => {
                return Err(mistake(format_args!("`\\{name}` has too many arguments")));
            }
            _ => {
                let command = excerpt(format_args!("\\{name}"));
                return Err(mistake(format_args!("pgbench has no command {command}")));
            }
        };
        if self.context.substitution != Substitution::Parameters {
            return Err(mistake("a pipeline needs the extended or the prepared query mode"));
        }
        self.push(pipelining);
        Ok(())
    }

    fn set(&mut self, text: &str) -> Result<()> {
        let (name, text) = first_word(text.trim_ascii_start());
        check_name(name)?;
        let value = expression::parse(text, self.variables())?;
        let content = match value.expr {
            // NaN is not equal to itself, so it would look new in every pass.
            Expr::Constant(Value::Float(float)) if !float.is_finite() => {
                Content::Varying(value.kind)
            }
            Expr::Constant(ref constant) => Content::Constant(constant.clone()),
            _ => Content::Varying(value.kind),
        };
        let variable = self.variables().assign(name, content);
        self.push(Command::Set { variable, value: value.expr });
        Ok(())
    }

    fn sleep(&mut self, arguments: &[&str]) -> Result<()> {
        let usage = || mistake("`\\sleep` takes an integer or a variable, and then us, ms or s");
        let (count, unit) = match *arguments {
            [count] if count.starts_with(':') => (count, ""),
            [both] => both.split_at(both.bytes().take_while(u8::is_ascii_digit).count()),
            [count, unit] => (count, unit),
            _ => return Err(usage()),
        };
        let unit = match unit.to_ascii_lowercase().as_str() {
            "us" => 1,
            "ms" => 1000,
            "s" | "" => 1_000_000,
            _ => return Err(usage()),
        };
        let count = match count.strip_prefix(':') {
            Some(name) => {
                check_name(name)?;
                functions::number(expression::variable(name, self.variables())?)?
            }
            None => Expr::integer(count.parse::<i32>().map_err(|_| usage())?.into()),
        };
        self.push(Command::Sleep(Expr::call(Function::Microseconds(unit), [count])));
        Ok(())
    }

    fn test(&mut self, condition: &str) -> Result<usize> {
        let condition = expression::parse(condition, self.variables())?.expr;
        Ok(self.push(Command::JumpUnless { condition, to: 0 }))
    }

    /// Makes a jump lead to the next command.
    fn land(&mut self, jump: usize) {
        let next = self.script.commands.len();
        if let Command::Jump(to) | Command::JumpUnless { to, .. } =
            &mut self.script.commands[jump].0
        {
            *to = next;
        }
    }

    fn open_block(&mut self, condition: &str) -> Result<()> {
        if self.blocks.len() == DEEPEST_NESTING {
            return Err(over_limit(DEEPEST_NESTING, "levels of `\\if`"));
        }
        let test = Some(self.test(condition)?);
        let line = self.variables().position.line;
        self.blocks.push(Block { line, test, exits: Vec::new() });
        Ok(())
    }

    fn next_branch(&mut self, condition: Option<&str>) -> Result<()> {
        let mut block = self.blocks.pop().ok_or_else(|| mistake("this branch has no `\\if`"))?;
        let test = block.test.ok_or_else(|| mistake("no branch can follow `\\else`"))?;
        block.exits.push(self.push(Command::Jump(0)));
        self.land(test);
        block.test = condition.map(|condition| self.test(condition)).transpose()?;
        self.blocks.push(block);
        Ok(())
    }

    fn close_block(&mut self) -> Result<()> {
        let block = self.blocks.pop().ok_or_else(|| mistake("this `\\endif` has no `\\if`"))?;
        for jump in block.exits.into_iter().chain(block.test) {
            self.land(jump);
        }
        Ok(())
    }

    /// `\gset` takes the last of the joined statements, and `\aset` all that return rows.
    fn capture(&mut self, command: &str, prefix: &str) -> Result<()> {
        let needs_one_row = command == "gset";
        let mut statements = std::mem::take(&mut self.last_query);
        let Some((_, last)) = statements.last() else {
            return Err(mistake(format_args!("`\\{command}` must follow an SQL statement")));
        };
        if needs_one_row {
            if last.is_empty() {
                return Err(mistake("`\\gset` follows a statement that returns no rows"));
            }
            statements.drain(..statements.len() - 1);
        }
        for (statement, headings) in statements {
            let variables = headings.iter().map(|heading| self.capture_column(prefix, heading));
            let variables = variables.collect::<Result<Vec<_>>>()?;
            if !variables.is_empty() {
                self.script.statements[statement].capture =
                    Some(Capture { variables, needs_one_row });
            }
        }
        Ok(())
    }

    fn capture_column(&mut self, prefix: &str, heading: &Heading) -> Result<usize> {
        let name = format!("{prefix}{}", heading.name);
        check_name(&name)?;
        let kind = match heading.kind {
            Kind::SmallInt | Kind::BigInt => Kind::Integer,
            Kind::Numeric => Kind::Number,
            Kind::Unknown | Kind::Char => Kind::Text,
            Kind::Interval => return Err(unsupported("an interval in a variable")),
            kind => kind,
        };
        Ok(self.variables().assign(&name, Content::Varying(kind)))
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(|c: char| c.is_ascii_whitespace()).unwrap_or((text, ""))
}
