//! The keys that describe an I/O job, and the combinations that make no sense.

use std::io;

use flushlab_platform::{
    LineFlush, MapOptions, OpenOptions, PciAddress, PersistentOptions, QueueOptions,
};
use flushlab_settings::condition::{above, is, on};
use flushlab_settings::{
    Bytes, Condition, Nanos, Section, SettingError, Settings, choice, section,
};

use crate::Clients;

/// The smallest block of any device.
const SECTOR: u64 = 512;
const MOST_IN_FLIGHT: Bytes = Bytes(4 << 30);

fn api<const N: usize>(names: [&str; N]) -> Condition {
    is("workload.io.api", names)
}

fn does(operation: &str) -> Condition {
    is("workload.io.operation", [operation])
}

section! {
    pub(super) struct Job in "workload.io" {
        /// How the blocks are reached: by `pread` and `pwrite`, an io_uring, the user-space NVMe
        /// driver, a shared mapping, or a mapping of persistent memory.
        api: Api = "psync";
        /// Whether blocks are read or written. Writes overwrite blocks that exist.
        operation: Operation = "read";
        /// With `random`, every client draws its blocks from the whole size. With `sequential`, each
        /// goes round its own share of it.
        pattern: Pattern = "random";
        /// The size of each read or write: a multiple of 8 bytes, and for direct I/O of the device's block.
        block_size: Bytes = "4KiB", within "8B" to "64MiB";
        /// The size of the file, or of the part of the namespace that is used.
        size: Bytes = "256MiB", within "8B" to "16TiB";
        /// What follows each write. `sync` is fdatasync, msync, a flush command or a fence, by the
        /// API. `linked-sync` links an fdatasync to the write in an io_uring. `write-through` is
        /// O_DSYNC, or forced unit access for the driver.
        durability: Durability = "sync", when does("write");
        /// The requests that each client keeps in flight.
        depth: usize = "1", within "1" to "4096", when api(["io-uring", "userspace-nvme"]);
        /// How many of them are submitted together, and awaited together.
        batch: usize = "1", within "1" to "4096",
            when api(["io-uring", "userspace-nvme"]) & above(".depth", "1");
        /// Whether the file is opened with O_DIRECT.
        direct: bool = "on", when api(["psync", "io-uring"]);
        /// Whether the file is in the page cache at the start, as far as it fits.
        cached: bool = "on", when api(["mmap"]) | api(["psync", "io-uring"]) & is(".direct", ["off"]);
        /// A client's own computing for each block. It is no part of that block's latency, but delays the
/// others that are in flight.
        think: Nanos = "0", within "0" to "1s";
        /// Whether every byte that is read is checked, which takes time. Otherwise the first eight are.
        verify: bool = "off", when does("read") & (api(["io-uring", "userspace-nvme"]) | on(["native"]));
        /// Whether one kernel thread polls for all clients' submissions. The clients then spin.
        sqpoll: bool = "off", when api(["io-uring"]);
        /// Whether the device is polled for completions. A sync is then a system call of its own.
        iopoll: bool = "off", when api(["io-uring"]);
        /// Whether the buffers are registered with the ring, and so pinned only once.
        registered_buffers: bool = "off", when api(["io-uring"]) & is(".direct", ["on"]);
        /// Whether requests are NVMe commands that skip the filesystem and the block layer. Only the
        /// simulator has them.
        passthrough: bool = "off", when api(["io-uring"]);
        /// What a fault on an uncached page reads, as with madvise: a window around the page, the
        /// page alone, or a window from the page on.
        advice: Advice = "normal", when api(["mmap"]);
        /// What takes the bytes to persistent memory.
        persist: Persist = "non-temporal", when api(["pmem"]) & does("write");
        /// Whether a file without DAX passes for persistent memory. Its writes are then not durable.
        emulate: bool = "off", when api(["pmem"]);
        /// The PCI address of the controller that a native run takes and overwrites, even to read it.
        /// The command line must confirm it with --destroy-nvme.
        nvme_address: String = "none", when api(["userspace-nvme"]) & on(["native"]);
    }
}

choice! {
    pub(super) enum Api {
        Psync = "psync",
        IoUring = "io-uring",
        UserspaceNvme = "userspace-nvme",
        Mmap = "mmap",
        Pmem = "pmem",
    }
}

choice! {
    pub(super) enum Operation {
        Read = "read",
        Write = "write",
    }
}

choice! {
    pub(super) enum Pattern {
        Random = "random",
        Sequential = "sequential",
    }
}

choice! {
    pub(super) enum Durability {
        None = "none",
        Sync = "sync",
        Fsync = "fsync",
        LinkedSync = "linked-sync",
        WriteThrough = "write-through",
    }
}

choice! {
    pub(super) enum Advice {
        Normal = "normal",
        Random = "random",
        Sequential = "sequential",
    }
}

