//! Durable 256 B commits a second, measured in one interleaved run.
//!
//! In each round every contender takes a short turn, in an order that rotates. A ratio is the
//! median of the rounds' own ratios, so that the host's drift cancels.

mod contenders;

use std::path::{Path, PathBuf};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;
use contenders::{Bare, EXAMPLE, Flushlab, Log, Okay, Raft, Result};
use rustix::time::{ClockId, clock_gettime};

const RECORD: usize = 256;
const TIDY_EVERY: Duration = Duration::from_millis(100);

/// Measures flushlab's write-ahead log beside its peers.
#[derive(Parser)]
struct Arguments {
    /// A folder on each filesystem to measure. Files go in a fresh folder there, which is removed
    #[arg(required = true)]
    scratch: Vec<PathBuf>,
    /// The numbers of committing threads
    #[arg(long, value_delimiter = ',', default_value = "1,4,16,64")]
    threads: Vec<u64>,
    /// Turns that each contender takes, after one to warm up
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Tenths of a second in each turn
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    tenths: u32,
    /// A further contender: flushlab with these wal.* settings in place of those of its crate's
    /// opening example. Repeat it to measure several
    #[arg(long, value_name = "KEY=VALUE,…")]
    flushlab: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Bare,
    Peer,
    Ours,
}

struct Contender {
    name: String,
    side: Side,
    log: Box<dyn Log>,
}

/// What one turn measured.
#[derive(Clone, Copy)]
struct Turn {
    commits_per_second: f64,
    /// Of the whole process, in user space and in the kernel.
    cpu_us_per_commit: f64,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    for scratch in &arguments.scratch {
        let folder = tempfile::Builder::new().prefix("wal-peers-").tempdir_in(scratch)?;
        let contenders = open_all(folder.path(), &arguments.flushlab)?;
        println!(
            "Measured in {}: thousands of durable {RECORD} B commits a second",
            scratch.display()
        );
        for &threads in &arguments.threads {
            let turns = compete(&contenders, threads, &arguments)?;
            report(&contenders, threads, &turns);
        }
    }
    Ok(())
}

fn open_all(folder: &Path, ours: &[String]) -> Result<Vec<Contender>> {
    let mut all = Vec::new();
    let mut add = |name: &str, side, open: &dyn Fn(&Path) -> Result<Box<dyn Log>>| {
        let own = folder.join(all.len().to_string());
        std::fs::create_dir(&own)?;
        open(&own).map(|log| all.push(Contender { name: name.to_owned(), side, log }))
    };
    add("bare write + fdatasync", Side::Bare, &|own| Ok(Box::new(Bare::open(own)?)))?;
    for (name, tuned) in [("okaywal", false), ("okaywal, 16 MiB files", true)] {
        add(name, Side::Peer, &|own| Ok(Box::new(Okay::open(own, tuned)?)))?;
    }
    for (name, tuned) in [("raft-engine", false), ("raft-engine, recycled files", true)] {
        add(name, Side::Peer, &|own| Ok(Box::new(Raft::open(own, tuned)?)))?;
    }
    add("flushlab", Side::Ours, &|own| Ok(Box::new(Flushlab::open(own, EXAMPLE)?)))?;
    for changes in ours {
        add(changes, Side::Ours, &|own| Ok(Box::new(Flushlab::open(own, changes)?)))?;
    }
    Ok(all)
}

/// Each contender's turn in each round.
fn compete(
    contenders: &[Contender],
    threads: u64,
    arguments: &Arguments,
) -> Result<Vec<Vec<Turn>>> {
    let mut turns = vec![Vec::new(); contenders.len()];
    for round in 0..=arguments.rounds as usize {
        for index in (round..round + contenders.len()).map(|turn| turn % contenders.len()) {
            let measured = turn(&*contenders[index].log, threads, arguments.tenths)?;
            turns[index].extend((round > 0).then_some(measured));
        }
    }
    Ok(turns)
}

fn turn(log: &dyn Log, threads: u64, tenths: u32) -> Result<Turn> {
    let (ready, is_over) = (Barrier::new(threads as usize + 1), AtomicBool::new(false));
    let client = |number| -> Result<u64> {
        let record: [u8; RECORD] = std::array::from_fn(|index| (index as u64 * 151 + number) as u8);
        let commit = log.connect(number);
        ready.wait();
        let (mut commit, mut count) = (commit?, 0);
        while !is_over.load(Relaxed) {
            commit(&record)?;
            count += 1;
        }
        Ok(count)
    };
    thread::scope(|scope| {
        let clients: Vec<_> =
            (0..threads).map(|number| scope.spawn(move || client(number))).collect();
        let (start, cpu_before) = (Instant::now(), cpu_time());
        ready.wait();
        let tidied = (0..tenths).try_for_each(|_| {
            thread::sleep(TIDY_EVERY);
            log.tidy()
        });
        is_over.store(true, Relaxed);
        let counts = clients.into_iter().map(|client| client.join().expect("a client panicked"));
        let commits: u64 = counts.sum::<Result<_>>()?;
        tidied.map(|()| Turn {
            commits_per_second: commits as f64 / start.elapsed().as_secs_f64(),
            cpu_us_per_commit: (cpu_time() - cpu_before).as_secs_f64() * 1e6 / commits as f64,
        })
    })
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().expect("it is not negative")
}

fn report(contenders: &[Contender], threads: u64, turns: &[Vec<Turn>]) {
    let each = |figure: fn(&Turn) -> f64| -> Vec<Vec<f64>> {
        turns.iter().map(|own| own.iter().map(figure).collect()).collect()
    };
    let (rates, cpu) = (each(|turn| turn.commits_per_second), each(|turn| turn.cpu_us_per_commit));
    let best = |side| {
        let members = contenders.iter().zip(&rates).filter(|(contender, _)| contender.side == side);
        let rates = members.map(|(_, rates)| rates);
        rates
            .max_by(|a, b| quartiles(a)[1].total_cmp(&quartiles(b)[1]))
            .expect("each side has a member")
    };
    println!(
        "\n{:<60}{:>8}{:>17}  {:<25}against the best peer",
        format!("threads: {threads}"),
        "median",
        "CPU µs a commit",
        "against bare"
    );
    for ((contender, own), cpu) in contenders.iter().zip(&rates).zip(&cpu) {
        let against = |side| {
            let ratios: Vec<_> =
                own.iter().zip(best(side)).map(|(own, other)| own / other).collect();
            let [low, median, high] = quartiles(&ratios);
            format!("{median:.2} ({low:.2} to {high:.2})")
        };
        print!(
            "  {:<58}{:>8.1}{:>17.2}",
            contender.name,
            quartiles(own)[1] / 1e3,
            quartiles(cpu)[1]
        );
        if contender.side == Side::Ours {
            print!("  {:<25}{}", against(Side::Bare), against(Side::Peer));
        }
        println!();
    }
}

fn quartiles(values: &[f64]) -> [f64; 3] {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len() - 1;
    [last / 4, last / 2, last - last / 4].map(|index| sorted[index])
}
