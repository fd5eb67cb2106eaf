//! Random scripts leave the rows that a simple model says, and so does recovery after them.

#![expect(clippy::disallowed_types, reason = "no simulated thread yields while it holds the lock")]

mod model;

use std::sync::{Arc, Mutex};

use flushlab_engine::{Strategies, VisibleRow};
use flushlab_pgbench::{Plan, Server};
use flushlab_platform::{Nanos, Semaphore, Threads};
use flushlab_schema::Value;
use flushlab_sim::Sim;
use model::{COUNTERS, State, Step, Thing};
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::{hardware, simulation, with_files};

const CLIENTS: usize = 4;
const SCRIPTS_EACH: usize = 12;
const TRANSACTIONS_EACH: usize = 40;
const SMALL: &str = "run.shrink=1 workload.clients=4 workload.cpu_per_txn=20us buffers.size=512KiB \
    wal.segment_size=1MiB checkpoint.max_wal_size=4MiB checkpoint.min_wal_size=2MiB \
    vacuum.naptime=2ms vacuum.threshold=10 vacuum.scale_factor=0 vacuum.cost_delay=0 \
    locks.deadlock_timeout=1ms proc_array.cached_subxids=2";

/// Its steps, and whether it commits.
type Script = (Vec<Step>, bool);

fn plan(scripts: &[Script], random: &mut Random) -> Plan {
    let text = |(place, (steps, commits)): (usize, &Script)| {
        let body = Vec::from_iter(steps.iter().map(|step| step.sql(place / SCRIPTS_EACH)));
        format!("BEGIN;\n{}\n{};\n", body.join("\n"), if *commits { "COMMIT" } else { "ROLLBACK" })
    };
    let texts = Vec::from_iter(scripts.iter().enumerate().map(text));
    let mut pick = |choices: &[&'static str]| *choices.choose(random).unwrap();
    let setup = model::setup(CLIENTS, pick(&["", "WITH (fillfactor = 50)"]));
    let keys =
        format!("{SMALL} engine.version={} workload.protocol=prepared", pick(&["12", "15", "18"]));
    let settings =
        with_files(&keys, &setup, &Vec::from_iter(texts.iter().map(String::as_str)), &[]);
    Plan::new(&settings, hardware(&settings)).unwrap()
}

/// Each client's rows and answers, and the counters' totals.
fn read(server: &Server<Sim>) -> (Vec<State>, [i64; COUNTERS]) {
    let (mut states, mut totals, mut answers) =
        (vec![State::default(); CLIENTS], [0; COUNTERS], Vec::new());
    let take = |table, row: VisibleRow<'_>| {
        assert!(row.is_indexed);
        let integer = |column| row.value(column).as_integer().unwrap();
        match table {
            0 => {
                let note = if let Value::Text(note) = row.value(4) {
                    Some(note.to_string())
                } else {
                    None
                };
                let thing = Thing { bucket: integer(2), amount: integer(3), note };
                assert_eq!(states[integer(1) as usize].things.insert(integer(0), thing), None);
            }
            1 => totals[integer(0) as usize] = integer(1),
            _ => answers.push((integer(0), integer(1), row.value(2).as_integer())),
        }
    };
    server.read_rows(take).unwrap();
    answers.sort_unstable();
    answers.into_iter().for_each(|(_, owner, answer)| states[owner as usize].answers.push(answer));
    (states, totals)
}

/// Returns how many transactions a deadlock ended, and how many vacuums there were.
fn check(seed: u64) -> (usize, u64) {
    let mut random = Random::seed_from_u64(seed);
    let script = |_| {
        let steps = (0..random.random_range(1..8)).map(|_| Step::draw(&mut random, 0)).collect();
        (steps, random.random_ratio(5, 6))
    };
    let scripts: Arc<[Script]> = (0..CLIENTS * SCRIPTS_EACH).map(script).collect();
    let plan = Box::new(plan(&scripts, &mut random));
    let (again, outcomes) = (plan.clone(), Arc::new(Mutex::new(vec![Default::default(); CLIENTS])));
    let told = Arc::clone(&outcomes);
    let run = simulation("").seed(seed).jitter(Nanos(2000)).torn(true).run(move |volumes| {
        let mut server = Server::<Sim>::create(*plan, &Strategies::built_in(), volumes).unwrap();
        let done = <Sim as Threads>::Semaphore::new();
        server.start(move |client| {
            let (mut state, mut failures) = (State::loaded(), 0);
            for _ in 0..TRANSACTIONS_EACH {
                let place = client.number() * SCRIPTS_EACH + Sim::random() as usize % SCRIPTS_EACH;
                match (client.run(place)?, &scripts[place]) {
                    (true, (steps, true)) => steps.iter().for_each(|step| step.apply(&mut state)),
                    (has_succeeded, _) => failures += usize::from(!has_succeeded),
                }
            }
            told.lock().unwrap()[client.number()] = (state, failures, client.activity().vacuums);
            done.post();
            Ok(())
        });
        (0..CLIENTS).for_each(|_| done.wait());
        server.stop_vacuum();
        read(&server)
    });
    let recovered = simulation("").disks(run.disks).run(|volumes| {
        read(&Server::<Sim>::recover(*again, &Strategies::built_in(), volumes).unwrap().0)
    });

    let outcomes: Vec<(State, usize, u64)> = outcomes.lock().unwrap().clone();
    let totals = std::array::from_fn(|counter| {
        outcomes.iter().map(|(state, ..)| state.added[counter]).sum()
    });
    let states = outcomes.iter().map(|(state, ..)| State { added: [0; COUNTERS], ..state.clone() });
    let expected = (Vec::from_iter(states), totals);
    for found in [run.result, recovered.result] {
        assert!(
            found.unwrap_or_else(|error| panic!("seed {seed}: {error}")) == expected,
            "seed {seed}"
        );
    }
    (outcomes.iter().map(|(_, failures, _)| failures).sum(), outcomes[0].2)
}

/// `SEEDS=N` tries more.
#[test]
fn random_scripts_leave_the_models_rows() {
    let seeds = std::env::var("SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    let (deadlocks, vacuums): (Vec<_>, Vec<_>) = (0..seeds).map(check).unzip();
    assert!(deadlocks.iter().sum::<usize>() > 0 && vacuums.iter().all(|&count| count > 0));
}
