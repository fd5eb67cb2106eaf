//! A record of the log, decoded.

use std::io;

use flushlab_clog::Xid;
use flushlab_wal::Record;

use super::block::{Block, Dialect};
use super::codec::Decoder;
use super::{ABORT, CHECKPOINT, CLOG_PAGE, COMMIT, OPAQUE, PAGES};

pub(crate) enum Logged<'a> {
    Pages(Vec<Block<'a>>),
    Commit {
        subxids: Vec<Xid>,
    },
    /// Its transaction counts as aborted without it, but it may be the only record to name its xids.
    Abort {
        subxids: Vec<Xid>,
    },
    ClogPage {
        first: Xid,
    },
    /// There is nothing to redo.
    Other,
}

impl<'a> Logged<'a> {
    pub(crate) fn decode(record: &Record<'a>, dialect: Dialect) -> io::Result<Self> {
        Self::from_body(record.kind, record.body, dialect).ok_or_else(|| malformed(record))
    }

    fn from_body(kind: u8, body: &'a [u8], dialect: Dialect) -> Option<Self> {
        let mut input = Decoder(body);
        Some(match kind {
            PAGES => Self::Pages(Block::decode_all(body, dialect)?),
            COMMIT | ABORT => {
                let (count, _time) = (input.u16()?, input.u64()?);
                let subxids = (0..count).map(|_| input.u32().map(Xid)).collect::<Option<_>>()?;
                if kind == COMMIT { Self::Commit { subxids } } else { Self::Abort { subxids } }
            }
            CLOG_PAGE => Self::ClogPage { first: Xid(input.u32()?) },
            CHECKPOINT | OPAQUE => Self::Other,
            _ => return None,
        })
    }
}

pub(super) fn malformed(record: &Record<'_>) -> io::Error {
    let cause = format!("the record at {} is malformed", record.span.start);
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
