//! The driver against the modelled controller.

use std::io::ErrorKind;
use std::sync::Arc;

use flushlab_nvme::Durability::{self, Cached, Forced};
use flushlab_nvme::{Namespace, Options};
use flushlab_platform::{Directory, IoQueue, Join, Nanos, Platform, Request, ThreadSpec, Threads};
use flushlab_settings::Settings;
use flushlab_sim::{Disks, Fault, Machine, Sim, Simulation, Volume};

const VOLATILE: &str = "wal_device.volatile_cache=on wal_device.flush_latency=1ms";

/// The default machine without noise, then `changes`, written as `nvme.block_size=4KiB`.
fn machine(changes: &str) -> Simulation {
    let mut settings = Settings::default();
    for change in format!("wal_device.latency_spread=0 {changes}").split_whitespace() {
        let (name, value) = change.split_once('=').unwrap();
        settings.set(&Machine::keys(), &format!("hardware.{name}"), value).unwrap();
    }
    Simulation::new(Machine::read(&settings).unwrap())
}

fn open(
    folder: &<Sim as Platform>::Directory,
    options: &Options,
) -> std::io::Result<Namespace<Sim>> {
    Namespace::open(folder.controller(None)?, options)
}

fn drive<T: Send + 'static>(
    simulation: Simulation,
    body: impl FnOnce(Namespace<Sim>) -> T + Send + 'static,
) -> (T, Disks) {
    let outcome = simulation.run(|volumes| body(open(&volumes.wal, &Options::default()).unwrap()));
    (outcome.result.unwrap(), outcome.disks)
}

/// Holds the namespace until the run ends, so that the power goes without a shutdown.
fn keep_running(namespace: Namespace<Sim>) {
    Sim::spawn(ThreadSpec::new("holder"), move || {
        let _held = namespace;
        Sim::sleep(Nanos::seconds(3600));
    });
}

/// Each 512 bytes get a value of their own.
fn pattern(seed: u8, size: usize) -> Vec<u8> {
    (0..size / 512).flat_map(|sector| [seed ^ (sector % 251) as u8; 512]).collect()
}

fn write(
    namespace: &Namespace<Sim>,
    offset: u64,
    bytes: &[u8],
    durability: Durability,
) -> std::io::Result<()> {
    namespace.write(offset, bytes.len(), durability, |at, piece| {
        piece.copy_from_slice(&bytes[at..][..piece.len()]);
    })
}

fn read(namespace: &Namespace<Sim>, offset: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0xff; size];
    namespace.read(offset, &mut bytes).unwrap();
    bytes
}

#[test]
fn any_size_reads_back_whatever_the_controllers_limits() {
    for changes in [
        "",
        "nvme.block_size=4KiB wal_device.largest_request=64MiB",
        "wal_device.largest_request=4KiB wal_device.latency_spread=1",
        "wal_device.largest_request=16KiB nvme.queue_entries=2",
        "wal_device.largest_request=16KiB nvme.queue_entries=5 nvme.queue_pairs=1",
    ] {
        drive(machine(changes), move |namespace| {
            let block = namespace.block_size();
            // One page, two, a list, several commands, and more than the buffer holds.
            for (seed, size) in
                (1..).zip([block, 4096, 4096 + block, 8192 + block, 200 << 10, 600 << 10])
            {
                let (offset, bytes) =
                    ((5 << 30) + (block * seed) as u64, pattern(seed as u8, size));
                write(&namespace, offset, &bytes, Cached).unwrap();
                let around = read(&namespace, offset, size + block);
                assert!(around[..size] == bytes, "{size} bytes with {changes:?}");
                assert!(around[size..].iter().all(|&byte| byte == 0));
            }
        });
    }
}

#[test]
fn more_threads_than_queues_keep_their_blocks_apart() {
    let simulation = machine("nvme.queue_pairs=3 wal_device.latency_spread=1").jitter(Nanos(500));
    let ((), disks) = drive(simulation, |namespace| {
        let namespace = Arc::new(namespace);
        let start = |number: u8| {
            let (namespace, offset) = (Arc::clone(&namespace), 512 * u64::from(number));
            Sim::spawn(ThreadSpec::new("writer"), move || {
                for round in (0..40).rev() {
                    write(&namespace, offset, &[number + round; 512], Cached).unwrap();
                    assert_eq!(read(&namespace, offset, 512), [number + round; 512]);
                }
            })
        };
        (0..8).map(start).collect::<Vec<_>>().into_iter().for_each(Join::join);
    });
    assert!(drive(machine("").disks(disks), |it| read(&it, 0, 4096)).0 == pattern(0, 4096));
}

