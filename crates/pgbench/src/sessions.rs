//! The two ends of pgbench: a thread that drives some clients, and the backend that serves one.

use std::collections::VecDeque;
use std::io;

use flushlab_engine::{Backend, events};
use flushlab_platform::Platform;
use flushlab_workload::meters::{Start, Stopwatch};
use flushlab_workload::{Arrivals, Schedule};

use crate::client_host::ClientHost;
use crate::connection::Connections;
use crate::measure::BackendMeter;
use crate::plan::Plan;
use crate::script::Executor;

/// Sends each client's next statement as soon as its reply comes, and starts its next transaction
/// when that is due, until the run is over. Client `n` of this thread is client `numbers[n]` of the run.
pub(crate) fn drive<P: Platform>(
    plan: &Plan,
    schedule: &Schedule,
    connections: &Connections<P>,
    numbers: &[usize],
    stopwatch: &mut Stopwatch<P>,
) {
    let statements = plan.statements.len();
    let client =
        |&number| Client { statements_left: 0, started: None, quota: schedule.quota(number) };
    let mut clients: Vec<_> = numbers.iter().map(client).collect();
    let (mut connected, mut ready) = (clients.len(), (0..clients.len()).collect::<Vec<_>>());
    let mut arrivals = Arrivals::new::<P>(schedule, clients.len());
    // Free clients, in the order in which their transactions are due.
    let mut scheduled = VecDeque::new();
    let send = |client: &mut Client, index| {
        P::compute(plan.costs.of_client(statements - client.statements_left));
        client.statements_left -= 1;
        connections.send(index);
    };
    loop {
        for index in ready.drain(..) {
            let client = &mut clients[index];
            if client.statements_left > 0 {
                send(client, index);
            } else if !stopwatch.lap(client.started, &mut client.quota) {
                connections.close(index);
                connected -= 1;
            } else if let Some(arrivals) = &mut arrivals {
                scheduled.push_back((arrivals.next_due::<P>(), index));
            } else {
                client.start(Start::now::<P>(), statements);
                send(client, index);
            }
        }
        while let Some(&(due, index)) = scheduled.front() {
            let now = P::now();
            if stopwatch.is_over() {
                connections.close(index);
                connected -= 1;
            } else if due <= now {
                clients[index].start(Start { due, lag: now - due }, statements);
                send(&mut clients[index], index);
            } else {
                break;
            }
            scheduled.pop_front();
        }
        if connected == 0 {
            return;
        }
        connections.poll(scheduled.front().map(|&(due, _)| due), &mut ready);
    }
}

struct Client {
    statements_left: usize,
    /// When its present transaction started.
    started: Option<Start>,
    /// How many more transactions it is to have measured.
    quota: u64,
}

impl Client {
    fn start(&mut self, start: Start, statements: usize) {
        self.started = Some(start);
        self.statements_left = statements;
    }
}

/// Answers the statements of client `index` until it disconnects.
pub(crate) fn serve<P: Platform>(
    plan: &Plan,
    backend: &mut Backend<'_, P>,
    connections: &Connections<P>,
    index: usize,
    meter: &mut BackendMeter<P>,
) -> io::Result<()> {
    let mut executor = Executor::new(plan, P::random());
    loop {
        executor.draw();
        for position in 0..plan.statements.len() {
            if !connections.receive(index, || backend.catalog.accept_invalidations()) {
                return Ok(());
            }

            executor.execute(backend, position)?;
            connections.reply(index);
        }
        meter.end_transaction(backend);
    }
}

/// Runs and times the transactions of client `number` in its own backend, where no thread of pgbench
/// is on this machine.
pub(crate) fn run_alone<P: Platform>(
    schedule: &Schedule,
    number: usize,
    stopwatch: &mut Stopwatch<P>,
    mut transaction: impl FnMut() -> io::Result<()>,
) -> io::Result<()> {
    let mut quota = schedule.quota(number);
    let mut arrivals = Arrivals::new::<P>(schedule, 1);
    let mut started = None;
    while stopwatch.lap(started, &mut quota) {
        started = stopwatch.await_arrival(arrivals.as_mut());
        if started.is_none() {
            break;
        }
        transaction()?;
    }
    Ok(())
}

/// One transaction of a client on another host. The backend sleeps while the client computes, and
/// while the messages travel.
pub(crate) fn serve_remotely<P: Platform>(
    plan: &Plan,
    (host, client): (&ClientHost, usize),
    backend: &mut Backend<'_, P>,
    executor: &mut Executor<'_>,
) -> io::Result<()> {
    executor.draw();
    (0..plan.statements.len()).try_for_each(|position| {
        let away = plan.network_time(position) + plan.costs.of_client(position);
        let queued = host.wait(client, P::now());
        P::use_exact_timers(true);
        P::waiting(events::CLIENT_READ, || P::sleep(away + queued));
        P::use_exact_timers(false);
        executor.execute(backend, position)
    })
}
