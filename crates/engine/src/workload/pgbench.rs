//! The two ends of pgbench: a thread that drives some clients, and the backend that serves one.

use std::io;

use flushlab_platform::{Nanos, Platform};

use super::connection::Connections;
use super::script::Executor;
use crate::backend::Backend;
use crate::measure::{Meter, Stopwatch};
use crate::plan::Plan;

/// Sends each client's next statement as soon as its reply comes, until the run is over. Client
/// `n` of this thread is client `numbers[n]` of the run.
pub(crate) fn drive<P: Platform>(
    plan: &Plan,
    connections: &Connections<P>,
    numbers: &[usize],
    stopwatch: &mut Stopwatch<P>,
) {
    let statements = plan.workload.script.statements().len();
    let client = |&number| Client { statements_left: 0, started: None, quota: plan.quota(number) };
    let mut clients: Vec<_> = numbers.iter().map(client).collect();
    let (mut connected, mut ready) = (clients.len(), (0..clients.len()).collect::<Vec<_>>());
    loop {
        for index in ready.drain(..) {
            let client = &mut clients[index];
            if client.statements_left == 0 {
                client.started = stopwatch.lap(client.started, &mut client.quota);
                client.statements_left = statements;
            }
            if client.started.is_none() {
                connections.close(index);
                connected -= 1;
                continue;
            }
            client.statements_left -= 1;
            P::compute(plan.workload.client_cpu_per_statement);
            connections.send(index);
        }
        if connected == 0 {
            return;
        }
        connections.poll(&mut ready);
    }
}

struct Client {
    statements_left: usize,
    /// When its present transaction started.
    started: Option<Nanos>,
    /// How many more transactions it is to have measured.
    quota: u64,
}

/// Answers the statements of client `index` until it disconnects.
pub(crate) fn serve<P: Platform>(
    backend: &mut Backend<'_, P>,
    connections: &Connections<P>,
    index: usize,
    meter: &mut Meter<P>,
) -> io::Result<()> {
    let mut executor = Executor::new(P::random());
    loop {
        executor.draw(backend);
        for &statement in backend.database.plan.workload.script.statements() {
            if !connections.receive(index) {
                return Ok(());
            }
            executor.execute(backend, statement)?;
            connections.reply(index);
        }
        meter.end_transaction(backend);
    }
}