#[test]
fn a_power_cut_spares_what_was_flushed_or_forced() {
    let ((), disks) = drive(machine(VOLATILE), |namespace| {
        let put =
            |page: u64, value, how| write(&namespace, page * 4096, &[value; 4096], how).unwrap();
        put(0, 1, Cached);
        put(1, 2, Cached);
        put(1, 3, Forced);
        namespace.flush().unwrap();
        put(2, 4, Cached);
        put(3, 5, Forced);
        keep_running(namespace);
    });
    let (found, _) = drive(machine("").disks(disks), |namespace| read(&namespace, 0, 4 * 4096));
    assert_eq!(found.into_iter().step_by(4096).collect::<Vec<_>>(), [1, 3, 0, 5]);
}

#[test]
fn an_unflushed_write_tears() {
    let is_torn = |seed| {
        let simulation = machine(VOLATILE).seed(seed).torn(true);
        let ((), disks) = drive(simulation, |namespace| {
            write(&namespace, 0, &[1; 8192], Cached).unwrap();
            keep_running(namespace);
        });
        let (found, _) = drive(machine("").disks(disks), |namespace| read(&namespace, 0, 8192));
        found.windows(2).any(|pair| pair == [0, 1])
    };
    assert!((0..16).any(is_torn));
}

#[test]
fn the_time_is_the_devices_and_is_all_spent_on_the_processor() {
    for (changes, durability, device_us) in
        [("", Cached, 11), ("", Forced, 11), (VOLATILE, Cached, 11), (VOLATILE, Forced, 1011)]
    {
        let ((elapsed, cpu), _) = drive(machine(changes), move |namespace| {
            let (start, before) = (Sim::now(), Sim::usage());
            write(&namespace, 0, &[1; 4096], durability).unwrap();
            (Sim::now() - start, Sim::usage().since(&before).cpu)
        });
        let device = Nanos::micros(device_us);
        assert!(
            (device..device + Nanos::micros(2)).contains(&elapsed),
            "{elapsed} with {changes:?}"
        );
        assert_eq!(cpu, elapsed);
    }
}

#[test]
fn an_error_status_fails_only_its_own_call() {
    drive(machine("").fault(Fault::FailedWrite, Volume::Wal, Nanos::ZERO), |namespace| {
        let error = write(&namespace, 4096, &[1; 512], Cached).unwrap_err().to_string();
        assert!(
            error.contains("write at block 8: write fault (status type 2, code 0x80)"),
            "{error}"
        );
        assert_eq!(read(&namespace, 4096, 512), [0; 512]);
        write(&namespace, 4096, &[2; 512], Cached).unwrap();
    });
}

/// Lets a write time out after 5 ms. Returns its error, and when the call returned.
fn time_out(write_latency: &str) -> (String, Nanos) {
    let outcome = machine(&format!("wal_device.write_latency={write_latency}")).run(|volumes| {
        let mut options = Options::default();
        options.timeout = Nanos::millis(5);
        let namespace = open(&volumes.wal, &options).unwrap();
        let first = write(&namespace, 0, &[1; 512], Cached).unwrap_err();
        let returned = Sim::now();
        assert_eq!(first.kind(), ErrorKind::TimedOut);

        let refilled = namespace.write(0, 512, Cached, |_, _| panic!("the buffer is refilled"));
        let later = [refilled, namespace.read(0, &mut [0; 512]), namespace.flush()];
        for error in later.map(Result::unwrap_err) {
            assert!(error.to_string().contains("did not write at block 0 within 5ms"), "{error}");
        }
        assert!(namespace.shut_down().is_err());
        (first.to_string(), returned)
    });
    outcome.result.unwrap()
}

#[test]
fn a_time_out_waits_until_the_controller_has_stopped_and_then_every_call_fails() {
    let (error, returned) = time_out("200ms");
    assert!(error.ends_with("has been disabled"), "{error}");
    assert!((Nanos::millis(200)..Nanos::millis(201)).contains(&returned), "{returned}");
}

