//! What a processor file supplies, and the keys of a data sheet that follow each other.
//!
//! A data sheet's figures belong together: the turbo clock to the base clock, and the last-level
//! cache to the number of cores. When a stronger layer changes one, the others are adjusted to it.

use std::sync::Arc;

use flushlab_measure::{InputError, same_name};
use flushlab_settings::{Bytes, Provenance, Value};

use super::layers::{Layer, Stack};
use crate::input::{Assignment, Component, Machines, PROCESSOR, Vocabulary};

const SOCKETS: &str = "hardware.cpu.sockets";
const CORES: &str = "hardware.cpu.cores_per_socket";
const CORES_PER_L3: &str = "hardware.cpu.cores_per_l3";
const L3_SIZE: &str = "hardware.cpu.l3_size";
const GHZ: &str = "hardware.cpu.ghz";
const ALL_CORE_GHZ: &str = "hardware.cpu.all_core_ghz";
const TURBO_GHZ: &str = "hardware.cpu.turbo_ghz";

/// These describe one part, so a change of the model drops them, even if its file has none of its own.
const OF_ONE_PART: [&str; 8] = [
    GHZ,
    ALL_CORE_GHZ,
    TURBO_GHZ,
    "hardware.cpu.l2_size",
    L3_SIZE,
    CORES_PER_L3,
    "hardware.cpu.ipc",
    "hardware.cpu.cache_refill",
];
/// A change of the model keeps these. A processor file's own say which part its figures are for.
const COUNTS: [&str; 2] = [SOCKETS, CORES];

/// Adds the processor file's constants and the adjusted figures. The result goes from weak to strong.
pub(super) fn complete(
    mut offers: Stack,
    machines: &mut Machines<'_>,
    vocabulary: &Vocabulary,
) -> Result<Stack, InputError> {
    offers.sort_by_key(|(layer, _)| *layer);
    let mut sheet = Sheet { offers: offers.into_iter().map(Offer::direct).collect(), vocabulary };
    let counts = sheet.load_model(machines)?;
    sheet.follow_clock(ALL_CORE_GHZ);
    sheet.follow_clock(TURBO_GHZ);
    sheet.order_clocks();
    let cores = counts.iter().find(|(_, count)| count.key == CORES).map(|(_, count)| &count.value);
    if let Some(cores) = cores.and_then(Value::as_number).or(sheet.number(CORES, STRONGEST)) {
        sheet.follow_cores(cores);
        sheet.follow_sharing(cores);
    }
    let offers = sheet.offers.into_iter().map(|offer| (offer.rank.0, offer.assignment));
    Ok(offers.chain(counts).collect())
}

/// A layer, and whether it gives a value itself. That beats the processor file which it names.
type Rank = (Layer, bool);

const STRONGEST: Rank = (Layer::Ablation, true);

#[derive(Clone)]
struct Offer {
    rank: Rank,
    assignment: Arc<Assignment>,
}

impl Offer {
    fn direct((layer, assignment): (Layer, Arc<Assignment>)) -> Self {
        Self { rank: (layer, true), assignment }
    }
}

/// Every value that is given for a point, sorted by rank.
struct Sheet<'a> {
    offers: Vec<Offer>,
    vocabulary: &'a Vocabulary,
}

