//! What `lscpu` says about a machine, as keys, and what it leaves open.

use std::collections::BTreeSet;

use flushlab_measure::InputError;
use flushlab_settings::{Bytes, Provenance, Value};

use super::identity::{CpuIdentity, ProcessorMatch, processor_model};
use super::lscpu::{Cache, Listing, decimal};
use super::{Constant, MODEL};

/// A highest clock within this factor of the base clock is the base clock, rounded.
const SAME_CLOCK: f64 = 1.02;

pub(super) struct Server<'a> {
    listing: &'a Listing,
    pub constants: Vec<Constant>,
    pub warnings: Vec<String>,
}

/// The sockets and cores as lscpu counts them, and as the machine file has them.
#[derive(Clone, Copy)]
struct Counts {
    listed_cores: u64,
    listed_sockets: u64,
    sockets: u64,
    cores_per_socket: u64,
}

impl<'a> Server<'a> {
    /// With `has_model`, the user has chosen the processor file.
    pub(super) fn describe(listing: &'a Listing, has_model: bool) -> Result<Self, InputError> {
        let mut server = Self { listing, constants: Vec::new(), warnings: Vec::new() };
        listing.require(&["Thread(s) per core"])?;
        server.refuse_mixed_cores()?;
        if !has_model {
            server.model()?;
        }
        let counts = server.counts()?;
        server.clocks()?;
        server.caches(counts)?;
        if server.is_guest() {
            server.sourced("kernel.guest", Value::Bool(true), "it names a hypervisor");
            server.warn(
                "This is a virtual machine. Its counts and caches are those that the hypervisor \
                 reports, and the host's other guests are not modelled.",
            );
        }
        Ok(server)
    }

    fn refuse_mixed_cores(&self) -> Result<(), InputError> {
        let names = self.listing.fields().filter(|field| field.name == "Model name");
        let names = Vec::from_iter(BTreeSet::from_iter(names.map(|field| &field.value[..])));
        if names.len() > 1 {
            let cause = format!(
                "this is a hybrid processor ({}), and the simulator's cores are all alike",
                names.join(" and ")
            );
            return Err(InputError::new(&self.listing.file, cause));
        }
        Ok(())
    }

    fn model(&mut self) -> Result<(), InputError> {
        let listing = self.listing;
        let architecture = &listing.require(&["Architecture"])?.value;
        let (identity, numbers) = if ["x86_64", "i686"].contains(&&architecture[..]) {
            let vendor = &listing.require(&["Vendor ID"])?.value;
            let family = listing.require(&["CPU family"])?.whole_number()?;
            let model = listing.require(&["Model"])?.whole_number()?;
            let stepping = listing.get(&["Stepping"]).and_then(|field| field.whole_number().ok());
            let numbers = format!("{vendor} family {family}, model {model}");
            (CpuIdentity::X86 { vendor, family, model, stepping }, numbers)
        } else {
            let core = listing.get(&["Model name"]).map_or("unnamed", |field| &field.value);
            (CpuIdentity::Arm(core), format!("{architecture}, {core}"))
        };
        let refusal = |cause: String| InputError::new(&listing.file, cause);
        match processor_model(identity) {
            ProcessorMatch::Exact(model) => {
                self.sourced(MODEL, Value::Text(model.into()), &numbers)
            }
            ProcessorMatch::Nearest(model, kind) => {
                let why = format!("the nearest to {kind} ({numbers})");
                self.assumed(MODEL, Value::Text(model.into()), &why);
                self.warn(&format!("The model `{model}` is assumed: it is {why}."));
            }
            ProcessorMatch::Hybrid => {
                let cause = format!(
                    "this family of processors ({numbers}) is hybrid, with performance and \
                     efficiency cores, and the simulator's cores are all alike"
                );
                let help = "if yours has only performance cores, add \
                            --set hardware.cpu.model=sapphire-rapids";
                return Err(refusal(cause).with_help(help));
            }
            ProcessorMatch::Unknown => {
                let help =
                    "choose one with --set hardware.cpu.model=NAME; `flushlab list` names them";
                let cause = format!("no processor file is known to fit this processor ({numbers})");
                return Err(refusal(cause).with_help(help));
            }
        }
        Ok(())
    }

