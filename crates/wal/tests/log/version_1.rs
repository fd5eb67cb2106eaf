//! Logs that format version 1 wrote: records 1, 2 and so on, of 900 bytes, each flushed by itself.

use flushlab_nvme::{Durability, Namespace};
use flushlab_platform::Directory;
use flushlab_sim::Sim;
use flushlab_wal::{Cause, Lsn};

use crate::support::*;

const SEGMENTS: [&[u8]; 3] = [
    include_bytes!("../version-1/files/0000000000000001.wal"),
    include_bytes!("../version-1/files/0000000000000002.wal"),
    include_bytes!("../version-1/files/0000000000000003.wal"),
];
const NAMESPACE: &[u8] = include_bytes!("../version-1/namespace");

fn start(segment: u64) -> Lsn {
    Lsn(segment * SEGMENT)
}

/// Puts the log's first `count` segments in place, and returns their records.
fn install(directory: &SimDirectory, count: usize) -> Vec<Entry> {
    for (number, bytes) in (1..).zip(&SEGMENTS[..count]) {
        put_file(directory, &file_name(start(number)), bytes);
    }
    read::<Sim>(directory, None).unwrap()
}

/// Returns all records, after adding enough to reach another segment.
fn continued(directory: &SimDirectory, changes: &str) -> Vec<Entry> {
    let wal = open::<Sim>(directory, changes);
    assert_eq!(wal.set_aside(), None);
    let (mut session, mut all) =
        (wal.session().unwrap(), drain(wal.reader(None).unwrap()).unwrap());
    for xid in all.len() as u32 + 1..=all.len() as u32 + 80 {
        all.push(append(&mut session, xid, 900));
        session.flush_all().unwrap();
    }
    drop((session, wal));
    assert_eq!(drain(open::<Sim>(directory, changes).reader(None).unwrap()).unwrap(), all);
    all
}

#[test]
fn files_open_whole_and_are_guarded_once_they_are_continued() {
    for path in PATHS {
        simulate(0, move |directory| {
            assert_eq!(install(&directory, 3).len(), 150);
            let changes = format!("io={path}");
            let all = continued(&directory, &changes);
            assert!(all.iter().map(|entry| entry.xid).eq(1..=230));
            flip(&directory, Lsn(all[149].span.start.0 + 50), 0);
            assert_eq!(damage(&directory, &changes).lsn, all[149].span.start);
        });
    }
}

#[test]
fn a_namespace_opens_whole_and_can_be_continued() {
    simulate(0, |directory| {
        let controller = directory.controller(None).unwrap();
        let namespace = Namespace::<Sim>::open(controller, &Default::default()).unwrap();
        let fill = |at, piece: &mut [u8]| piece.copy_from_slice(&NAMESPACE[at..][..piece.len()]);
        namespace.write(0, NAMESPACE.len(), Durability::Forced, fill).unwrap();
        drop(namespace);
        assert!(continued(&directory, "io=userspace-nvme").iter().map(|it| it.xid).eq(1..=92));
    });
}

#[test]
fn what_the_order_of_syncs_proves_is_refused() {
    type Spoil = fn(&SimDirectory);
    let cases: [(Spoil, &str, Cause); 6] = [
        (|folder| overwrite(folder, start(1), &[0; 512]), "", Cause::BlankSegment),
        (|folder| flip(folder, Lsn(SEGMENT + 2000), 0), "", Cause::RecordChecksum),
        (|folder| put_file(folder, &file_name(start(1)), &[]), "io=mmap", Cause::ShortSegment),
        (
            |folder| put_file(folder, &file_name(start(3)), &SEGMENTS[2][..9000]),
            "",
            Cause::ShortSegment,
        ),
        (|folder| folder.remove(&file_name(start(2))).unwrap(), "io=mmap", Cause::MissingSegment),
        (|folder| flip(folder, Lsn(SEGMENT + 25), 0), "io=mmap", Cause::PageHeader),
    ];
    for (spoil, changes, cause) in cases {
        simulate(0, move |directory| {
            let written = install(&directory, 3);
            spoil(&directory);
            assert_eq!(damage(&directory, changes).cause, cause);
            let end = salvage(&directory, changes).unwrap().from;
            let intact = written.partition_point(|entry| entry.span.end <= end);
            assert_eq!(read::<Sim>(&directory, None).unwrap(), written[..intact]);
        });
    }
}

/// One long flush that a power cut tore would leave the same bytes.
#[test]
fn what_may_be_a_torn_tail_opens_and_is_set_aside() {
    for (segments, changes, zeroed, kept) in
        [(1, "", 2048, 2), (1, "", 0, 0), (3, "io=mmap", 2048, 2)]
    {
        simulate(0, move |directory| {
            let written = install(&directory, segments);
            overwrite(&directory, Lsn(SEGMENT + zeroed), &[0; 512]);
            let before = all_files(&directory).into_values().flatten().collect::<Vec<_>>();
            let set_aside = open::<Sim>(&directory, changes).set_aside().cloned().unwrap();
            assert_eq!(read::<Sim>(&directory, None).unwrap(), written[..kept]);
            assert!(set_aside.records as usize >= written.len() - kept - 1, "{set_aside:?}");
            let copy = &all_files(&directory)[&set_aside.file];
            assert!(before.starts_with(copy) && before[copy.len()..].iter().all(|&byte| byte == 0));
        });
    }
}
