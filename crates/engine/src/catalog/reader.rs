//! One backend's look-ups, woven into the executor's computing.

use flushlab_cache::{Cache, Key, Session};
use flushlab_platform::{Bytes, Nanos, Platform};

use super::lookups::{self, CONNECTION_ROWS};
use super::{CatalogConfig, Query, Verb};

pub struct Reader<'a, P: Platform> {
    cache: &'a Cache<P>,
    config: &'a CatalogConfig,
    slot: usize,
    /// Empty for a backend that runs no statements, and while it reconnects.
    session: Option<Session<'a, P>>,
    /// The present statement's look-ups, and how many of them have been made.
    keys: Vec<Key>,
    made: usize,
    /// For each statement on the scripts' own tables. Skipping its look-ups while they must hit
    /// keeps the simulator fast.
    known_hits: Box<[[Option<KnownHits>; Verb::COUNT]]>,
}

/// The cache's generation when a statement last made its look-ups, and their number.
type KnownHits = (u64, u64);

impl<'a, P: Platform> Reader<'a, P> {
    pub(crate) fn new(
        cache: &'a Cache<P>,
        config: &'a CatalogConfig,
        slot: usize,
        connects: bool,
    ) -> Self {
        let session = connects.then(|| cache.connect(slot));
        let known_hits = (0..config.tables.first_further()).map(|_| Default::default()).collect();
        Self { cache, config, slot, session, keys: Vec::new(), made: 0, known_hits }
    }

    /// Starts as a new backend, which computes for `start` besides its look-ups.
    pub(crate) fn reconnect(&mut self, start: Nanos) {
        self.session = None;
        self.known_hits.fill(Default::default());
        self.session = Some(self.cache.connect(self.slot));
        self.keys.extend(CONNECTION_ROWS.map(Key::built_in));
        self.compute(start, 1);
        self.end_statement();
    }

    pub fn accept_invalidations(&mut self) {
        self.session().accept_invalidations();
    }

    pub fn private_bytes(&mut self) -> Option<Bytes> {
        self.session().private_bytes()
    }

    /// Decides on a statement's look-ups, which [`compute`](Self::compute) then makes.
    #[inline]
    pub(crate) fn begin_statement(&mut self, query: Option<Query>) {
        self.accept_invalidations();
        let Some(query) = query else { return };
        let generation = self.session().generation();
        let known = self.known_hits.get_mut(query.table.0 as usize);
        let known = known.map(|verbs| &mut verbs[query.verb as usize]);
        if let Some(&mut Some((then, count))) = known
            && Some(then) == generation
        {
            return self.session().skip(count);
        }
        lookups::list(self.cache.catalog(), query, self.config.is_prepared, &mut self.keys);
        if let Some(known) = known {
            *known = generation.map(|now| (now, self.keys.len() as u64));
        }
    }

    /// Computes for `time`, which is the next of the statement's `parts_left` equal parts, and makes
    /// that part's look-ups at even intervals in it.
    #[inline]
    pub fn compute(&mut self, time: Nanos, parts_left: usize) {
        if self.made == self.keys.len() {
            return P::compute(time);
        }
        let count = (self.keys.len() - self.made).div_ceil(parts_left) as u64;
        let mut left = time.saturating_sub(self.config.hit * count);
        // Nobody else can tell when a cache with a generation is used.
        let is_spread = self.session().generation().is_none();
        for to_come in (1..=count).rev() {
            if is_spread {
                let piece = left / (to_come + 1);
                P::compute(piece);
                left -= piece;
            }
            self.look_up_next();
        }
        P::compute(left);
    }

    #[inline]
    pub fn end_statement(&mut self) {
        self.session().unpin_all();
        self.keys.clear();
        self.made = 0;
    }

    /// A relation stays open from its first use until the statement ends.
    fn look_up_next(&mut self) {
        let key = self.keys[self.made];
        let opens = key.is_descriptor() && !self.keys[..self.made].contains(&key);
        self.made += 1;
        let entry = if opens { self.session().pin(key) } else { self.session().search(key) };
        if entry.key() != key {
            P::halt(&format!("the catalog cache answered {key:?} with {entry:?}"));
        }
    }

    fn session(&mut self) -> &mut Session<'a, P> {
        self.session.as_mut().expect("the backend is connected")
    }
}