    fn counts(&mut self) -> Result<Counts, InputError> {
        let listing = self.listing;
        let threads = listing.require(&["Thread(s) per core"])?.count()?;
        let cores = listing.require(&["Core(s) per socket", "Core(s) per cluster"])?.count()?;
        let listed_sockets =
            listing.require(&["Socket(s)", "CPU socket(s)", "Cluster(s)"])?.count()?;
        let listed_cores = listed_sockets * cores;
        let all = listing.require(&["CPU(s)"])?;
        let offline = listing.get(&["Off-line CPU(s) list"]).map(|list| list.list_length());
        let offline = offline.transpose()?.unwrap_or(0);
        let online = all.count()?.saturating_sub(offline);
        if online == 0 || offline == 0 && online != listed_cores * threads {
            return Err(all.error(format!(
                "{online} processors are online, which is not {listed_sockets} sockets × {cores} \
                 cores × {threads} threads. The simulator's cores are all alike, so it cannot \
                 model a hybrid processor"
            )));
        }
        let sockets = self.sockets(listed_sockets)?;
        let cores_per_socket = (online / (sockets * threads)).max(1);
        let modelled = sockets * cores_per_socket * threads;
        if offline > 0 {
            self.warn(&format!(
                "{offline} processors are offline. The machine has {modelled} for the {online} \
                 that are online, spread evenly over the sockets."
            ));
        }
        for (key, value, listed) in [
            ("cpu.sockets", sockets, listed_sockets),
            ("cpu.cores_per_socket", cores_per_socket, cores),
            ("cpu.threads_per_core", threads, threads),
        ] {
            if value == listed {
                self.sourced(key, Value::Count(value), "its count");
            } else {
                self.assumed(key, Value::Count(value), &format!("lscpu lists {listed}"));
            }
        }
        Ok(Counts { listed_cores, listed_sockets, sockets, cores_per_socket })
    }

    /// The simulator has one NUMA node in each socket.
    fn sockets(&mut self, listed: u64) -> Result<u64, InputError> {
        let Some(nodes) = self.listing.get(&["NUMA node(s)"]) else { return Ok(listed) };
        // A node without processors is only memory.
        let is_node = |name: &str| name.starts_with("NUMA node") && name.ends_with(" CPU(s)");
        let nodes = match self.listing.fields().filter(|field| is_node(&field.name)).count() {
            0 => nodes.count()?,
            with_processors => with_processors as u64,
        };
        if nodes > listed {
            self.warn(&format!(
                "Sub-NUMA nodes are not modelled: lscpu lists {nodes} nodes, and the machine has \
                 one for each socket."
            ));
        } else if nodes < listed && self.is_guest() {
            self.warn(&format!(
                "The hypervisor reports {listed} sockets, but fewer NUMA nodes. The machine has a \
                 socket for each node."
            ));
            return Ok(nodes);
        } else if nodes < listed {
            self.warn(
                "There are fewer NUMA nodes than sockets. If the firmware interleaves the memory, \
                 set memory.placement = \"interleave\".",
            );
        }
        Ok(listed)
    }

