//! From a benchmark's files to its program.

use std::collections::BTreeMap;
use std::thread;

use crate::catalog::Catalog;
use crate::error::{Refusal, mistake, over_limit};
use crate::limits::{Budget, MOST_SCRIPTS};
use crate::pgbench::{compile_script, split};
use crate::sql::{Context, Substitution};
use crate::variables::{Position, Variables};
use crate::{Error, Program, Script, Source, Sources, setup};

/// The SQL parser's frames are large, and the caller's stack may be small.
const STACK_BYTES: usize = 64 << 20;
/// Each further pass follows one more variable that is read above the line that sets it.
const MOST_PASSES: usize = 16;

pub fn compile(sources: Sources<'_>) -> Result<Program, Error> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        match builder.spawn_scoped(scope, || compile_here(&sources)) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => compile_here(&sources),
        }
    })
}

fn compile_here(sources: &Sources<'_>) -> Result<Program, Error> {
    let mut variables = Variables::new(sources);
    let catalog = setup::run(sources, variables.clone())?;
    let mut scripts = compile_scripts(sources, &catalog, &mut variables)?;
    let Catalog { mut tables, mut relations, sequences, given, is_given_named, .. } = catalog;
    if !is_given_named.get() {
        tables.drain(..given);
        relations.drain(..given);
        for relation in &mut relations {
            relation.tables = relation.tables.start - given..relation.tables.end - given;
        }
        let statements = scripts.iter_mut().flat_map(|script| &mut script.statements);
        for relation in statements.flat_map(|statement| statement.operation.relations_mut()) {
            *relation -= given;
        }
    }
    Ok(Program {
        tables,
        relations,
        sequences,
        background: scripts.split_off(sources.scripts.len()),
        scripts,
        variables: variables.initial_values(),
        client_id: variables.client_id,
    })
}

/// The scripts, and then the background scripts.
fn compile_scripts(
    sources: &Sources<'_>,
    catalog: &Catalog,
    variables: &mut Variables,
) -> Result<Vec<Script>, Error> {
    let background = sources.background.iter().map(|&source| (source, 1));
    let files: Vec<(Source<'_>, u32)> = sources.scripts.iter().copied().chain(background).collect();
    let start_of = |script| Position {
        script,
        is_background: script >= sources.scripts.len(),
        line: 1,
        is_conditional: false,
    };
    let located = |position: Position, refusal: Refusal| {
        refusal.at(position.line).within(files[position.script].0, position.role())
    };
    if files.len() > MOST_SCRIPTS {
        return Err(located(start_of(MOST_SCRIPTS), over_limit(MOST_SCRIPTS, "scripts")));
    }
    let items = files.iter().enumerate().map(|(script, (source, _))| {
        split(source.text).map_err(|refusal| located(start_of(script), refusal))
    });
    let items = items.collect::<Result<Vec<_>, _>>()?;
    let substitution =
        if sources.binds_parameters { Substitution::Parameters } else { Substitution::Text };
    let mut passes = 0;
    loop {
        variables.start_pass();
        let savepoints = &mut BTreeMap::new();
        let budget = &mut Budget::default();
        // An error may come from a wrong belief about a variable, so the pass goes on after one.
        let mut scripts = Vec::new();
        for (number, &(source, weight)) in files.iter().enumerate() {
            variables.position = start_of(number);
            let context = Context { catalog, variables, substitution, savepoints, budget };
            scripts.push(match compile_script(&items[number], context) {
                Ok(script) => Ok(Script { name: source.name.into(), weight, ..script }),
                Err(refusal) => Err(located(start_of(number), refusal)),
            });
        }
        passes += 1;
        match variables.stale_at {
            Some(position) if passes == MOST_PASSES => {
                let cause = "too many variables depend on others that are set further down";
                return Err(located(position, mistake(cause)));
            }
            Some(_) => {}
            None => {
                let scripts = scripts.into_iter().collect::<Result<_, _>>()?;
                return match variables.undefined() {
                    Some((position, refusal)) => Err(located(position, refusal)),
                    None => Ok(scripts),
                };
            }
        }
    }
}
