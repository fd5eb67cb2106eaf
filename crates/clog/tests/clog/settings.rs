//! The keys, and registering a strategy from outside.

use std::io;

use flushlab_clog::locking::{Locking, Setup, Updater};
use flushlab_clog::{Clog, Options, Strategies};
use flushlab_platform::{Bytes, Platform};
use flushlab_settings::{Key, Kind, SettingError, Settings};
use flushlab_sim::Sim;

use crate::{STRATEGIES, settings, simulate};

/// A strategy that declares one key, and accepts no settings.
struct Fussy(&'static str, &'static str);

impl Locking for Fussy {
    fn name(&self) -> &str {
        self.0
    }

    fn keys(&self) -> Vec<Key> {
        vec![Key::new(self.1, "A switch.", (Kind::Bool, false), "off", None)]
    }

    fn check(&self, _: &Settings) -> Result<(), SettingError> {
        Err(SettingError::new(self.1, "nothing will do"))
    }

    fn open<P: Platform>(&self, _: &Setup<'_>) -> io::Result<Box<dyn Updater<P>>> {
        unreachable!("the check comes first")
    }
}

#[test]
fn each_key_is_listed_once_and_offers_the_registered_names() {
    let keys = Strategies::<Sim>::built_in().keys();
    let names: Vec<_> =
        keys.iter().map(Key::name).filter(|name| !name.starts_with("cost.")).collect();
    let group = ["clog.group.try_first", "clog.group.most_subtransactions"];
    assert_eq!(
        names,
        [["clog.locking", "clog.buffers", "clog.deferred_sync"].as_slice(), &group].concat()
    );
    assert_eq!(*keys[0].kind(), Kind::Choice(STRATEGIES.map(String::from).into()));
}

#[test]
fn a_taken_name_or_key_is_refused() {
    let mut strategies = Strategies::<Sim>::built_in();
    let mut refusal = |strategy| strategies.register(strategy).unwrap_err().to_string();
    assert_eq!(
        refusal(Fussy("Group_Update", "ext.fussy.on")),
        "clog.locking: `Group_Update` is already registered"
    );
    assert_eq!(
        refusal(Fussy("fussy", "clog.buffers")),
        "clog.buffers: this key is already registered"
    );
}

#[test]
fn only_the_chosen_strategy_checks_the_settings() {
    let (mut strategies, mut settings) = (Strategies::<Sim>::built_in(), Settings::default());
    strategies.register(Fussy("fussy", "ext.fussy.on")).unwrap();
    assert_eq!(strategies.check(&settings), Ok(()));
    settings.set(&strategies.keys(), "clog.locking", "fussy").unwrap();
    let error = Strategies::<Sim>::built_in().check(&settings).unwrap_err();
    assert!(error.cause.starts_with("`fussy` is not one of exclusive, "));
    let error =
        simulate(move |folder| Clog::open(&strategies, folder, Options::new(settings)).err());
    assert_eq!(error.unwrap().to_string(), "ext.fussy.on: nothing will do");
}

#[test]
fn banks_take_fewer_than_sixteen_buffers_or_a_multiple() {
    let check = |locking, buffers| {
        let settings = settings(&[("clog.locking", locking), ("clog.buffers", buffers)]);
        Strategies::<Sim>::built_in().check(&settings).map_err(|error| error.to_string())
    };
    assert_eq!(check("exclusive", "20"), Ok(()));
    assert_eq!(check("banked", "15").and(check("banked", "48")), Ok(()));
    assert_eq!(
        check("banked", "20").unwrap_err(),
        "clog.buffers: 20 buffers do not divide into banks of 16; use 16 or 32"
    );
}

#[test]
fn the_buffers_follow_the_setting_or_else_the_buffer_pool() {
    let buffers = |(locking, buffers)| {
        let mut options =
            Options::new(settings(&[("clog.locking", locking), ("clog.buffers", buffers)]));
        options.buffer_pool = Bytes::mib(8 << 10);
        simulate(|folder| {
            Clog::<Sim>::open(&Strategies::built_in(), folder, options).unwrap().buffers()
        })
    };
    let cases = [("exclusive", "auto"), ("banked", "auto"), ("granular", "131072")];
    assert_eq!(cases.map(buffers), [128, 1024, 131_072]);
}
