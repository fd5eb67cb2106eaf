//! A commit protocol, a reservation, a clog lock, a catalog cache and a workload, written with only what
//! `flushlab` exports.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{env, fs, io};

use flushlab::cache::design::{self, Design, Local, Store};
use flushlab::clog::locking::{self, Locking, Pages, Update, Updater};
use flushlab::platform::{Platform, Threads, WaitClass, WaitEvent, Work};
use flushlab::settings::{Key, Section, section};
use flushlab::sync::LwLock;
use flushlab::wal::protocol::{CommitProtocol, Committer, Flusher};
use flushlab::wal::reservation::{Position, Reservation, Reserver, Tail};
use flushlab::wal::{self, Lsn};
use flushlab::workload::{Context, Measurement, Workload};

const AS_COMMAND: &str = "BE_THE_COMMAND";
const EXPERIMENT: &str = r#"
[base]
workload = { scale = 1, accounts = 2000, clients = 3 }
run = { transactions = 100, shrink = 1, repeats = 1 }
buffers.size = "4MiB"
wal.segment_size = "1MiB"
wal.commit_protocol = "mine"
wal.reservation = "mine"
clog.locking = "mine"
catalog.cache = "mine"
"#;

static FLUSHES: AtomicU64 = AtomicU64::new(0);
static RESERVATIONS: AtomicU64 = AtomicU64::new(0);
static UPDATES: AtomicU64 = AtomicU64::new(0);
static CACHES: AtomicU64 = AtomicU64::new(0);

fn main() -> ExitCode {
    if env::var_os(AS_COMMAND).is_some() {
        return command();
    }
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::write(folder.path().join("mine.toml"), EXPERIMENT).unwrap();
    for platform in ["sim", "native"] {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["run", "mine.toml", "--on", platform]).env(AS_COMMAND, "");
        let output = command.current_dir(folder.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    keys_apply_where_the_strategy_is_chosen(folder.path());
    a_workload_is_explained_and_traced_and_takes_no_key_of_the_server(folder.path());
    ExitCode::SUCCESS
}

fn a_workload_is_explained_and_traced_and_takes_no_key_of_the_server(folder: &Path) {
    let file = "[base]\nworkload = { script = 'queue', clients = 4 }\nrun = { budget = 1000, repeats = 1 }";
    fs::write(folder.join("queue.toml"), file).unwrap();
    let run = |words: &str| {
        let mut command = Command::new(env::current_exe().unwrap());
        let output = command
            .args(words.split(' '))
            .env(AS_COMMAND, "queue")
            .current_dir(folder)
            .output()
            .unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let (status, told) = run("explain queue.toml");
    assert!(status == 0 && told.contains("LWLock:MyQueue (held"), "{told}");
    assert_eq!(run("trace queue.toml --out traced").0, 0);
    let timeline = fs::read_to_string(folder.join("traced/default.svg")).unwrap();
    assert!(timeline.contains("LWLock:MyQueue"));
    assert_eq!(run("run queue.toml --set hardware.cpu.sockets=1,2 --dry-run").0, 0);
    let (status, told) = run("run queue.toml --set workload.scale=1,2 --dry-run");
    assert!(status == 2 && told.contains("workload.scale"), "{told}");
}

fn keys_apply_where_the_strategy_is_chosen(folder: &Path) {
    let run = |flags: &str| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["run", "mine.toml"]).args(flags.split(' ')).env(AS_COMMAND, "");
        command.current_dir(folder).output().unwrap().status.code()
    };
    assert_eq!(run("--set ext.mine.eager=on,off"), Some(0));
    assert_eq!(run("--set ext.mine.eager=on,off --set wal.commit_protocol=group"), Some(2));
    assert_eq!(run("--set ext.my_tail.cycles=0,100"), Some(0));
    assert_eq!(run("--set ext.my_tail.cycles=0,100 --set wal.reservation=atomic"), Some(2));
    // It may read the log's common keys, but not those of another strategy.
    assert_eq!(run("--set wal.commit_delay=0,1ms --set wal.commit_siblings=1"), Some(0));
    assert_eq!(run("--set wal.pipelined.gather=on,off"), Some(2));
}

