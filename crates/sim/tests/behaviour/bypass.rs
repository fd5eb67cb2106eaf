//! What each way around the kernel costs, layer by layer, and what a fence makes durable.

use flushlab_platform::{
    Directory, File, IoRing, Join, Layer, Layers, LineFlush, Nanos, OpenOptions, PersistentMemory,
    PersistentOptions, Platform, RingOptions, Source, ThreadSpec, Threads,
};
use flushlab_sim::{Sim, Simulation};

use crate::bench::*;

type Memory = <Sim as Platform>::Persistent;

const BLOCK: [u8; PAGE as usize] = [1; PAGE as usize];
const PERSISTENT: Changes<'_> = &[
    ("wal_device.persistent_memory", "on"),
    ("wal_device.atomic_write", "8B"),
    ("wal_device.write_latency", "0"),
    ("wal_device.parallelism", "2"),
    ("wal_device.remote_slowdown", "2"),
];
/// A page's write, as its sender sees it on the device's socket.
const IN_DEVICE: Nanos = Nanos(PAGE_TRANSFER.0 + WRITE_LATENCY.0 + 2 * SAME_SOCKET.0);

fn durable_file(folder: &Folder, options: OpenOptions) -> OpenFile {
    let file = folder.open("file", OpenOptions::default().create(true)).unwrap();
    file.write_at(0, Source::Slice(&[0; 8 * PAGE as usize])).unwrap();
    file.sync_all().unwrap();
    folder.sync().unwrap();
    folder.open("file", options).unwrap()
}

/// The layers and the processor time of `body`, all of whose time must be in some layer.
fn cost(body: impl FnOnce()) -> (Layers, Nanos) {
    let (start, before, cpu) = (Sim::now(), Sim::layers().unwrap(), Sim::usage().cpu);
    body();
    let layers = Sim::layers().unwrap().since(&before);
    assert_eq!(layers.total(), Sim::now() - start);
    (layers, Sim::usage().cpu - cpu)
}

fn simulate<T: Send + 'static>(
    changes: Changes<'_>,
    body: impl FnOnce(Folder) -> T + Send + 'static,
) -> T {
    Simulation::new(machine(changes)).run(|volumes| body(volumes.wal)).result.unwrap()
}

/// The cost of a ring's second write, and the time of the kernel's threads meanwhile.
fn through_ring(ring: RingOptions, then_sync: bool) -> (Layers, Nanos, Nanos) {
    simulate(&[], move |folder| {
        let file = durable_file(&folder, OpenOptions::default().direct(true));
        let mut ring = folder.open_ring(ring).unwrap();
        let mut write = || assert_eq!(ring.write(&file, 0, 0..4096, then_sync).unwrap(), 4096);
        write();
        let (layers, cpu) = cost(write);
        (layers, cpu, folder.load().ring_cpu.unwrap())
    })
}

#[test]
fn a_direct_write_skips_a_call_the_cache_and_the_sync() {
    let (cached, direct) = simulate(&[], |folder| {
        let file = durable_file(&folder, OpenOptions::default());
        let cached = cost(|| {
            file.write_at(0, Source::Slice(&BLOCK)).unwrap();
            file.sync_data().unwrap();
        });
        let file =
            folder.open("file", OpenOptions::default().direct(true).data_sync(true)).unwrap();
        (cached.0, cost(|| file.write_at(0, Source::Slice(&BLOCK)).unwrap()).0)
    });
    for layers in [cached, direct] {
        assert_eq!([layers[Layer::Block], layers[Layer::Device]], [REQUEST, IN_DEVICE]);
        assert_eq!(layers[Layer::Wakeup], INTERRUPT + WAKEUP);
    }
    assert_eq!(
        [cached[Layer::SystemCall], direct[Layer::SystemCall]],
        [SYSTEM_CALL * 2, SYSTEM_CALL]
    );
    assert!(direct[Layer::Filesystem] + SYNC_CALL / 2 < cached[Layer::Filesystem]);
}

#[test]
fn a_linked_sync_pays_for_waking_a_worker_and_being_woken() {
    let ring = RingOptions::new(4096);
    let ((alone, _, idle), (linked, _, worked)) =
        (through_ring(ring, false), through_ring(ring, true));
    assert_eq!(linked[Layer::Wakeup], alone[Layer::Wakeup] + WAKEUP * 2);
    assert_eq!(linked[Layer::Filesystem], alone[Layer::Filesystem] + SYNC_CALL);
    assert!(idle == Nanos::ZERO && worked >= SYNC_CALL);
}

#[test]
fn polling_trades_the_wakeup_or_the_call_for_a_processor() {
    let ring = RingOptions::new(4096);
    let (_, sleeping, _) = through_ring(ring, false);
    let (layers, spinning, _) = through_ring(ring.poll_completions(true), false);
    assert_eq!((layers[Layer::Wakeup], spinning), (Nanos::ZERO, layers.total()));
    assert!(sleeping < WRITE_LATENCY / 5);

    let (layers, own, poller) = through_ring(ring.poll_submissions(true), false);
    assert_eq!(layers[Layer::Device], IN_DEVICE);
    assert!(own < sleeping && poller > WRITE_LATENCY);
}

#[test]
fn the_poller_sleeps_once_it_has_been_idle() {
    let burnt = simulate(&[("kernel.ring_poller_idle", "5ms")], |folder| {
        let file = durable_file(&folder, OpenOptions::default());
        let mut ring = folder.open_ring(RingOptions::new(4096).poll_submissions(true)).unwrap();
        for _ in 0..2 {
            ring.sync_data(&file).unwrap();
            Sim::sleep(Nanos::millis(50));
        }
        folder.load().ring_cpu.unwrap()
    });
    assert_eq!(burnt.0 / Nanos::millis(1).0, 10);
}

