//! Whether a fio job measured what a device's key means, and if so, what it found.

use flushlab_settings::Bytes;

use super::Job;
use crate::device::{Device, Timing, Unusable};

/// Requests from this size measure bandwidth, and smaller ones latency.
const LARGE: Bytes = Bytes::kib(128);
const THROTTLES: [&str; 5] = ["rate", "rate_iops", "thinktime", "latency_target", "flow"];
/// These engines have one request in flight, whatever `iodepth` says.
const BLOCKING_ENGINES: [&str; 5] = ["sync", "psync", "vsync", "pvsync", "pvsync2"];
/// Requests a second times their latency count those in flight.
const MOST_IN_FLIGHT: f64 = 1.5;
/// A sync that an asynchronous engine reports as faster than this was not waited for.
const SUBMISSION_NS: f64 = 2_000.0;

impl Job {
    /// `is_shared` is whether other jobs ran at the same time.
    pub(super) fn describe(&self, device: &mut Device, source: &str, is_shared: bool) {
        let causes = self.objections(is_shared);
        let size = self.request_size();
        if !causes.is_empty() {
            let cause = format!("{source} is not used: {}", causes.join("; "));
            device.unusable.push(Unusable::new(cause, &self.remedy()));
        } else if size >= LARGE {
            let key = if self.writes() { "write_bandwidth" } else { "read_bandwidth" };
            let bytes_per_s = self.transfers().iops * size.0 as f64;
            device.add_bandwidth(key, bytes_per_s, &format!("{source}, in requests of {size}"));
        } else if self.writes() {
            device.add_latency(
                "write_latency",
                self.timing(),
                &format!("{source}, writing {size}"),
            );
        } else {
            device.add_latency("read_latency", self.timing(), &format!("{source}, reading {size}"));
        }
    }

    fn objections(&self, is_shared: bool) -> Vec<String> {
        if self.error != 0.0 {
            return vec![format!("it ended with error {}", self.error)];
        } else if self.writes() == (self.read.total_ios > 0.0) {
            return vec!["it must either read or write".to_owned()];
        }
        let is_large = self.request_size() >= LARGE;
        let what = if is_large { "bandwidth" } else { "latency" };
        let throttles = THROTTLES.iter().filter(|option| self.is_on(option));
        let mut causes = Vec::from_iter(
            throttles.map(|option| format!("{option}= limits the job, so it gives no {what}")),
        );
        let has_copies = !self.is_one("numjobs");
        let is_cached = !(self.is_on("direct") || self.writes() && self.syncs_at_all());
        let general = [
            (has_copies, "its copies shared the device"),
            (
                is_shared && !has_copies,
                "the jobs are of one group, so they shared the device; add stonewall",
            ),
            (self.option("ioengine").as_deref() == Some("null"), "ioengine=null does no I/O"),
            (is_cached, "without direct=1 or fdatasync=1 it times the page cache"),
            (
                is_large && self.writes() && self.syncs_each_write(),
                "it waits for a sync after each write, so it gives no bandwidth",
            ),
        ];
        causes.extend(
            general.iter().filter(|(holds, _)| *holds).map(|(_, cause)| (*cause).to_owned()),
        );
        if !is_large {
            causes.extend(self.objections_to_latency(is_cached).into_iter().map(str::to_owned));
        }
        causes
    }

