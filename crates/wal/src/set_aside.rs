//! Cutting the log off at its end, after copying whatever lies beyond into a file of its own.
//!
//! The copy has a pending name while the log is being erased. A half-erased tail can look like
//! damage, and that name tells the next opening to finish the job instead.

use std::io;

use flushlab_platform::{Bytes, Directory, File, OpenOptions, Platform, Source};

use crate::lsn::Geometry;
use crate::pages::READ_SIZE;
use crate::path::Segments;
use crate::survey::Survey;
use crate::{Lsn, events};

const TEMPORARY: &str = "set-aside.tmp";
const PENDING: &str = ".pending";

/// What was taken off the end of a log. flushlab never reads or removes the file again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SetAside {
    /// Where the log now ends.
    pub from: Lsn,
    /// How far the log's traces reached past that place, to the end of a page.
    pub bytes: Bytes,
    /// How many record headers were found there. The damage itself may have destroyed others.
    pub records: u64,
    /// The file in the log's folder that holds the bytes, from the start of the page with `from`.
    pub file: String,
}

/// A durable copy, whose original may not have been erased yet.
#[derive(Clone, Debug)]
pub(crate) struct Pending(SetAside);

impl Pending {
    pub(crate) fn find<P: Platform>(directory: &P::Directory) -> io::Result<Option<Self>> {
        Ok(directory.list()?.into_iter().find_map(Self::parse))
    }

    pub(crate) fn end(&self) -> Lsn {
        self.0.from
    }

    fn new(from: Lsn, bytes: Bytes, records: u64) -> Self {
        let file = format!("{:016X}-{}-{records}{PENDING}", from.0, bytes.0);
        Self(SetAside { from, bytes, records, file })
    }

    fn parse(name: String) -> Option<Self> {
        let mut numbers = name.strip_suffix(PENDING)?.split('-');
        let mut next = |radix| u64::from_str_radix(numbers.next()?, radix).ok();
        Some(Self::new(Lsn(next(16)?), Bytes(next(10)?), next(10)?)).filter(|it| it.0.file == name)
    }

    /// Gives the copy a name that no earlier one has.
    fn finish<P: Platform>(self, directory: &P::Directory) -> io::Result<SetAside> {
        let taken = directory.list()?;
        let mut names = (1..).map(|number| format!("{:016X}-{number}.set-aside", self.end().0));
        let file = names.find(|name| !taken.contains(name)).expect("a folder's names are finite");
        directory.rename(&self.0.file, &file)?;
        P::waiting(events::INIT_SYNC, || directory.sync())?;
        Ok(SetAside { file, ..self.0 })
    }
}

/// Makes the log end where `survey` found its last record.
pub(crate) fn cut<P: Platform>(
    directory: &P::Directory,
    segments: &dyn Segments,
    geometry: Geometry,
    survey: &Survey,
) -> io::Result<Option<SetAside>> {
    let pending = match survey.pending.clone() {
        Some(pending) if pending.end() == survey.end => Some(pending),
        earlier => {
            earlier.map(|earlier| earlier.finish::<P>(directory)).transpose()?;
            copy_tail::<P>(directory, segments, geometry, survey).map_err(|error| {
                let cause = format!("cannot set aside the log from {}: {error}", survey.end);
                io::Error::new(error.kind(), cause)
            })?
        }
    };
    if pending.is_some() {
        P::waiting(events::INIT_SYNC, || directory.sync())?;
    }
    segments.truncate(survey.end)?;
    pending.map(|pending| pending.finish::<P>(directory)).transpose()
}

fn copy_tail<P: Platform>(
    directory: &P::Directory,
    segments: &dyn Segments,
    geometry: Geometry,
    survey: &Survey,
) -> io::Result<Option<Pending>> {
    let extent = survey.extent.unwrap_or(survey.end);
    let until = match &survey.damage {
        // Damage may have made the log's last pages unrecognizable, so whole segments are kept.
        Some(damage) => geometry.segment_end(damage.lsn.max(Lsn(extent.0 - 1))),
        None if survey.extent.is_some() => extent,
        None => return Ok(None),
    };
    match directory.remove(TEMPORARY) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let file = directory.open(TEMPORARY, OpenOptions::default().create(true))?;
    let first = survey.end.page_start();
    let mut buffer = vec![0; READ_SIZE];
    let mut at = first;
    while at < until {
        let room = (until.min(geometry.segment_end(at)) - at).0.min(READ_SIZE as u64) as usize;
        let size = P::waiting(events::READ, || segments.read(at, &mut buffer[..room]))?;
        let bytes = Source::Slice(&buffer[..size]);
        // What is missing of a segment becomes a hole.
        let is_last = size == 0 || at.after(size).page_offset() != 0;
        if size > 0 {
            P::waiting(events::INIT_WRITE, || file.write_at((at - first).0, bytes))?;
        }
        at = if is_last { geometry.segment_end(at) } else { at.after(size) };
    }
    P::waiting(events::INIT_SYNC, || file.sync_all())?;
    let pending = Pending::new(survey.end, extent - survey.end, survey.records_beyond);
    directory.rename(TEMPORARY, &pending.0.file)?;
    Ok(Some(pending))
}
