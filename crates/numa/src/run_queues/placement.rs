//! Finding a processor for a thread that is new, woken or preempted.
//!
//! A woken thread takes its last processor if that is idle, or else a wholly idle core that shares
//! its last-level cache, or an idle processor among the next few. Failing those it queues where it
//! last ran, even if some other processor is idle: the search is short to keep wake-ups cheap. Once in
//! each time slice a thread gets a full search, which stands for the periodic balancing.
//!
//! A client and its server wake each other just before they sleep, and the woken one is pulled toward
//! its waker. Such pairs come to share a last-level cache, and on a full machine a processor.

use super::core_set::CoreSet;
use super::{Affinity, Domain, RunQueues, TaskId};
use crate::Cpu;

impl RunQueues {
    /// A new thread's first processor: in the least loaded cache of the least loaded socket.
    pub(super) fn first_cpu(&self, mask: u32) -> Cpu {
        let load_of = |socket: u32| {
            let domains = self.domains.iter().filter(|domain| domain.socket == socket);
            domains.map(|domain| domain.load).sum::<u32>()
        };
        let sockets = (0..self.topology.sockets).filter(|socket| mask >> socket & 1 == 1);
        let socket = sockets.min_by_key(|&socket| load_of(socket));
        let domains = self.domains.iter().filter(|domain| Some(domain.socket) == socket);
        let domain = domains.min_by_key(|domain| domain.load).expect("a socket is allowed");
        self.nth_cpu(domain, domain.added)
    }

    /// What a wake-up's short search finds. The `partner` is the processor of a waker that may pull.
    #[inline(always)]
    pub(super) fn idle_for_wakee(&self, mask: u32, last: Cpu, partner: Option<Cpu>) -> Option<Cpu> {
        if let Some(partner) = partner.filter(|partner| partner.l3() != last.l3()) {
            // The balancer would soon undo a move from a core of its own to a shared one.
            let is_as_free = !self.domain(partner).idle_cores.is_empty()
                || self.domain(last).idle_cores.is_empty();
            if let Some(cpu) = self.idle_near(partner).filter(|_| is_as_free) {
                return Some(cpu);
            }
        }
        if self.is_idle(last) {
            return Some(last);
        }
        self.idle_near(last).or_else(|| self.idle_elsewhere(mask, last, partner))
    }

    /// The processor of a waker that is about to sleep, if `task` may be pulled toward it.
    #[inline(always)]
    pub(super) fn partner(&self, task: TaskId, waker: TaskId) -> Option<Cpu> {
        let (task, waker) = (&self.tasks[task.0 as usize], &self.tasks[waker.0 as usize]);
        let Affinity::Sockets(mask) = task.affinity else { return None };
        let processors = self.topology.cores_per_l3 * self.topology.threads_per_core;
        let may_pull = self.config.wake_affine
            && mask >> waker.last_cpu.socket() & 1 == 1
            && !waker.wakees.is_wide(task.wakees, processors);
        may_pull.then_some(waker.last_cpu)
    }

    /// Moves a thread for which no processor is idle to its partner's, unless more threads wait there.
    pub(super) fn stack_on(&mut self, task: TaskId, partner: Cpu) {
        let task = &mut self.tasks[task.0 as usize];
        let [here, there] =
            [partner, task.last_cpu].map(|cpu| &self.cpus[cpu.number() as usize].queue);
        if here.len() <= there.len() {
            task.runtime += here.floor() - there.floor();
            task.last_cpu = partner;
        }
    }

    /// What balancing finds: the nearest core to itself, or else the nearest idle processor.
    pub(super) fn best_idle(&self, mask: u32, last: Cpu) -> Option<Cpu> {
        if self.cores[last.core() as usize].busy == 0 {
            return Some(last);
        }
        (self.nearest(mask, last, |domain| &domain.idle_cores))
            .or_else(|| self.is_idle(last).then_some(last))
            .or_else(|| self.nearest(mask, last, |domain| &domain.open_cores))
    }

