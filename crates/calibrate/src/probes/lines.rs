//! Atomic operations, spinning, and passing a cache line between processors.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use flushlab_platform::{Atomic, Join, Nanos, Platform, ThreadSpec};

use super::{Bench, timed};
use crate::readings::Reading::{self, Time};
use crate::readings::{Readings, quantile};

pub(crate) const ATOMIC: Reading = Time("an atomic addition");
pub(crate) const PAUSE: Reading = Time("a turn of a spin loop");
pub(crate) const TO_CORE: Reading = Time("passing a word to another core");
pub(crate) const TO_SOCKET: Reading = Time("passing a word to another socket");

/// Enough to hide the reading of the clock.
const BATCH: u32 = 100;
/// The word has one of these bits: whose turn it is, or that the game is over.
const PING: u64 = 1;
const PONG: u64 = 2;
const OVER: u64 = 4;

pub(super) fn measure<P: Platform>(bench: &Bench) -> Readings {
    let word = P::Atomic::new(PING);
    let pause = each::<P>(bench, || _ = word.spin_while_set(PING, BATCH));
    let atomic = each::<P>(bench, || (0..BATCH).for_each(|_| _ = word.fetch_add(1, AcqRel)));
    let mut readings = Readings::from([(ATOMIC, atomic), (PAUSE, pause)]);
    for (reading, place) in [(TO_CORE, bench.other_core()), (TO_SOCKET, bench.other_socket())] {
        readings.extend(place.map(|place| (reading, ping_pong::<P>(bench, place))));
    }
    readings
}

/// The median, since a batch that is interrupted says nothing about the hardware.
fn each<P: Platform>(bench: &Bench, batch: impl Fn()) -> f64 {
    let bench = Bench { time: bench.time / 4, ..*bench };
    let times: Vec<_> = bench.turns::<P>().map(|_| timed::<P>(&batch)).collect();
    quantile(&times, 0.5) / f64::from(BATCH)
}

fn ping_pong<P: Platform>(bench: &Bench, place: ThreadSpec) -> f64 {
    let word = Arc::new(P::Atomic::new(PING));
    let await_turn = |word: &P::Atomic, others| while word.spin_while_set(others, 1000) == 1000 {};
    let shared = Arc::clone(&word);
    let partner = P::spawn(place, move || {
        loop {
            await_turn(&shared, PING);
            if shared.swap(PING, AcqRel) == OVER {
                return;
            }
        }
    });
    P::sleep(Nanos::micros(300));
    let time = each::<P>(bench, || {
        for _ in 0..BATCH / 2 {
            word.swap(PONG, AcqRel);
            await_turn(&word, PONG);
        }
    });
    word.store(OVER, Relaxed);
    partner.join();
    time
}
