//! Code with the shape of a database's executor, which stands for it without PostgreSQL at hand.
//!
//! Under cachegrind, each of pgbench's prepared statements takes about 40,000 instructions, and misses
//! a first-level cache of 32 KiB about 1,800 times for code and 500 times for data. A transaction has
//! several such statements. So this is four statements of 512 different short functions each, which
//! follow pointers, test flags and store results.

use std::hint::black_box;

/// The instructions of one statement, as cachegrind counts them on x86-64.
pub(crate) const INSTRUCTIONS: f64 = 42_000.0;

/// The lines of code in which a prepared statement misses a branch predictor of the default size.
pub(crate) const BTB_MISSES: f64 = 1000.0;

const NODES: usize = 1024;

/// Its size scatters the lines that are used over as many pages as a backend's are.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Node {
    next: usize,
    flags: u64,
    values: [u64; 6],
    unused: [u64; 64],
}

/// One backend's private data.
pub(super) struct Executor {
    nodes: Box<[Node; NODES]>,
    statements: usize,
}

/// Calls `$function` once for each of the numbers, which becomes its last generic argument.
macro_rules! each {
    ($function:ident, $known:tt, $nodes:ident, $value:ident, $($number:literal)+) => {
        $(each!(@call $function, $known, $nodes, $value, $number);)+
    };
    (@call $function:ident, [$($known:ident)*], $nodes:ident, $value:ident, $number:literal) => {
        $value = $function::<$($known,)* $number>($nodes, $value)
    };
}

impl Executor {
    pub(super) fn new() -> Self {
        let node = |number: usize| Node {
            next: (number * 389 + 7) % NODES,
            flags: (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32,
            values: [0; 6],
            unused: [0; 64],
        };
        let nodes: Box<[Node]> = (0..NODES).map(node).collect();
        let nodes = nodes.try_into().unwrap_or_else(|_| unreachable!("it has that many"));
        Self { nodes, statements: 0 }
    }

    /// Runs the next statement.
    pub(super) fn run(&mut self) {
        let statements = [statement::<0>, statement::<1>, statement::<2>, statement::<3>];
        black_box(statements[self.statements % statements.len()](&mut self.nodes, 0));
        self.statements += 1;
    }
}

#[inline(never)]
fn statement<const S: usize>(nodes: &mut [Node; NODES], mut value: u64) -> u64 {
    each!(module, [S], nodes, value, 0 1 2 3 4 5 6 7);
    value
}

#[inline(never)]
fn module<const S: usize, const A: usize>(nodes: &mut [Node; NODES], mut value: u64) -> u64 {
    each!(caller, [S A], nodes, value, 0 1 2 3 4 5 6 7);
    value
}

#[inline(never)]
fn caller<const S: usize, const A: usize, const B: usize>(
    nodes: &mut [Node; NODES],
    mut value: u64,
) -> u64 {
    each!(leaf, [S A B], nodes, value, 0 1 2 3 4 5 6 7);
    each!(leaf, [S A B], nodes, value, 0 1 2 3 4 5 6 7);
    value
}

/// Its branches go the same way each time, as most of a repeated statement's do.
#[inline(never)]
fn leaf<const S: usize, const A: usize, const B: usize, const C: usize>(
    nodes: &mut [Node; NODES],
    mut value: u64,
) -> u64 {
    let number = ((S * 8 + A) * 8 + B) * 8 + C;
    let mut at = number;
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
