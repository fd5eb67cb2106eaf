//! Reading and writing a namespace, from many threads at once.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use flushlab_platform::{PciController, Threads, Work};
use flushlab_sync::{ExclusiveGuard, LwLock};

use crate::buffers::{BUFFER_SIZE, Buffers};
use crate::command::Command;
use crate::controller::Controller;
use crate::identify::Identity;
use crate::queue::QueuePair;
use crate::{DeepQueue, Options, PAGE, QUEUE_LOCK};

/// The blocks of one namespace, addressed in bytes. Offsets and sizes are multiples of the
/// [block size](Self::block_size) and lie within the [size](Self::size), or the call is
/// [`InvalidInput`](ErrorKind::InvalidInput).
///
/// Each call takes a queue pair to itself and spins until the controller is done. An error status
/// fails only its own call. After a time-out the controller is disabled, and every call fails.
///
/// Dropping it [shuts the controller down](Self::shut_down), unless the run has been halted.
pub struct Namespace<P: Threads> {
    pub(crate) controller: Controller,
    admin: LwLock<P, Admin>,
    identity: Identity,
    pub(crate) number: u32,
    lanes: Box<[LwLock<P, Lane>]>,
    /// The most bytes in one command, and in the commands that are sent together.
    command_size: usize,
    batch_size: usize,
}

struct Admin {
    queue: QueuePair,
    /// The I/O queue pairs that exist, and the most that may.
    created: u16,
    granted: u16,
    is_shut_down: bool,
}

/// An I/O queue pair that threads take in turn, with one buffer.
struct Lane {
    queue: QueuePair,
    buffer: Buffers,
}

/// What holds once a write has completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Durability {
    /// It may be in a volatile cache until the next [`flush`](Namespace::flush).
    Cached,
    /// It is on the medium (force unit access). That says nothing about other writes.
    Forced,
}

impl<P: Threads> Namespace<P> {
    /// Resets the controller and makes its queues. It changes no block.
    pub fn open(pci: Box<dyn PciController>, options: &Options) -> io::Result<Self> {
        let controller = Controller::reset::<P>(pci, options.timeout)?;
        let mut admin = QueuePair::new(&controller, 0, controller.depth)?;
        let (submissions, completions) = admin.addresses();
        controller.enable::<P>(submissions, completions)?;

        let identity = Identity::ask::<P>(&controller, &mut admin, options.namespace)?;
        if controller.pci.kernel_drives(&identity.serial_number)? {
            let cause = format!(
                "the kernel is using the drive with serial number {:?} through another controller",
                identity.serial_number
            );
            return Err(io::Error::new(ErrorKind::ResourceBusy, cause));
        }

        let wanted = options.queues.max(1).saturating_add(options.deep_queues);
        let granted = admin.execute::<P>(&controller, &[Command::request_queues(wanted)])?;
        let granted = (wanted - 1).min(granted as u16).min((granted >> 16) as u16) + 1;
        let count = granted.min(options.queues.max(1));
        let lane = |id| -> io::Result<_> {
            let queue = admin.create::<P>(&controller, id, controller.depth)?;
            Ok(Lane { queue, buffer: Buffers::new(&controller, 1, BUFFER_SIZE)? })
        };
        let lanes = (1..=count).map(lane).map(|lane| Ok(LwLock::new(QUEUE_LOCK, lane?)));
        let lanes = lanes.collect::<io::Result<_>>()?;

        let command_size = identity.largest_transfer.unwrap_or(BUFFER_SIZE).min(BUFFER_SIZE);
        let batch_size = BUFFER_SIZE.min(command_size * usize::from(controller.depth - 1));
        Ok(Self {
            controller,
            admin: LwLock::new(
                QUEUE_LOCK,
                Admin { queue: admin, created: count, granted, is_shut_down: false },
            ),
            identity,
            number: options.namespace,
            lanes,
            command_size,
            batch_size,
        })
    }

