//! What the WAL's files tell that the server's statistics don't.

use std::fs;
use std::ops::Range;

use super::cluster::Cluster;

/// `pg_waldump` prints about twice the bytes that it reads, and all of that is kept in memory.
const MOST_DUMPED: u64 = 256 << 20;

/// How many segments have been made from nothing: those that exist, and those that were removed.
/// A recycled segment only changes its name.
pub(super) fn segments_created(cluster: &Cluster<'_>) -> Result<u64, String> {
    let files = fs::read_dir(cluster.home.path().join("data/pg_wal"));
    let names = files.map_err(|error| format!("cannot list the WAL: {error}"))?.flatten();
    let present = names.filter(|file| file.file_name().len() == 24).count() as u64;
    Ok(present + segments_removed(&cluster.log()))
}

fn segments_removed(log: &str) -> u64 {
    let count =
        |line: &str| line.split_once("added, ")?.1.split_once(" removed")?.0.parse::<u64>().ok();
    log.lines().filter_map(count).sum()
}

/// The records and page images between two positions, by `pg_waldump`. There is no answer if a
/// checkpoint has given up any of that WAL, or if there is too much of it.
pub(super) fn count_records(cluster: &Cluster<'_>, wal: Range<u64>) -> Option<[(String, u64); 2]> {
    if wal.end - wal.start > MOST_DUMPED {
        return None;
    }
    let dump = if wal.is_empty() { String::new() } else { dump(cluster, wal).ok()? };
    let records = dump.lines().filter(|line| line.starts_with("rmgr:")).count();
    let images = dump.matches(" FPW").count();
    Some([("wal_records".to_owned(), records as u64), ("page_images".to_owned(), images as u64)])
}

fn dump(cluster: &Cluster<'_>, wal: Range<u64>) -> Result<String, String> {
    // Asynchronous commits may not have reached the files yet.
    let mut psql = cluster.psql();
    psql.args(["--command", "SELECT pg_switch_wal()"]);
    cluster.run("switching", psql, || Ok(()))?;
    let lsn = |position: u64| format!("{:X}/{:X}", position >> 32, position as u32);
    let mut waldump = cluster.client("pg_waldump");
    waldump.arg("--path").arg(cluster.home.alias().join("data/pg_wal"));
    waldump.args(["--start", &lsn(wal.start), "--end", &lsn(wal.end)]);
    cluster.run("pg_waldump", waldump, || Ok(()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_the_segments_that_checkpoints_removed() {
        let log = "1.0 LOG:  checkpoint complete: wrote 3 buffers; 1 WAL file(s) added, 7 removed, 2 recycled\n\
                   2.0 LOG:  checkpoint starting: wal\n\
                   3.0 LOG:  checkpoint complete: wrote 9 buffers; 0 WAL file(s) added, 12 removed, 0 recycled\n";
        assert_eq!(segments_removed(log), 19);
    }
}