choice! {
    pub(super) enum Persist {
        NonTemporal = "non-temporal",
        Clwb = "clwb",
        Clflushopt = "clflushopt",
    }
}

impl Job {
    pub(super) fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        let refuse =
            |key, cause: String| Err(SettingError::new(format!("workload.io.{key}"), cause));
        let Clients { clients, rate, .. } = Clients::read(settings);
        let (block, depth) = (self.block_size, self.depth());
        let unit = if self.is_direct() { SECTOR } else { 8 };
        let in_flight = block * (clients * depth) as u64;
        if !block.0.is_multiple_of(unit) {
            return refuse("block_size", format!("{block} is not a multiple of {unit} bytes"));
        }
        if self.size < block * clients as u64 {
            let cause =
                format!("{} has no block of {block} for each of {clients} clients", self.size);
            return refuse("size", cause);
        }
        if in_flight > MOST_IN_FLIGHT {
            let cause =
                format!("the clients' buffers take {in_flight}, and the limit is {MOST_IN_FLIGHT}");
            return refuse("block_size", cause);
        }
        if depth > 1 && self.batch > depth {
            return refuse("batch", format!("{} is more than the depth of {depth}", self.batch));
        }
        if depth > 1 && rate > 0.0 {
            return refuse(
                "depth",
                "under workload.rate it must be 1; add clients instead".to_owned(),
            );
        }
        if self.api == Api::IoUring && (self.iopoll || self.passthrough) && !self.direct {
            return refuse("direct", "iopoll and passthrough need it; turn it on".to_owned());
        }
        if let Some(cause) = self.why_not_durable() {
            return refuse("durability", format!("{cause}; use `sync`"));
        }
        self.address().map(drop).or_else(|error| refuse("nvme_address", error.to_string()))
    }

    fn why_not_durable(&self) -> Option<String> {
        let is_ring = self.api == Api::IoUring;
        let is_passthrough = is_ring && self.passthrough;
        let durability = self.durability();
        let is_possible = match durability {
            Durability::None | Durability::Sync => true,
            Durability::Fsync => self.uses_file_calls() && !is_passthrough,
            Durability::LinkedSync => is_ring && !self.iopoll && !is_passthrough,
            Durability::WriteThrough => !matches!(self.api, Api::Mmap | Api::Pmem),
        };
        let way = match self.api {
            Api::IoUring if self.passthrough => "passthrough".to_owned(),
            Api::IoUring => "a polled ring".to_owned(),
            api => format!("`{api}`"),
        };
        (!is_possible).then(|| format!("{way} has no `{durability}`"))
    }

    pub(super) fn block(&self) -> usize {
        self.block_size.0 as usize
    }

    pub(super) fn depth(&self) -> usize {
        if matches!(self.api, Api::IoUring | Api::UserspaceNvme) { self.depth } else { 1 }
    }

    pub(super) fn durability(&self) -> Durability {
        if self.operation == Operation::Write { self.durability } else { Durability::None }
    }

    pub(super) fn is_direct(&self) -> bool {
        self.api == Api::UserspaceNvme || self.uses_file_calls() && self.direct
    }

    pub(super) fn uses_page_cache(&self) -> bool {
        self.api != Api::Pmem && !self.is_direct()
    }

    fn uses_file_calls(&self) -> bool {
        matches!(self.api, Api::Psync | Api::IoUring)
    }

    pub(super) fn address(&self) -> io::Result<Option<PciAddress>> {
        let is_named = !self.nvme_address.trim().eq_ignore_ascii_case("none");
        is_named.then(|| self.nvme_address.parse()).transpose()
    }

    pub(super) fn open_options(&self) -> OpenOptions {
        let is_through = self.durability() == Durability::WriteThrough;
        OpenOptions::default().direct(self.is_direct()).data_sync(is_through)
    }

    pub(super) fn queue_options(&self) -> QueueOptions {
        let mut options = QueueOptions::new(self.depth, self.block());
        options.poll_submissions = self.sqpoll;
        options.poll_completions = self.iopoll;
        options.register_buffers = self.registered_buffers && self.direct;
        options.passthrough = self.passthrough;
        options
    }

    pub(super) fn map_options(&self) -> MapOptions {
        MapOptions::default().advice(match self.advice {
            Advice::Normal => flushlab_platform::Advice::Normal,
            Advice::Random => flushlab_platform::Advice::Random,
            Advice::Sequential => flushlab_platform::Advice::Sequential,
        })
    }

    pub(super) fn persistent_options(&self) -> PersistentOptions {
        let instruction = match self.persist {
            Persist::NonTemporal => None,
            Persist::Clwb => Some(LineFlush::Clwb),
            Persist::Clflushopt => Some(LineFlush::Clflushopt),
        };
        let writes = self.operation == Operation::Write;
        PersistentOptions::default()
            .emulate(self.emulate)
            .instruction(instruction.filter(|_| writes))
    }
}
