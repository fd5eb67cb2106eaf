//! A cluster's TCP port. Any user of the host can connect to it, so it asks for a password.

use std::fs::File;
use std::io::Read;
use std::net::TcpListener;

pub(super) const ADDRESS: &str = "127.0.0.1";

pub(super) fn free_port() -> Result<u16, String> {
    let address = TcpListener::bind((ADDRESS, 0)).and_then(|listener| listener.local_addr());
    Ok(address.map_err(|error| format!("cannot find a free TCP port: {error}"))?.port())
}

pub(super) fn password() -> Result<String, String> {
    let mut secret = [0; 16];
    let read = File::open("/dev/urandom").and_then(|mut random| random.read_exact(&mut secret));
    read.map_err(|error| format!("cannot make a password: {error}"))?;
    Ok(flushlab_measure::hex(&secret))
}
