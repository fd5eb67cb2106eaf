//! What a look-up costs in each design on real threads: `cargo bench -p flushlab-cache`.
//!
//! Readers do nothing but look entries up, with one pinned as a statement would have it. So this is
//! the worst case for a shared line. Designs take turns, and each one's fastest round counts.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use flushlab_cache::{Cache, Catalog, Designs, Key, Options, Shape, TableId};
use flushlab_native::{Native, NativeRun};
use flushlab_platform::{Join, Nanos, Placement, ThreadSpec, Threads};
use flushlab_settings::Settings;

const ROUNDS: usize = 5;
const STATEMENTS: usize = 100_000;
/// One table, which every reader wants, and more than the processor's caches hold.
const TABLES: [u32; 2] = [1, 100_000];

fn main() {
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    let counts: Vec<_> = (0..=processors.ilog2()).map(|power| 1 << power).collect();
    let designs = Designs::<Native>::built_in();
    println!("Measured on this host: ns a look-up for each reader, and its ratio to `local`.");
    for tables in TABLES {
        print!("\n{:<20}", format!("tables: {tables}"));
        counts.iter().for_each(|count| print!("{:>18}", format!("readers: {count}")));
        let mut best = vec![vec![f64::MAX; counts.len()]; designs.names().count()];
        for _ in 0..ROUNDS {
            for (design, best) in designs.names().zip(&mut best) {
                for (&readers, best) in counts.iter().zip(best) {
                    *best =
                        best.min(time(open(&designs, design, tables, readers), tables, readers));
                }
            }
        }
        for (design, times) in designs.names().zip(&best) {
            print!("\n{design:<20}");
            for (time, local) in times.iter().zip(&best[0]) {
                print!("{:>18}", format!("{time:.1} ({:.2})", time / local));
            }
        }
        println!();
    }
}

fn open(designs: &Designs<Native>, design: &str, tables: u32, readers: usize) -> Cache<Native> {
    let mut settings = Settings::default();
    settings.set(&designs.keys(), "catalog.cache", design).expect("the design is registered");
    let (mut catalog, mut options) = (Catalog::default(), Options::new(settings));
    for _ in 0..tables {
        let table = catalog.create_table(Shape::new(2, 0));
        options.warm.extend(catalog.keys_of(table));
    }
    options.sessions = readers;
    Cache::open(designs, catalog, options).expect("the settings are valid")
}

/// Nanoseconds for one look-up by the slowest reader.
fn time(cache: Cache<Native>, tables: u32, readers: usize) -> f64 {
    let (cache, ready) = (Arc::new(cache), Arc::new(AtomicUsize::new(0)));
    let reader = move |slot| {
        let (cache, ready) = (Arc::clone(&cache), Arc::clone(&ready));
        let placement = Placement::Pinned { sockets: Vec::new(), index: slot };
        Native::spawn(ThreadSpec::new("reader").placed(placement), move || {
            let keys_of = |table| cache.catalog().keys_of(TableId(table));
            let draw = |_| keys_of(Native::random() as u32 % tables);
            let keys: Vec<Key> = (0..STATEMENTS).flat_map(draw).collect();
            let mut session = cache.connect(slot);
            // A private cache copies each inherited entry at its first use.
            keys.iter().for_each(|&key| _ = session.search(key));
            ready.fetch_add(1, SeqCst);
            while ready.load(SeqCst) < readers {
                Native::compute(Nanos::micros(1));
            }
            let start = Native::now();
            for statement in keys.chunks(keys.len() / STATEMENTS) {
                let (&descriptor, rows) = statement.split_last().expect("a table has entries");
                session.accept_invalidations();
                black_box(session.pin(descriptor));
                rows.iter().for_each(|&key| _ = black_box(session.search(key)));
                session.unpin_all();
            }
            (Native::now() - start).0 as f64 / keys.len() as f64
        })
    };
    let slowest = NativeRun::new(env!("CARGO_TARGET_TMPDIR").as_ref()).run(move |_| {
        (0..readers).map(reader).collect::<Vec<_>>().into_iter().map(Join::join).fold(0.0, f64::max)
    });
    slowest.expect("the run ends well")
}
