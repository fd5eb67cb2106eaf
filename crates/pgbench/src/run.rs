//! One run from start to end: the database, its threads, the measurement and the checks.

use std::io;
use std::sync::Arc;

use flushlab_engine::{Backend, Config, Counts, Database, Receipts, Verify};
use flushlab_measure::Measurement;
use flushlab_platform::{Bytes, Join, Platform, Semaphore, ThreadSpec};
use flushlab_workload::Context;
use flushlab_workload::meters::{ByStage, Latencies, Scoreboard, Stopwatch, Work, observe};

use crate::append::{append, record_body};
use crate::client_host::ClientHost;
use crate::connection::Connections;
use crate::execute::{Session, Sleeper};
use crate::measure::{BackendMeter, CheckpointLog, ServerObserved, Tallies, summarise};
use crate::plan::{HELPERS, Plan};
use crate::server::contents;
use crate::sessions::{
    await_remote_message, drive, drive_background, run_alone, run_script, serve, serve_background,
};

/// Carries out the run that the context's settings describe.
pub(crate) fn run<P: Platform>(context: &Context<P>) -> io::Result<Measurement> {
    let plan =
        Plan::new(context.settings(), context.hardware().clone()).map_err(io::Error::other)?;
    let config = Config { discards_unread: plan.discards_writes(), ..plan.database() };
    let (strategies, volumes) = (context.strategies().clone(), context.volumes().clone());
    // The server's memory is first touched from its own sockets.
    let postmaster = plan.server_thread("postmaster", 0);
    let database =
        P::spawn(postmaster, move || Database::create(config, &strategies, volumes)).join()?;
    let scoreboard =
        context.scoreboard(plan.schedule().map_err(io::Error::other)?, plan.stopwatches());
    let client_host = ClientHost::new(context.hardware());
    let shared = Arc::new(Shared {
        plan,
        database,
        scoreboard,
        tallies: Arc::default(),
        client_host,
        sleeper: Sleeper::new(),
    });
    let Shared { plan, database, scoreboard, tallies, sleeper, .. } = &*shared;
    let run = Run { context, shared: &shared };

    let connections = run.connect();
    let (backends, drivers) = run.start_clients(&connections);
    let clients = plan.load.clients;
    let checkpointer = run.spawn(plan.server_thread("checkpointer", clients), |run| {
        run.scoreboard.await_start();
        let mut history = CheckpointLog::new(&run.scoreboard);
        let receipts = run.database.run_checkpointer(&mut |event| history.note(event))?;
        Ok((receipts, history.finish()))
    });
    let wal_writer = run
        .spawn(plan.server_thread("walwriter", clients + 1), |run| run.database.run_wal_writer());
    let background_writer = run.spawn(plan.server_thread("bgwriter", clients + 2), |run| {
        run.database.run_background_writer()
    });
    let ddl = plan.catalog.has_ddl().then(|| run.start_ddl(connections));
    let ((sessions, their_drivers), workers) = (run.start_background(), run.start_vacuum());
    let others = 1 + usize::from(ddl.is_some()) + 2 * sessions.len() + workers.len();
    let waiting = backends.len() + drivers.len() + others;
    let mut observed = ServerObserved { plan, database, scoreboard, tallies, steady_state: None };
    let observation = observe(&mut observed, scoreboard, context.volumes(), waiting);

    sleeper.end();
    database.stop_vacuum();
    if let Some((stop, thread)) = ddl {
        stop.post();
        thread.join();
    }
    let mut latencies: Vec<_> = drivers.into_iter().map(Join::join).collect();
    let backends: Vec<_> = backends.into_iter().map(Join::join).collect();
    their_drivers.into_iter().for_each(Join::join);
    let unmetered = Vec::from_iter(sessions.into_iter().chain(workers).map(Join::join));
    database.stop_background_writer();
    background_writer.join();
    database.stop_checkpointer();
    let (mut receipts, cycles) = checkpointer.join();
    database.stop_wal_writer();
    wal_writer.join();

    database.schema().load().map_err(io::Error::other)?;
    unmetered.into_iter().for_each(|others| receipts.merge(others));
    let mut work = Vec::new();
    let mut memory = database.catalog_memory();
    memory.private = backends.iter().map(|backend| backend.catalog_bytes).collect();
    for backend in backends {
        latencies.extend(backend.latencies);
        work.push(backend.work);
        receipts.merge(backend.receipts);
    }
    let mut measurement = summarise(plan, &observation, &cycles, &memory, latencies, work)?;
    if plan.verify != Verify::Off {
        let records = database.verify_wal(&receipts)?;
        measurement.metrics.insert("wal_records_verified".to_owned(), records as f64);
    }
    if plan.verify == Verify::Replay {
        measurement.counters.insert("pages_verified".to_owned(), database.verify_replay()?);
        contents::check(database, plan.lone_script())?;
    }
    Ok(measurement)
}

