//! The two ends of pgbench: a thread that drives some clients, and the backend that serves one.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::io;

use flushlab_engine::{Backend, events};
use flushlab_platform::{Nanos, Platform};
use flushlab_workload::meters::{Start, Stopwatch};
use flushlab_workload::{Arrivals, Schedule};

use crate::client_host::ClientHost;
use crate::connection::Connections;
use crate::execute::{Session, Sleeper, Step};
use crate::measure::BackendMeter;
use crate::plan::Plan;

/// One of pgbench's threads.
struct Driver<'d, P: Platform> {
    plan: &'d Plan,
    connections: &'d Connections<P>,
    stopwatch: &'d mut Stopwatch<P>,
    clients: Vec<Client>,
    connected: usize,
    arrivals: Option<Arrivals>,
    /// Free clients, in the order in which their transactions are due.
    scheduled: VecDeque<(Nanos, usize)>,
    /// Those in a `\sleep`, with its end.
    sleeping: BinaryHeap<Reverse<(Nanos, usize)>>,
}

struct Client {
    /// When its present transaction started.
    started: Option<Start>,
    /// How many more transactions it is to have measured.
    quota: u64,
}

/// Sends each client's next statement as soon as its reply comes, and starts its next transaction
/// when that is due, until the run is over. Client `n` of this thread is client `numbers[n]` of the run.
pub(crate) fn drive<P: Platform>(
    plan: &Plan,
    schedule: &Schedule,
    connections: &Connections<P>,
    numbers: &[usize],
    stopwatch: &mut Stopwatch<P>,
) -> io::Result<()> {
    let client = |&number| Client { started: None, quota: schedule.quota(number) };
    let mut driver = Driver {
        plan,
        connections,
        stopwatch,
        clients: numbers.iter().map(client).collect(),
        connected: numbers.len(),
        arrivals: Arrivals::new::<P>(schedule, numbers.len()),
        scheduled: VecDeque::new(),
        sleeping: BinaryHeap::new(),
    };
    let mut ready = Vec::from_iter(0..numbers.len());
    loop {
        ready.drain(..).try_for_each(|index| driver.advance(index))?;
        let deadline = driver.resume_those_due()?;
        if driver.connected == 0 {
            return Ok(());
        }
        connections.poll(deadline, &mut ready);
    }
}

impl<P: Platform> Driver<'_, P> {
    /// Takes a client on until it has to wait.
    #[inline]
    fn advance(&mut self, index: usize) -> io::Result<()> {
        loop {
            let (client, mut session) = (&mut self.clients[index], self.connections.session(index));
            let step = match client.started {
                Some(_) => session.advance::<P>(self.plan)?,
                None => Step::End { has_succeeded: false },
            };
            match step {
                Step::Send(computing) => {
                    drop(session);
                    P::compute(computing);
                    self.connections.send(index);
                }
                Step::Sleep(time) => self.sleeping.push(Reverse((P::now() + time, index))),
                Step::End { has_succeeded } => {
                    let started = client.started.take();
                    if started.is_some() && session.is_silent() {
                        P::compute(self.plan.costs.client_per_statement);
                    }
                    if started.is_some() && !has_succeeded {
                        self.stopwatch.count_failure(&mut client.quota);
                    }
                    if !self.stopwatch.lap(started.filter(|_| has_succeeded), &mut client.quota) {
                        drop(session);
                        self.disconnect(index);
                    } else if let Some(arrivals) = &mut self.arrivals {
                        self.scheduled.push_back((arrivals.next_due::<P>(), index));
                    } else {
                        client.started = Some(Start::now::<P>());
                        session.begin_any(self.plan);
                        continue;
                    }
                }
            }
            return Ok(());
        }
    }

    /// Returns when the next client is due. Once the run is over, no client sleeps or starts anew.
    #[inline]
    fn resume_those_due(&mut self) -> io::Result<Option<Nanos>> {
        loop {
            let sleeper = self.sleeping.peek().map(|&Reverse(first)| first);
            let next = self.scheduled.front().copied().into_iter().chain(sleeper).min();
            let Some((due, index)) = next else { return Ok(None) };
            let (now, is_over) = (P::now(), self.stopwatch.is_over());
            if due > now && !is_over {
                return Ok(Some(due));
            }
            if next == sleeper {
                self.sleeping.pop();
            } else {
                self.scheduled.pop_front();
                if is_over {
                    self.disconnect(index);
                    continue;
                }
                self.clients[index].started = Some(Start { due, lag: now - due });
                self.connections.session(index).begin_any(self.plan);
            }
            self.advance(index)?;
        }
    }

    fn disconnect(&mut self, index: usize) {
        self.connections.close(index);
        self.connected -= 1;
    }
}

