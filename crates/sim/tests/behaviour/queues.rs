//! What holds reads at depth back: the latency, the processor, or the drives.

use flushlab_platform::{Directory, File, Nanos, OpenOptions, QueueOptions, Request};

use crate::bench::*;

const PIN: Nanos = Nanos(100);
const RING_REQUEST: Nanos = Nanos(300);
const DIRECT_CALL: Nanos = Nanos::micros(1);
const COMMAND: Nanos = Nanos(250);
const COSTS: Changes<'_> = &[
    ("kernel.pin_buffer", "100ns"),
    ("kernel.ring_request", "300ns"),
    ("filesystem.direct_call", "1us"),
    ("nvme.command", "150ns"),
    ("nvme.register_write", "100ns"),
    ("DEVICE.parallelism", "1024"),
];
const BLOCKS: u64 = 1024;

fn options(depth: usize) -> QueueOptions {
    QueueOptions::new(depth, PAGE as usize)
}

fn direct_file(folder: &Folder) -> OpenFile {
    drop(preloaded(folder, BLOCKS));
    folder.open("loaded", OpenOptions::default().direct(true)).unwrap()
}

/// The time for each read once the queue is full, if every completed one is replaced at once.
fn time_per_read(changes: Changes<'_>, options: QueueOptions) -> Nanos {
    run(&[COSTS, changes].concat(), move |volumes| {
        let mut queue = direct_file(&volumes.wal).open_queue(options).unwrap();
        let mut idle = Vec::from_iter(0..options.depth);
        let mut read_all = || {
            for block in 0..BLOCKS {
                queue.push(idle.pop().unwrap(), Request::Read(block * PAGE)).unwrap();
                queue.submit(usize::from(idle.is_empty()), &mut idle).unwrap();
            }
        };
        read_all();
        timed(read_all) / BLOCKS
    })
}

#[test]
fn a_direct_read_goes_to_the_device_every_time() {
    let outcome = simulation(COSTS).run(|volumes| {
        let file = direct_file(&volumes.wal);
        [(); 2].map(|()| timed(|| file.read_at(0, &mut [0; PAGE as usize]).unwrap()))
    });
    let kernel = SYSTEM_CALL + DIRECT_CALL + PIN + REQUEST;
    assert_eq!(outcome.result.unwrap(), [kernel + PAGE_TRANSFER + READ_LATENCY + COMPLETION; 2]);
    assert_eq!(outcome.statistics.wal_device.bytes_read, 2 * PAGE);
}

#[test]
fn depth_hides_the_latency_until_the_processor_is_the_limit() {
    let submitting = SYSTEM_CALL + RING_REQUEST + DIRECT_CALL + PIN + REQUEST;
    let alone = submitting + PAGE_TRANSFER + READ_LATENCY + COMPLETION;
    assert_eq!(time_per_read(&[], options(1)), alone);
    assert_within(time_per_read(&[], options(4)), alone / 4 - INTERRUPT, INTERRUPT * 4);
    assert_within(time_per_read(&[], options(64)), submitting + INTERRUPT - Nanos(5), Nanos(10));
}

#[test]
fn each_option_takes_its_own_layer_off_the_processor() {
    let fast = [("DEVICE.read_bandwidth", "1TiB")];
    let mut options = options(256);
    let mut last = time_per_read(&fast, options);
    type Step = fn(&mut QueueOptions);
    let steps: [(Step, Nanos); 3] = [
        (|options| options.register_buffers = true, PIN),
        (|options| options.poll_completions = true, INTERRUPT),
        (|options| options.passthrough = true, DIRECT_CALL + REQUEST - COMMAND),
    ];
    for (step, saving) in steps {
        step(&mut options);
        let time = time_per_read(&fast, options);
        assert_within(last - time, saving - Nanos(5), Nanos(10));
        last = time;
    }
}

#[test]
fn completions_that_arrive_together_share_an_interrupt() {
    let mut passthrough = options(256);
    passthrough.passthrough = true;
    // The reads are sent and complete 850 ns apart at the least, so that often two share one.
    let time = time_per_read(&[("DEVICE.read_bandwidth", "1TiB")], passthrough);
    let submitting = SYSTEM_CALL + RING_REQUEST + PIN + COMMAND;
    assert!(submitting < time && time < submitting + INTERRUPT - Nanos(50), "{time}");
}

#[test]
fn striping_multiplies_what_the_channels_allow() {
    let over = |members| {
        let striped = [
            ("DEVICE.parallelism", "1"),
            ("DEVICE.stripe_size", "4KiB"),
            ("DEVICE.members", members),
        ];
        time_per_read(&striped, options(32))
    };
    let one = PAGE_TRANSFER + READ_LATENCY;
    assert_within(over("1"), one - Nanos(50), Nanos(100));
    assert_within(over("4"), one / 4 - Nanos(50), Nanos(100));
}

#[test]
fn a_queued_write_survives_only_if_something_made_it_durable() {
    let cache = [("DEVICE.volatile_cache", "on"), ("DEVICE.fua", "on")];
    let survives = |data_sync, passthrough, requests: &'static [Request]| {
        let outcome = simulation(&cache).run(move |volumes| {
            drop(preloaded(&volumes.wal, 2));
            let how = OpenOptions::default().direct(true).data_sync(data_sync);
            let mut options = options(1);
            options.passthrough = passthrough;
            let mut queue = volumes.wal.open("loaded", how).unwrap().open_queue(options).unwrap();
            queue.store(0, &[2; PAGE as usize]);
            for &request in requests {
                queue.push(0, request).unwrap();
                queue.submit(1, &mut Vec::new()).unwrap();
            }
        });
        let flushes = outcome.statistics.wal_device.flushes;
        let after = simulation(&cache).disks(outcome.disks).run(|volumes| {
            let (file, mut byte) = (volumes.wal.open("loaded", OpenOptions::default()), [0]);
            file.unwrap().read_at(0, &mut byte).unwrap();
            byte == [2]
        });
        (after.result.unwrap(), flushes)
    };
    assert_eq!(survives(false, false, &[Request::WriteAndSync(0)]), (true, 1));
    for passthrough in [false, true] {
        assert_eq!(survives(false, passthrough, &[Request::Write(0)]), (false, 0));
        assert_eq!(survives(true, passthrough, &[Request::Write(0)]), (true, 0));
        assert_eq!(
            survives(false, passthrough, &[Request::Write(0), Request::SyncData]),
            (true, 1)
        );
    }
}