impl Sheet<'_> {
    /// Returns the machine's own counts, at a layer where they override the processor file's.
    fn load_model(&mut self, machines: &mut Machines<'_>) -> Result<Stack, InputError> {
        let Some(Offer { rank: (chooser, _), assignment: model }) = self.choice() else {
            return Ok(Stack::new());
        };
        let constants = machines.component(Component::Processor, &model)?;
        let counts = COUNTS.iter().filter_map(|key| self.strongest(key, STRONGEST));
        let counts = counts.map(|count| (chooser.max(count.rank.0), count.assignment.clone()));
        let counts = counts.collect();
        let rank = (chooser, false);
        self.offers.retain(|it| it.rank > rank || !OF_ONE_PART.contains(&&it.assignment.key[..]));
        self.offers.extend(constants.iter().map(|it| Offer { rank, assignment: it.clone() }));
        self.offers.sort_by_key(|offer| offer.rank);
        Ok(counts)
    }

    /// Where the model is chosen. Naming a bundled model again changes nothing.
    fn choice(&self) -> Option<Offer> {
        let name = |offer: &Offer| offer.assignment.value.to_string().trim().to_owned();
        let mut models = self.offers.iter().rev().filter(|it| it.assignment.key == PROCESSOR);
        let last = models.next().filter(|last| !name(last).is_empty())?;
        let is_path = name(last).contains(['.', '/']);
        let repeated = models.take_while(|it| !is_path && same_name(&name(it), &name(last)));
        Some(repeated.last().unwrap_or(last).clone())
    }

    /// Keeps a clock's ratio to the base clock.
    fn follow_clock(&mut self, key: &str) -> Option<()> {
        let rank = self.strongest(key, STRONGEST)?.rank;
        let (old, new) = (self.number(GHZ, rank)?, self.number(GHZ, STRONGEST)?);
        let clock = self.number(key, rank).filter(|_| old != new)?;
        let scaled = (clock * new / old * 1e3).round() / 1e3;
        let why = format!("in proportion to a base clock of {new} GHz");
        self.adjust(key, Value::Number(scaled), &why)
    }

    /// If the all-core clock is above the turbo clock, the weaker of the two gives way.
    fn order_clocks(&mut self) -> Option<()> {
        let all_core = self.number(ALL_CORE_GHZ, STRONGEST)?;
        let turbo = self.number(TURBO_GHZ, STRONGEST).filter(|&turbo| turbo < all_core)?;
        let all_core_rank = self.strongest(ALL_CORE_GHZ, STRONGEST)?.rank;
        let turbo_rank = self.strongest(TURBO_GHZ, STRONGEST)?.rank;
        if all_core_rank < turbo_rank {
            self.adjust(ALL_CORE_GHZ, Value::Number(turbo), "lowered to the turbo clock")
        } else if turbo_rank < all_core_rank {
            self.adjust(TURBO_GHZ, Value::Number(all_core), "raised to the all-core clock")
        } else {
            None
        }
    }

    /// A socket of core complexes gains or loses whole caches, and any other a slice for each core.
    fn follow_cores(&mut self, cores: f64) -> Option<()> {
        let rank = self.strongest(L3_SIZE, STRONGEST)?.rank;
        let old_cores = self.number(CORES, rank).filter(|&old| old != cores)?;
        let old_sharers = self.number(CORES_PER_L3, rank).filter(|&sharers| sharers < old_cores);
        let factor = match (old_sharers, self.number(CORES_PER_L3, STRONGEST)) {
            (Some(old), Some(new)) => (cores / new).ceil() / (old_cores / old).ceil(),
            _ => cores / old_cores,
        };
        let kibibytes = (self.number(L3_SIZE, rank)? * factor / 1024.0).round() as u64;
        let why = format!("scaled from {old_cores} cores to {cores}");
        self.adjust(L3_SIZE, Value::Size(Bytes(kibibytes * 1024)), &why)
    }

    /// A cache that served a whole socket still does, and none has more cores than the socket.
    fn follow_sharing(&mut self, cores: f64) -> Option<()> {
        let rank = self.strongest(CORES_PER_L3, STRONGEST)?.rank;
        let sharers = self.number(CORES_PER_L3, rank)?;
        let old_cores = self.number(CORES, rank).filter(|&old| old != cores)?;
        if sharers < old_cores && sharers <= cores {
            return None;
        }
        let all = Value::Count(cores as u64);
        self.adjust(CORES_PER_L3, all, "all of the socket's cores")
    }

    fn adjust(&mut self, key: &str, value: Value, why: &str) -> Option<()> {
        let at = self.offers.iter().rposition(|offer| offer.assignment.key == key)?;
        self.offers[at].assignment = self.adjusted(&self.offers[at].assignment, value, why);
        Some(())
    }

    fn adjusted(&self, old: &Assignment, mut value: Value, why: &str) -> Arc<Assignment> {
        if let Some((low, high)) = self.vocabulary.find(&old.key).and_then(|key| key.limits()) {
            if value.as_number() < low.as_number() {
                value = low.clone();
            } else if value.as_number() > high.as_number() {
                value = high.clone();
            }
        }
        let provenance = match old.provenance {
            Provenance::Fitted => Provenance::Fitted,
            _ => Provenance::Assumed,
        };
        let note = format!("{why}, from {} ({})", old.value, old.note);
        Arc::new(Assignment { value, provenance, note, ..old.clone() })
    }

    fn strongest(&self, key: &str, top: Rank) -> Option<&Offer> {
        self.offers.iter().rfind(|offer| offer.rank <= top && offer.assignment.key == key)
    }

    /// A key's value as the ranks up to `top` give it, unless that is `auto`.
    fn number(&self, key: &str, top: Rank) -> Option<f64> {
        self.strongest(key, top)?.assignment.value.as_number()
    }
}
