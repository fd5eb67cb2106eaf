//! What a database server does around its engine: running its code, exchanging messages with
//! clients, and starting processes. The simulator only charges for these.

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use flushlab_native::Native;
use flushlab_platform::{Join, ThreadSpec, Threads};
use rustix::event::{PollFd, PollFlags, poll};

use super::code::Statement;
use super::{Bench, PAGE, timed, try_timed};
use crate::readings::Reading::{self, Time};
use crate::readings::{Readings, mean, quantile};

pub(crate) const WARM: Reading = Time("a statement's worth of code, again and again");
pub(crate) const SWITCHED: Reading = Time("that code after other threads had the processor");
pub(crate) const IDLED: Reading = Time("that code after the processor was idle");
pub(crate) const UNIX: Reading = Time("sending, polling and receiving on a Unix socket");
pub(crate) const TCP: Reading = Time("sending, polling and receiving on a loopback TCP socket");
pub(crate) const SPAWN: Reading = Time("starting a process");
pub(crate) const FAULT: Reading = Time("a page fault of a new process");

/// The backends that take turns on one processor.
const BACKENDS: usize = 4;
const MESSAGE: usize = 64;

pub(crate) fn measure(bench: &Bench) -> io::Result<Readings> {
    let bench = Bench { time: bench.time / 2, ..*bench };
    let everything = move || {
        let mut statement = Statement::new();
        let warm = bench.turns::<Native>().map(|_| timed::<Native>(|| statement.run()));
        let mut readings = Readings::from([(WARM, mean(&Vec::from_iter(warm)))]);
        readings.insert(SWITCHED, served(&bench, &bench.home(), BACKENDS)?);
        if let Some(place) = bench.other_core() {
            readings.insert(IDLED, served(&bench, &place, 1)?);
        }
        readings.insert(UNIX, messages(&bench, UnixStream::pair()?)?);
        // A host without a loopback interface, or without `true`, keeps the assumed costs.
        readings.extend(tcp_pair().and_then(|pair| messages(&bench, pair)).map(|time| (TCP, time)));
        readings.extend(processes(&bench).into_iter().flatten());
        Ok(readings)
    };
    Native::spawn(bench.home(), everything).join()
}

/// The time of the code in `count` backends at `place`, which this thread asks in turn.
fn served(bench: &Bench, place: &ThreadSpec, count: usize) -> io::Result<f64> {
    let (mut sockets, mut backends) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let (near, mut far) = UnixStream::pair()?;
        sockets.push(near);
        backends.push(Native::spawn(place.clone(), move || {
            let (mut statement, mut times) = (Statement::new(), Vec::new());
            while receive(&mut far).is_ok() {
                times.push(timed::<Native>(|| statement.run()));
                far.write_all(&[0; MESSAGE])?;
            }
            io::Result::Ok(mean(&times[1..]))
        }));
    }
    for _ in bench.turns::<Native>() {
        for socket in &mut sockets {
            socket.write_all(&[0; MESSAGE])?;
            receive(socket)?;
        }
    }
    drop(sockets);
    Ok(mean(&backends.into_iter().map(Join::join).collect::<io::Result<Vec<_>>>()?))
}

fn receive(socket: &mut (impl Read + AsFd)) -> io::Result<()> {
    poll(&mut [PollFd::new(socket, PollFlags::IN)], None)?;
    socket.read_exact(&mut [0; MESSAGE])
}

/// Both ends are this thread's, so nobody is woken.
fn messages<S: Read + Write + AsFd>(
    bench: &Bench,
    (mut one, mut other): (S, S),
) -> io::Result<f64> {
    let mut round_trip = || {
        one.write_all(&[0; MESSAGE])?;
        receive(&mut other)?;
        other.write_all(&[0; MESSAGE])?;
        receive(&mut one)
    };
    let times = bench.turns::<Native>().map(|_| try_timed::<Native>(&mut round_trip));
    Ok(mean(&times.collect::<io::Result<Vec<_>>>()?) / 2.0)
}

fn tcp_pair() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let near = TcpStream::connect(listener.local_addr()?)?;
    let (far, peer) = listener.accept()?;
    if peer != near.local_addr()? {
        return Err(io::Error::other("another program has connected to the probe"));
    }
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    Ok((near, far))
}

/// The shortest program's life, and the first stores to fresh memory with its release.
fn processes(bench: &Bench) -> io::Result<[(Reading, f64); 2]> {
    let life = || Command::new("true").stdin(Stdio::null()).status().map(drop);
    let lives = bench.turns::<Native>().map(|_| try_timed::<Native>(life));
    let lives = lives.collect::<io::Result<Vec<_>>>()?;
    // The allocator maps so large a block afresh, and no two of the stores share a huge page's fault.
    let touch = || {
        let mut memory = vec![0_u8; 64 << 20];
        memory.iter_mut().step_by(PAGE).take(256).for_each(|byte| *black_box(byte) = 1);
    };
    let faults = Vec::from_iter(bench.turns::<Native>().map(|_| timed::<Native>(touch) / 256.0));
    Ok([(SPAWN, quantile(&lives, 0.5)), (FAULT, quantile(&faults, 0.5))])
}
