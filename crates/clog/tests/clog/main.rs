//! The commit log through its public interface, in the simulator and on real threads.

mod buffers;
mod damage;
mod files;
mod groups;
mod reference;
mod schedules;
mod settings;
mod transactions;

use std::io;

use flushlab_clog::{Clog, Options, Status, Strategies, Xid};
use flushlab_platform::{Directory, File, OpenOptions, Platform, ThreadSpec};
use flushlab_settings::Settings;
use flushlab_sim::{Machine, Sim, Simulation};

type Folder = <Sim as Platform>::Directory;

const STRATEGIES: [&str; 5] = ["exclusive", "group-update", "granular", "atomic", "banked"];
const XIDS_PER_PAGE: u32 = 32_768;

/// The id at an offset into a page of statuses.
const fn at(page: u32, offset: u32) -> Xid {
    Xid(page * XIDS_PER_PAGE + offset)
}

fn settings(values: &[(&str, &str)]) -> Settings {
    let (keys, mut settings) = (Strategies::<Sim>::built_in().keys(), Settings::default());
    values.iter().for_each(|(name, text)| settings.set(&keys, name, text).unwrap());
    settings
}

fn open<P: Platform>(folder: &P::Directory, values: &[(&str, &str)], next_xid: Xid) -> Clog<P> {
    let mut options = Options::new(settings(values));
    (options.next_xid, options.sessions) = (next_xid, 16);
    Clog::open(&Strategies::built_in(), folder.clone(), options).unwrap()
}

/// A commit log in which everything before `next_xid` has committed.
fn aged<P: Platform>(folder: &P::Directory, values: &[(&str, &str)], next_xid: Xid) -> Clog<P> {
    Clog::<P>::preload_committed(folder, next_xid).unwrap();
    open(folder, values, next_xid)
}

fn simulate<T: Send + 'static>(body: impl FnOnce(Folder) -> T + Send + 'static) -> T {
    Simulation::new(Machine::default()).run(|volumes| body(volumes.data)).result.unwrap()
}

fn spawn<P: Platform, T: Send + 'static>(
    name: impl Into<String>,
    body: impl FnOnce() -> T + Send + 'static,
) -> P::Join<T> {
    P::spawn(ThreadSpec::new(name), body)
}

/// The log for a test without asynchronous commits.
fn no_flush(lsn: u64) -> io::Result<()> {
    panic!("nothing should wait for LSN {lsn}")
}

/// Decodes a status straight from the files, as the manual describes them.
fn on_disk<P: Platform>(folder: &P::Directory, xid: Xid) -> Status {
    let (per_file, place) = (32 * XIDS_PER_PAGE, xid.0 % 32);
    let mut word = [0; 8];
    let name = format!("xact-v2-{:04X}", xid.0 / per_file);
    if let Ok(file) = folder.open(&name, OpenOptions::default()) {
        file.read_at((xid.0 % per_file / 32 * 8).into(), &mut word).unwrap();
    }
    let status = match place {
        ..30 => word[place as usize / 5] / 3u8.pow(place % 5) % 3,
        _ => word[6] >> ((place - 30) * 2) & 3,
    };
    [Status::InProgress, Status::Committed, Status::Aborted][usize::from(status)]
}
