//! One page's part of a record: which page, and either its change or its image.
//!
//! | Bytes | Field |
//! |---|---|
//! | 2 | flags |
//! | 2 | the payload's length |
//! | 12 | the relation, unless it is that of the block before |
//! | 4 | the block number |
//! | | the payload: a change, or an [image](super::image) and what it does not replace |

use flushlab_clog::Xid;

use super::change::Change;
use super::codec::{Decoder, Encode};
use super::image::Image;
use crate::page::Page;
use crate::page::heap::Author;
use crate::relation::{PageId, Relation};

const HAS_IMAGE: u16 = 1;
const SAME_RELATION: u16 = 2;
const RELATION_PADDING: usize = 8;

/// Appends the part for page `id`: the image if there is one, or else the change.
pub(super) fn encode(
    out: &mut Vec<u8>,
    id: PageId,
    previous: Option<Relation>,
    change: Change<'_>,
    image: Option<Image<'_>>,
) {
    let same_relation = previous == Some(id.relation);
    out.u16(
        if image.is_some() { HAS_IMAGE } else { 0 } | if same_relation { SAME_RELATION } else { 0 },
    );
    let length_at = out.len();
    out.u16(0);
    if !same_relation {
        out.u32(id.relation.0).zeros(RELATION_PADDING);
    }
    let payload_at = out.u32(id.block).len();
    match image {
        Some(image) => {
            image.encode(out);
            out.zeros(change.size_beside_image());
        }
        None => change.encode(out),
    }
    let length = (out.len() - payload_at) as u16;
    out[length_at..length_at + 2].copy_from_slice(&length.to_le_bytes());
}

/// How one format numbers its relations and encodes its changes.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub(super) relation: fn(u32) -> Option<Relation>,
    pub(super) change: fn(Relation, &[u8]) -> Option<Change<'_>>,
}

impl Dialect {
    pub(crate) const CURRENT: Self = Self {
        relation: |number| Some(Relation(number)),
        change: |_, bytes| Change::decode(bytes),
    };
}

/// A decoded part.
pub(crate) struct Block<'a> {
    pub id: PageId,
    content: Content<'a>,
}

enum Content<'a> {
    Change(Change<'a>),
    Image(Image<'a>),
}

impl<'a> Block<'a> {
    /// The parts of a record's body, or `None` if it is malformed.
    pub(super) fn decode_all(body: &'a [u8], dialect: Dialect) -> Option<Vec<Self>> {
        let (mut input, mut blocks) = (Decoder(body), Vec::<Self>::new());
        while !input.0.is_empty() {
            let previous = blocks.last().map(|block| block.id.relation);
            blocks.push(Self::decode(&mut input, previous, dialect)?);
        }
        Some(blocks)
    }

    fn decode(
        input: &mut Decoder<'a>,
        previous: Option<Relation>,
        dialect: Dialect,
    ) -> Option<Self> {
        let (flags, length) = (input.u16()?, usize::from(input.u16()?));
        let mut relation = previous;
        if flags & SAME_RELATION == 0 {
            relation = (dialect.relation)(input.u32()?);
            input.take(RELATION_PADDING)?;
        }
        let id = relation?.page(input.u32()?);
        let payload = input.take(length)?;
        let content = if flags & HAS_IMAGE != 0 {
            Content::Image(Image::decode(&mut Decoder(payload))?)
        } else {
            Content::Change((dialect.change)(id.relation, payload)?)
        };
        Some(Self { id, content })
    }

    /// Whether its image, if it has one, gives a page.
    pub(super) fn is_restorable(&self) -> bool {
        !matches!(&self.content, Content::Image(image) if image.restore().is_none())
    }

    pub(crate) fn is_image(&self) -> bool {
        matches!(self.content, Content::Image(_))
    }

    pub(crate) fn change(&self) -> Option<Change<'a>> {
        if let Content::Change(change) = self.content { Some(change) } else { None }
    }

    /// Whether the page takes its record's LSN. See [`Logger::mark_all_visible`](super::Logger).
    pub(crate) fn sets_lsn(&self) -> bool {
        self.change() != Some(Change::AllVisible)
    }

    /// Whether redoing it gives the same page whatever was there.
    pub(crate) fn overwrites(&self) -> bool {
        !matches!(self.content, Content::Change(change) if change.needs_old_page())
    }

    /// Gives `None`, and leaves the page alone, if the image is damaged or the change doesn't fit.
    pub(crate) fn redo(&self, page: &mut Page, xid: Xid) -> Option<()> {
        match &self.content {
            Content::Change(change) if !change.fits(page) => return None,
            Content::Change(change) => change.apply(page, self.id.block, Author::of(xid)),
            Content::Image(image) => page.load(&image.restore()?),
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::page::heap::Shape;
    use crate::page::index::Links;
    use crate::redo::{Kept, Numbers};

    const RECORD_HEADER: usize = 24;

    #[test]
    fn records_have_postgresqls_sizes_and_read_back() {
        let shape = Shape { columns: 6, nulls: 1 << 5, has_text: false };
        let wide = Shape { columns: 40, nulls: 1 << 33, has_text: true };
        let insert = |shape| Change::Insert {
            slot: 5,
            initialise: false,
            is_update: false,
            shape,
            columns: &[7; 24],
        };
        let kept = Kept { prefix: 8, suffix: 87 };
        let links = Links { level: 1, left: 2, right: 3, is_deleted: false };
        let cases = [
            (Change::Update { old: 1, new: 2, is_hot: true, shape, kept, middle: &[1, 2] }, 72),
            (insert(shape), 79),
            (insert(wide), 87),
            (Change::Lock { slot: 4 }, 54),
            (Change::Delete { slot: 4 }, 54),
            (Change::Prune { edits: &[1, 0x80, 2, 0, 3, 0] }, 60),
            (Change::Vacuum { slots: Numbers(&[1, 0, 2, 0]) }, 52),
            (Change::AllVisible, 59),
            (Change::IndexInsert { slot: 8, entry: &[3; 16], splits_posting: false }, 64),
            (Change::IndexBuild { links, entries: &[3; 32] }, 88),
            (Change::Sequence { limit: 34 }, 99),
        ];
        for (change, size) in cases {
            let (mut body, id) = (Vec::new(), Relation(3).page(12));
            encode(&mut body, id, None, change, None);
            assert_eq!(RECORD_HEADER + body.len(), size, "{change:?}");
            let blocks = Block::decode_all(&body, Dialect::CURRENT).unwrap();
            assert!(
                matches!(blocks[..], [Block { id: at, content: Content::Change(read) }] if at == id && read == change)
            );
            assert!(Block::decode_all(&body[..body.len() - 1], Dialect::CURRENT).is_none());
        }
    }
}
