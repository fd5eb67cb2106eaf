//! The kernel's threads: each device's flusher, the one that commits unasked, and the machine's kswapd.
//!
//! A thread exists once it has had work, and has a timer only while there is more. So an idle
//! machine has nothing scheduled, and a deadlock above it still shows as one.

use flushlab_platform::Nanos;

use crate::{Host, State, Storage, WaiterId};

/// One of the kernel's threads, for [`Storage::serve`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelThread(pub(crate) Role);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// For a device.
    Periodic(usize, Job),
    /// By its number.
    RingWorker(usize),
    RingPoller,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Job {
    Flush,
    Commit,
    /// kswapd, which is kept with the first device's threads.
    Reclaim,
}

/// By job.
pub(crate) type Threads = [Thread; 3];

#[derive(Default)]
pub(crate) struct Thread {
    waiter: Option<WaiterId>,
    due: Option<Nanos>,
    pub is_busy: bool,
}

impl<H: Host> Storage<H> {
    /// The whole life of a kernel thread. It ends only by being unwound.
    pub fn serve(&self, KernelThread(role): KernelThread) -> ! {
        match role {
            Role::Periodic(device, job) => self.serve_device(device, job),
            Role::RingWorker(index) => self.serve_as_worker(index),
            Role::RingPoller => self.serve_as_poller(),
        }
    }

    fn serve_device(&self, device: usize, job: Job) -> ! {
        let thread = || std::cell::RefMut::map(self.state(), |state| state.thread(device, job));
        loop {
            H::settle();
            (thread().due, thread().is_busy) = (None, true);
            match job {
                Job::Flush => self.run_flusher(device),
                Job::Commit => self.run_committer(device),
                Job::Reclaim => self.run_kswapd(),
            }
            H::settle();
            let due = thread().due;
            if due.is_none_or(|due| due > H::now()) {
                thread().is_busy = false;
                due.map_or_else(H::block, H::sleep_until);
            }
        }
    }

    /// Makes sure that a job starts by `time`. No other thread runs.
    pub(crate) fn schedule(&self, state: &mut State, device: usize, job: Job, time: Nanos) {
        let socket = state.devices[device].config.socket;
        let thread = state.thread(device, job);
        if thread.due.is_some_and(|due| due <= time) {
            return;
        }
        thread.due = Some(time);
        if !thread.is_busy {
            let spawn = || H::spawn(KernelThread(Role::Periodic(device, job)), socket);
            H::wake_at(*thread.waiter.get_or_insert_with(spawn), time);
        }
    }
}

impl State {
    pub(crate) fn thread(&mut self, device: usize, job: Job) -> &mut Thread {
        &mut self.mounts[device].threads[job as usize]
    }
}
