//! The table of I/O paths, commit protocols and reservations that settings choose from by name.

use std::io;
use std::sync::Arc;

use flushlab_platform::Platform;
use flushlab_settings::{Key, Section, SettingError, Settings, StrategyTable};

use crate::options::refused;
use crate::path::{
    Direct, Fdatasync, Fsync, IoPath, IoUring, Medium, Mmap, OpenDatasync, Pmem, UserspaceNvme,
};
use crate::protocol::{CommitProtocol, Committer, Group, Pipelined, Serial};
use crate::reservation::{Consolidated, FetchAdd, Reservation, Reserver, Spinlock, Tail};
use crate::{Config, Setup};

/// The strategies known on one platform. Fill one for each platform that is to run them.
pub struct Strategies<P: Platform> {
    paths: StrategyTable<dyn AnyPath<P>>,
    protocols: StrategyTable<dyn AnyProtocol<P>>,
    reservations: StrategyTable<dyn AnyReservation<P>>,
}

impl<P: Platform> Strategies<P> {
    /// The strategies that come with flushlab.
    pub fn built_in() -> Self {
        let mut strategies = Self {
            paths: StrategyTable::new("wal.io"),
            protocols: StrategyTable::new("wal.commit_protocol"),
            reservations: StrategyTable::new("wal.reservation"),
        };
        let registered = [
            strategies.register_path(Fdatasync),
            strategies.register_path(Fsync),
            strategies.register_path(OpenDatasync),
            strategies.register_path(Direct),
            strategies.register_path(Mmap),
            strategies.register_path(IoUring),
            strategies.register_path(Pmem),
            strategies.register_path(UserspaceNvme),
            strategies.register_protocol(Group),
            strategies.register_protocol(Serial),
            strategies.register_protocol(Pipelined),
            strategies.register_reservation(Spinlock),
            strategies.register_reservation(FetchAdd),
            strategies.register_reservation(Consolidated),
        ];
        debug_assert!(registered.iter().all(Result::is_ok));
        strategies
    }

    /// Adds a value of `wal.io`. It fails if the name, or one of the path's keys, is taken.
    pub fn register_path(&mut self, path: impl IoPath) -> Result<(), SettingError> {
        let (name, keys, known) = (path.name().to_owned(), path.keys(), self.keys());
        self.paths.add(&name, keys, Arc::new(path), &known)
    }

    /// Adds a value of `wal.commit_protocol`. It fails if the name, or one of its keys, is taken.
    pub fn register_protocol(&mut self, protocol: impl CommitProtocol) -> Result<(), SettingError> {
        let (name, keys, known) = (protocol.name().to_owned(), protocol.keys(), self.keys());
        self.protocols.add(&name, keys, Arc::new(protocol), &known)
    }

    /// Adds a value of `wal.reservation`. It fails if the name, or one of its keys, is taken.
    pub fn register_reservation(
        &mut self,
        reservation: impl Reservation,
    ) -> Result<(), SettingError> {
        let (name, keys, known) = (reservation.name().to_owned(), reservation.keys(), self.keys());
        self.reservations.add(&name, keys, Arc::new(reservation), &known)
    }

    /// The keys of [`Config`], with the registered names as choices, and every strategy's own keys.
    pub fn keys(&self) -> Vec<Key> {
        self.reservations.keys(self.protocols.keys(self.paths.keys(Config::keys())))
    }

    /// Checks the settings together, without touching anything.
    pub fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        let config = Config::read(settings);
        config.check()?;
        self.paths.find(&config.io)?.check(settings)?;
        self.protocols.find(&config.commit_protocol)?.check(settings)?;
        self.reservations.find(&config.reservation)?.check(settings)
    }

    /// [Tries](IoPath::probe) the chosen path in `directory`, and returns its warnings.
    pub fn probe(&self, directory: P::Directory, settings: &Settings) -> io::Result<Vec<String>> {
        self.check(settings).map_err(refused)?;
        let setup = Setup::new(directory, settings);
        self.paths.find(&setup.config.io).map_err(refused)?.probe(&setup)
    }

    pub(crate) fn open_path(&self, setup: &Setup<'_, P>) -> io::Result<Medium> {
        self.check(setup.settings).map_err(refused)?;
        self.paths.find(&setup.config.io).map_err(refused)?.open(setup)
    }

    pub(crate) fn open_protocol(&self, setup: &Setup<'_, P>) -> io::Result<Box<dyn Committer<P>>> {
        self.protocols.find(&setup.config.commit_protocol).map_err(refused)?.open(setup)
    }

    pub(crate) fn open_reservation(
        &self,
        setup: &Setup<'_, P>,
        tail: Tail,
    ) -> io::Result<Box<dyn Reserver>> {
        self.reservations.find(&setup.config.reservation).map_err(refused)?.open(setup, tail)
    }
}

impl<P: Platform> Clone for Strategies<P> {
    fn clone(&self) -> Self {
        Self {
            paths: self.paths.clone(),
            protocols: self.protocols.clone(),
            reservations: self.reservations.clone(),
        }
    }
}

/// An [`IoPath`] whose type is forgotten.
trait AnyPath<P: Platform>: Send + Sync {
    fn check(&self, settings: &Settings) -> Result<(), SettingError>;
    fn probe(&self, setup: &Setup<'_, P>) -> io::Result<Vec<String>>;
    fn open(&self, setup: &Setup<'_, P>) -> io::Result<Medium>;
}

impl<P: Platform, T: IoPath> AnyPath<P> for T {
    fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        IoPath::check(self, settings)
    }

    fn probe(&self, setup: &Setup<'_, P>) -> io::Result<Vec<String>> {
        IoPath::probe(self, setup)
    }

    fn open(&self, setup: &Setup<'_, P>) -> io::Result<Medium> {
        IoPath::open(self, setup)
    }
}

/// The same for a [`CommitProtocol`].
trait AnyProtocol<P: Platform>: Send + Sync {
    fn check(&self, settings: &Settings) -> Result<(), SettingError>;
    fn open(&self, setup: &Setup<'_, P>) -> io::Result<Box<dyn Committer<P>>>;
}

impl<P: Platform, T: CommitProtocol> AnyProtocol<P> for T {
    fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        CommitProtocol::check(self, settings)
    }

    fn open(&self, setup: &Setup<'_, P>) -> io::Result<Box<dyn Committer<P>>> {
        CommitProtocol::open(self, setup)
    }
}

/// The same for a [`Reservation`].
trait AnyReservation<P: Platform>: Send + Sync {
    fn check(&self, settings: &Settings) -> Result<(), SettingError>;
    fn open(&self, setup: &Setup<'_, P>, tail: Tail) -> io::Result<Box<dyn Reserver>>;
}

impl<P: Platform, T: Reservation> AnyReservation<P> for T {
    fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        Reservation::check(self, settings)
    }

    fn open(&self, setup: &Setup<'_, P>, tail: Tail) -> io::Result<Box<dyn Reserver>> {
        Reservation::open(self, setup, tail)
    }
}
