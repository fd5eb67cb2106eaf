//! Code with the shape of a database's executor, which stands for it without PostgreSQL at hand.
//!
//! Cachegrind shows that a prepared SELECT passes once through more than 100 KiB of short functions.
//! Two instructions in five touch memory, one in six is a branch, and the first-level caches miss 40
//! times for code and 11 times for data in 1,000 instructions. This is 1,024 different functions
//! that follow pointers, test flags and store results in about those proportions.

use std::hint::black_box;

/// The instructions of one [`Statement::run`], as cachegrind counts them on x86-64.
pub(crate) const INSTRUCTIONS: f64 = 41_000.0;

const NODES: usize = 1024;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Node {
    next: usize,
    flags: u64,
    values: [u64; 6],
}

/// One backend's private data.
pub(super) struct Statement(Box<[Node; NODES]>);

/// Calls `$function` once for each of the numbers, which becomes its last generic argument.
macro_rules! each {
    ($function:ident, $known:tt, $nodes:ident, $value:ident, $($number:literal)+) => {
        $(each!(@call $function, $known, $nodes, $value, $number);)+
    };
    (@call $function:ident, [$($known:ident)*], $nodes:ident, $value:ident, $number:literal) => {
        $value = $function::<$($known,)* $number>($nodes, $value)
    };
}

impl Statement {
    pub(super) fn new() -> Self {
        let node = |number: usize| Node {
            next: (number * 389 + 7) % (NODES / 2),
            flags: (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32,
            values: [0; 6],
        };
        Self(Box::new(std::array::from_fn(node)))
    }

    #[inline(never)]
    pub(super) fn run(&mut self) {
        let (nodes, mut value) = (&mut *self.0, 0);
        each!(module, [], nodes, value, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        black_box(value);
    }
}

#[inline(never)]
fn module<const A: usize>(nodes: &mut [Node; NODES], mut value: u64) -> u64 {
    each!(caller, [A], nodes, value, 0 1 2 3 4 5 6 7);
    value
}

#[inline(never)]
fn caller<const A: usize, const B: usize>(nodes: &mut [Node; NODES], mut value: u64) -> u64 {
    each!(leaf, [A B], nodes, value, 0 1 2 3 4 5 6 7);
    value
}

/// Its branches go the same way each time, as most of a repeated statement's do.
#[inline(never)]
fn leaf<const A: usize, const B: usize, const C: usize>(
    nodes: &mut [Node; NODES],
    mut value: u64,
) -> u64 {
    let number = (A * 8 + B) * 8 + C;
    let mut at = number / 2;
    for step in 0..4 {
        let node = &mut nodes[at % NODES];
        if node.flags >> ((number + 5 * step) % 31) & 1 == 1 {
            node.values[step] = black_box(value);
        } else {
            value = value.wrapping_add(node.values[step + 1] ^ number as u64);
        }
        at = node.next;
    }
    value
}
