//! Opening logs, filling them and reading them back.

use std::collections::BTreeMap;
use std::io;

use flushlab_native::{Native, NativeRun};
use flushlab_platform::{Bytes, Directory, File, Join, Nanos, OpenOptions, Platform, Source};
use flushlab_platform::{ThreadSpec, Threads};
use flushlab_settings::Settings;
use flushlab_sim::{Machine, Sim, Simulation};
use flushlab_wal::{Damage, Lsn, Options, Reader, Session, SetAside, Span, Strategies, Wal};

pub(crate) const PATHS: [&str; 6] =
    ["fdatasync", "fsync", "open-datasync", "mmap", "direct", "io-uring"];
pub(crate) const PROTOCOLS: [&str; 3] = ["group", "serial", "pipelined"];
pub(crate) const RESERVATIONS: [&str; 3] = ["spinlock", "atomic", "consolidated"];
/// The tests' segment size, and so also where their logs start.
pub(crate) const SEGMENT: u64 = 64 << 10;

pub(crate) type SimDirectory = <Sim as Platform>::Directory;

/// Tiny segments and a tiny ring, then `changes`, written as `io=mmap fsync=off`.
pub(crate) fn settings_for<P: Platform>(strategies: &Strategies<P>, changes: &str) -> Settings {
    let (keys, mut settings) = (strategies.keys(), Settings::default());
    for change in format!("segment_size=64KiB buffers=32KiB {changes}").split_whitespace() {
        let (name, value) = change.split_once('=').unwrap();
        settings.set(&keys, &format!("wal.{name}"), value).unwrap();
    }
    settings
}

pub(crate) fn settings(changes: &str) -> Settings {
    settings_for(&Strategies::<Sim>::built_in(), changes)
}

pub(crate) fn open_with<P: Platform>(directory: &P::Directory, options: Options) -> Wal<P> {
    Wal::open(&Strategies::built_in(), directory.clone(), options).unwrap()
}

pub(crate) fn open<P: Platform>(directory: &P::Directory, changes: &str) -> Wal<P> {
    open_with(directory, Options::new(settings(changes)))
}

/// The default machine with `changes`, written as `filesystem.kind=xfs`.
pub(crate) fn machine(changes: &str) -> Machine {
    let (keys, mut settings) = (Machine::keys(), Settings::default());
    for (name, value) in changes.split_whitespace().map(|change| change.split_once('=').unwrap()) {
        settings.set(&keys, &format!("hardware.{name}"), value).unwrap();
    }
    Machine::read(&settings).unwrap()
}

pub(crate) fn simulation_of(machine: Machine, seed: u64) -> Simulation {
    Simulation::new(machine).seed(seed).jitter(Nanos(500))
}

pub(crate) fn simulation(seed: u64) -> Simulation {
    simulation_of(Machine::default(), seed)
}

pub(crate) fn simulate<T: Send + 'static>(
    seed: u64,
    body: impl FnOnce(SimDirectory) -> T + Send + 'static,
) -> T {
    let result = simulation(seed).run(|volumes| body(volumes.wal)).result;
    result.unwrap_or_else(|error| panic!("seed {seed}: {error}"))
}

pub(crate) fn natively<T: Send + 'static>(
    body: impl FnOnce(<Native as Platform>::Directory) -> T + Send + 'static,
) -> T {
    NativeRun::new(&std::env::temp_dir()).run(|volumes| body(volumes.wal)).unwrap()
}

/// Every path that this host has.
pub(crate) fn native_paths() -> impl Iterator<Item = &'static str> {
    PATHS.into_iter().filter(|&path| {
        let settings = settings(&format!("io={path}"));
        let works =
            natively(move |at| Strategies::<Native>::built_in().probe(at, &settings).is_ok());
        works && (cfg!(target_os = "linux") || path != "open-datasync")
    })
}

/// A record, without its body, which follows from the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) span: Span,
    pub(crate) xid: u32,
    pub(crate) size: usize,
}

fn body(xid: u32, size: usize) -> Vec<u8> {
    (0..size as u32).map(|index| ((index ^ xid).wrapping_mul(0x9E37_79B1) >> 24) as u8).collect()
}

pub(crate) fn try_append<P: Platform>(
    session: &mut Session<P>,
    xid: u32,
    size: usize,
) -> io::Result<Entry> {
    let body = body(xid, size);
    let (head, tail) = body.split_at(size / 3);
    Ok(Entry { span: session.insert(xid as u8, xid, &[head, &[], tail])?, xid, size })
}

pub(crate) fn append<P: Platform>(session: &mut Session<P>, xid: u32, size: usize) -> Entry {
    try_append(session, xid, size).unwrap()
}

/// Mostly small, with some that outgrow a page, the ring or a segment.
pub(crate) fn any_size<P: Threads>() -> usize {
    let limit = match P::random() % 64 {
        0 => 150_000,
        1..8 => 12_000,
        8..12 => 2,
        _ => 300,
    };
    (P::random() % limit) as usize
}