    fn clocks(&mut self) -> Result<(), InputError> {
        let ghz = |mhz: f64| (mhz / 10.0).round() / 100.0;
        let read = |name| self.listing.get(&[name]).map(|field| field.number()).transpose();
        let highest = read("CPU max MHz")?.map(ghz).filter(|&ghz| ghz > 0.0);
        // On x86, BogoMIPS is twice the time-stamp counter's rate, which is the base clock.
        let is_x86 = self.listing.get(&["CPU family"]).is_some();
        let counter = read("BogoMIPS")?.filter(|_| is_x86).map(|bogomips| ghz(bogomips / 2.0));
        let base = if let Some(named) = self.clock_in_name() {
            self.sourced("cpu.ghz", Value::Number(named), "the model's name");
            named
        } else if let Some(counter) = counter {
            self.assumed("cpu.ghz", Value::Number(counter), "half of lscpu's BogoMIPS");
            counter
        } else if let Some(highest) = highest {
            for key in ["cpu.ghz", "cpu.all_core_ghz", "cpu.turbo_ghz"] {
                self.assumed(key, Value::Number(highest), "lscpu gives only the highest clock");
            }
            return Ok(());
        } else {
            return Ok(());
        };
        if self.listing.get(&["Frequency boost"]).is_some_and(|field| field.value == "disabled") {
            for key in ["cpu.all_core_ghz", "cpu.turbo_ghz"] {
                self.sourced(key, Value::Number(base), "frequency boost is disabled");
            }
        } else if let Some(turbo) = highest.filter(|&highest| highest > base * SAME_CLOCK) {
            self.sourced("cpu.turbo_ghz", Value::Number(turbo), "CPU max MHz");
        } else if highest.is_some() {
            self.warn(
                "The highest clock is the base clock, as some drivers report even with turbo on. \
                 If it is off, set cpu.all_core_ghz and cpu.turbo_ghz to the base clock.",
            );
        }
        Ok(())
    }

    fn clock_in_name(&self) -> Option<f64> {
        let (_, clock) = self.listing.get(&["Model name"])?.value.rsplit_once('@')?;
        decimal(clock.strip_suffix("GHz")?)
    }

    fn caches(&mut self, counts: Counts) -> Result<(), InputError> {
        let read = |names| self.listing.get(names).map(|field| field.cache()).transpose();
        let (l2, l3) = (read(&["L2", "L2 cache"])?, read(&["L3", "L3 cache"])?);
        if let Some(l2) = l2 {
            let each = match l2 {
                Cache::Each(size) => size.0,
                Cache::Total(size, count) => size.0 / count.unwrap_or(counts.listed_cores),
            };
            self.sourced("cpu.l2_size", rounded(each, 64), "one L2");
        }
        let vendor = self.listing.get(&["Vendor ID"]);
        let has_complexes = vendor.is_some_and(|vendor| vendor.value == "AuthenticAMD");
        let (size, caches) = match l3 {
            // Virtual sockets report the same cache several times.
            Some(Cache::Total(size, count)) if counts.sockets != counts.listed_sockets => {
                (size.0 / count.unwrap_or(counts.listed_sockets), None)
            }
            Some(Cache::Total(size, count)) => {
                (size.0 / counts.sockets, count.map(|count| count.div_ceil(counts.sockets)))
            }
            Some(Cache::Each(size)) if !has_complexes => (size.0, None),
            // Without their number, the size of one core complex's cache says nothing of the socket's.
            Some(Cache::Each(_)) | None => return Ok(()),
        };
        self.sourced("cpu.l3_size", rounded(size, 256), "a socket's L3");
        if let Some(caches) = caches.or((!has_complexes).then_some(1)) {
            let sharers = Value::Count(counts.cores_per_socket.div_ceil(caches));
            self.sourced("cpu.cores_per_l3", sharers, &format!("{caches} L3 in a socket"));
        }
        Ok(())
    }

    fn is_guest(&self) -> bool {
        let mut flags = self.listing.get(&["Flags"]).into_iter().flat_map(|it| it.value.split(' '));
        self.listing.get(&["Hypervisor vendor"]).is_some() || flags.any(|flag| flag == "hypervisor")
    }

    fn sourced(&mut self, key: &str, value: Value, field: &str) {
        self.constants.push(Constant::new(
            key,
            value,
            Provenance::Sourced,
            format!("lscpu: {field}"),
        ));
    }

    fn assumed(&mut self, key: &str, value: Value, why: &str) {
        self.constants.push(Constant::new(key, value, Provenance::Assumed, why.to_owned()));
    }

    fn warn(&mut self, warning: &str) {
        self.warnings.push(warning.to_owned());
    }
}

/// lscpu rounds sums to one decimal, and real caches are multiples of some `kibibytes`.
fn rounded(bytes: u64, kibibytes: u64) -> Value {
    let step = kibibytes << 10;
    Value::Size(Bytes(bytes.saturating_add(step / 2) / step * step))
}
