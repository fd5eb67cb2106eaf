//! Opening a log, and what can be asked of it without a session.

use std::io;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use flushlab_platform::{Atomic, Directory, Platform};
use flushlab_settings::Settings;
use flushlab_sync::{LwLock, SpinLock};

use crate::cursor::Cursor;
use crate::flights::Flights;
use crate::format::{Format, Identity};
use crate::insert::Inserts;
use crate::log::{Buffer, Log, Padded, Progress, Status};
use crate::path::Access;
use crate::reservation::{Position, Tail};
use crate::retention::Distance;
use crate::ring::Ring;
use crate::set_aside::{self, SetAside};
use crate::survey::Survey;
use crate::writer::{self, Latch};
use crate::{Config, Counters, Lsn, Options, Reader, Session, Setup, Strategies, events};

/// An open log. Clones are handles to the same one.
///
/// Dropping it flushes nothing. For a clean shutdown, stop inserting, then call
/// [`stop_writer`](Self::stop_writer) and join the writer, or call [`Session::flush_all`].
///
/// After any failed write or sync the log is poisoned: every later insert, flush and commit fails.
pub struct Wal<P: Platform>(Arc<Log<P>>);

impl<P: Platform> Clone for Wal<P> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<P: Platform> Wal<P> {
    /// Starts a log in `directory`, or continues the one that is there.
    ///
    /// An existing log is read to its last intact record, and all of that is made durable. A torn
    /// tail is [set aside](Self::set_aside). If the log was durable further than it can be read,
    /// opening fails with a [`Damage`](crate::Damage) and changes nothing. To look at a log without
    /// continuing it, use [`Reader::open`].
    ///
    /// A folder's log can be open only once. Until all its handles and sessions are dropped, opening
    /// it again is [`ResourceBusy`](io::ErrorKind::ResourceBusy).
    pub fn open(
        strategies: &Strategies<P>,
        directory: P::Directory,
        options: Options,
    ) -> io::Result<Self> {
        let claim = directory.claim()?;
        let mut setup = Setup::new(directory, &options.settings);
        setup.backends_are_threads = options.backends_are_threads;
        let medium = strategies.open_path(&setup)?;
        let committer = strategies.open_protocol(&setup)?;
        let geometry = setup.geometry();

        let survey = Survey::take(&setup, &medium)?.undamaged()?;
        let last_record = survey.last_record.map_or(Position::ZERO, |at| geometry.position_of(at));
        let tail = Tail::new(last_record, geometry.position_of(survey.end));
        let reserver = strategies.open_reservation(&setup, tail)?;
        let set_aside =
            set_aside::cut::<P>(&setup.directory, &*medium.segments, geometry, &survey)?;
        let Survey { format, end, .. } = survey;
        let format = format.unwrap_or_else(|| Format { geometry, identity: Identity(P::random()) });
        let Setup { config, tally, planted, .. } = setup;
        let buffer = match medium.access {
            Access::Buffered(connect) => {
                let pages = config.ring_pages(options.buffer_pool);
                Buffer::Ring(Arc::new(Ring::new(pages, geometry, end, &*medium.segments)?), connect)
            }
            Access::InPlace(connect) => Buffer::InPlace(connect),
        };
        let status = Status {
            progress: Progress::at(end),
            requested: end,
            asynchronous: end,
            writer_hibernates: false,
            writer_must_stop: false,
        };
        Ok(Self(Arc::new(Log {
            inserts: Inserts::new(&config, geometry, reserver, end),
            write_lock: Padded(LwLock::new(events::WRITE_LOCK, Progress::at(end))),
            status: Padded(SpinLock::new(status)),
            distance: SpinLock::new(Distance::starting_at(geometry.past_header(end))),
            writer_latch: Latch::new(),
            flushed: config.atomic_positions.then(|| Padded(P::Atomic::new(end.0))),
            flights: Flights::new(),
            granularity: medium.granularity,
            pads: medium.pads,
            overlaps: medium.overlaps,
            segments: medium.segments,
            opened_at: end,
            set_aside,
            durable: Padded(AtomicU64::new(end.0)),
            failure: OnceLock::new(),
            newest_segment: AtomicU64::new(geometry.segment_of(end)),
            sessions: AtomicUsize::new(0),
            config,
            options,
            format,
            buffer,
            committer,
            tally,
            planted,
            _claim: claim,
        })))
    }

    /// Makes a damaged log fit to open: keeps the records before the damage, and moves all that
    /// follows into a file in `directory`. **Acknowledged commits may be among what is moved.**
    ///
    /// It returns `None` if nothing lay past the last record. If it is interrupted, call it again.
    pub fn salvage(
        strategies: &Strategies<P>,
        directory: P::Directory,
        settings: &Settings,
    ) -> io::Result<Option<SetAside>> {
        let _claim = directory.claim()?;
        let mut setup = Setup::new(directory, settings);
        // If the erasure were lost, the old marks would come back and condemn the new records.
        setup.config.fsync = true;
        let medium = strategies.open_path(&setup)?;
        let survey = Survey::take(&setup, &medium)?;
        set_aside::cut::<P>(&setup.directory, &*medium.segments, setup.geometry(), &survey)
    }

    /// The torn tail that opening took off the log, if there was one.
    pub fn set_aside(&self) -> Option<&SetAside> {
        self.0.set_aside.as_ref()
    }

    /// A backend's handle. Make, use and drop it on that backend's thread, since it holds the
    /// backend's own files and mappings.
    pub fn session(&self) -> io::Result<Session<P>> {
        Session::new(Arc::clone(&self.0))
    }

    /// Reads from the record that starts at `from`, or from the oldest one. Flush first: what is
    /// not flushed may be missing.
    pub fn reader(&self, from: Option<Lsn>) -> io::Result<Reader<P>> {
        let flushed = self.flushed();
        let cursor = Cursor::new(Arc::clone(&self.0.segments), self.0.format.geometry, from)?;
        Ok(Reader::new(cursor, self.0.opened_at, flushed))
    }

    /// Is the WAL writer until [`stop_writer`](Self::stop_writer) is called; then flushes everything
    /// and returns. Run it on one thread of its own. Without it, an asynchronous commit becomes
    /// durable only when somebody else flushes.
    pub fn run_writer(&self) -> io::Result<()> {
        writer::run(&self.0)
    }

    /// Makes [`run_writer`](Self::run_writer) return, even if it has not started yet.
    pub fn stop_writer(&self) {
        self.0.status.lock().writer_must_stop = true;
        self.0.writer_latch.set();
    }

    /// The end of the last record that has reserved its space.
    pub fn inserted(&self) -> Lsn {
        self.0.inserts.reserved()
    }

    /// How far the log is durable, or with `wal.fsync` off, how far it would be.
    pub fn flushed(&self) -> Lsn {
        self.0.status.lock().progress.flushed
    }

    /// The latest redo pointer. It starts at the place of the first new record.
    pub fn redo(&self) -> Lsn {
        self.0.inserts.redo()
    }

    /// The settings in force.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// What has been done since the log was opened.
    pub fn counters(&self) -> Counters {
        let bytes = self.0.inserts.reserved() - self.0.opened_at;
        self.0.tally.read(bytes.0, self.0.inserts.records())
    }
}
