//! A cluster's TCP port. Any user of the host can connect to it, so it asks for a password.

use std::fs::File;
use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};

pub(super) const ADDRESS: &str = "127.0.0.1";

pub(super) struct Loopback {
    pub port: u16,
    pub password: String,
}

impl Loopback {
    /// A port that is free now, and a new password.
    pub(super) fn new() -> Result<Self, String> {
        let make = || {
            let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
            let mut secret = [0; 16];
            File::open("/dev/urandom")?.read_exact(&mut secret)?;
            io::Result::Ok(Self { port, password: flushlab_measure::hex(&secret) })
        };
        make().map_err(|error| format!("cannot prepare a TCP port: {error}"))
    }
}