    /// The processor of the same cache with the longest queue whose head is not pinned.
    pub(super) fn busiest_near(&self, cpu: Cpu) -> Option<Cpu> {
        let queue = |other: &Cpu| &self.cpus[other.number() as usize].queue;
        let may_move =
            |task: TaskId| matches!(self.tasks[task.0 as usize].affinity, Affinity::Sockets(_));
        let domain = self.domain(cpu);
        (0..domain.cores * self.topology.threads_per_core)
            .map(|index| self.nth_cpu(domain, index))
            .filter(|other| queue(other).next().is_some_and(may_move))
            .max_by_key(|other| queue(other).len())
    }

    /// An idle processor that shares the last-level cache of `cpu`, which is busy.
    fn idle_near(&self, cpu: Cpu) -> Option<Cpu> {
        let (domain, threads_per_core) = (self.domain(cpu), self.topology.threads_per_core);
        if domain.open_cores.is_empty() {
            return None;
        }
        // Only a kernel with SMT keeps track of wholly idle cores.
        if threads_per_core > 1 && !domain.idle_cores.is_empty() {
            return Some(self.first_idle(domain, &domain.idle_cores, cpu));
        }
        let place = cpu.sibling() * domain.cores + cpu.core_in_l3();
        let steps = 1..=self.config.idle_search.min(domain.cores * threads_per_core);
        let siblings = (0..threads_per_core).map(|sibling| cpu.with_sibling(sibling));
        let mut searched = steps.map(|step| self.nth_cpu(domain, place + step)).chain(siblings);
        searched.find(|&cpu| self.is_idle(cpu))
    }

    /// A wholly idle core under another cache, if the thread's own has no idle processor at all.
    ///
    /// Linux does not search other caches at a wake-up. This search stands for balancing, which
    /// would find no waiter if the thread runs as soon as its `partner` sleeps.
    fn idle_elsewhere(&self, mask: u32, last: Cpu, partner: Option<Cpu>) -> Option<Cpu> {
        let runs_next = |cpu: Cpu| self.cpus[cpu.number() as usize].queue.len() == 0;
        let would_wait = self.domain(last).open_cores.is_empty() && !partner.is_some_and(runs_next);
        would_wait.then(|| self.nearest(mask, last, |domain| &domain.idle_cores))?
    }

    /// An idle processor among the `cores` of the nearest allowed cache that has any. Of those
    /// equally near, the one with the most is taken.
    fn nearest(&self, mask: u32, last: Cpu, cores: impl Fn(&Domain) -> &CoreSet) -> Option<Cpu> {
        let own = self.domain(last);
        if !cores(own).is_empty() {
            return Some(self.first_idle(own, cores(own), last));
        }
        let domain = (self.domains.iter())
            .filter(|domain| mask >> domain.socket & 1 == 1 && !cores(domain).is_empty())
            .min_by_key(|domain| {
                (self.topology.hops(last.socket(), domain.socket), u32::MAX - cores(domain).len())
            })?;
        Some(self.first_idle(domain, cores(domain), last))
    }

    /// Searching onwards from the last core spreads threads, as Linux's scan does.
    fn first_idle(&self, domain: &Domain, cores: &CoreSet, last: Cpu) -> Cpu {
        let core = cores.next_from(last.core_in_l3()).expect("the set has a core");
        let cpu = self.nth_cpu(domain, core);
        cpu.with_sibling(self.cores[cpu.core() as usize].busy.trailing_ones())
    }

    /// Linux numbers the cores first, and then their siblings.
    fn nth_cpu(&self, domain: &Domain, index: u32) -> Cpu {
        let sibling = index / domain.cores % self.topology.threads_per_core;
        self.topology.cpu(domain.socket, domain.first_core + index % domain.cores, sibling)
    }
}