/// Answers the statements of client `index` until it disconnects.
pub(crate) fn serve<P: Platform>(
    (plan, sleeper): (&Plan, &Sleeper<P>),
    backend: &mut Backend<'_, P>,
    connections: &Connections<P>,
    index: usize,
    meter: &mut BackendMeter<P>,
) -> io::Result<()> {
    let mut is_unmetered = false;
    while connections.receive(index, || backend.catalog.accept_invalidations()) {
        let mut session = connections.session(index);
        // An `\if` has skipped the last script's last statement.
        if is_unmetered && session.is_silent() {
            meter.end_transaction(backend, true);
        }
        session.serve(plan, backend, sleeper)?;
        is_unmetered = !session.has_sent_all(plan);
        let has_succeeded = !session.has_failed();
        drop(session);
        connections.reply(index);
        if !is_unmetered {
            meter.end_transaction(backend, has_succeeded);
        }
    }
    Ok(())
}

/// Runs and times the transactions of client `number` in its own backend, where no thread of pgbench
/// is on this machine. `transaction` says whether it succeeded.
pub(crate) fn run_alone<P: Platform>(
    schedule: &Schedule,
    number: usize,
    stopwatch: &mut Stopwatch<P>,
    mut transaction: impl FnMut() -> io::Result<bool>,
) -> io::Result<()> {
    let mut quota = schedule.quota(number);
    let mut arrivals = Arrivals::new::<P>(schedule, 1);
    let mut started = None;
    while stopwatch.lap(started, &mut quota) {
        started = stopwatch.await_arrival(arrivals.as_mut());
        if started.is_none() {
            break;
        }
        if !transaction()? {
            stopwatch.count_failure(&mut quota);
            started = None;
        }
    }
    Ok(())
}

/// Runs a script to its end in the backend, and says whether it succeeded. `await_message` passes the
/// time for which the client computes before each message.
pub(crate) fn run_script<P: Platform>(
    (plan, sleeper): (&Plan, &Sleeper<P>),
    backend: &mut Backend<'_, P>,
    session: &mut Session,
    mut await_message: impl FnMut(Nanos, &Session),
) -> io::Result<bool> {
    loop {
        match session.advance::<P>(plan)? {
            Step::Send(computing) => {
                await_message(computing, session);
                session.serve(plan, backend, sleeper)?;
            }
            Step::Sleep(time) => sleeper.sleep(events::CLIENT_READ, time),
            Step::End { has_succeeded } => {
                if session.is_silent() {
                    await_message(plan.costs.client_per_statement, session);
                }
                return Ok(has_succeeded);
            }
        }
    }
}

/// The backend sleeps while a client on another host computes, and while the messages travel.
pub(crate) fn await_remote_message<P: Platform>(
    plan: &Plan,
    (host, client): (&ClientHost, usize),
    computing: Nanos,
    session: &Session,
) {
    let away = plan.network_time(session.is_silent()) + computing;
    let queued = host.wait(client, P::now());
    P::use_exact_timers(true);
    P::waiting(events::CLIENT_READ, || P::sleep(away + queued));
    P::use_exact_timers(false);
}

/// The thread of pgbench that repeats background script `number` until the run ends.
pub(crate) fn drive_background<P: Platform>(
    (plan, sleeper): (&Plan, &Sleeper<P>),
    connection: &Connections<P>,
    number: usize,
) -> io::Result<()> {
    let (script, mut answered) = (plan.program.scripts.len() + number, Vec::new());
    connection.session(0).begin(script);
    while !sleeper.is_over() {
        let step = connection.session(0).advance::<P>(plan)?;
        match step {
            Step::Send(computing) => {
                P::compute(computing);
                connection.send(0);
                while answered.pop().is_none() {
                    connection.poll(None, &mut answered);
                }
            }
            Step::Sleep(time) => sleeper.sleep(events::IDLE, time),
            Step::End { .. } => {
                if connection.session(0).is_silent() {
                    P::compute(plan.costs.client_per_statement);
                }
                connection.session(0).begin(script);
            }
        }
    }
    connection.close(0);
    Ok(())
}

/// Its backend. A transaction that is open when the run ends is rolled back.
pub(crate) fn serve_background<P: Platform>(
    (plan, sleeper): (&Plan, &Sleeper<P>),
    backend: &mut Backend<'_, P>,
    connection: &Connections<P>,
) -> io::Result<()> {
    while connection.receive(0, || backend.catalog.accept_invalidations()) {
        connection.session(0).serve(plan, backend, sleeper)?;
        connection.reply(0);
    }
    connection.session(0).abandon(backend)
}