fn command() -> ExitCode {
    let mut registry = flushlab::Registry::standard();
    registry.register_commit_protocol(Mine).unwrap();
    registry.register_wal_reservation(Mine).unwrap();
    registry.register_clog_locking(Mine).unwrap();
    registry.register_catalog_cache(Mine).unwrap();
    registry.register_workload(Queue).unwrap();
    assert!(registry.register_workload(Queue).is_err());
    let status = flushlab::main(registry);
    if status != ExitCode::SUCCESS || env::var(AS_COMMAND).unwrap() == "queue" {
        return status;
    }
    let counts = [&FLUSHES, &UPDATES, &CACHES, &RESERVATIONS].map(|count| count.load(Relaxed));
    assert!(
        counts[0] >= 50 && counts[1] >= 100 && counts[2] >= 1 && counts[3] >= 400,
        "{counts:?}"
    );
    status
}

#[derive(Clone)]
struct Mine;

section! {
    struct Config in "ext.mine" {
        /// Declared without a condition.
        eager: bool = "on";
    }
}

impl CommitProtocol for Mine {
    fn name(&self) -> &str {
        "mine"
    }

    fn keys(&self) -> Vec<Key> {
        Config::keys()
    }

    fn open<P: Platform>(&self, _: &wal::Setup<'_, P>) -> io::Result<Box<dyn Committer<P>>> {
        Ok(Box::new(Self))
    }
}

impl<P: Platform> Committer<P> for Mine {
    fn flush(&self, flusher: &mut Flusher<'_, P>, end: Lsn) -> io::Result<()> {
        FLUSHES.fetch_add(1, Relaxed);
        let copied = flusher.wait_until_copied(end);
        let mut lock = flusher.lock();
        flusher.write_and_sync(&mut lock, copied)
    }
}

section! {
    struct TailConfig in "ext.my_tail" {
        /// The work of one reservation.
        cycles: u32 = "10";
    }
}

impl Reservation for Mine {
    fn name(&self) -> &str {
        "mine"
    }

    fn keys(&self) -> Vec<Key> {
        TailConfig::keys()
    }

    fn open<P: Platform>(
        &self,
        setup: &wal::Setup<'_, P>,
        tail: Tail,
    ) -> io::Result<Box<dyn Reserver>> {
        let tail = LwLock::new(WaitEvent::new(WaitClass::LwLock, "MyTail"), tail);
        Ok(Box::new(SleepingTail::<P> { tail, config: TailConfig::read(setup.settings) }))
    }
}

struct SleepingTail<P: Platform> {
    tail: LwLock<P, Tail>,
    config: TailConfig,
}

impl<P: Platform> Reserver for SleepingTail<P> {
    fn reserve(&self, _: usize, size: u64) -> Tail {
        RESERVATIONS.fetch_add(1, Relaxed);
        P::charge(Work::Cycles(self.config.cycles));
        self.tail.exclusive().append(size)
    }

    fn end(&self) -> Position {
        self.tail.shared().end
    }
}

impl Locking for Mine {
    fn name(&self) -> &str {
        "mine"
    }

    fn open<P: Platform>(&self, _: &locking::Setup<'_>) -> io::Result<Box<dyn Updater<P>>> {
        Ok(Box::new(Self))
    }
}

impl<P: Platform> Updater<P> for Mine {
    fn update(&self, pages: &mut Pages<'_, P>, update: &Update) -> io::Result<()> {
        UPDATES.fetch_add(1, Relaxed);
        pages.apply(&mut pages.lock(update), update)
    }
}

impl Design for Mine {
    fn name(&self) -> &str {
        "mine"
    }

    fn open<P: Threads>(&self, setup: &design::Setup<'_>) -> Box<dyn Store> {
        CACHES.fetch_add(1, Relaxed);
        Local.open::<P>(setup)
    }
}

struct Queue;

impl Workload for Queue {
    fn name(&self) -> &str {
        "queue"
    }

    fn run<P: Platform>(&self, context: &Context<P>) -> io::Result<Measurement> {
        let lock = LwLock::<P, ()>::new(WaitEvent::new(WaitClass::LwLock, "MyQueue"), ());
        context.run_clients(move |client| {
            while client.next_transaction() {
                let _held = lock.exclusive();
                P::compute(flushlab::platform::Nanos::micros(200));
            }
            Ok(())
        })
    }
}
