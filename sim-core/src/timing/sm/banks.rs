//! How many passes through shared memory's banks an access takes.
//!
//! A bank serves one word in a pass, to all the lanes that want it. Lanes of an atomic cannot share a pass.

use crate::exec::{Access, AccessKind, LaneMask};
use crate::timing::line::Words;

const WORD_BYTES: u32 = 4;

/// The bits in which some active lane's distance from the first differs from `lane * stride`.
#[inline(always)]
pub(super) fn deviation(access: &Access, stride: u32) -> u64 {
    let first = access.addresses[access.lanes.first()].wrapping_sub(access.lanes.first() as u64 * u64::from(stride));
    let apart = |lane: usize| access.addresses[lane].wrapping_sub(first).wrapping_sub(lane as u64 * u64::from(stride));
    if access.lanes == LaneMask::ALL {
        (0..32).fold(0, |bits, lane| bits | apart(lane))
    } else {
        access.lanes.into_iter().fold(0, |bits, lane| bits | apart(lane))
    }
}

/// The passes for elements of `bytes`, and the fewest that so many lanes could take.
#[inline]
pub(super) fn passes(access: &Access, bytes: u32, banks: u32) -> (u32, u32) {
    let (bytes, row_bytes) = (bytes.max(WORD_BYTES).next_power_of_two(), banks * WORD_BYTES);
    let (shift, row_shift) = (bytes.ilog2(), row_bytes.ilog2());
    let merges = access.kind != AccessKind::Atomic;
    // A lane receives at most two words in a pass.
    let least = (bytes / 8).max(1);
    if merges && bytes <= row_bytes && deviation(access, 0) < u64::from(row_bytes) & !u64::from(bytes - 1) {
        return (least, least);
    }
    // The banks that an element spans work as one.
    let groups = (row_bytes >> shift).max(1);
    let (mut counts, mut seen, mut distinct) = ([0u8; 64], [0u32; 32], 0);
    let mut maybe_seen = [0u64; 4];
    for lane in access.lanes {
        let element = (access.addresses[lane] >> shift) as u32;
        let hash = (element ^ element >> 5 ^ element >> 10) as usize;
        let (filter, bit) = (&mut maybe_seen[hash / 64 % 4], 1 << (hash % 64));
        if !(merges && *filter & bit != 0 && seen[..distinct].contains(&element)) {
            *filter |= bit;
            seen[distinct] = element;
            distinct += 1;
            counts[(element & (groups - 1)) as usize] += 1;
        }
    }
    let most = u32::from(counts.into_iter().fold(0, u8::max)) * (bytes >> row_shift).max(1);
    (most.max(least), (distinct as u32 * bytes).div_ceil(row_bytes).max(least))
}

/// The passes for words of several lines. A word's place in its line is its bank.
#[inline]
pub(super) fn line_passes(lines: impl Iterator<Item = Words>) -> u32 {
    // The banks in use in each pass. A word goes into the first pass in which its bank is free.
    let (mut passes, mut count) = ([0u32; 33], 0);
    for Words(mut left) in lines {
        let mut pass = 0;
        while left != 0 {
            (passes[pass], left) = (passes[pass] | left, passes[pass] & left);
            pass += 1;
        }
        count = count.max(pass);
    }
    count as u32
}

#[cfg(test)]
pub(super) mod tests {
    use ptx_frontend::ast::Space;

    use super::*;

    pub fn access(kind: AccessKind, bytes: u32, address: impl Fn(u64) -> u64) -> Access {
        let addresses = std::array::from_fn(|lane| address(lane as u64));
        Access { space: Space::Shared, kind, bytes, lanes: LaneMask::ALL, addresses }
    }

    fn extra(bytes: u32, address: impl Fn(u64) -> u64) -> u32 {
        let (passes, least) = passes(&access(AccessKind::Read, bytes, address), bytes, 32);
        passes - least
    }

    #[test]
    fn a_stride_conflicts_by_its_common_factor_with_the_banks() {
        assert_eq!([1, 2, 16, 32, 33].map(|words| extra(4, |lane| lane * words * 4)), [0, 1, 15, 31, 0]);
    }

    #[test]
    fn lanes_that_want_one_word_share_a_pass() {
        assert_eq!(extra(4, |_| 64), 0);
        assert_eq!(extra(1, |lane| lane), 0);
        assert_eq!(extra(4, |lane| lane % 2 * 128), 1);
    }

    #[test]
    fn wide_elements_need_more_passes_but_do_not_conflict() {
        assert_eq!(passes(&access(AccessKind::Read, 16, |lane| lane * 16), 16, 32), (4, 4));
        assert_eq!(passes(&access(AccessKind::Read, 8, |lane| lane * 16), 8, 32), (4, 2));
    }

    #[test]
    fn lines_share_a_pass_if_their_words_lie_in_different_banks() {
        assert_eq!(line_passes([Words(0xffff), Words(0xffff_0000)].into_iter()), 1);
        assert_eq!(line_passes([Words(1); 32].into_iter()), 32);
    }

    #[test]
    fn atomics_on_one_word_take_turns() {
        assert_eq!(passes(&access(AccessKind::Atomic, 4, |lane| lane / 8 * 4), 4, 32).0, 8);
    }
}
