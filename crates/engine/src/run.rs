//! One run from start to end: the database, its threads, the measurement and the checks.

use std::io;
use std::sync::Arc;

use flushlab_platform::{Bytes, Join, Platform, Semaphore, ThreadSpec, Volumes};

use crate::backend::Backend;
use crate::config::{Script, Verify};
use crate::database::Database;
use crate::measure::{
    Board, ByStage, CheckpointLog, Latencies, Meter, Report, Stopwatch, Work, observe,
};
use crate::redo::{Receipts, replay_and_compare};
use crate::workload::{Connections, append, count_faults, drive, record_body, serve};
use crate::{Plan, Strategies, catalog, checkpointer};

/// Carries out a plan in two empty folders.
///
/// An error in one of the server's threads [halts](flushlab_platform::Threads::halt) the platform,
/// as a PANIC stops PostgreSQL.
pub fn run<P: Platform>(
    plan: Plan,
    strategies: &Strategies<P>,
    volumes: Volumes<P::Directory>,
) -> io::Result<Report> {
    if plan.workload.script == Script::MmapFaults {
        let spec = plan.server_thread("mapper", 0);
        return P::spawn(spec, move || count_faults::<P>(&plan.workload, &volumes.wal)).join();
    }
    // The server's memory is first touched from its own sockets.
    let (spec, strategies) = (plan.server_thread("postmaster", 0), strategies.clone());
    let folders = volumes.clone();
    let database =
        Arc::new(P::spawn(spec, move || Database::create(plan, &strategies, folders)).join()?);
    let run = Run { board: Arc::new(Board::new(database.plan.stopwatches())), database };
    let plan = &run.database.plan;

    let connections = run.connect();
    let (backends, drivers) = run.start_clients(&connections);
    let clients = plan.workload.clients;
    let checkpointer = run.spawn(plan.server_thread("checkpointer", clients), |run| {
        run.board.await_start();
        let mut history = CheckpointLog::new(&run.board);
        Ok((checkpointer::run(&run.database, Some(&mut history))?, history.finish()))
    });
    let writer = run
        .spawn(plan.server_thread("walwriter", clients + 1), |run| run.database.wal.run_writer());
    let cleaner = run.spawn(plan.server_thread("bgwriter", clients + 2), |run| {
        run.database.cleaner.run(&run.database.pool, &run.database.wal)
    });
    let ddl = plan.catalog.has_ddl().then(|| run.start_ddl(connections));
    let waiting = backends.len() + drivers.len() + 1 + usize::from(ddl.is_some());
    let observation = observe(&run.database, &run.board, &volumes, waiting);

    if let Some((stop, thread)) = ddl {
        stop.post();
        thread.join();
    }
    let mut latencies: Vec<_> = drivers.into_iter().map(Join::join).collect();
    let backends: Vec<_> = backends.into_iter().map(Join::join).collect();
    run.database.cleaner.stop(&run.database.pool);
    cleaner.join();
    run.database.checkpoints.stop();
    let (mut receipts, cycles) = checkpointer.join();
    run.database.wal.stop_writer();
    writer.join();

    let mut work = Vec::new();
    let mut memory = run.database.cache.memory();
    memory.private = backends.iter().map(|backend| backend.catalog_bytes).collect();
    for backend in backends {
        latencies.extend(backend.latencies);
        work.push(backend.work);
        receipts.merge(backend.receipts);
    }
    let mut report = Report::new(plan, &observation, &cycles, latencies, work);
    report.metrics.extend(catalog::memory_metrics(plan, &memory));
    if report.counters["transactions"] == 0 {
        return Err(io::Error::other(
            "no transaction ended during the measurement; lengthen run.duration, or lower run.shrink",
        ));
    }
    verify(&run.database, &receipts, &mut report)?;
    Ok(report)
}

struct Run<P: Platform> {
    database: Arc<Database<P>>,
    board: Arc<Board<P>>,
}

/// What a backend leaves behind.
struct Served {
    work: ByStage<Work>,
    receipts: Receipts,
    /// What its private catalog cache held at the end.
    catalog_bytes: Option<Bytes>,
    /// Only if it had no client to time it.
    latencies: Option<ByStage<Latencies>>,
}

type Handle<P, T> = <P as flushlab_platform::Threads>::Join<T>;
type Clients<P> = (Vec<Handle<P, Served>>, Vec<Handle<P, ByStage<Latencies>>>);

