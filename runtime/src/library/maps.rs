//! Hashing, and the changes to a map's index. Lookups compare keys, so they are in the prelude,
//! which also describes the layout.

use std::hash::{BuildHasher, Hasher};

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;

use super::lists::buffer_as;
use crate::list::List;

const EMPTY: u64 = 0;
const SMALLEST_INDEX: u64 = 8;

/// Gives each map a seed of its own that a script cannot predict.
#[derive(Default)]
pub(super) struct Seeds {
    secret: foldhash::quality::RandomState,
    issued: u64,
}

/// A power of two of cells, at least one of them empty.
struct Index<'a>(&'a mut [u64]);

fn cell(hash: u32, entry: usize) -> u64 {
    u64::from(hash) << 32 | entry as u64
}

impl Index<'_> {
    fn wrap(&self, position: usize) -> usize {
        position & (self.0.len() - 1)
    }

    fn home(&self, cell: u64) -> usize {
        self.wrap((cell >> 32) as usize)
    }

    /// Where `cell` is, or else where it would go.
    fn probe(&self, cell: u64) -> usize {
        let mut position = self.home(cell);
        while ![cell, EMPTY].contains(&self.0[position]) {
            position = self.wrap(position + 1);
        }
        position
    }

    fn link(&mut self, cell: u64) {
        self.0[self.probe(cell)] = cell;
    }

    /// Later cells move back into the hole (Knuth's Algorithm R), as tombstones would make adding
    /// and removing one key over and over quadratic.
    fn unlink(&mut self, cell: u64) {
        let mut hole = self.probe(cell);
        let mut next = self.wrap(hole + 1);
        while self.0[next] != EMPTY {
            let distance_from = |position: usize| self.wrap(next.wrapping_sub(position));
            if distance_from(self.home(self.0[next])) >= distance_from(hole) {
                self.0[hole] = self.0[next];
                hole = next;
            }
            next = self.wrap(next + 1);
        }
        self.0[hole] = EMPTY;
    }
}

builtins! {
    fn hash_seed(cx) -> u64 {
        let seeds = &mut cx.library.hash_seeds;
        seeds.issued += 1;
        seeds.secret.hash_one(seeds.issued)
    }

    fn hash_str(_cx, hash: u64, text: &str) -> u64 {
        let mut hasher = FoldHasher::with_seed(hash, SharedSeed::global_random());
        hasher.write(text.as_bytes());
        hasher.finish()
    }

    fn map_index_size(_cx, entries: u64) -> u64 {
        (entries * 2).next_power_of_two().max(SMALLEST_INDEX)
    }

    /// Adds the entries from `first` on to the index, which has room.
    fn map_link(_cx, cells: List, hashes: List, first: u64) {
        // SAFETY: the prelude passes a `List<u64>` and a `List<u32>`.
        let (mut index, hashes) =
            unsafe { (Index(buffer_as(cells, cells.len())), buffer_as::<u32>(hashes, hashes.len())) };
        for (entry, &hash) in hashes.iter().enumerate().skip(first as usize) {
            if hash != 0 {
                index.link(cell(hash, entry));
            }
        }
    }

    fn map_unlink(_cx, cells: List, hash: u64, entry: u64) {
        // SAFETY: the prelude passes a `List<u64>`.
        Index(unsafe { buffer_as(cells, cells.len()) }).unlink(cell(hash as u32, entry as usize));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unlinking_any_cell_of_a_cluster_that_wraps_leaves_the_rest_reachable() {
        let homes = [6, 7, 6, 0, 7, 2];
        let cells: Vec<u64> =
            homes.iter().enumerate().map(|(entry, home)| cell(1 << 31 | home, entry)).collect();
        for &removed in &cells {
            let mut index = Index(&mut [EMPTY; 8]);
            cells.iter().for_each(|&cell| index.link(cell));
            index.unlink(removed);
            for &cell in &cells {
                assert_eq!(index.0[index.probe(cell)] == cell, cell != removed);
            }
        }
    }
}