    /// Makes a queue pair for one thread, which keeps up to `depth` reads or writes of `block_size`
    /// in flight. What the controller does not allow is [`Unsupported`](ErrorKind::Unsupported).
    pub fn open_queue(
        self: &Arc<Self>,
        depth: usize,
        block_size: usize,
        durability: Durability,
    ) -> io::Result<DeepQueue<P>> {
        self.check(0, block_size as u64)?;
        let mut admin = self.admin.exclusive();
        let refusal = if depth >= self.controller.most_entries {
            format!("queues {} commands at most; lower the depth", self.controller.most_entries - 1)
        } else if block_size > self.command_size {
            format!("takes {} bytes in a command here; use smaller blocks", self.command_size)
        } else if admin.created == admin.granted {
            let spare = usize::from(admin.granted) - self.lanes.len();
            format!(
                "has granted only {spare} queue pairs for threads of their own; use fewer threads"
            )
        } else {
            let id = admin.created + 1;
            let queue = admin.queue.create::<P>(&self.controller, id, depth as u16 + 1)?;
            admin.created = id;
            return DeepQueue::new(Arc::clone(self), queue, (depth, block_size), durability);
        };
        Err(io::Error::new(ErrorKind::Unsupported, format!("the NVMe controller {refusal}")))
    }

    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.identity.blocks.saturating_mul(self.block_size() as u64)
    }

    /// The size of a block in bytes: a power of two from 512 to 4,096.
    pub fn block_size(&self) -> usize {
        self.identity.block_size
    }

    /// The unit in which to write: a power of two, and at least a block. The drive may have to read
    /// before it can write less, and may promise nothing about more that a power cut interrupts.
    pub fn physical_block_size(&self) -> usize {
        self.identity.physical_block_size
    }

    /// Whether a completed write can still be lost, until a [`flush`](Self::flush).
    pub fn has_volatile_cache(&self) -> bool {
        self.identity.volatile_cache
    }

    /// Writes `size` bytes at `offset`. `fill` produces them piece by piece, given how far into
    /// the write each piece lies. Pieces are whole blocks.
    pub fn write(
        &self,
        offset: u64,
        size: usize,
        durability: Durability,
        mut fill: impl FnMut(usize, &mut [u8]),
    ) -> io::Result<()> {
        self.check(offset, size as u64)?;
        let mut lane = self.lane()?;
        let mut page = [0; PAGE];
        let forced = durability == Durability::Forced;
        for batch in pieces(size, self.batch_size) {
            for piece in pieces(batch.len(), PAGE) {
                fill(batch.start + piece.start, &mut page[..piece.len()]);
                lane.buffer.bytes().store(piece.start, &page[..piece.len()]);
            }
            P::charge(Work::Copy(batch.len()));
            self.transfer(&mut lane, offset + batch.start as u64, batch.len(), |blocks, pages| {
                Command::write(self.number, blocks, pages, forced)
            })?;
        }
        Ok(())
    }

    /// Fills `buffer` from `offset`.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.check(offset, buffer.len() as u64)?;
        let mut lane = self.lane()?;
        for batch in pieces(buffer.len(), self.batch_size) {
            self.transfer(&mut lane, offset + batch.start as u64, batch.len(), |blocks, pages| {
                Command::read(self.number, blocks, pages)
            })?;
            P::charge(Work::Copy(batch.len()));
            lane.buffer.bytes().load(0, &mut buffer[batch]);
        }
        Ok(())
    }

    /// Makes every completed write durable, whoever made it. Without a volatile cache they are
    /// already, and no command is sent.
    pub fn flush(&self) -> io::Result<()> {
        if !self.identity.volatile_cache {
            return self.controller.check();
        }
        self.lane()?.queue.execute::<P>(&self.controller, &[Command::flush(self.number)]).map(drop)
    }

    /// Says that a range is no longer needed, if the controller takes such hints. What it then
    /// reads as is unknown.
    pub fn deallocate(&self, offset: u64, size: u32) -> io::Result<()> {
        self.check(offset, size.into())?;
        if !self.identity.can_deallocate || size == 0 {
            return Ok(());
        }
        let (blocks, mut range) = (self.blocks(offset, size as usize), [0; 16]);
        range[4..8].copy_from_slice(&((blocks.end - blocks.start) as u32).to_le_bytes());
        range[8..].copy_from_slice(&blocks.start.to_le_bytes());
        let mut lane = self.lane()?;
        lane.buffer.bytes().store(0, &range);
        let command = Command::deallocate(self.number, lane.buffer.pages(0, 0..range.len())[0]);
        lane.queue.execute::<P>(&self.controller, &[command]).map(drop)
    }

    /// Deletes the queues and tells the controller that the power may go, which flushes its cache.
    /// Without that notice a drive counts an unsafe shutdown, and may have to rebuild its tables.
    pub fn shut_down(self) -> io::Result<()> {
        self.send_shutdown()
    }

    fn send_shutdown(&self) -> io::Result<()> {
        let mut admin = self.admin.exclusive();
        if std::mem::replace(&mut admin.is_shut_down, true) {
            return Ok(());
        }
        let mut commands = (1..=admin.created).flat_map(|id| {
            [Command::delete_submission_queue(id), Command::delete_completion_queue(id)]
        });
        let deleted = commands.try_for_each(|command| {
            admin.queue.execute::<P>(&self.controller, &[command]).map(drop)
        });
        // A controller that has only refused to delete a queue still gets the notice.
        self.controller.check()?;
        self.controller.shut_down::<P>(self.identity.shutdown_limit).and(deleted)
    }

    /// The first free lane, so that a lone writer keeps to one warm buffer. It is checked before
    /// that buffer is touched, which a command that timed out may still be using.
    fn lane(&self) -> io::Result<ExclusiveGuard<'_, P, Lane>> {
        let any = || self.lanes[P::random() as usize % self.lanes.len()].exclusive();
        let lane = self.lanes.iter().find_map(LwLock::try_exclusive).unwrap_or_else(any);
        lane.queue.check_idle(&self.controller)?;
        Ok(lane)
    }

    /// Moves the first `size` bytes of the lane's buffer, in as few commands as will take them.
    fn transfer(
        &self,
        lane: &mut Lane,
        offset: u64,
        size: usize,
        command: impl Fn(Range<u64>, [u64; 2]) -> Command,
    ) -> io::Result<()> {
        let command = |part: Range<usize>| {
            command(self.blocks(offset + part.start as u64, part.len()), lane.buffer.pages(0, part))
        };
        let commands: Vec<_> = pieces(size, self.command_size).map(command).collect();
        lane.queue.execute::<P>(&self.controller, &commands).map(drop)
    }

    pub(crate) fn checked_blocks(&self, offset: u64, size: usize) -> io::Result<Range<u64>> {
        self.check(offset, size as u64).map(|()| self.blocks(offset, size))
    }

    fn blocks(&self, offset: u64, size: usize) -> Range<u64> {
        let block = self.block_size() as u64;
        offset / block..(offset + size as u64) / block
    }

    fn check(&self, offset: u64, size: u64) -> io::Result<()> {
        let (block, limit) = (self.block_size(), self.size());
        let fits = offset.checked_add(size).is_some_and(|end| end <= limit);
        if fits && (offset | size).is_multiple_of(block as u64) {
            return Ok(());
        }
        let cause = format!(
            "{size} bytes at {offset} are not whole blocks of {block} within the namespace's {limit}"
        );
        Err(io::Error::new(ErrorKind::InvalidInput, cause))
    }
}

impl<P: Threads> Drop for Namespace<P> {
    fn drop(&mut self) {
        if !P::is_halted() {
            // What was flushed is durable either way. `shut_down` reports the error.
            drop(self.send_shutdown());
        }
    }
}

/// Splits `0..size` into ranges of at most `step`.
fn pieces(size: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..size).step_by(step).map(move |start| start..size.min(start + step))
}
