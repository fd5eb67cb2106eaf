//! The commands of the admin queue. They come before or after any measurement, and take no time.

use flushlab_platform::Nanos;

use super::NAMESPACE;
use super::queues::{Command, Completions, Outcome, Ring, Status, Submissions};
use super::registers::Controller;
use crate::pages::PAGE;

const NUMBER_OF_QUEUES: u8 = 7;

pub(super) fn execute(controller: &mut Controller, command: &Command, now: Nanos) -> Outcome {
    let result = match command.opcode() {
        0x00 => delete_submissions(controller, command),
        0x01 => create_submissions(controller, command),
        0x04 => delete_completions(controller, command),
        0x05 => create_completions(controller, command),
        0x06 => identify(controller, command),
        0x09 if command.0[10] as u8 == NUMBER_OF_QUEUES => {
            let last = controller.config.queue_pairs - 1;
            Ok(last << 16 | last)
        }
        0x09 => Err(Status::INVALID_FIELD),
        _ => Err(Status::INVALID_OPCODE),
    };
    Outcome { done: now, result }
}

fn create_completions(controller: &mut Controller, command: &Command) -> Result<u32, Status> {
    let (id, ring) = new_queue(controller, command)?;
    if controller.completions.contains_key(&id) {
        return Err(Status::INVALID_QUEUE_ID);
    }
    controller.completions.insert(id, Completions::new(ring));
    Ok(0)
}

fn create_submissions(controller: &mut Controller, command: &Command) -> Result<u32, Status> {
    let ((id, ring), completes_into) =
        (new_queue(controller, command)?, (command.0[11] >> 16) as u16);
    if controller.submissions.contains_key(&id) {
        return Err(Status::INVALID_QUEUE_ID);
    }
    if completes_into == 0 || !controller.completions.contains_key(&completes_into) {
        return Err(Status::INVALID_COMPLETION_QUEUE);
    }
    controller.submissions.insert(id, Submissions { ring, completes_into });
    Ok(0)
}

fn delete_submissions(controller: &mut Controller, command: &Command) -> Result<u32, Status> {
    let id = command.0[10] as u16;
    let is_deleted = id != 0 && controller.submissions.remove(&id).is_some();
    if is_deleted { Ok(0) } else { Err(Status::INVALID_QUEUE_ID) }
}

fn delete_completions(controller: &mut Controller, command: &Command) -> Result<u32, Status> {
    let id = command.0[10] as u16;
    if controller.submissions.values().any(|queue| queue.completes_into == id) {
        return Err(Status::INVALID_QUEUE_DELETION);
    }
    controller.completions.remove(&id).map(|_| 0).ok_or(Status::INVALID_QUEUE_ID)
}

fn new_queue(controller: &Controller, command: &Command) -> Result<(u16, Ring), Status> {
    let (id, entries, [address, _]) =
        (command.0[10] as u16, (command.0[10] >> 16) + 1, command.pages());
    if !(1..=controller.config.queue_pairs).contains(&id.into()) {
        Err(Status::INVALID_QUEUE_ID)
    } else if !(2..=controller.config.queue_entries).contains(&entries) {
        Err(Status::INVALID_QUEUE_SIZE)
    } else if command.0[11] & 1 == 0 {
        Err(Status::INVALID_FIELD)
    } else if !address.is_multiple_of(PAGE as u64) {
        Err(Status::INVALID_OFFSET)
    } else {
        Ok((id, Ring::new(address, entries)))
    }
}

fn identify(controller: &Controller, command: &Command) -> Result<u32, Status> {
    let mut page = [0; PAGE];
    let mut put =
        |offset: usize, bytes: &[u8]| page[offset..][..bytes.len()].copy_from_slice(bytes);
    match command.0[10] as u8 {
        0 if command.namespace() == NAMESPACE => {
            // Its size and its capacity, and the one format.
            put(0, [controller.blocks.to_le_bytes(); 2].as_flattened());
            put(130, &[controller.config.block_size.0.ilog2() as u8]);
            // It states its atomic size, and prefers the whole pages that the device keeps.
            let page_blocks = PAGE as u64 / controller.config.block_size.0;
            put(24, &[1 << 1 | 1 << 4]);
            put(36, &(controller.atomic_blocks as u16 - 1).to_le_bytes());
            put(64, [(page_blocks as u16 - 1).to_le_bytes(); 2].as_flattened());
        }
        0 => return Err(Status::INVALID_NAMESPACE),
        1 => {
            put(4, b"simulated           ");
            put(77, &[controller.transfer_bits as u8]);
            // The entries' sizes, the number of namespaces, and that it can deallocate.
            put(512, &[0x66, 0x44]);
            put(516, &NAMESPACE.to_le_bytes());
            put(520, &[4]);
            put(525, &[controller.volatile_cache.into()]);
        }
        _ => return Err(Status::INVALID_FIELD),
    }
    controller.memory.scatter(command.pages(), &page).map(|()| 0)
}
