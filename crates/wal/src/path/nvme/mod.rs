//! The log on a raw NVMe namespace, through a polled driver in user space.
//!
//! No system call, filesystem, block layer, interrupt or wake-up lies between a commit and the
//! device. The price is the processor, which spins for as long as the device takes.

mod label;
mod space;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use flushlab_nvme::{Durability, Namespace};
use flushlab_platform::{Directory, Nanos, PciAddress, Platform, Source};
use flushlab_settings::condition::{is, on};
use flushlab_settings::{Key, Section, SettingError, Settings, section};
use space::Space;

use crate::options::refused;
use crate::path::{IoPath, Medium, Writer};
use crate::{Lsn, PAGE_SIZE, Setup};

section! {
    /// The controller, and how it is driven.
    pub(crate) struct Switches in "wal.nvme" {
        /// The PCI address of the controller that a native run takes, such as 0000:5e:00.0. The
        /// command line must confirm it with --destroy-nvme. A simulated run takes the log's device.
        address: String = "none", when on(["native"]);
        /// The namespace that holds the log.
        namespace: u32 = "1", within "1" to "4294967294";
        /// How many queue pairs to ask for, and so how many sessions can do I/O at once.
        queues: u32 = "8", within "1" to "64";
        /// Whether every write bypasses the volatile cache (force unit access). Otherwise a sync
        /// sends a flush.
        fua: bool = "off", when is("wal.fsync", ["on"]);
        /// How long a command may take before the controller is given up.
        timeout: Nanos = "30s", within "1us" to "1h";
    }
}

impl Switches {
    fn address(&self) -> Result<Option<PciAddress>, SettingError> {
        let is_named = !self.address.trim().eq_ignore_ascii_case("none");
        let address = is_named.then(|| self.address.parse()).transpose();
        address.map_err(|error: io::Error| SettingError::new("wal.nvme.address", error.to_string()))
    }
}

pub(crate) struct UserspaceNvme;

impl IoPath for UserspaceNvme {
    fn name(&self) -> &str {
        "userspace-nvme"
    }

    fn keys(&self) -> Vec<Key> {
        Switches::keys()
    }

    fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        Switches::read(settings).address().map(drop)
    }

    fn probe<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Vec<String>> {
        let address = Switches::read(setup.settings).address().map_err(refused)?;
        setup.directory.check_controller(address).map(|()| Vec::new())
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Medium> {
        let switches = Switches::read(setup.settings);
        let controller = setup.directory.controller(switches.address().map_err(refused)?)?;
        let (owner, mut options) = (controller.owner(), flushlab_nvme::Options::default());
        options.namespace = switches.namespace;
        options.queues = switches.queues as u16;
        options.timeout = switches.timeout;
        let namespace = Namespace::<P>::open(controller, &options)?;
        let space = Arc::new(Space::open(namespace, owner, setup)?);
        let is_forced = switches.fua && setup.config.fsync;
        let durability = if is_forced { Durability::Forced } else { Durability::Cached };
        let granularity = space.namespace.physical_block_size().min(PAGE_SIZE);
        let flushes = space.namespace.has_volatile_cache() && !is_forced;
        let medium = Medium::buffered(Arc::clone(&space), move || {
            Ok(NvmeWriter { space: Arc::clone(&space), durability })
        });
        let medium = medium.granularity(granularity);
        Ok(if flushes { medium.overlapping_syncs() } else { medium })
    }
}

/// Its submissions block, so it never holds a queue pair while its session waits for another.
struct NvmeWriter<P: Platform> {
    space: Arc<Space<P>>,
    durability: Durability,
}

impl<P: Platform> Writer for NvmeWriter<P> {
    fn submit_write(&mut self, at: Lsn, pages: Source<'_>) -> io::Result<()> {
        self.space.write(at, &pages, self.durability)
    }

    fn submit_sync(&mut self, _: Range<Lsn>) -> io::Result<()> {
        if self.durability == Durability::Forced { Ok(()) } else { self.space.namespace.flush() }
    }
}
