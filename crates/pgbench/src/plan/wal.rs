//! The WAL's sizes in a run, and what its workload asks of the WAL.

use std::ops::RangeInclusive;

use flushlab_engine::{TableState, Tables};
use flushlab_platform::Bytes;

use super::Plan;
use crate::config::Script;

impl Plan {
    /// The WAL from one checkpoint's start to the next. With the part that is written while one is
    /// spread, that makes `max_wal_size`. As in PostgreSQL, it is rounded down to whole segments:
    /// those of the full-scale run, so that shrinking keeps the number of checkpoints.
    pub(crate) fn checkpoint_distance(&self) -> Bytes {
        self.full_segment_size * self.segments_per_checkpoint / self.shrink
    }

    /// The limits within which old segments are recycled.
    pub(crate) fn wal_size(&self) -> RangeInclusive<Bytes> {
        // The WAL rounds down to whole segments, which costs more where they are too large.
        let rounding = self.wal.segment_size.saturating_sub(self.full_segment_size / self.shrink);
        self.checkpoint.min_wal_size..=self.checkpoint.max_wal_size + rounding
    }

    /// The part of a segment at full scale that one of this run's stands for.
    pub(crate) fn segment_share(&self) -> f64 {
        self.wal.segment_size.0 as f64 / self.full_segment_size.0 as f64
    }

    /// What `wal.buffers` resolves to at full scale.
    pub(super) fn ring_size(&self) -> Bytes {
        let mut full = self.wal.clone();
        full.segment_size = self.full_segment_size;
        full.ring_size(self.full_pool_size)
    }

    /// A reader logs too: when it prunes aged tables, and with checksums when it sets hint bits.
    pub(super) fn logs_pages(&self) -> bool {
        let (script, Tables { table_state, .. }) = (self.script, &self.tables);
        let reader_logs = match table_state {
            TableState::Aged => true,
            TableState::Unhinted => self.buffers.checksums,
            _ => false,
        };
        let reads = matches!(script, Script::SelectOnly | Script::Custom);
        self.has_logged_tables() && (self.profile.writes || reads && reader_logs)
    }

    pub(super) fn has_logged_tables(&self) -> bool {
        self.program.tables.iter().any(|table| table.is_logged)
    }

    /// Whether the clients wait for the WAL to be written.
    pub(super) fn commits_wait(&self) -> bool {
        let commits = self.profile.writes || self.script == Script::WalAppend;
        commits && self.fills_segments() && self.wal.synchronous_commit
    }

    /// Whether more is logged than the commits of unlogged changes.
    pub(super) fn fills_segments(&self) -> bool {
        self.logs_pages() || self.script == Script::WalAppend
    }

    pub(super) fn syncs(&self) -> bool {
        self.wal.fsync && (self.profile.writes || self.fills_segments())
    }
}
