//! Running a compiled script: the client's commands, and the statements that they send.
//!
//! A client and its backend take turns with one [`Session`], so the variables need no messages.

mod operations;
mod scope;
mod search;
mod serve;

use std::io;

use flushlab_platform::{Nanos, Platform};
use flushlab_schema::Value;
use flushlab_script::{Command, Failure, Program, Script};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use scope::Variables;
pub(crate) use serve::Sleeper;

use crate::costs::ScriptCosts;
use crate::plan::Plan;

/// A longer sleep would outlast any run.
const LONGEST_SLEEP: Nanos = Nanos::seconds(1_000_000);

/// What a client does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// It computes so long, sends its next message, and waits for the reply.
    Send(Nanos),
    Sleep(Nanos),
    /// The script is over, and has succeeded unless a deadlock or a serialization failure ended it.
    End {
        has_succeeded: bool,
    },
}

/// One client's place in its script.
pub(crate) struct Session {
    variables: Variables,
    /// A place among the scripts and then the background scripts, and among that one's commands.
    script: usize,
    next: usize,
    /// Whether the script has sent anything yet.
    has_sent: bool,
    has_failed: bool,
    /// Whether the backend is between BEGIN and its end, and whether any transaction is open there.
    is_in_block: bool,
    is_in_transaction: bool,
}

fn script_at(program: &Program, place: usize) -> &Script {
    program.scripts.get(place).unwrap_or_else(|| &program.background[place - program.scripts.len()])
}

impl Session {
    pub(crate) fn new(plan: &Plan, client: usize, seed: u64) -> Self {
        let mut variables =
            Variables::new(plan.program.variables.clone(), Xoshiro256PlusPlus::seed_from_u64(seed));
        variables.values[plan.program.client_id] = Value::Integer(client as i64);
        Self {
            variables,
            script: 0,
            next: 0,
            has_sent: false,
            has_failed: false,
            is_in_block: false,
            is_in_transaction: false,
        }
    }

    /// Starts one of the clients' scripts, chosen by their weights.
    #[inline]
    pub(crate) fn begin_any(&mut self, plan: &Plan) {
        let scripts = &plan.program.scripts;
        if scripts.len() == 1 {
            return self.begin(0);
        }
        let weights = || scripts.iter().map(|script| u64::from(script.weight));
        let mut left = self.variables.random.random_range(0..weights().sum());
        let is_chosen = |weight| left.checked_sub(weight).map(|rest| left = rest).is_none();
        self.begin(weights().position(is_chosen).expect("the draw is below the sum"));
    }

    #[inline]
    pub(crate) fn begin(&mut self, script: usize) {
        self.script = script;
        self.next = 0;
        self.has_sent = false;
        self.has_failed = false;
    }

    /// Gives the script's first `\set` commands these values, and the transaction's clock this time.
    pub(crate) fn bind(&mut self, plan: &Plan, values: &[i64], time: i64) {
        for (&value, (command, _)) in values.iter().zip(&self.script(plan).commands) {
            let Command::Set { variable, .. } = *command else {
                unreachable!("each value has one")
            };
            self.variables.values[variable] = Value::Integer(value);
        }
        self.next = values.len();
        self.variables.fixed_time = Some(time);
    }

    /// Runs the client's own commands, up to the next that takes time.
    #[inline]
    pub(crate) fn advance<P: Platform>(&mut self, plan: &Plan) -> io::Result<Step> {
        let script = self.script(plan);
        match self.skip_to_action::<P>(script)? {
            Some(Command::Sleep(micros)) => {
                let micros = micros.evaluate(&mut self.variables.scope::<P>());
                let micros = micros.map_err(|failure| self.blame(script, failure))?;
                self.next += 1;
                Ok(Step::Sleep(seconds(micros.as_integer().unwrap_or(0) as f64 / 1e6)))
            }
            Some(_) => {
                let connecting =
                    if self.has_sent { Nanos::ZERO } else { plan.costs.client_per_connection };
                Ok(Step::Send(self.costs(plan).of_client[self.next] + connecting))
            }
            None if self.is_in_block => Err(io::Error::other(format!(
                "{}: the script ended without ending its transaction",
                script.name
            ))),
            None => Ok(Step::End { has_succeeded: !self.has_failed }),
        }
    }

    /// Whether the script has sent nothing so far.
    pub(crate) fn is_silent(&self) -> bool {
        !self.has_sent
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Whether the script will send nothing more.
    #[inline]
    pub(crate) fn has_sent_all(&self, plan: &Plan) -> bool {
        self.next >= self.costs(plan).messages_end
    }

    /// Sets variables and follows jumps, and returns the next command that does anything else.
    #[inline]
    fn skip_to_action<'s, P: Platform>(
        &mut self,
        script: &'s Script,
    ) -> io::Result<Option<&'s Command>> {
        while let Some((command, _)) = script.commands.get(self.next) {
            self.next = match *command {
                Command::Set { variable, ref value } => {
                    let value = value.evaluate(&mut self.variables.scope::<P>());
                    self.variables.values[variable] = value.map_err(|it| self.blame(script, it))?;
                    self.next + 1
                }
                Command::JumpUnless { ref condition, to } => {
                    let holds = condition.holds(&mut self.variables.scope::<P>());
                    if holds.map_err(|it| self.blame(script, it))? { self.next + 1 } else { to }
                }
                Command::Jump(to) => to,
                _ => return Ok(Some(command)),
            };
        }
        Ok(None)
    }

    #[inline]
    fn script<'p>(&self, plan: &'p Plan) -> &'p Script {
        script_at(&plan.program, self.script)
    }

    #[inline]
    fn costs<'p>(&self, plan: &'p Plan) -> &'p ScriptCosts {
        &plan.costs.scripts[self.script]
    }

    /// pgbench would abort the client, so the run fails.
    #[cold]
    fn blame(&self, script: &Script, failure: Failure) -> io::Error {
        io::Error::other(format!("{}:{}: {failure}", script.name, script.commands[self.next].1))
    }
}

fn seconds(seconds: f64) -> Nanos {
    Nanos::seconds(1).scaled(seconds.clamp(0.0, LONGEST_SLEEP.as_seconds()))
}
