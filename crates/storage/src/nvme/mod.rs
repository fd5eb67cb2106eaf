//! The log's device as an NVMe controller, for a driver in user space.
//!
//! It has the real registers, and parses the real queues out of the driver's memory. Each command
//! becomes a request to the [device](crate::device) that files use, so its timing, its volatile
//! cache and its fate in a power cut are theirs. A command takes effect at its doorbell, and its
//! completion is posted once the device is done.
//!
//! A reset takes until the commands in flight are done, and a shutdown until the cache is flushed.
//!
//! Omitted: interrupts, arbitration between queues, aborting commands, and the time to start. The
//! kernel does not lose the device meanwhile: the log's folder goes on working beside the namespace.

mod admin;
mod blocks;
mod memory;
mod queues;
mod registers;

use std::io::{Error, ErrorKind, Result};
use std::sync::Arc;

use flushlab_platform::{Layer, Nanos, SharedBytes};
use flushlab_settings::{Bytes, Condition, SettingError, section};

use crate::config::COSTS;
use crate::inode::InodeId;
use crate::{Host, Storage, StorageConfig};
use registers::{Controller, Request};

/// The one namespace's number.
const NAMESPACE: u32 = 1;
/// Its size, where the device has no stated capacity.
const AMPLE: Bytes = Bytes(1 << 40);
/// The log's device, which is the second unless it is shared.
pub(crate) const DEVICE: usize = 1;

section! {
    /// The log's device as a user-space driver sees it.
    pub struct NvmeConfig in "hardware.nvme" {
        /// The namespace's block size: a power of two.
        block_size: Bytes = COSTS, within "512B" to "4KiB";
        /// The most I/O queue pairs that the controller grants.
        queue_pairs: u32 = "31", within "1" to "1024";
        /// The most entries in a queue.
        queue_entries: u32 = "1024", within "2" to "65536";
        /// The driver's computing for one command, without the copy of its data.
        command: Nanos = COSTS, within "0" to "1ms";
        /// The processor's time to write a register, such as a doorbell. It doesn't await an answer.
        register_write: Nanos = COSTS, within "0" to "1ms";
        /// Reading a register, there and back.
        register_read: Nanos = COSTS, within "0" to "1ms",
            when Condition::Never("registers are read only before and after a run's measurement".into());
    }
}

impl NvmeConfig {
    pub(crate) fn checked(self) -> std::result::Result<Self, SettingError> {
        if self.block_size.0.is_power_of_two() {
            return Ok(self);
        }
        let cause = format!("{} is not a power of two", self.block_size);
        Err(SettingError::new("hardware.nvme.block_size", cause))
    }
}

impl StorageConfig {
    /// Why no user-space driver can have the log's device, and the remedy.
    fn nvme_obstacle(&self) -> Option<String> {
        match &self.wal_device {
            None => Some(
                "the log shares the tables' device, which the kernel is using; give \
                 hardware.wal_device.model a device of its own"
                    .to_owned(),
            ),
            Some(device) if !device.nvme || device.persistent_memory => Some(format!(
                "the log's device, {}, is not an NVMe drive; choose another hardware.wal_device.model",
                device.model
            )),
            Some(_) => None,
        }
    }
}

pub(crate) struct Nvme {
    config: NvmeConfig,
    obstacle: Option<String>,
    /// While a driver has it.
    controller: Option<Controller>,
    /// The namespace's blocks, as a file without a name.
    pub(crate) contents: Option<InodeId>,
}

impl Nvme {
    pub(crate) fn new(config: &StorageConfig) -> Self {
        let obstacle = config.nvme_obstacle();
        Self { config: config.nvme.clone(), obstacle, controller: None, contents: None }
    }

    /// A driver's time to build one command and ring its doorbell.
    pub(crate) fn command_time(&self) -> Nanos {
        self.config.command + self.config.register_write
    }

    fn controller(&mut self) -> &mut Controller {
        self.controller.as_mut().expect("the driver has claimed the controller")
    }
}

impl<H: Host> Storage<H> {
    /// Whether a driver can have the log's device. It takes no time.
    pub fn check_controller(&self) -> Result<()> {
        let obstacle = self.state().nvme.obstacle.clone();
        obstacle.map_or(Ok(()), |obstacle| Err(Error::new(ErrorKind::Unsupported, obstacle)))
    }

    /// Hands the controller to a driver. The calls below are that driver's.
    pub fn claim_controller(&self) -> Result<()> {
        self.check_controller()?;
        self.system_call();
        let state = &mut *self.state();
        if state.nvme.controller.is_some() {
            return Err(Error::new(ErrorKind::ResourceBusy, "the NVMe controller is open already"));
        }
        let contents = *state.nvme.contents.get_or_insert_with(|| state.inodes.create(DEVICE));
        let device = &state.devices[DEVICE].config;
        state.nvme.controller = Some(Controller::new(&state.nvme.config, device, contents));
        Ok(())
    }

    /// Takes it back. No other thread runs.
    pub fn release_controller(&self) {
        self.state().nvme.controller = None;
    }

    /// Lets the controller reach `memory`, and returns its address for it.
    pub fn share_memory(&self, memory: &Arc<SharedBytes>) -> u64 {
        self.system_call();
        self.state().nvme.controller().memory.add(memory)
    }

    /// Reads a register.
    pub fn read_register(&self, offset: usize) -> u32 {
        let cost = self.state().nvme.config.register_read;
        H::run_in(Layer::Block, cost);
        H::settle();
        self.state().nvme.controller().read(offset, H::now())
    }

    /// Writes a register. If it is a doorbell, the controller starts the new commands.
    pub fn write_register(&self, offset: usize, value: u32) {
        let cost = self.state().nvme.config.register_write;
        H::run_in(Layer::Block, cost);
        H::settle();
        let request = self.state().nvme.controller().write(offset, value);
        match request {
            Some(Request::Commands { queue, count }) => self.execute_commands(queue, count),
            Some(Request::Shutdown) => self.shut_controller_down(),
            None => {}
        }
    }

    fn shut_controller_down(&self) {
        let state = &mut *self.state();
        let controller = state.nvme.controller();
        let mut done = H::now();
        if controller.volatile_cache {
            done = state.devices[DEVICE].flush(H::now(), H::uniform());
        }
        controller.shut_down_at = Some(done.max(controller.idle_at));
    }

    fn execute_commands(&self, queue: u16, count: u32) {
        // Only now is it known how many commands the driver has built.
        let cost = self.state().nvme.config.command * u64::from(count);
        H::run_in(Layer::Block, cost);
        H::settle();
        let state = &mut *self.state();
        let (controller, device) = (state.nvme.controller(), &mut state.devices[DEVICE]);
        while let Some(command) = controller.fetch(queue) {
            let outcome = match queue {
                0 => admin::execute(controller, &command, H::now()),
                _ => blocks::execute::<H>(controller, &command, device, &mut state.inodes),
            };
            controller.schedule(queue, &command, outcome);
        }
    }

    /// Spins until `is_done`, which looks at `offset` of shared `memory`. Returns whether that was
    /// so by `deadline`. The turns in which no completion arrives there are skipped.
    pub fn poll_memory(
        &self,
        (memory, offset): (&SharedBytes, usize),
        deadline: Nanos,
        is_done: impl Fn() -> bool,
    ) -> bool {
        let socket = self.state().devices[DEVICE].config.socket;
        H::settle();
        loop {
            let next = self.state().nvme.controller().post(memory, offset, H::now());
            if is_done() || H::now() >= deadline {
                return is_done();
            }
            H::poll_device(next.map_or(deadline, |next| next.min(deadline)), socket);
        }
    }
}