fn mapped(folder: &Folder) -> Memory {
    let file = durable_file(folder, OpenOptions::default());
    let memory = file.map_persistent(PersistentOptions::default()).unwrap();
    memory.load(0, &mut [0; 8]);
    memory
}

/// How long it takes to stream `count` pieces and fence them.
fn streaming(socket: &str, offset: usize, size: usize, count: u64) -> Nanos {
    simulate(&[PERSISTENT, &[("wal_device.socket", socket)]].concat(), move |folder| {
        let memory = mapped(&folder);
        let (layers, cpu) = cost(|| {
            (0..count).for_each(|_| memory.stream(offset, Source::Slice(&BLOCK[..size])));
            memory.fence();
        });
        assert_eq!(layers[Layer::Device], cpu);
        cpu
    })
}

#[test]
fn persistent_memory_charges_for_blocks_and_distance() {
    let local = |offset: usize, size| streaming("0", 1024 + offset, size, 1);
    assert_eq!([local(0, 8), local(248, 16)], [local(0, 256), local(0, 512)]);
    assert_eq!(streaming("0", 0, 4096, 4), PAGE_TRANSFER * 4);
    assert_eq!(streaming("1", 0, 4096, 1), (PAGE_TRANSFER + OTHER_SOCKET - SAME_SOCKET) * 2);
}

/// How long `threads` take to stream the first pages of a file, `size` bytes at a time, each
/// starting at a page of its own.
fn streaming_together(changes: Changes<'_>, threads: usize, size: usize) -> Nanos {
    simulate(&[PERSISTENT, changes].concat(), move |folder| {
        let memory = std::sync::Arc::new(mapped(&folder));
        let times = together((0..threads).map(|index| pinned(0, index)), move |number| {
            let offsets = (0..8 * PAGE).step_by(size).cycle().skip(number as usize * 4096 / size);
            timed(|| {
                for offset in offsets.take(256 * PAGE as usize / size) {
                    memory.stream(offset as usize, Source::Slice(&BLOCK[..size]));
                }
                memory.fence();
            })
        });
        times.into_iter().max().unwrap() / 256
    })
}

#[test]
fn a_module_combines_the_lines_of_only_so_many_writers() {
    let near =
        |time, pages: f64| assert_within(time, PAGE_TRANSFER.scaled(0.95 * pages), time / 10);
    near(streaming_together(&[], 1, 64), 1.0);
    near(streaming_together(&[], 2, 256), 2.0);
    // Each of a block's three later lines finds it gone half of the time.
    near(streaming_together(&[], 4, 256), 4.0 * 2.5);
    let interleaved = [("wal_device.members", "4"), ("wal_device.stripe_size", "4KiB")];
    near(streaming_together(&interleaved, 1, 256), 0.25);
}

#[test]
fn a_cached_store_reads_its_line_unless_the_thread_has_just_used_it() {
    let stores = |instruction| {
        simulate(PERSISTENT, move |folder| {
            let options = PersistentOptions::default().instruction(Some(instruction));
            let memory =
                durable_file(&folder, OpenOptions::default()).map_persistent(options).unwrap();
            [(); 2].map(|()| {
                let time = timed(|| memory.store(8192, Source::Slice(&BLOCK[..64])));
                memory.write_back(8192..8256);
                memory.fence();
                Sim::sleep(READ_LATENCY * 2);
                time >= READ_LATENCY
            })
        })
    };
    assert_eq!([LineFlush::Clwb, LineFlush::Clflushopt].map(stores), [[true, false], [true, true]]);
}

/// Which of the first words of the file are 1 after `steps` and a power cut.
fn survivors(torn: Option<u64>, steps: fn(std::sync::Arc<Memory>)) -> Vec<bool> {
    let simulation = Simulation::new(machine(PERSISTENT)).torn(torn.is_some());
    let outcome = simulation.seed(torn.unwrap_or(0)).run(move |at| steps(mapped(&at.wal).into()));
    let after = Simulation::new(machine(PERSISTENT)).disks(outcome.disks).run(|volumes| {
        let mut bytes = [0; 64];
        volumes.wal.open("file", OpenOptions::default()).unwrap().read_at(0, &mut bytes).unwrap();
        bytes
    });
    let whole = |word: &[u8]| (word == [0; 8] || word == [1; 8]).then_some(word[0] == 1).unwrap();
    after.result.unwrap().chunks(8).map(whole).collect()
}

fn elsewhere(body: impl FnOnce() + Send + 'static) {
    Sim::spawn(ThreadSpec::new("other"), body).join();
}

#[test]
fn only_a_threads_own_fence_makes_what_it_sent_durable() {
    const LINE: Source<'_> = Source::Slice(&[1; 64]);
    let kept = |steps| survivors(None, steps) == [true; 8];
    assert!(kept(|memory| {
        memory.stream(0, LINE);
        memory.fence();
    }));
    assert!(!kept(|memory| {
        memory.store(0, LINE);
        memory.fence();
    }));
    assert!(!kept(|memory| {
        memory.stream(0, LINE);
        elsewhere(move || memory.fence());
    }));
    assert!(kept(|memory| {
        memory.store(0, LINE);
        elsewhere(move || {
            memory.write_back(0..8);
            memory.fence();
        });
    }));
    let unfenced = |seed| survivors(Some(seed), |memory| memory.stream(0, LINE));
    assert!((0..20).map(unfenced).any(|words| words.contains(&true) && words.contains(&false)));
}
