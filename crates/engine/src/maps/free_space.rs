//! Which of a table's pages have room.
//!
//! As in PostgreSQL, only vacuum and bulk extension report room. Pruning doesn't, so what it frees is
//! kept for updates on the same page. Searches go round the table, to spread backends over the pages.

/// Room is rounded down to a multiple of this, so that it fits in a byte.
const STEP: usize = 32;

#[derive(Default)]
pub(crate) struct FreeSpaceMap {
    /// A binary tree from place 1. Its second half is the pages, and each other node has its children's most.
    tree: Vec<u8>,
    next: usize,
}

impl FreeSpaceMap {
    pub(crate) fn record(&mut self, block: u32, free: usize) {
        let (block, steps) = (block as usize, (free / STEP).min(u8::MAX.into()) as u8);
        if block >= self.pages() {
            if steps == 0 {
                return;
            }
            self.grow((block + 1).next_power_of_two());
        }
        let mut node = self.pages() + block;
        self.tree[node] = steps;
        while node > 1 {
            node /= 2;
            self.tree[node] = self.tree[2 * node].max(self.tree[2 * node + 1]);
        }
    }

    /// A page that had this much room when it was last recorded.
    pub(crate) fn search(&mut self, room: usize) -> Option<u32> {
        let has_room = |node: usize| usize::from(self.tree[node]) >= room.div_ceil(STEP);
        if self.tree.is_empty() || !has_room(1) {
            return None;
        }
        // Up from the next page, and to the right, until a subtree has room. The root is the last.
        let mut node = self.pages() + self.next % self.pages();
        while !has_room(node) {
            node = ((node + 1) >> node.trailing_ones()).max(1);
        }
        while node < self.pages() {
            node = 2 * node + usize::from(!has_room(2 * node));
        }
        self.next = node - self.pages() + 1;
        Some(self.next as u32 - 1)
    }

    fn pages(&self) -> usize {
        self.tree.len() / 2
    }

    fn grow(&mut self, pages: usize) {
        let mut tree = vec![0; 2 * pages];
        tree[pages..][..self.pages()].copy_from_slice(&self.tree[self.pages()..]);
        (1..pages).rev().for_each(|node| tree[node] = tree[2 * node].max(tree[2 * node + 1]));
        self.tree = tree;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_go_round_the_pages_that_have_room() {
        let mut map = FreeSpaceMap::default();
        assert_eq!(map.search(24), None);
        for (block, free) in [(0, 8000), (3, 100), (4, 500), (15, 500), (700, 500)] {
            map.record(block, free);
        }
        let found = [200, 200, 200, 200, 200, 90, 600, 8100].map(|room| map.search(room));
        assert_eq!(found[..7], [0, 4, 15, 700, 0, 3, 0].map(Some));
        assert_eq!(found[7], None);
        map.record(0, 0);
        assert_eq!(map.search(600), None);
    }
}
