//! 64 clients that think for 10 µs, take one FIFO mutex, hold it for 1 µs and release it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flushlab_platform::{Join, Nanos, Semaphore, ThreadSpec, Threads};
use flushlab_settings::Settings;
use flushlab_sim::{Machine, Sim, Simulation};

const CLIENTS: u64 = 64;
const CYCLES_EACH: u64 = 30_000;
const THINK: u64 = 10;
const HOLD: u64 = 1;

pub fn against_madsim() {
    let labels = ["flushlab: million cycles a wall second", "madsim", "ratio"];
    crate::report("The mutex model", labels, || {
        let (ours, theirs) = (rate(on_flushlab), rate(on_madsim));
        [ours / 1e6, theirs / 1e6, ours / theirs]
    });
}

/// `model` returns its length in units of its own time, which shows that it ran the same model.
fn rate(model: fn() -> f64) -> f64 {
    let start = Instant::now();
    let (length, cycles) = (model(), (CLIENTS * CYCLES_EACH) as f64);
    assert!((length / (cycles * HOLD as f64) - 1.0).abs() < 0.01, "the mutex was not always held");
    cycles / start.elapsed().as_secs_f64()
}

/// Each client has a core, and the kernel is free. The run queues are still simulated.
fn on_flushlab() -> f64 {
    let (keys, mut settings) = (Machine::keys(), Settings::default());
    let machine = "cpu.sockets=1 cpu.cores_per_socket=64 cpu.threads_per_core=1 cpu.atomic=1ns \
        cpu.line_same_socket=0 kernel.wakeup_call=0 kernel.wakeup_latency=0 kernel.context_switch=0";
    for (key, value) in machine.split_whitespace().filter_map(|pair| pair.split_once('=')) {
        settings.set(&keys, &format!("hardware.{key}"), value).expect("the key exists");
    }
    let outcome = Simulation::new(Machine::read(&settings).expect("it is a machine")).run(|_| {
        let mutex = <Sim as Threads>::Semaphore::new();
        mutex.post();
        let client = move || {
            for _ in 0..CYCLES_EACH {
                Sim::sleep(Nanos::micros(THINK));
                mutex.wait();
                Sim::sleep(Nanos::micros(HOLD));
                mutex.post();
            }
        };
        let clients =
            Vec::from_iter((0..CLIENTS).map(|_| Sim::spawn(ThreadSpec::new("client"), client)));
        clients.into_iter().for_each(Join::join);
    });
    outcome.result.expect("the model ends");
    outcome.statistics.elapsed.as_seconds() * 1e6
}

/// Its timers are no finer than a millisecond, so that stands for a microsecond.
fn on_madsim() -> f64 {
    madsim::runtime::Runtime::new().block_on(async {
        let (mutex, start) = (Arc::new(tokio::sync::Mutex::new(())), madsim::time::Instant::now());
        let client = |_| {
            let mutex = Arc::clone(&mutex);
            madsim::task::spawn(async move {
                for _ in 0..CYCLES_EACH {
                    madsim::time::sleep(Duration::from_millis(THINK)).await;
                    let _held = mutex.lock().await;
                    madsim::time::sleep(Duration::from_millis(HOLD)).await;
                }
            })
        };
        for client in Vec::from_iter((0..CLIENTS).map(client)) {
            client.await.expect("the client ends");
        }
        start.elapsed().as_secs_f64() * 1e3
    })
}
