//! The two ends of pgbench: a thread that drives some clients, and the backend that serves one.

use std::collections::VecDeque;
use std::io;

use flushlab_engine::Backend;
use flushlab_platform::{Mark, Platform};
use flushlab_workload::meters::{Start, Stopwatch};
use flushlab_workload::{Arrivals, Schedule};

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
    let statements = plan.script.statements().len();
    let client =
        |&number| Client { statements_left: 0, started: None, quota: schedule.quota(number) };
    let mut clients: Vec<_> = numbers.iter().map(client).collect();
    let (mut connected, mut ready) = (clients.len(), (0..clients.len()).collect::<Vec<_>>());
    let mut arrivals = Arrivals::new::<P>(schedule, clients.len());
    // Free clients, in the order in which their transactions are due.
    let mut scheduled = VecDeque::new();
    let send = |client: &mut Client, index| {
        client.statements_left -= 1;
        P::compute(plan.pgbench.client_cpu_per_statement);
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
        let statements = plan.script.statements();
        for (position, &statement) in statements.iter().enumerate() {
            if !connections.receive(index, || backend.catalog.accept_invalidations()) {
                return Ok(());
            }
            if position == 0 {
                P::mark(Mark::TransactionBegins);
                backend.catalog.begin_transaction();
            }
            executor.execute(backend, statement)?;
            connections.reply(index);
        }
        meter.end_transaction(backend);
    }
}
