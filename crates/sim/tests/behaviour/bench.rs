//! A machine of round constants, which the defaults don't reach, and ways to run things on it.

use std::sync::Arc;

use flushlab_platform::{
    Directory, File, Join, Nanos, OpenOptions, Placement, Platform, Source, ThreadSpec, Threads,
};
use flushlab_settings::Settings;
use flushlab_sim::{Machine, Sim, Simulation};

pub(crate) type Folder = <Sim as Platform>::Directory;
pub(crate) type OpenFile = <Sim as Platform>::File;
pub(crate) type Volumes = flushlab_platform::Volumes<Folder>;
pub(crate) type Word = <Sim as Threads>::Atomic;
pub(crate) type Signal = <Sim as Threads>::Semaphore;
pub(crate) type Handle<T> = <Sim as Threads>::Join<T>;
/// Keys under `hardware.`, with their values.
pub(crate) type Changes<'a> = &'a [(&'a str, &'a str)];

pub(crate) const PAGE: u64 = 4096;

pub(crate) const XFS: (&str, &str) = ("filesystem.kind", "xfs");
pub(crate) const BTRFS: (&str, &str) = ("filesystem.kind", "btrfs");
pub(crate) const ZFS: (&str, &str) = ("filesystem.kind", "zfs");
/// Each filesystem, and each way to mount ext4.
pub(crate) const FILESYSTEMS: [(&str, &str); 7] = [
    ("filesystem.kind", "ext4"),
    ("filesystem.dioread_nolock", "off"),
    ("filesystem.delayed_allocation", "off"),
    ("filesystem.journal", "off"),
    XFS,
    BTRFS,
    ZFS,
];

pub(crate) const ATOMIC: Nanos = Nanos(5);
pub(crate) const PAUSE: Nanos = Nanos(40);
pub(crate) const SAME_SOCKET: Nanos = Nanos(50);
pub(crate) const OTHER_SOCKET: Nanos = Nanos(130);
pub(crate) const EXTRA_HOP: Nanos = Nanos(60);
pub(crate) const LOCAL_MEMORY: Nanos = Nanos(80);
pub(crate) const REMOTE_MEMORY: Nanos = Nanos(140);
pub(crate) const WAKEUP_CALL: Nanos = Nanos::micros(1);
pub(crate) const WAKEUP_LATENCY: Nanos = Nanos::micros(3);
pub(crate) const SWITCH: Nanos = Nanos::micros(2);
pub(crate) const SLICE: Nanos = Nanos::millis(1);
pub(crate) const SHOOTDOWN: Nanos = Nanos(2_500);
pub(crate) const INTERRUPT: Nanos = Nanos(900);
pub(crate) const SYSTEM_CALL: Nanos = Nanos(200);
pub(crate) const PROTECT_FAULT: Nanos = Nanos::micros(3);
pub(crate) const READ_FAULT: Nanos = Nanos(700);
pub(crate) const TABLE_ENTRY: Nanos = Nanos(30);
pub(crate) const WRITEBACK_PAGE: Nanos = Nanos(800);
pub(crate) const REQUEST: Nanos = Nanos::micros(3);
pub(crate) const SYNC_CALL: Nanos = Nanos::micros(4);
pub(crate) const JOURNAL_COMMIT: Nanos = Nanos::micros(20);
pub(crate) const READ_LATENCY: Nanos = Nanos::micros(50);
pub(crate) const WRITE_LATENCY: Nanos = Nanos::micros(100);
pub(crate) const FLUSH_LATENCY: Nanos = Nanos::micros(500);

/// The parts of a write-protect fault with and without the page lock, and a first store's extra.
pub(crate) const FAULT_LOCKED: Nanos = Nanos(1_800);
pub(crate) const FAULT_UNLOCKED: Nanos = Nanos(1_200);
pub(crate) const FIRST_STORE: Nanos = Nanos(600);
/// One page on a device's link.
pub(crate) const PAGE_TRANSFER: Nanos = Nanos::micros(1);
/// From a wake-up within a socket until the thread runs on an idle processor.
pub(crate) const WAKEUP: Nanos = Nanos(SAME_SOCKET.0 + WAKEUP_LATENCY.0 + SWITCH.0);
/// From the end of a request until its sender runs, on the device's socket.
pub(crate) const COMPLETION: Nanos = Nanos(2 * SAME_SOCKET.0 + INTERRUPT.0 + WAKEUP.0);

const TIMES: &[(&str, Nanos)] = &[
    ("cpu.atomic", ATOMIC),
    ("cpu.pause", PAUSE),
    ("cpu.line_same_socket", SAME_SOCKET),
    ("cpu.line_other_socket", OTHER_SOCKET),
    ("cpu.extra_hop", EXTRA_HOP),
    ("memory.local_latency", LOCAL_MEMORY),
    ("memory.remote_latency", REMOTE_MEMORY),
    ("kernel.wakeup_call", WAKEUP_CALL),
    ("kernel.wakeup_latency", WAKEUP_LATENCY),
    ("kernel.context_switch", SWITCH),
    ("kernel.time_slice", SLICE),
    ("kernel.tlb_shootdown", SHOOTDOWN),
    ("kernel.interrupt", INTERRUPT),
    ("kernel.system_call", SYSTEM_CALL),
    ("kernel.write_protect_fault", PROTECT_FAULT),
    ("kernel.read_fault", READ_FAULT),
    ("kernel.page_table_entry", TABLE_ENTRY),
    ("kernel.writeback_page", WRITEBACK_PAGE),
    ("kernel.block_request", REQUEST),
    ("filesystem.sync_call", SYNC_CALL),
    ("filesystem.journal_commit", JOURNAL_COMMIT),
    ("DEVICE.read_latency", READ_LATENCY),
    ("DEVICE.write_latency", WRITE_LATENCY),
    ("DEVICE.flush_latency", FLUSH_LATENCY),
];

