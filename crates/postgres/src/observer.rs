//! One session that watches a run: the backends' wait events, and the server's counters.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use flushlab_measure::Control;
use rustix::process::Signal;

use super::background::Background;
use super::cluster::Cluster;
use super::process::{Process, poll};

const END: &str = "end of rows";
const POSITION: &str = "pg_current_wal_insert_lsn() - '0/0'";
/// The function costs a fraction of `pg_stat_activity`, which joins two catalogs to it.
const BACKENDS: &str = "FROM pg_stat_get_activity(NULL) \
                        WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
/// pgbench closes its first connection at once, without a query. A script may begin with a sleep.
const IS_ESTABLISHED: &str = "(query <> '' OR backend_start < now() - interval '0.5 s')";
const VACUUMS: &str = "coalesce(sum(autovacuum_count), 0) FROM pg_stat_user_tables";
const SIZES: [(&str, &str); 2] = [
    (
        "table_bytes",
        "sum(pg_relation_size(oid) + coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0)) \
         FROM pg_class WHERE oid IN (SELECT relid FROM pg_stat_user_tables)",
    ),
    ("index_bytes", "sum(pg_relation_size(indexrelid)) FROM pg_stat_user_indexes"),
];
/// Version 14 has a statistics collector, which is told this late at most.
const COLLECTOR_DELAY: Duration = Duration::from_millis(600);

pub(super) struct Observer {
    psql: Process,
    replies: Receiver<String>,
    control: Control,
    postmaster: u32,
    major: u32,
    /// The numbers of the background sessions' backends, with commas between them.
    background: String,
    /// The backends of the last look.
    backends: Vec<u32>,
    /// How often a backend was seen in each event, by type and name. Both are blank on the CPU.
    pub waits: BTreeMap<(String, String), u64>,
    /// The end of the log at each look.
    pub positions: Vec<(Instant, u64)>,
}

impl Observer {
    pub(super) fn connect(cluster: &Cluster<'_>, major: u32) -> Result<Self, String> {
        let mut command = cluster.psql();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut psql = Process::start(command, &[], Signal::KILL)?;
        let output = BufReader::new(psql.child.stdout.take().expect("it is piped"));
        // On a thread of their own, so that a server that hangs can't hold up an interrupt.
        let (sender, replies) = mpsc::channel();
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let (postmaster, waits) = (cluster.postmaster(), BTreeMap::new());
        let mut observer = Self {
            psql,
            replies,
            control: cluster.control.clone(),
            postmaster,
            major,
            background: String::new(),
            backends: vec![],
            waits,
            positions: vec![],
        };
        // Reading the catalog for the first time may log hint bits, which are not the clients' work.
        observer.query(&format!("SELECT {VACUUMS}"))?;
        observer.await_no_clients()?;
        Ok(observer)
    }

    /// Waits until the background sessions have connected, and watches every backend but theirs.
    pub(super) fn watch_beside(&mut self, background: &mut Background<'_>) -> Result<(), String> {
        let control = self.control.clone();
        self.background = poll(&control, || {
            background.check()?;
            let rows = self.query(&format!("SELECT pid {BACKENDS} AND {IS_ESTABLISHED}"))?;
            Ok((rows.len() >= background.count()).then(|| rows.concat().join(",")))
        })?;
        let clients = self.clients();
        let columns = format!("pid, {POSITION}, wait_event_type, wait_event");
        self.query(&format!("PREPARE look AS SELECT {columns} {clients}")).map(drop)
    }

    fn clients(&self) -> String {
        format!("{BACKENDS} AND pid <> ALL ('{{{}}}')", self.background)
    }

    fn await_no_clients(&mut self) -> Result<(), String> {
        let (control, query) = (self.control.clone(), format!("SELECT pid {}", self.clients()));
        poll(&control, || Ok(self.query(&query)?.is_empty().then_some(())))
    }

    /// The bytes of the tables and of the indexes. This ends the background sessions, whose locks
    /// could keep it waiting.
    pub(super) fn sizes(&mut self) -> Result<Vec<(String, f64)>, String> {
        self.query(&format!("SELECT pg_terminate_backend(pid) {BACKENDS}"))?;
        let size = |(name, expression): (&str, &str)| {
            // The sum over no relations is null.
            Ok((name.to_owned(), self.number(expression)?.unwrap_or(0) as f64))
        };
        SIZES.into_iter().map(size).collect()
    }

