//! The table of I/O paths and commit protocols that settings choose from by name.

use std::io;
use std::sync::Arc;

use flushlab_platform::Platform;
use flushlab_settings::{Key, Section, SettingError, Settings, strategy_keys};

use crate::options::refused;
use crate::path::{
    Direct, Fdatasync, Fsync, IoPath, IoUring, Medium, Mmap, OpenDatasync, Pmem, UserspaceNvme,
};
use crate::protocol::{CommitProtocol, Committer, Group, Pipelined, Serial};
use crate::{Config, Setup};

/// The strategies known on one platform. Fill one for each platform that is to run them.
pub struct Strategies<P: Platform> {
    paths: Table<P, Medium>,
    protocols: Table<P, Box<dyn Committer<P>>>,
}

impl<P: Platform> Strategies<P> {
    /// The paths and protocols that come with flushlab.
    pub fn built_in() -> Self {
        let mut strategies =
            Self { paths: Table::new("wal.io"), protocols: Table::new("wal.commit_protocol") };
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
        ];
        debug_assert!(registered.iter().all(Result::is_ok));
        strategies
    }

    /// Adds a value of `wal.io`. It fails if the name, or one of the path's keys, is taken.
    pub fn register_path(&mut self, path: impl IoPath) -> Result<(), SettingError> {
        let path = Arc::new(path);
        let (name, keys, checker) = (path.name().to_owned(), path.keys(), Arc::clone(&path));
        self.refuse_taken(&keys)?;
        let check = Arc::new(move |settings: &Settings| checker.check(settings));
        let prober = Arc::clone(&path);
        let probe: Open<P, _> = Arc::new(move |setup| prober.probe(setup));
        let open: Open<P, _> = Arc::new(move |setup| path.open(setup));
        self.paths.add(Entry { name, keys, check, probe, open })
    }

    /// Adds a value of `wal.commit_protocol`. It fails if the name, or one of its keys, is taken.
    pub fn register_protocol(&mut self, protocol: impl CommitProtocol) -> Result<(), SettingError> {
        let protocol = Arc::new(protocol);
        let (name, keys) = (protocol.name().to_owned(), protocol.keys());
        self.refuse_taken(&keys)?;
        let checker = Arc::clone(&protocol);
        let check = Arc::new(move |settings: &Settings| checker.check(settings));
        let open: Open<P, _> = Arc::new(move |setup| protocol.open(setup));
        let probe: Open<P, _> = Arc::new(|_| Ok(Vec::new()));
        self.protocols.add(Entry { name, keys, check, probe, open })
    }

    /// The keys of [`Config`], with the registered names as choices, and every strategy's own keys.
    pub fn keys(&self) -> Vec<Key> {
        let common = Config::keys().into_iter();
        let common = common.map(|key| self.protocols.offer(self.paths.offer(key)));
        common.chain(self.paths.keys()).chain(self.protocols.keys()).collect()
    }

    /// Checks the settings together, without touching anything.
    pub fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        let config = Config::read(settings);
        config.check()?;
        (self.paths.find(&config.io)?.check)(settings)?;
        (self.protocols.find(&config.commit_protocol)?.check)(settings)
    }

    /// [Tries](IoPath::probe) the chosen path in `directory`, and returns its warnings.
    pub fn probe(&self, directory: P::Directory, settings: &Settings) -> io::Result<Vec<String>> {
        self.check(settings).map_err(refused)?;
        let setup = Setup::new(directory, settings);
        (self.paths.find(&setup.config.io).map_err(refused)?.probe)(&setup)
    }

    pub(crate) fn open_path(&self, setup: &Setup<'_, P>) -> io::Result<Medium> {
        self.check(setup.settings).map_err(refused)?;
        (self.paths.find(&setup.config.io).map_err(refused)?.open)(setup)
    }

    pub(crate) fn open_protocol(&self, setup: &Setup<'_, P>) -> io::Result<Box<dyn Committer<P>>> {
        (self.protocols.find(&setup.config.commit_protocol).map_err(refused)?.open)(setup)
    }

    fn refuse_taken(&self, new: &[Key]) -> Result<(), SettingError> {
        let known = self.keys();
        match new.iter().find(|key| known.iter().any(|known| known.name() == key.name())) {
            Some(key) => Err(SettingError::new(key.name(), "this key is already registered")),
            None => Ok(()),
        }
    }
}

impl<P: Platform> Clone for Strategies<P> {
    fn clone(&self) -> Self {
        Self { paths: self.paths.share(), protocols: self.protocols.share() }
    }
}

type Check = Arc<dyn Fn(&Settings) -> Result<(), SettingError> + Send + Sync>;
type Open<P, T> = Arc<dyn Fn(&Setup<'_, P>) -> io::Result<T> + Send + Sync>;

/// The strategies that one key chooses between. Each makes a `T`.
struct Table<P: Platform, T> {
    key: &'static str,
    entries: Vec<Arc<Entry<P, T>>>,
}

struct Entry<P: Platform, T> {
    name: String,
    keys: Vec<Key>,
    check: Check,
    probe: Open<P, Vec<String>>,
    open: Open<P, T>,
}

impl<P: Platform, T> Table<P, T> {
    fn new(key: &'static str) -> Self {
        Self { key, entries: Vec::new() }
    }

    fn share(&self) -> Self {
        Self { key: self.key, entries: self.entries.clone() }
    }

    fn add(&mut self, entry: Entry<P, T>) -> Result<(), SettingError> {
        // Users may write a name in either case and with `_`, so those must not tell two apart.
        let plain = |name: &str| name.to_ascii_lowercase().replace('_', "-");
        if self.names().any(|name| plain(name) == plain(&entry.name)) {
            let cause = format!("`{}` is already registered", entry.name);
            return Err(SettingError::new(self.key, cause));
        }
        self.entries.push(Arc::new(entry));
        Ok(())
    }

    fn find(&self, name: &str) -> Result<&Entry<P, T>, SettingError> {
        self.entries.iter().map(Arc::as_ref).find(|entry| entry.name == name).ok_or_else(|| {
            let names = self.names().collect::<Vec<_>>().join(", ");
            SettingError::new(self.key, format!("`{name}` is not one of {names}"))
        })
    }

    /// Gives this table's key its choices, and leaves any other as it is.
    fn offer(&self, key: Key) -> Key {
        if key.name() == self.key { key.with_choices(self.names()) } else { key }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.name.as_str())
    }

    fn keys(&self) -> Vec<Key> {
        let own = self.entries.iter().map(|entry| (entry.name.as_str(), entry.keys.clone()));
        strategy_keys(self.key, own)
    }
}