impl<P: Platform> Run<P> {
    /// The connections of each of pgbench's threads. Clients are dealt to the threads in turn.
    fn connect(&self) -> Vec<Arc<Connections<P>>> {
        let (clients, jobs) =
            (self.database.plan.workload.clients, self.database.plan.stopwatches());
        let of_job =
            |job| Connections::new((job..clients).step_by(jobs).len(), self.board.alarm(job));
        (0..jobs).map(of_job).map(Arc::new).collect()
    }

    /// Starts the backends, and pgbench's threads if the script has any.
    fn start_clients(&self, connections: &[Arc<Connections<P>>]) -> Clients<P> {
        let plan = &self.database.plan;
        let (clients, jobs) = (plan.workload.clients, plan.stopwatches());
        if !plan.workload.script.has_tables() {
            return ((0..clients).map(|number| self.start_appender(number)).collect(), Vec::new());
        }
        let numbers = |job| (job..clients).step_by(jobs).collect::<Vec<_>>();
        let backend = |number| {
            let connections = Arc::clone(&connections[number % jobs]);
            self.start_backend(
                number,
                |_| (),
                move |_, (), backend, meter| {
                    serve(backend, &connections, number / jobs, meter).map(|()| None)
                },
            )
        };
        let driver = |job| {
            let (connections, numbers) = (Arc::clone(&connections[job]), numbers(job));
            self.spawn(plan.client_thread(job), move |run| {
                let mut stopwatch = Stopwatch::new(Arc::clone(&run.board), job);
                run.board.await_start();
                drive(&run.database.plan, &connections, &numbers, &mut stopwatch);
                Ok(stopwatch.finish())
            })
        };
        ((0..clients).map(backend).collect(), (0..jobs).map(driver).collect())
    }

    /// Starts the session that alters tables. It ends when the semaphore is posted.
    fn start_ddl(&self, connections: Vec<Arc<Connections<P>>>) -> (P::Semaphore, Handle<P, ()>) {
        let (plan, stop) = (&self.database.plan, P::Semaphore::new());
        let (spec, stopped) = (plan.server_thread("ddl", plan.workload.clients + 3), stop.clone());
        let thread = self.spawn(spec, move |run| {
            let (database, jobs) = (&run.database, connections.len());
            let catch_up = |number: usize| connections[number % jobs].interrupt(number / jobs);
            run.board.await_start();
            catalog::alter_tables(&database.cache, &database.plan.catalog, &stopped, &catch_up);
            Ok(())
        });
        (stop, thread)
    }

    fn start_appender(&self, number: usize) -> Handle<P, Served> {
        self.start_backend(number, record_body::<P>, move |run, body, backend, meter| {
            let mut stopwatch = Stopwatch::new(Arc::clone(&run.board), number);
            append(backend, &body, &mut stopwatch, meter)?;
            Ok(Some(stopwatch.finish()))
        })
    }

    /// The backend calls `prepare` before the start, and gives the result to `body`.
    fn start_backend<T: 'static>(
        &self,
        number: usize,
        prepare: fn(&Plan) -> T,
        body: impl FnOnce(
            &Self,
            T,
            &mut Backend<'_, P>,
            &mut Meter<P>,
        ) -> io::Result<Option<ByStage<Latencies>>>
        + Send
        + 'static,
    ) -> Handle<P, Served> {
        self.spawn(
            self.database.plan.server_thread(&format!("backend {number}"), number),
            move |run| {
                let mut backend = Backend::new(&run.database, number)?;
                let prepared = prepare(&run.database.plan);
                run.board.await_start();
                let mut meter = Meter::new(Arc::clone(&run.board));
                let latencies = body(run, prepared, &mut backend, &mut meter)?;
                Ok(Served {
                    work: meter.finish(&mut backend),
                    catalog_bytes: backend.catalog.private_bytes(),
                    receipts: backend.log.receipts,
                    latencies,
                })
            },
        )
    }

    fn spawn<T: Send + 'static>(
        &self,
        spec: ThreadSpec,
        body: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> Handle<P, T> {
        let (run, name) = (
            Self { database: Arc::clone(&self.database), board: Arc::clone(&self.board) },
            spec.name.clone(),
        );
        P::spawn(spec, move || {
            body(&run).unwrap_or_else(|error| P::halt(&format!("{name}: {error}")))
        })
    }
}

fn verify<P: Platform>(
    database: &Database<P>,
    receipts: &Receipts,
    report: &mut Report,
) -> io::Result<()> {
    if database.plan.verify != Verify::Off {
        let records = receipts.check(&database.wal, database.checkpoints.durable_redo())?;
        report.metrics.insert("wal_records_verified".to_owned(), records as f64);
    }
    if database.plan.verify == Verify::Replay {
        report.counters.insert("pages_verified".to_owned(), replay_and_compare(database)?);
    }
    Ok(())
}
