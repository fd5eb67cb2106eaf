//! Precedence: which of the values given for a key a point gets.

use std::collections::BTreeMap;
use std::sync::Arc;

use flushlab_measure::{InputError, Source};
use flushlab_settings::Key;

use super::{processor, scripts};
use crate::definition::Experiment;
use crate::input::{Assignment, Component, MACHINE, Machine, Machines, Vocabulary};

/// Who sets a key. A later one overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Layer {
    Default,
    /// A machine file, counted from the one that extends no other.
    Machine(usize),
    Base,
    Case,
    Sweep,
    Variant,
    Quick,
    Flag,
    Ablation,
}

/// Everything that files and flags say about one point.
pub(super) type Stack = Vec<(Layer, Arc<Assignment>)>;

/// The sections whose `model` key names a device file.
const DEVICES: [&str; 2] = ["hardware.wal_device", "hardware.data_device"];

pub(super) struct Resolver<'a, 'm> {
    experiment: &'a Experiment,
    machines: &'a mut Machines<'m>,
    vocabulary: &'a Vocabulary,
    defaults: Resolved,
    platform: Source,
    /// The keys whose defaults follow others, each after its choosers.
    following: Vec<Key>,
    /// Points share the assignments that presets give, by key and choices.
    presets: BTreeMap<(String, Vec<String>), Arc<Assignment>>,
}

/// The winner for each key so far, sorted by key.
#[derive(Clone)]
pub(super) struct Resolved(Stack);

impl<'a, 'm> Resolver<'a, 'm> {
    pub(super) fn new(
        experiment: &'a Experiment,
        machines: &'a mut Machines<'m>,
        vocabulary: &'a Vocabulary,
        platform: Source,
    ) -> Self {
        let defaults = vocabulary
            .keys()
            .iter()
            .filter(|key| !key.is_family())
            .map(|key| (Layer::Default, Arc::new(Assignment::default_of(key))));
        let mut following = vocabulary.keys().to_vec();
        following.retain(|key| key.presets().is_some());
        following.sort_by_key(|key| key.presets().map(|presets| presets.choosers().count()));
        let defaults = Resolved(defaults.collect());
        let presets = BTreeMap::new();
        Self { experiment, machines, vocabulary, defaults, platform, following, presets }
    }

    /// A point's machine, and its value for every key.
    pub(super) fn resolve(
        &mut self,
        stack: &Stack,
    ) -> Result<(Arc<Machine>, Vec<Arc<Assignment>>), InputError> {
        let mut offers = Stack::new();
        let machine = self.machine(stack, Layer::Ablation)?;
        for (depth, (_, constants)) in machine.chain.iter().enumerate() {
            offers.extend(constants.iter().map(|it| (Layer::Machine(depth), it.clone())));
        }
        // A fitted hardware constant describes the experiment's own machine, and no other.
        let own = self.machine(stack, Layer::Variant)?;
        let own = own.chain.last().map(|(file, _)| file);
        let depth = machine.chain.iter().position(|(file, _)| Some(file) == own);
        for fit in &self.experiment.fits {
            match (fit.key().starts_with("hardware."), depth) {
                (true, Some(depth)) => offers.push((Layer::Machine(depth), fit.recorded.clone())),
                (true, None) => {}
                (false, _) => offers.push((Layer::Base, fit.recorded.clone())),
            }
        }
        offers.extend(stack.iter().cloned());
        let mut resolved = self.defaults.clone();
        for (layer, assignment) in &processor::complete(offers, self.machines, self.vocabulary)? {
            resolved.offer(*layer, assignment);
        }
        for section in DEVICES {
            self.fill_device(section, &mut resolved)?;
        }
        scripts::choose(&mut resolved)?;
        self.fill_presets(&mut resolved);
        Ok((machine, resolved.0.into_iter().map(|(_, assignment)| assignment).collect()))
    }

    /// Replaces the defaults that follow other keys.
    fn fill_presets(&mut self, resolved: &mut Resolved) {
        for key in &self.following {
            let value_of = |name: &str| Some(&resolved.0[resolved.position(name)?].1.value);
            let preset = key.presets().and_then(|all| all.at(self.platform.name(), &value_of));
            if let Some(preset) = preset {
                let shared = self.presets.entry((key.name().to_owned(), preset.choices.clone()));
                let shared = shared.or_insert_with(|| Arc::new(Assignment::preset(key, preset)));
                resolved.offer(Layer::Default, shared);
            }
        }
    }

    /// The machine that the layers up to `top` choose.
    fn machine(&mut self, stack: &Stack, top: Layer) -> Result<Arc<Machine>, InputError> {
        let choices = self.defaults.0.iter().chain(stack);
        let choices = choices.filter(|(layer, choice)| *layer <= top && choice.key == MACHINE);
        let (_, choice) = choices.max_by_key(|(layer, _)| *layer).expect("it has a default");
        self.machines.machine(choice)
    }

    /// A device file supplies the keys that are not set at or above the layer that chose it.
    fn fill_device(
        &mut self,
        section: &'static str,
        resolved: &mut Resolved,
    ) -> Result<(), InputError> {
        let Some((chooser, model)) = resolved.slot(&format!("{section}.model")).cloned() else {
            return Ok(());
        };
        let name = model.value.to_string();
        if name.is_empty() || (section == DEVICES[0] && name.trim().eq_ignore_ascii_case("shared"))
        {
            return Ok(());
        }
        for constant in self.machines.component(Component::Device(section), &model)?.iter() {
            let slot = resolved.slot(&constant.key).expect("checked when it was read");
            if slot.0 < chooser || slot.0 == Layer::Default {
                *slot = (chooser, constant.clone());
            }
        }
        Ok(())
    }
}

impl Resolved {
    fn position(&self, key: &str) -> Option<usize> {
        self.0.binary_search_by(|(_, assignment)| assignment.key[..].cmp(key)).ok()
    }

    pub(super) fn slot(&mut self, key: &str) -> Option<&mut (Layer, Arc<Assignment>)> {
        self.position(key).map(|position| &mut self.0[position])
    }

    pub(super) fn offer(&mut self, layer: Layer, assignment: &Arc<Assignment>) {
        match self.0.binary_search_by(|(_, held)| held.key.cmp(&assignment.key)) {
            Ok(at) if layer >= self.0[at].0 => self.0[at] = (layer, assignment.clone()),
            Ok(_) => {}
            // The member of a family, which has no default here.
            Err(at) => self.0.insert(at, (layer, assignment.clone())),
        }
    }
}
