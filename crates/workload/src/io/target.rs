//! What a job reads or writes: setting it up, and giving each client its way to it.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use flushlab_nvme::Namespace;
use flushlab_platform::{
    Bytes, Directory, File, OpenOptions, PersistentMemory, PersistentOptions, Platform,
};

use super::blocking::Access;
use super::blocks::{self, Offsets};
use super::job::{Api, Durability, Job, Operation};
use super::queued::Queued;
use crate::Client;

const NAME: &str = "blocks";
/// A preloaded file's size is a multiple of this.
const PRELOAD_UNIT: u64 = 8192;
const NOT_DURABLE: &str = "Persistent memory is emulated on a file without DAX, so its writes are NOT \
    DURABLE. The times are those of the same instructions on ordinary memory.";

/// It is shared by all clients.
pub(super) enum Target<P: Platform> {
    /// Each client opens the file in this folder.
    File(P::Directory),
    Mapping(P::Mapping),
    Persistent(P::Persistent),
    Namespace(Arc<Namespace<P>>),
}

enum Way<'a, P: Platform> {
    Blocking(Access<'a, P>),
    Queued(Queued<P>),
}

impl<P: Platform> Target<P> {
    /// Puts `size` bytes in place, durably.
    pub(super) fn create(
        job: &Job,
        folder: &P::Directory,
        size: u64,
        clients: usize,
    ) -> io::Result<Self> {
        if job.api == Api::UserspaceNvme {
            let namespace = Self::open_namespace(job, folder, clients)?;
            // A drive answers for blocks that were never written without reading its medium.
            if job.operation == Operation::Read {
                let fill = |offset, piece: &mut [u8]| blocks::fill(offset as u64, piece);
                namespace.write(0, size as usize, flushlab_nvme::Durability::Cached, fill)?;
                namespace.flush()?;
            }
            return Ok(Self::Namespace(namespace));
        }
        folder.preload(NAME, size.next_multiple_of(PRELOAD_UNIT), Arc::new(blocks::fill))?;
        let file = folder.open(NAME, OpenOptions::default())?;
        if job.cached && job.uses_page_cache() {
            file.warm_cache()?;
        }
        Ok(match job.api {
            Api::Mmap if file.map_persistent(PersistentOptions::default()).is_ok() => {
                let reason =
                    "with DAX, a mapping is the persistent memory itself; use the API `pmem`";
                return Err(unsupported(reason.to_owned()));
            }
            Api::Mmap => Self::Mapping(file.map(job.map_options())?),
            Api::Pmem => Self::Persistent(file.map_persistent(job.persistent_options())?),
            _ => Self::File(folder.clone()),
        })
    }

    /// Tries the job on one block, and returns its warnings.
    pub(super) fn probe(
        job: &Job,
        folder: &P::Directory,
        clients: usize,
    ) -> io::Result<Vec<String>> {
        if job.api == Api::UserspaceNvme {
            let namespace = Self::open_namespace(job, folder, clients)?;
            // Only the first queue gets its full depth, which takes memory.
            for depth in (0..clients).map(|client| if client == 0 { job.depth } else { 1 }) {
                namespace.open_queue(depth, job.block(), flushlab_nvme::Durability::Cached)?;
            }
            return Ok(Vec::new());
        }
        if job.is_direct() {
            require_whole_blocks(job, folder.direct_alignment()?)?;
        }
        let target = Self::create(job, folder, job.block_size.0, 1)?;
        match target.open(job)? {
            Way::Blocking(access) => access.try_once(job)?,
            Way::Queued(queued) => queued.try_once(job)?,
        }
        let is_emulated = matches!(&target, Self::Persistent(memory) if !memory.is_durable());
        Ok(Vec::from_iter(is_emulated.then(|| NOT_DURABLE.to_owned())))
    }

    pub(super) fn run(
        &self,
        job: &Job,
        offsets: Offsets,
        client: &mut Client<P>,
    ) -> io::Result<()> {
        match self.open(job)? {
            Way::Blocking(access) => access.run(job, offsets, client),
            Way::Queued(queued) => queued.run(job, offsets, client),
        }
    }

    fn open(&self, job: &Job) -> io::Result<Way<'_, P>> {
        Ok(match self {
            Self::Mapping(mapping) => Way::Blocking(Access::Mapping(mapping)),
            Self::Persistent(memory) => Way::Blocking(Access::Persistent(memory)),
            Self::File(folder) => {
                let file = folder.open(NAME, job.open_options())?;
                if job.api == Api::Psync {
                    return Ok(Way::Blocking(Access::Calls(file)));
                }
                let queue = file.open_queue(job.queue_options())?;
                Way::Queued(Queued::new(
                    job,
                    queue,
                    (job.iopoll && !job.passthrough).then_some(file),
                ))
            }
            Self::Namespace(namespace) => {
                let durability = match job.durability() {
                    Durability::WriteThrough => flushlab_nvme::Durability::Forced,
                    _ => flushlab_nvme::Durability::Cached,
                };
                let queue = namespace.open_queue(job.depth, job.block(), durability)?;
                Way::Queued(Queued::new(job, Box::new(queue), None))
            }
        })
    }

    fn open_namespace(
        job: &Job,
        folder: &P::Directory,
        clients: usize,
    ) -> io::Result<Arc<Namespace<P>>> {
        let mut options = flushlab_nvme::Options::default();
        options.queues = 1;
        options.deep_queues = clients as u16;
        let namespace = Namespace::<P>::open(folder.controller(job.address()?)?, &options)?;
        require_whole_blocks(job, namespace.block_size())?;
        if job.size.0 > namespace.size() {
            let size = Bytes(namespace.size());
            return Err(unsupported(format!(
                "the namespace has only {size}; lower workload.io.size"
            )));
        }
        Ok(Arc::new(namespace))
    }
}

fn require_whole_blocks(job: &Job, unit: usize) -> io::Result<()> {
    if job.block().is_multiple_of(unit) {
        return Ok(());
    }
    Err(unsupported(format!(
        "the device takes only whole blocks of {unit} bytes; change workload.io.block_size"
    )))
}

fn unsupported(reason: String) -> io::Error {
    io::Error::new(ErrorKind::Unsupported, reason)
}
