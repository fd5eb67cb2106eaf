//! How fast a script's code runs on a core of its own, and what memory it touches.

use flushlab_engine::CatalogConfig;
use flushlab_platform::{Bytes, Nanos, WorkingSet};
use flushlab_workload::Hardware;

use super::counts::Instructions;
use super::misses::MissCurve;
use crate::config::Protocol;

const LINE_BYTES: f64 = 64.0;

/// One transaction's instructions on one processor. The rates are nanoseconds an instruction.
pub(super) struct Code {
    curve: MissCurve,
    statements: u64,
    instructions: u64,
    /// Further instructions, for indexes and partitions. Each of those runs the same code again, on
    /// data of its own.
    repeated: u64,
    /// The part of the second-level cache that the data of one pass through the code has.
    room: Bytes,
    in_core: f64,
    branch_misses: f64,
    l2_misses: f64,
    repeated_l2_misses: f64,
}

impl Code {
    /// For a mean transaction of so many statements and instructions.
    pub(super) fn new(
        (statements, instructions): (usize, u64),
        counts: &Instructions,
        catalog: &CatalogConfig,
        protocol: Protocol,
        hardware: &Hardware,
    ) -> Self {
        let curve = MissCurve::new(statements, protocol);
        let repeated =
            counts.of_relations(catalog) * u64::from(catalog.touched_relations().is_some());
        let room =
            hardware.usable_l2.scaled(1.0 / (1.0 + repeated as f64 / counts.empty_scan as f64));
        Self {
            statements: statements.max(1) as u64,
            instructions,
            repeated,
            room,
            in_core: hardware.build_slowdown / (hardware.ipc * hardware.ghz),
            branch_misses: curve.code_in_cache(hardware.predictor_reach) * hardware.btb_miss_cycles
                / hardware.ghz,
            l2_misses: curve.in_cache(hardware.usable_l2) * hardware.l2_miss_nanos,
            repeated_l2_misses: curve.own_data_in_cache(room) * hardware.l2_miss_nanos,
            curve,
        }
    }

    /// The time of so many of the backend's instructions.
    pub(super) fn time(&self, instructions: u64) -> Nanos {
        Nanos(instructions).scaled(self.in_core + self.branch_misses + self.l2_misses)
    }

    /// The time that indexes and partitions add.
    pub(super) fn repeats(&self) -> Nanos {
        Nanos(self.repeated).scaled(self.in_core + self.repeated_l2_misses)
    }

    /// The time of so many instructions that run again for each row, and so stay in the core's caches.
    pub(super) fn loop_time(&self, instructions: u64) -> Nanos {
        Nanos(instructions).scaled(self.in_core)
    }

    /// The time of so many of pgbench's instructions, whose code is small.
    pub(super) fn client_time(&self, instructions: u64) -> Nanos {
        Nanos(instructions).scaled(self.in_core)
    }

    /// That of a backend which computes so long in a transaction.
    pub(super) fn working_set(
        &self,
        computing: Nanos,
        tables: Bytes,
        lines_per_page: f64,
    ) -> WorkingSet {
        let executed = (self.instructions + self.repeated) as f64;
        let bytes = |lines_per_instruction: f64| {
            Bytes((lines_per_instruction * executed * LINE_BYTES) as u64)
        };
        let nanos = computing.0.max(1) as f64;
        let stalled = self.instructions as f64 * self.l2_misses
            + self.repeated as f64 * self.repeated_l2_misses;
        let lines_per_micro = self.curve.of_shared_data() * executed / nanos * 1000.0;
        WorkingSet::private(
            bytes(self.curve.own_data()),
            bytes(self.curve.kept_by(self.room)) / self.statements,
        )
        .stalled((stalled / nanos).min(1.0))
        .shared(tables, lines_per_micro, lines_per_micro / lines_per_page)
    }
}