const OTHERS: Changes<'_> = &[
    ("cpu.sockets", "2"),
    ("cpu.cores_per_socket", "4"),
    ("cpu.threads_per_core", "1"),
    ("cpu.cache_refill", "0"),
    ("cpu.line_occupancy", "1"),
    ("cpu.lines_in_flight", "1000000"),
    ("kernel.timer_slack", "0"),
    ("cpu.copy_bandwidth", "10TiB"),
    ("memory.cache_residency", "1s"),
    ("kernel.page_lock_share", "0.6"),
    ("kernel.first_store_extra", "0.2"),
    ("kernel.cold_copies", "off"),
    ("kernel.index_lock", "0"),
    ("kernel.reclaim_page", "0"),
    ("DEVICE.latency_spread", "0"),
    ("DEVICE.read_bandwidth", "4096000000B"),
    ("DEVICE.write_bandwidth", "4096000000B"),
];

/// The bench machine with `changes`. In a key, `DEVICE` stands for both devices.
pub(crate) fn machine(changes: Changes<'_>) -> Machine {
    let (keys, mut settings) = (Machine::keys(), Settings::default());
    let times = TIMES.iter().map(|&(key, time)| (key, time.to_string()));
    let others = OTHERS.iter().chain(changes).map(|&(key, value)| (key, value.to_owned()));
    for (key, value) in times.chain(others) {
        for device in ["data_device", "wal_device"] {
            let name = format!("hardware.{}", key.replace("DEVICE", device));
            settings.set(&keys, &name, &value).unwrap();
        }
    }
    Machine::read(&settings).unwrap()
}

pub(crate) fn simulation(changes: Changes<'_>) -> Simulation {
    Simulation::new(machine(changes))
}

/// Runs `main`, which starts on the first processor of socket 0, and must return.
pub(crate) fn run<T: Send + 'static>(
    changes: Changes<'_>,
    main: impl FnOnce(Volumes) -> T + Send + 'static,
) -> T {
    simulation(changes).run(main).result.unwrap()
}

pub(crate) fn pinned(socket: u32, index: usize) -> ThreadSpec {
    ThreadSpec::new("pinned").placed(Placement::Pinned { sockets: vec![socket], index })
}

/// Runs `body` on one processor, and waits for it.
pub(crate) fn on<T: Send + 'static>(
    socket: u32,
    index: usize,
    body: impl FnOnce() -> T + Send + 'static,
) -> T {
    Sim::spawn(pinned(socket, index), body).join()
}

/// Starts all the threads at once, tells each its number, and waits for them.
pub(crate) fn together<T: Send + 'static>(
    specs: impl IntoIterator<Item = ThreadSpec>,
    body: impl Fn(u64) -> T + Clone + Send + 'static,
) -> Vec<T> {
    let start = |(number, spec)| {
        let body = body.clone();
        Sim::spawn(spec, move || body(number))
    };
    let threads: Vec<_> = (0..).zip(specs).map(start).collect();
    threads.into_iter().map(Join::join).collect()
}

pub(crate) fn timed<T>(body: impl FnOnce() -> T) -> Nanos {
    let start = Sim::now();
    body();
    Sim::now() - start
}

/// Sleeps so as to run again at exactly `time`, if the processor is idle then.
pub(crate) fn resume_at(time: Nanos) {
    Sim::sleep(time - WAKEUP - Sim::now());
}

#[track_caller]
pub(crate) fn assert_within(time: Nanos, least: Nanos, slack: Nanos) {
    assert!((least..=least + slack).contains(&time), "{time} is not {least} plus at most {slack}");
}

pub(crate) fn create(folder: &Folder, name: &str) -> OpenFile {
    folder.open(name, OpenOptions::default().create(true)).unwrap()
}

/// A durable, uncached file called `loaded`, in which every byte is 1.
pub(crate) fn preloaded(folder: &Folder, pages: u64) -> OpenFile {
    folder.preload("loaded", pages * PAGE, Arc::new(|_, bytes| bytes.fill(1))).unwrap();
    folder.open("loaded", OpenOptions::default()).unwrap()
}

/// As [`preloaded`], but cached.
pub(crate) fn warm(folder: &Folder, pages: u64) -> OpenFile {
    let file = preloaded(folder, pages);
    file.warm_cache().unwrap();
    file
}

pub(crate) fn write_page(file: &OpenFile, page: u64, byte: u8) {
    file.write_at(page * PAGE, Source::Slice(&[byte; PAGE as usize])).unwrap();
}

/// A write of `pages` to an idle device on the sender's socket, until the sender runs again.
pub(crate) fn device_write(pages: u64) -> Nanos {
    REQUEST + PAGE_TRANSFER * pages + WRITE_LATENCY + COMPLETION
}

/// A sync of one overwritten, unmapped page.
pub(crate) fn plain_sync() -> Nanos {
    SYSTEM_CALL + SYNC_CALL + WRITEBACK_PAGE + device_write(1)
}
