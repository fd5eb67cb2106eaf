//! A shared word costs the distance that its line travels.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_platform::{Atomic, Nanos, Threads};
use flushlab_sim::Sim;

use crate::bench::*;

/// What an increment costs on a processor after main has written the word.
fn increment(changes: Changes<'_>, socket: u32, index: usize) -> Nanos {
    run(changes, move |_| {
        let word = Word::new(0);
        word.store(1, Relaxed);
        on(socket, index, move || timed(|| word.fetch_add(1, Relaxed)))
    })
}

#[test]
fn a_line_costs_more_from_a_sibling_to_a_core_to_a_socket() {
    let cost =
        |(socket, index)| increment(&[("cpu.threads_per_core", "2")], socket, index) - ATOMIC;
    assert_eq!([(0, 4), (0, 1), (1, 0)].map(cost), [Nanos::ZERO, SAME_SOCKET, OTHER_SOCKET]);
}

#[test]
fn each_further_hop_adds_to_it() {
    for (interconnect, hops) in [
        ("full", [1, 1, 1, 1, 1, 1, 1]),
        ("ring", [1, 2, 3, 4, 3, 2, 1]),
        ("crossed-ring", [1, 2, 2, 1, 2, 2, 1]),
        ("hypercube", [1, 1, 2, 1, 2, 2, 3]),
    ] {
        let changes = [("cpu.sockets", "8"), ("cpu.interconnect", interconnect)];
        let costs = [1, 2, 3, 4, 5, 6, 7].map(|socket| increment(&changes, socket, 0));
        let expected = hops.map(|hops| ATOMIC + OTHER_SOCKET + EXTRA_HOP * (hops - 1));
        assert_eq!(costs, expected, "{interconnect}");
    }
}

#[test]
fn writers_of_one_word_take_turns_and_readers_do_not() {
    let costs = |access: fn(&Word) -> u64| {
        run(&[], move |_| {
            let word = Arc::new(Word::new(0));
            word.load(Relaxed);
            together((1..4).map(|core| pinned(0, core)), move |_| timed(|| access(&word)))
        })
    };
    // A line that nobody has changed comes from the last-level cache.
    assert_eq!(costs(|word| word.load(Relaxed)), [Nanos(22); 3]);
    let in_turn = [1, 2, 3].map(|place| SAME_SOCKET * place + ATOMIC);
    assert_eq!(costs(|word| word.fetch_add(1, Relaxed)), in_turn);
}

#[test]
fn a_spinner_sees_a_store_once_the_line_has_gone_there_and_back() {
    let stored = Nanos::micros(100);
    let seen = run(&[], move |_| {
        let word = Arc::new(Word::new(1));
        together([pinned(0, 1), pinned(1, 0)], move |number| {
            if number == 0 {
                resume_at(stored);
                word.store(0, Relaxed);
            } else {
                word.spin_while_set(1, 10_000);
            }
            Sim::now()
        })
    });
    assert_eq!(seen, [stored + OTHER_SOCKET, stored + OTHER_SOCKET * 2]);
}

#[test]
fn neighbours_in_an_array_share_a_line() {
    let cost = |false_sharing, other: usize| {
        run(&[("cpu.false_sharing", false_sharing)], move |_| {
            let words: Arc<[Word]> = Word::array(16, 0).into();
            words[0].store(1, Relaxed);
            let shared = Arc::clone(&words);
            on(0, 1, move || shared[other].store(1, Relaxed));
            timed(|| words[0].load(Relaxed))
        })
    };
    assert_eq!([cost("on", 7), cost("on", 8), cost("off", 7)], [SAME_SOCKET, Nanos(1), Nanos(1)]);
}
