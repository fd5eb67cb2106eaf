//! Any damage to a log's files, and what must hold afterwards. The fuzz target shares this file.

use flushlab_platform::{Directory, File, OpenOptions, Platform, Source};
use flushlab_settings::Settings;
use flushlab_sim::{Machine, Sim, Simulation};
use flushlab_wal::{Options, PAGE_SIZE, Reader, Strategies, Wal};

const SEGMENT: usize = 64 << 10;
const MOST_RECORDS: usize = 8;
/// A few times the longest record and the reader's buffer. A length field can claim 1 GiB.
const MOST_MEMORY: u64 = 1 << 20;

/// What to do, to which page of the log, at which offset in it, and with which value.
pub(crate) type Damage = (u8, u8, u16, u32);

type Folder = <Sim as Platform>::Directory;

/// Writes records of these sizes, damages the files, reads them, and continues the log, after a
/// salvage if it needs one.
pub(crate) fn survives(mut sizes: Vec<u16>, damages: Vec<Damage>) {
    sizes.truncate(MOST_RECORDS);
    let outcome = Simulation::new(Machine::default()).run(move |volumes| {
        let (strategies, mut settings) = (Strategies::<Sim>::built_in(), Settings::default());
        settings.set(&strategies.keys(), "wal.segment_size", "64KiB").unwrap();
        let open = || Wal::open(&strategies, volumes.wal.clone(), Options::new(settings.clone()));
        let mut session = open().unwrap().session().unwrap();
        for (xid, &size) in (0..).zip(&sizes) {
            let span = session.insert(0, xid, &[&vec![xid as u8; size.into()]]).unwrap();
            if size % 2 == 0 {
                session.commit(span.end).unwrap();
            }
        }
        session.flush_all().unwrap();
        damages.into_iter().for_each(|damage| apply(&volumes.wal, damage));

        let memory = allocation_counter::measure(|| {
            let Ok(mut reader) = Reader::open(&strategies, volumes.wal.clone(), &settings, None)
            else {
                return;
            };
            let mut next = None;
            while let Ok(Some(record)) = reader.next_record() {
                assert_eq!(next.replace(record.xid + 1).unwrap_or(record.xid), record.xid);
                assert!(record.body == vec![record.xid as u8; sizes[record.xid as usize].into()]);
            }
        });
        assert!(memory.bytes_max < MOST_MEMORY, "{memory:?}");
        let wal = match open() {
            Err(error) if flushlab_wal::Damage::of(&error).is_some() => {
                Wal::salvage(&strategies, volumes.wal.clone(), &settings).unwrap().unwrap();
                open().unwrap()
            }
            // A header that lies may name another format or segment size.
            Err(_) => return,
            Ok(wal) => wal,
        };
        let mut session = wal.session().unwrap();
        let span = session.insert(0, 0, &[b"afterwards"]).unwrap();
        session.commit(span.end).unwrap();
    });
    outcome.result.unwrap();
}

fn apply(folder: &Folder, (action, page, offset, value): Damage) {
    let (mut names, start) = (folder.list().unwrap(), usize::from(page) * PAGE_SIZE);
    names.retain(|name| name.ends_with(".wal"));
    let Some(index) = (start / SEGMENT).checked_rem(names.len()) else { return };
    let (name, start) = (&names[index], start % SEGMENT);
    let file = folder.open(name, OpenOptions::default()).unwrap();
    let mut bytes = vec![0; SEGMENT];
    let size = file.read_at(0, &mut bytes).unwrap();
    bytes.truncate(size.max(start + PAGE_SIZE));
    let (first, offset) = (bytes[..40].to_vec(), usize::from(offset) % PAGE_SIZE);
    let page = &mut bytes[start..start + PAGE_SIZE];
    match action % 8 {
        0 => page[offset] ^= 1 << (value % 8),
        1 => page[offset..].fill(value as u8),
        2 => page[offset & !3..][..4].copy_from_slice(&value.to_le_bytes()),
        // The length of the page's first record.
        3 => page[if start == 0 { 40 } else { 24 }..][..4].copy_from_slice(&value.to_le_bytes()),
        // A header that lies, under a checksum that agrees.
        4 | 5 => {
            page[(offset % 40) & !3..][..4].copy_from_slice(&value.to_le_bytes());
            let long = if start == 0 { &page[24..40] } else { &first[24..] };
            let checksum = crc32c::crc32c_append(crc32c::crc32c(&page[..20]), long);
            page[20..24].copy_from_slice(&checksum.to_le_bytes());
        }
        6 => bytes.truncate(start + offset),
        _ => return folder.remove(name).unwrap(),
    }
    folder.remove(name).unwrap();
    let file = folder.open(name, OpenOptions::default().create(true)).unwrap();
    file.write_at(0, Source::Slice(&bytes)).unwrap();
}