    pub(super) fn look(&mut self) -> Result<(), String> {
        let rows = self.query("EXECUTE look")?;
        if let Some(position) = rows.first().and_then(|row| row.get(1)?.parse().ok()) {
            self.positions.push((Instant::now(), position));
            self.backends = rows.iter().filter_map(|row| row[0].parse().ok()).collect();
        }
        for row in rows {
            if let Ok([_, _, kind, event]) = <[String; 4]>::try_from(row) {
                *self.waits.entry((kind, event)).or_default() += 1;
            }
        }
        Ok(())
    }

    /// The counters by name. A backend adds its share when it ends, so this waits for all of them.
    pub(super) fn counters(&mut self) -> Result<BTreeMap<&'static str, u64>, String> {
        let control = self.control.clone();
        self.await_no_clients()?;
        let is_gone = |pid: &u32| !Path::new(&format!("/proc/{pid}")).exists();
        poll(&control, || Ok(self.backends.iter().all(is_gone).then_some(())))?;
        if self.major == 14 {
            thread::sleep(COLLECTOR_DELAY);
        }
        let mut counters =
            BTreeMap::from_iter(children_usage(self.postmaster).into_iter().flatten());
        for (name, expression) in self.expressions() {
            counters.extend(self.number(&expression)?.map(|count| (name, count)));
        }
        Ok(counters)
    }

    fn number(&mut self, expression: &str) -> Result<Option<u64>, String> {
        let rows = self.query(&format!("SELECT {expression}"))?;
        Ok(rows.first().and_then(|row| row[0].parse().ok()))
    }

    fn expressions(&self) -> Vec<(&'static str, String)> {
        let mut all = vec![("wal_bytes", POSITION.to_owned()), ("vacuums", VACUUMS.to_owned())];
        let (writes, syncs, source) = match self.major {
            ..14 => return all,
            14..18 => ("wal_write", "wal_sync", "pg_stat_wal"),
            18.. => (
                "sum(writes)",
                "sum(fsyncs)",
                "pg_stat_io WHERE object = 'wal' AND context = 'normal'",
            ),
        };
        // With O_DSYNC each write is a sync, and the server counts none.
        let syncs = format!(
            "CASE WHEN current_setting('fsync')::bool \
             AND current_setting('wal_sync_method') LIKE 'open%' THEN {writes} ELSE {syncs} END"
        );
        all.extend([
            ("wal_records", "wal_records FROM pg_stat_wal".to_owned()),
            ("page_images", "wal_fpi FROM pg_stat_wal".to_owned()),
            ("wal_writes", format!("{writes} FROM {source}")),
            ("wal_syncs", format!("{syncs} FROM {source}")),
        ]);
        all
    }

    fn query(&mut self, sql: &str) -> Result<Vec<Vec<String>>, String> {
        let lost = || "the connection to the server was lost".to_owned();
        let input = self.psql.child.stdin.as_mut().expect("it is piped");
        input.write_all(format!("{sql};\n\\echo {END}\n").as_bytes()).map_err(|_| lost())?;
        let mut rows = Vec::new();
        loop {
            let line = poll(&self.control, || {
                match self.replies.recv_timeout(Duration::from_millis(200)) {
                    Err(RecvTimeoutError::Disconnected) => Err(lost()),
                    reply => Ok(reply.ok()),
                }
            })?;
            if line == END {
                return Ok(rows);
            }
            rows.push(line.split('|').map(str::to_owned).collect());
        }
    }
}

/// What the children of a process had used when they ended. Only Linux tells.
fn children_usage(pid: u32) -> Option<[(&'static str, u64); 3]> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    // Numbered as in proc(5), where the name is the second.
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    let tick_ns = 1_000_000_000 / rustix::param::clock_ticks_per_second();
    Some([
        ("minor_faults", field(11)?),
        ("major_faults", field(13)?),
        ("backend_cpu_ns", (field(16)? + field(17)?) * tick_ns),
    ])
}