/// What all the run's threads share.
struct Shared<P: Platform> {
    plan: Plan,
    database: Database<P>,
    scoreboard: Arc<Scoreboard<P>>,
    tallies: Arc<Tallies>,
    sleeper: Sleeper<P>,
    client_host: ClientHost,
}

struct Run<'a, P: Platform> {
    context: &'a Context<P>,
    shared: &'a Arc<Shared<P>>,
}

/// What a backend leaves behind.
struct Served {
    work: ByStage<Work<Counts>>,
    receipts: Receipts,
    /// What its private catalog cache held at the end.
    catalog_bytes: Option<Bytes>,
    /// Only if it had no client to time it.
    latencies: Option<ByStage<Latencies>>,
}

type Handle<P, T> = <P as flushlab_platform::Threads>::Join<T>;
type Handles<P, T> = Vec<Handle<P, T>>;
type Clients<P> = (Handles<P, Served>, Handles<P, ByStage<Latencies>>);

impl<P: Platform> Run<'_, P> {
    /// The connections of each of pgbench's threads. Clients are dealt to the threads in turn.
    fn connect(&self) -> Vec<Arc<Connections<P>>> {
        let Shared { plan, scoreboard, .. } = &**self.shared;
        let (clients, jobs) = (plan.load.clients, plan.stopwatches());
        let sessions = |job| {
            (job..clients).step_by(jobs).map(|number| Session::new(plan, number, P::random()))
        };
        let of_job = |job| Connections::new(sessions(job).collect(), scoreboard.alarm(job));
        (0..jobs).map(of_job).map(Arc::new).collect()
    }

    /// Starts the backends, and pgbench's threads if this machine has any.
    fn start_clients(&self, connections: &[Arc<Connections<P>>]) -> Clients<P> {
        let plan = &self.shared.plan;
        let (clients, jobs) = (plan.load.clients, plan.stopwatches());
        if !plan.has_client_threads() {
            return ((0..clients).map(|number| self.start_alone(number)).collect(), Vec::new());
        }
        let numbers = |job| (job..clients).step_by(jobs).collect::<Vec<_>>();
        let backend = |number| {
            let connections = Arc::clone(&connections[number % jobs]);
            self.start_backend(
                number,
                |_| (),
                move |run, (), backend, meter| {
                    serve((&run.plan, &run.sleeper), backend, &connections, number / jobs, meter)
                        .map(|()| None)
                },
            )
        };
        let driver = |job| {
            let (connections, numbers) = (Arc::clone(&connections[job]), numbers(job));
            self.spawn(plan.client_thread(job), move |run| {
                let mut stopwatch = Stopwatch::new(Arc::clone(&run.scoreboard), job);
                run.scoreboard.await_start();
                drive(
                    &run.plan,
                    run.scoreboard.schedule(),
                    &connections,
                    &numbers,
                    &mut stopwatch,
                )?;
                Ok(stopwatch.finish())
            })
        };
        ((0..clients).map(backend).collect(), (0..jobs).map(driver).collect())
    }

    /// Starts the session that alters tables. It ends when the semaphore is posted.
    fn start_ddl(&self, connections: Vec<Arc<Connections<P>>>) -> (P::Semaphore, Handle<P, ()>) {
        let plan = &self.shared.plan;
        let stop = P::Semaphore::new();
        let stopped = stop.clone();
        let thread = self.spawn(plan.server_thread("ddl", plan.load.clients + 3), move |run| {
            let jobs = connections.len();
            // A background session catches up with its next statement.
            let catch_up = |number: usize| {
                if number < run.plan.load.clients {
                    connections[number % jobs].interrupt(number / jobs);
                }
            };
            run.scoreboard.await_start();
            run.database.run_ddl(&stopped, &catch_up);
            Ok(())
        });
        (stop, thread)
    }

    /// Starts a backend and a thread of pgbench for each background script.
    fn start_background(&self) -> (Handles<P, Receipts>, Handles<P, ()>) {
        let plan = &self.shared.plan;
        let start = |number| {
            let (slot, session) = (plan.load.clients + number, Session::new(plan, 0, P::random()));
            let connection = Arc::new(Connections::new(vec![session], P::Semaphore::new()));
            let (served, name) = (Arc::clone(&connection), format!("background {number}"));
            let backend = self.spawn(plan.server_thread(&name, slot + HELPERS), move |run| {
                let mut backend = Backend::unmetered(&run.database, slot)?;
                run.scoreboard.await_start();
                serve_background((&run.plan, &run.sleeper), &mut backend, &served)?;
                Ok(backend.into_receipts())
            });
            let driver = self.spawn(plan.client_thread(plan.stopwatches() + number), move |run| {
                run.scoreboard.await_start();
                drive_background((&run.plan, &run.sleeper), &connection, number)
            });
            (backend, driver)
        };
        (0..plan.program.background.len()).map(start).unzip()
    }

    /// Pinned workers share the processor of the background writer, which is seldom busy.
    fn start_vacuum(&self) -> Handles<P, Receipts> {
        let plan = &self.shared.plan;
        let start = |worker| {
            self.spawn(
                plan.server_thread(&format!("autovacuum {worker}"), plan.load.clients + 2),
                move |run| {
                    run.scoreboard.await_start();
                    run.database.run_vacuum_worker(worker)
                },
            )
        };
        (0..plan.database().vacuum_workers()).map(start).collect()
    }

    fn start_alone(&self, number: usize) -> Handle<P, Served> {
        self.start_backend(number, record_body::<P>, move |run, body, backend, meter| {
            let mut stopwatch = Stopwatch::new(Arc::clone(&run.scoreboard), number);
            let (plan, host) = (&run.plan, (&run.client_host, number));
            let mut session = Session::new(plan, number, P::random());
            run_alone(run.scoreboard.schedule(), number, &mut stopwatch, || {
                let has_succeeded = if plan.script.has_statements() {
                    session.begin_any(plan);
                    let await_message =
                        |time, it: &Session| await_remote_message::<P>(plan, host, time, it);
                    run_script((plan, &run.sleeper), backend, &mut session, await_message)?
                } else {
                    append(plan, backend, &body).map(|()| true)?
                };
                meter.end_transaction(backend, has_succeeded);
                Ok(has_succeeded)
            })?;
            Ok(Some(stopwatch.finish()))
        })
    }

    /// The backend calls `prepare` before the start, and gives the result to `body`.
    fn start_backend<T: 'static>(
        &self,
        number: usize,
        prepare: fn(&Plan) -> T,
        body: impl FnOnce(
            &Shared<P>,
            T,
            &mut Backend<'_, P>,
            &mut BackendMeter<P>,
        ) -> io::Result<Option<ByStage<Latencies>>>
        + Send
        + 'static,
    ) -> Handle<P, Served> {
        self.spawn(self.shared.plan.backend_thread(number), move |run| {
            let mut backend = Backend::new(&run.database, number)?;
            let prepared = prepare(&run.plan);
            run.scoreboard.await_start();
            let mut meter = BackendMeter::new(&run.scoreboard, &run.tallies, number);
            let latencies = body(run, prepared, &mut backend, &mut meter)?;
            Ok(Served {
                work: meter.finish(&mut backend),
                catalog_bytes: backend.catalog.private_bytes(),
                receipts: backend.into_receipts(),
                latencies,
            })
        })
    }

    fn spawn<T: Send + 'static>(
        &self,
        spec: ThreadSpec,
        body: impl FnOnce(&Shared<P>) -> io::Result<T> + Send + 'static,
    ) -> Handle<P, T> {
        let shared = Arc::clone(self.shared);
        self.context.spawn(spec, move || {
            shared.database.enter_process();
            body(&shared)
        })
    }
}
