//! Which keys a set-up gets controls for, and what each key's control offers.

use flushlab_experiment::{MACHINE, Points, REPEATS, Study};
use flushlab_measure::Source;
use flushlab_report::key_in_words;
use flushlab_settings::{Key, Kind};
use indexmap::IndexSet;
use serde::Serialize;

use crate::Explorer;
use crate::setup::Setup;

const WAL_DEVICE: &str = "hardware.wal_device.model";
const DATA_DEVICE: &str = "hardware.data_device.model";
const PROCESSOR: &str = "hardware.cpu.model";
/// Each gets a control wherever it has an effect.
const USUAL: [&str; 12] = [
    MACHINE,
    WAL_DEVICE,
    DATA_DEVICE,
    "engine.version",
    "workload.clients",
    "workload.script",
    "wal.io",
    "wal.commit_protocol",
    "wal.reservation",
    "clog.locking",
    "catalog.cache",
    REPEATS,
];

/// A key of the registry, as its control shows it.
#[derive(Debug, Serialize)]
pub(crate) struct Description<'a> {
    key: &'a str,
    label: String,
    help: &'a str,
    takes: String,
    /// Each value with its title, if the values can be listed.
    choices: Vec<[String; 2]>,
}

/// A key that has a control in one set-up.
#[derive(Debug, Serialize)]
pub(crate) struct Control {
    key: String,
    /// Its values unless the control is used.
    usual: Vec<String>,
}

impl Explorer {
    /// Every key that the simulator may obey.
    pub(crate) fn descriptions(&self) -> Vec<Description<'_>> {
        let keys = self.library.vocabulary().keys().iter().filter(|key| !key.is_family());
        let keys = keys.filter(|key| key.condition().holds(Source::Sim.name(), &|_| None));
        let describe = |key| Description {
            key: Key::name(key),
            label: key_in_words(key.name()),
            help: key.help(),
            takes: key.takes(),
            choices: self.choices(key),
        };
        keys.map(describe).collect()
    }

    /// The lesson's keys, the swept ones, the usual ones, and any others that have been changed.
    pub(crate) fn controls(&self, setup: &Setup, study: &Study) -> Vec<Control> {
        let lesson =
            self.subjects.lesson(&setup.name).filter(|_| setup.kind == crate::setup::Kind::Lesson);
        let of_lesson =
            lesson.iter().flat_map(|lesson| &lesson.controls).map(|control| &control.key);
        let usual = USUAL.into_iter().filter(|key| self.applies(key, &study.points));
        let keys: IndexSet<&str> = (of_lesson.chain(&study.whole.axes).map(String::as_str))
            .chain(usual)
            .chain(study.points.axes.iter().chain(setup.set.keys()).map(String::as_str))
            .collect();
        let control = |key: &str| {
            // A key that is left alone may follow one that is not, as a device follows the machine.
            let mut others = setup.clone();
            let without = others.set.remove(key).map(|_| self.study(&others));
            let points = match &without {
                None => &study.points,
                Some(Ok(without)) => &without.points,
                Some(Err(_)) => &study.whole,
            };
            let normal = points.list.iter().filter(|point| point.ablation.is_none());
            let values = normal.filter_map(|point| Some(point.get(key)?.value.to_string()));
            Control {
                key: key.to_owned(),
                usual: IndexSet::<_>::from_iter(values).into_iter().collect(),
            }
        };
        keys.into_iter().map(control).collect()
    }

    fn applies(&self, name: &str, points: &Points) -> bool {
        let mut keys = self.library.vocabulary().keys().iter();
        keys.find(|key| key.name() == name).is_some_and(|key| {
            points.list.iter().any(|point| {
                key.condition().holds(Source::Sim.name(), &|name| Some(&point.get(name)?.value))
            })
        })
    }

    fn choices(&self, key: &Key) -> Vec<[String; 2]> {
        let bundled =
            |kind| self.subjects.bundled_of(kind).map(|it| [it.name.clone(), it.title.clone()]);
        let untitled = |name: &str| [name.to_owned(), String::new()];
        match (key.name(), key.kind()) {
            (MACHINE, _) => self
                .subjects
                .machines
                .iter()
                .map(|path| untitled(path))
                .chain(bundled("machine"))
                .collect(),
            (PROCESSOR, _) => bundled("processor").collect(),
            (DATA_DEVICE, _) => bundled("device").collect(),
            (WAL_DEVICE, _) => {
                bundled("device").chain([["shared", "The data device"].map(String::from)]).collect()
            }
            (_, Kind::Choice(names)) => {
                let auto = key.allows_auto().then_some("auto");
                names.iter().map(String::as_str).chain(auto).map(untitled).collect()
            }
            (_, Kind::Bool) => ["true", "false"].map(untitled).into(),
            _ => Vec::new(),
        }
    }
}