#[test]
fn a_controller_that_does_not_stop_in_its_stated_time_keeps_its_buffer() {
    let (error, returned) = time_out("1s");
    assert!(error.ends_with("did not stop within 500ms"), "{error}");
    assert!((Nanos::millis(505)..Nanos::millis(506)).contains(&returned), "{returned}");
}

#[test]
fn a_shutdown_saves_the_volatile_cache() {
    let endings: [fn(Namespace<Sim>); 2] = [drop, |namespace| namespace.shut_down().unwrap()];
    for end in endings {
        let ((), disks) = drive(machine(VOLATILE), move |namespace| {
            write(&namespace, 0, &[1; 512], Cached).unwrap();
            end(namespace);
        });
        assert_eq!(drive(machine("").disks(disks), |it| read(&it, 0, 512)).0, [1; 512]);
    }
}

#[test]
fn the_physical_block_follows_the_devices_atomic_size() {
    let size = |changes| drive(machine(changes), |namespace| namespace.physical_block_size()).0;
    assert_eq!(size(""), 512);
    assert_eq!(size("wal_device.atomic_write=4KiB"), 4096);
    assert_eq!(size("nvme.block_size=4KiB"), 4096);
}

#[test]
fn what_cannot_work_is_refused() {
    let refusal = |changes, namespace| {
        let mut options = Options::default();
        options.namespace = namespace;
        let both = move |folder| {
            Ok::<_, std::io::Error>([open(&folder, &options)?, open(&folder, &options)?].len())
        };
        machine(changes).run(move |volumes| both(volumes.wal)).result.unwrap().unwrap_err().kind()
    };
    assert_eq!(refusal("", 1), ErrorKind::ResourceBusy);
    assert_eq!(refusal("", 2), ErrorKind::NotFound);
    assert_eq!(refusal("wal_device.model=shared", 1), ErrorKind::Unsupported);
    assert_eq!(refusal("wal_device.nvme=off", 1), ErrorKind::Unsupported);
    drive(machine("wal_device.capacity=1MiB"), |namespace| {
        for (offset, size) in [(8, 512), (0, 520), (1 << 20, 512), (u64::MAX - 511, 512)] {
            let error = write(&namespace, offset, &vec![0; size], Cached).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
        }
    });
}

#[test]
fn a_deep_queue_wraps_round_and_completes_in_any_order() {
    const DEPTH: usize = 100;
    const BLOCK: usize = 5 * 4096;
    let outcome = machine("wal_device.latency_spread=1 wal_device.parallelism=64").run(|volumes| {
        let mut options = Options::default();
        options.deep_queues = 1;
        let namespace = Arc::new(open(&volumes.wal, &options).unwrap());
        let mut queue = namespace.open_queue(DEPTH, BLOCK, Cached).unwrap();
        let (mut done, mut block) = (Vec::new(), vec![0; BLOCK]);
        for slot in 0..DEPTH {
            queue.store(slot, &pattern(slot as u8, BLOCK));
            queue.push(slot, Request::Write((slot * BLOCK) as u64)).unwrap();
        }
        queue.submit(DEPTH, &mut done).unwrap();
        for slot in 0..DEPTH {
            queue.push(slot, Request::Read(((DEPTH - 1 - slot) * BLOCK) as u64)).unwrap();
        }
        queue.submit(DEPTH, &mut done).unwrap();
        for slot in 0..DEPTH {
            queue.load(slot, &mut block);
            assert!(block == pattern((DEPTH - 1 - slot) as u8, BLOCK));
        }
        assert!(!done[DEPTH..].is_sorted());
        assert!(read(&namespace, BLOCK as u64, BLOCK) == pattern(1, BLOCK));
    });
    outcome.result.unwrap();
}

#[test]
fn a_deep_queue_that_the_controller_does_not_allow_is_refused() {
    let outcome = machine("nvme.queue_entries=16 nvme.queue_pairs=2").run(|volumes| {
        let mut options = Options::default();
        options.queues = 1;
        options.deep_queues = 4;
        let namespace = Arc::new(open(&volumes.wal, &options).unwrap());
        [(16, 4096), (1, 1 << 20), (15, 4096), (1, 4096)].map(|(depth, size)| {
            namespace.open_queue(depth, size, Cached).err().map(|error| error.kind())
        })
    });
    let refused = Some(ErrorKind::Unsupported);
    assert_eq!(outcome.result.unwrap(), [refused, refused, None, refused]);
}
