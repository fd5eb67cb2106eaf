//! Follows every path through a script, to find where pgbench would be sure to abort.

use std::collections::BTreeSet;

use crate::error::{Result, mistake, unsupported};
use crate::expr::is_true;
use crate::{Command, Expr, Operation, Script};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    in_transaction: bool,
    in_pipeline: bool,
}

pub(super) fn check(script: &Script) -> Result<()> {
    // Jumps lead forwards, so a command's states are complete when the walk reaches it.
    let mut reaching = vec![BTreeSet::new(); script.commands.len() + 1];
    reaching[0].insert(State::default());
    let mut transaction_line = 1;
    let mut pipeline_line = 1;
    for (place, (command, line)) in script.commands.iter().enumerate() {
        let before = std::mem::take(&mut reaching[place]);
        if before.is_empty() {
            continue;
        }
        check_command(command, script, &before).map_err(|refusal| refusal.at(*line))?;
        for state in before {
            let after = step(command, script, state);
            if after.in_transaction && !state.in_transaction {
                transaction_line = *line;
            }
            if after.in_pipeline && !state.in_pipeline {
                pipeline_line = *line;
            }
            for next in successors(command, place) {
                reaching[next].insert(after);
            }
        }
    }
    let at_end = &reaching[script.commands.len()];
    if at_end.iter().all(|state| state.in_pipeline) {
        return Err(mistake("the script ends without closing this pipeline").at(pipeline_line));
    }
    if at_end.iter().all(|state| state.in_transaction) {
        return Err(
            mistake("the script ends without closing this transaction").at(transaction_line)
        );
    }
    Ok(())
}

fn successors(command: &Command, place: usize) -> [usize; 2] {
    match *command {
        Command::Jump(to) => [to; 2],
        Command::JumpUnless { condition: Expr::Constant(ref value), to } => {
            [if is_true(value) { place + 1 } else { to }; 2]
        }
        Command::JumpUnless { to, .. } => [place + 1, to],
        _ => [place + 1; 2],
    }
}

fn step(command: &Command, script: &Script, mut state: State) -> State {
    match command {
        Command::StartPipeline => state.in_pipeline = true,
        Command::EndPipeline => state.in_pipeline = false,
        Command::Query(places) => {
            for statement in &script.statements[places.clone()] {
                match statement.operation {
                    Operation::Begin { .. } => state.in_transaction = true,
                    Operation::Commit | Operation::Rollback => state.in_transaction = false,
                    _ => {}
                }
            }
        }
        _ => {}
    }
    state
}

fn check_command(command: &Command, script: &Script, states: &BTreeSet<State>) -> Result<()> {
    let may_be_in_pipeline = states.iter().any(|state| state.in_pipeline);
    match command {
        Command::StartPipeline if states.iter().all(|state| state.in_pipeline) => {
            Err(mistake("a pipeline is already open"))
        }
        Command::SyncPipeline | Command::EndPipeline if !may_be_in_pipeline => {
            Err(mistake("no pipeline is open"))
        }
        Command::Sleep(_) if may_be_in_pipeline => Err(unsupported("`\\sleep` inside a pipeline")),
        Command::Query(places) => {
            let statements = &script.statements[places.clone()];
            if may_be_in_pipeline && statements.iter().any(|it| it.capture.is_some()) {
                return Err(mistake("`\\gset` and `\\aset` can't be used inside a pipeline"));
            }
            let needs_transaction = matches!(
                statements[0].operation,
                Operation::Savepoint(_) | Operation::Release(_) | Operation::RollbackTo(_)
            );
            if needs_transaction && !states.iter().any(|state| state.in_transaction) {
                return Err(mistake("savepoints can only be used after BEGIN"));
            }
            Ok(())
        }
        _ => Ok(()),
    }
}