    fn objections_to_latency(&self, is_cached: bool) -> Vec<&'static str> {
        let engine = self.option("ioengine").unwrap_or_else(|| "psync".to_owned());
        let is_blocking = BLOCKING_ENGINES.contains(&&engine[..]);
        let is_queued = !self.is_one("iodepth") && !is_blocking;
        let only_submits = !is_blocking
            && !self.is_on("sync")
            && self.sync_latency().is_some_and(|latency| latency.mean < SUBMISSION_NS);
        let in_flight = self.transfers().iops * self.transfers().lat_ns.mean / 1e9;
        let has_range_sync = self.is_on("sync_file_range");
        let is_unsynced = self.writes() && !self.syncs_at_all() && !is_cached && !has_range_sync;
        let is_batched = self.writes() && self.syncs_at_all() && !self.syncs_each_write();
        let is_reduced = self.is_on("gtod_reduce");
        let lacks_syncs = self.writes() && self.calls_sync() && self.sync_latency().is_none();
        let is_untimed = !is_reduced && (self.transfers().lat_ns.mean == 0.0 || lacks_syncs);
        let objections = [
            (is_reduced, "gtod_reduce=1 turns latencies off"),
            (is_untimed, "it reports no latency, as with disable_lat=1 or before fio 3.5"),
            (only_submits, "its engine timed only the submission of each sync"),
            (has_range_sync, "sync_file_range flushes no drive's cache"),
            (is_unsynced, "it never synced, so it times the drive's cache and no durable write"),
            (is_batched, "it does not sync after every write"),
            (is_queued || in_flight > MOST_IN_FLIGHT, "it had several requests in flight"),
            (self.is_on("bsrange") || self.is_on("bssplit"), "its requests differ in size"),
        ];
        objections.into_iter().filter(|(holds, _)| *holds).map(|(_, cause)| cause).collect()
    }

    /// The job that measures what this one was after.
    fn remedy(&self) -> String {
        let options = match (self.request_size() >= LARGE, self.writes()) {
            (false, true) => "--rw=write --bs=8k --overwrite=1 --fdatasync=1",
            (false, false) => "--rw=randread --bs=8k --direct=1",
            (true, true) => "--rw=write --bs=1m --direct=1 --ioengine=libaio --iodepth=16",
            (true, false) => "--rw=read --bs=1m --direct=1 --ioengine=libaio --iodepth=16",
        };
        format!(
            "in a directory on the drive, run `fio --name=flushlab --size=1g {options} --runtime=30 \
             --time_based --output-format=json`"
        )
    }

    fn timing(&self) -> Timing {
        let syncs = self.sync_latency().filter(|_| self.writes());
        let is_synchronous = self.writes() && self.is_on("sync");
        // A buffered write only copies, so the sync has all of the device's time.
        let own = (self.is_on("direct") || is_synchronous).then_some(&self.transfers().lat_ns);
        let parts = || own.into_iter().chain(syncs);
        let is_raw = self.option("filename").is_some_and(|name| name.starts_with("/dev/"));
        let doubt = "without overwrite=1 a write may extend its file, and then the sync's time \
                     includes a commit of the filesystem's journal";
        Timing {
            mean_ns: parts().map(|part| part.mean).sum(),
            deviation_ns: Some(parts().map(|part| part.stddev * part.stddev).sum::<f64>().sqrt()),
            size: self.request_size(),
            is_sync: syncs.is_some() || is_synchronous,
            doubt: (self.writes() && !self.is_on("overwrite") && !is_raw).then(|| doubt.to_owned()),
        }
    }

    fn writes(&self) -> bool {
        self.write.total_ios > 0.0
    }

    fn transfers(&self) -> &super::Transfers {
        if self.writes() { &self.write } else { &self.read }
    }

    fn request_size(&self) -> Bytes {
        Bytes((self.transfers().io_bytes / self.transfers().total_ios) as u64)
    }

    fn sync_latency(&self) -> Option<&super::Latency> {
        self.sync.as_ref().map(|sync| &sync.lat_ns).filter(|latency| latency.mean > 0.0)
    }

    fn calls_sync(&self) -> bool {
        self.is_on("fsync") || self.is_on("fdatasync")
    }

    /// `sync` opens the file with O_SYNC or O_DSYNC.
    fn syncs_at_all(&self) -> bool {
        self.calls_sync() || self.is_on("sync")
    }

    fn syncs_each_write(&self) -> bool {
        self.is_on("sync")
            || ["fsync", "fdatasync"].iter().any(|call| self.is_on(call) && self.is_one(call))
    }

    fn option(&self, name: &str) -> Option<String> {
        let value = self.options.get(name)?;
        Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }

    pub(super) fn is_on(&self, name: &str) -> bool {
        self.option(name).is_some_and(|value| !["0", "none"].contains(&&value[..]))
    }

    fn is_one(&self, name: &str) -> bool {
        self.option(name).is_none_or(|value| value == "1")
    }
}
