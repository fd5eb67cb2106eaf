//! A lock-free stack (Treiber's), as a workload. Each transaction pops a node and pushes it back.

use std::io;
use std::process::ExitCode;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use flushlab::platform::{Atomic, Nanos, Platform, WaitClass, WaitEvent};
use flushlab::settings::{Key, Section, section};
use flushlab::workload::{Client, Context, Measurement, Workload};

const BACKOFF: WaitEvent = WaitEvent::new(WaitClass::Spin, "StackBackoff");
/// A node for each client that there can be, so that no pop finds the stack empty.
const NODES: u64 = 4096;

section! {
    struct Config in "ext.stack" {
        /// The longest pause after a failed compare-and-swap. With 0, the client retries at once.
        backoff: Nanos = "0", within "0" to "1ms";
    }
}

struct Stack<P: Platform> {
    /// The top node's index, under a count of changes that tells a reused node from the one seen.
    top: P::Atomic,
    next: Vec<P::Atomic>,
    backoff: Nanos,
}

impl<P: Platform> Stack<P> {
    /// Makes `successor` of the top node the new top, and returns the old one.
    fn replace_top(&self, client: &mut Client<P>, successor: impl Fn(u64) -> u64) -> u64 {
        loop {
            let seen = self.top.load(Acquire);
            let new = (seen / NODES + 1) * NODES + successor(seen % NODES);
            if self.top.compare_exchange(seen, new, AcqRel, Relaxed).is_ok() {
                return seen % NODES;
            }
            client.count("retries", 1);
            if self.backoff > Nanos::ZERO {
                P::waiting(BACKOFF, || P::compute(Nanos(P::random() % self.backoff.0)));
            }
        }
    }
}

struct PopAndPush;

impl Workload for PopAndPush {
    fn name(&self) -> &str {
        "stack"
    }

    fn keys(&self) -> Vec<Key> {
        Config::keys()
    }

    fn metrics(&self) -> Vec<String> {
        vec!["retries_per_txn".to_owned()]
    }

    fn wait_events(&self) -> Vec<WaitEvent> {
        vec![BACKOFF]
    }

    fn run<P: Platform>(&self, context: &Context<P>) -> io::Result<Measurement> {
        let stack = Stack::<P> {
            top: P::Atomic::new(0),
            next: (1..=NODES).map(|next| P::Atomic::new(next % NODES)).collect(),
            backoff: Config::read(context.settings()).backoff,
        };
        context.run_clients(move |client| {
            while client.next_transaction() {
                let node = stack.replace_top(client, |top| stack.next[top as usize].load(Relaxed));
                stack.replace_top(client, |top| {
                    stack.next[node as usize].store(top, Relaxed);
                    node
                });
                client.think(Nanos(500));
            }
            Ok(())
        })
    }
}

fn main() -> ExitCode {
    let mut registry = flushlab::Registry::standard();
    registry.register_workload(PopAndPush).expect("its name and its keys are new");
    flushlab::main(registry)
}
