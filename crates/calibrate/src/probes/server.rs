//! What a database server does around its engine: running its code, exchanging messages with
//! clients, and starting processes. The simulator only charges for these.

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use flushlab_native::Native;
use flushlab_platform::{Join, Threads};
use rustix::event::{PollFd, PollFlags, poll};

use super::code::Executor;
use super::{Bench, PAGE, timed, try_timed};
use crate::readings::Reading::{self, Time};
use crate::readings::{Readings, mean, quantile};

pub(crate) const CODE: Reading =
    Time("a statement's worth of code, in a thread that serves requests");
pub(crate) const UNIX: Reading =
    Time("a round trip to such a thread by a Unix socket, without its code");
pub(crate) const TCP: Reading = Time("a round trip to such a thread by TCP, without its code");
pub(crate) const SPAWN: Reading = Time("starting a process");
pub(crate) const FAULT: Reading = Time("a page fault of a new process");

/// The backends that take turns on one processor. They are few, since a working set that others
/// have evicted has a cost of its own.
const BACKENDS: usize = 4;
const MESSAGE: usize = 64;

pub(crate) fn measure(bench: &Bench) -> io::Result<Readings> {
    let bench = Bench { time: bench.time / 2, ..*bench };
    let everything = move || {
        let Served { code, rest } = serve(&bench, UnixStream::pair)?;
        let mut readings = Readings::from([(CODE, code), (UNIX, rest)]);
        // A host without a loopback interface, or without `true`, keeps the assumed costs.
        readings.extend(serve(&bench, tcp_pair).map(|it| (TCP, it.rest)));
        readings.extend(processes(&bench).into_iter().flatten());
        Ok(readings)
    };
    Native::spawn(bench.home(), everything).join()
}

/// The mean times of one request.
struct Served {
    code: f64,
    rest: f64,
}

/// Asks some backends on this processor in turn. The kernel's code then competes with theirs for the
/// caches, as it does in a server.
fn serve<S: Read + Write + AsFd + Send + 'static>(
    bench: &Bench,
    connect: fn() -> io::Result<(S, S)>,
) -> io::Result<Served> {
    let (mut sockets, mut backends) = (Vec::new(), Vec::new());
    for (near, mut far) in (0..BACKENDS).map(|_| connect()).collect::<io::Result<Vec<_>>>()? {
        sockets.push(near);
        backends.push(Native::spawn(bench.home(), move || {
            let (mut executor, mut times) = (Executor::new(), Vec::new());
            while receive(&mut far).is_ok() {
                times.push(timed::<Native>(|| executor.run()));
                far.write_all(&[0; MESSAGE])?;
            }
            io::Result::Ok(mean(times.get(1..).unwrap_or_default()))
        }));
    }
    let mut lap = || {
        sockets.iter_mut().try_for_each(|socket| {
            socket.write_all(&[0; MESSAGE])?;
            receive(socket)
        })
    };
    // The first lap waits for the backends to start.
    lap()?;
    let laps = bench.turns::<Native>().map(|_| try_timed::<Native>(&mut lap));
    let request = mean(&laps.collect::<io::Result<Vec<_>>>()?) / BACKENDS as f64;
    drop(sockets);
    let code = mean(&backends.into_iter().map(Join::join).collect::<io::Result<Vec<_>>>()?);
    Ok(Served { code, rest: request - code })
}

fn receive(socket: &mut (impl Read + AsFd)) -> io::Result<()> {
    poll(&mut [PollFd::new(socket, PollFlags::IN)], None)?;
    socket.read_exact(&mut [0; MESSAGE])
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
    // The allocator maps so large a block afresh. Its first pages lie before any huge one.
    let touch = || {
        let mut memory = vec![0_u8; 64 << 20];
        memory.iter_mut().step_by(PAGE).take(256).for_each(|byte| *black_box(byte) = 1);
    };
    let faults = Vec::from_iter(bench.turns::<Native>().map(|_| timed::<Native>(touch) / 256.0));
    Ok([(SPAWN, quantile(&lives, 0.5)), (FAULT, quantile(&faults, 0.5))])
}
