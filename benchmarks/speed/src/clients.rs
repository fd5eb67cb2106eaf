//! How an event's cost grows with the number of clients.

use crate::command::{Build, Extra, Timed};

pub fn cost_of_an_event() {
    let labels = [
        "nanoseconds an event, at 16 clients",
        "against that, at 64 clients (their logarithm: 1.5)",
        "at 256 (2.0)",
        "at 1,024 (2.5)",
    ];
    crate::report("simple-update on 16 sockets", labels, || {
        let [few, more @ ..] = [16, 64, 256, 1024].map(|clients| {
            let extra = Extra::between(&run(clients, 4096), &run(clients, 65_536));
            extra.seconds * 1e9 / extra.events
        });
        [few, more[0] / few, more[1] / few, more[2] / few]
    });
}

/// The table is small, since the time to load a large one varies by more than these runs take.
fn run(clients: u32, transactions: u32) -> Timed {
    let experiment = format!(
        r#"
        machine = "westmere-8s"
        [base]
        hardware.cpu.sockets = 16
        workload = {{ script = "simple-update", scale = 10, clients = {clients}, protocol = "prepared", logged = false }}
        buffers = {{ size = "256MiB", prewarm = true }}
        run = {{ shrink = 1, repeats = 1, transactions = {transactions} }}
        "#
    );
    Build::current().run(&experiment, &["--jobs", "1"])
}
