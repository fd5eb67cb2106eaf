//! The driver on hosts and controllers that the model does not have: the modelled one, disguised.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use flushlab_nvme::{Durability, Namespace, Options};
use flushlab_platform::sealed::Sealed;
use flushlab_platform::{Directory, Nanos, PciController, SharedBytes, Threads};
use flushlab_sim::{Machine, Sim, Simulation};

const STATUS: usize = 0x1c;
const READY_TIMEOUTS: usize = 0x68;

#[derive(Clone, Copy)]
struct Disguise {
    host_page: usize,
    /// It is not ready before this time.
    ready_at: Nanos,
    /// CRTO, in half seconds. CAP.TO stays at one.
    ready_timeout: u32,
}

const PLAIN: Disguise = Disguise { host_page: 4096, ready_at: Nanos::ZERO, ready_timeout: 1 };

struct Disguised(Box<dyn PciController>, Disguise);

impl Sealed for Disguised {}

impl PciController for Disguised {
    fn read_register(&self, offset: usize) -> u32 {
        match offset {
            STATUS if Sim::now() < self.1.ready_at => self.0.read_register(offset) & !1,
            READY_TIMEOUTS => self.1.ready_timeout,
            _ => self.0.read_register(offset),
        }
    }

    fn write_register(&self, offset: usize, value: u32) {
        self.0.write_register(offset, value);
    }

    fn page_size(&self) -> usize {
        self.1.host_page
    }

    /// Refuses what VFIO would.
    fn share(&self, memory: &Arc<SharedBytes>) -> io::Result<u64> {
        let address = memory.words(0..0).as_ptr().addr();
        if !(address | memory.size()).is_multiple_of(self.1.host_page) {
            return Err(ErrorKind::InvalidInput.into());
        }
        self.0.share(memory)
    }

    fn poll(&self, memory: &SharedBytes, at: usize, mask: u64, wanted: u64, until: Nanos) -> bool {
        self.0.poll(memory, at, mask, wanted, until)
    }

    fn owner(&self) -> u64 {
        self.0.owner()
    }

    fn kernel_drives(&self, serial_number: &str) -> io::Result<bool> {
        self.0.kernel_drives(serial_number)
    }
}

fn write_and_read_back(disguise: Disguise) -> io::Result<()> {
    let outcome = Simulation::new(Machine::default()).run(move |volumes| {
        let controller = Box::new(Disguised(volumes.wal.controller(None)?, disguise));
        let namespace = Namespace::<Sim>::open(controller, &Options::default())?;
        let mut found = vec![0; 300 << 10];
        let number = |at: usize| (at / 4096) as u8;
        namespace.write(0, found.len(), Durability::Cached, |at, page| page.fill(number(at)))?;
        namespace.read(0, &mut found)?;
        assert!(found.iter().enumerate().all(|(at, &byte)| byte == number(at)));
        namespace.shut_down()
    });
    outcome.result.unwrap()
}

#[test]
fn memory_is_shared_in_whole_pages_of_the_host() {
    for host_page in [4 << 10, 16 << 10, 64 << 10] {
        write_and_read_back(Disguise { host_page, ..PLAIN }).unwrap();
    }
}

#[test]
fn a_controller_may_take_as_long_to_start_as_crto_says() {
    let slow = Disguise { ready_at: Nanos::seconds(2), ..PLAIN };
    write_and_read_back(Disguise { ready_timeout: 5, ..slow }).unwrap();
    let error = write_and_read_back(Disguise { ready_timeout: 3, ..slow }).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
}