/// Reads to the end, checking every body.
pub(crate) fn drain<P: Platform>(mut reader: Reader<P>) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    while let Some(record) = reader.next_record()? {
        assert_eq!(record.kind, record.xid as u8);
        assert!(record.body == body(record.xid, record.body.len()), "{:?} differs", record.span);
        entries.push(Entry { span: record.span, xid: record.xid, size: record.body.len() });
    }
    Ok(entries)
}

/// What the files hold, whichever path wrote them.
pub(crate) fn read<P: Platform>(
    directory: &P::Directory,
    from: Option<Lsn>,
) -> io::Result<Vec<Entry>> {
    drain(Reader::<P>::open(&Strategies::built_in(), directory.clone(), &settings(""), from)?)
}

/// Runs `body` in several processes, each with its number and a session, and gathers the results.
pub(crate) fn backends<P: Platform, T: Send + 'static>(
    wal: &Wal<P>,
    (count, own_process): (u32, bool),
    body: impl Fn(u32, &mut Session<P>) -> T + Clone + Send + 'static,
) -> Vec<T> {
    let start = |index| {
        let (wal, body) = (wal.clone(), body.clone());
        let spec = ThreadSpec::new(format!("backend {index}")).own_process(own_process);
        P::spawn(spec, move || body(index, &mut wal.session().unwrap()))
    };
    (0..count).map(start).collect::<Vec<_>>().into_iter().map(Join::join).collect()
}

pub(crate) fn start_writer<P: Platform>(wal: &Wal<P>, own_process: bool) -> P::Join<()> {
    let wal = wal.clone();
    let spec = ThreadSpec::new("WAL writer").own_process(own_process);
    P::spawn(spec, move || wal.run_writer().unwrap())
}

pub(crate) fn in_order(entries: impl IntoIterator<Item = Entry>) -> Vec<Entry> {
    let mut entries: Vec<_> = entries.into_iter().collect();
    entries.sort_by_key(|entry| entry.span.start);
    entries
}

/// A checkpoint that keeps between `min` and `max` segments. Returns the redo pointer.
pub(crate) fn checkpoint<P: Platform>(session: &mut Session<P>, min: u64, max: u64) -> Lsn {
    let redo = session.begin_checkpoint();
    session.end_checkpoint(redo, Bytes(min * SEGMENT)..=Bytes(max * SEGMENT), 0.9).unwrap();
    redo
}

pub(crate) fn file_name(at: Lsn) -> String {
    format!("{:016X}.wal", at.0 / SEGMENT)
}

pub(crate) fn segment_count(directory: &impl Directory) -> usize {
    directory.list().unwrap().iter().filter(|name| name.ends_with(".wal")).count()
}

pub(crate) fn all_files(directory: &SimDirectory) -> BTreeMap<String, Vec<u8>> {
    let read = |name: String| {
        let file = directory.open(&name, OpenOptions::default()).unwrap();
        let mut bytes = vec![0; file.size().unwrap() as usize];
        file.read_at(0, &mut bytes).unwrap();
        (name, bytes)
    };
    directory.list().unwrap().into_iter().map(read).collect()
}

/// Durably makes a file hold just `bytes`.
pub(crate) fn put_file(directory: &SimDirectory, name: &str, bytes: &[u8]) {
    let file = directory.open("new", OpenOptions::default().create(true)).unwrap();
    file.write_at(0, Source::Slice(bytes)).and_then(|()| file.sync_all()).unwrap();
    directory.rename("new", name).and_then(|()| directory.sync()).unwrap();
}

/// The damage for which a reader and a writer both refuse the log. Trying must not have changed it.
#[track_caller]
pub(crate) fn damage(directory: &SimDirectory, changes: &str) -> Damage {
    let (before, strategies) = (all_files(directory), Strategies::<Sim>::built_in());
    let reader = Reader::open(&strategies, directory.clone(), &settings(changes), None).err();
    let writer = Wal::open(&strategies, directory.clone(), Options::new(settings(changes))).err();
    let [reader, writer] = [reader, writer].map(|error| Damage::of(&error?).cloned());
    assert!(all_files(directory) == before && reader == writer, "{reader:?}, {writer:?}");
    reader.expect("the damage is refused")
}

pub(crate) fn salvage(directory: &SimDirectory, changes: &str) -> Option<SetAside> {
    Wal::<Sim>::salvage(&Strategies::built_in(), directory.clone(), &settings(changes)).unwrap()
}

pub(crate) fn flip(directory: &SimDirectory, at: Lsn, bit: u64) {
    overwrite(directory, at, &[peek(directory, at, 1)[0] ^ 1 << (bit % 8)]);
}

pub(crate) fn overwrite<D: Directory<File: File>>(directory: &D, at: Lsn, bytes: &[u8]) {
    let file = directory.open(&file_name(at), OpenOptions::default()).unwrap();
    file.write_at(at.0 % SEGMENT, Source::Slice(bytes)).unwrap();
}

pub(crate) fn peek<D: Directory<File: File>>(directory: &D, at: Lsn, size: usize) -> Vec<u8> {
    let file = directory.open(&file_name(at), OpenOptions::default()).unwrap();
    let mut bytes = vec![0; size];
    assert_eq!(file.read_at(at.0 % SEGMENT, &mut bytes).unwrap(), size);
    bytes
}
