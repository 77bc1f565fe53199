//! Groups the addresses of a warp's lanes by cache line.

use super::banks::deviation;
use crate::exec::{Access, AccessKind, LaneMask};
use crate::timing::line::{LINE_BYTES, Words};

/// The words of a line that `bytes` cover from an address on.
fn words(address: u64, bytes: u64) -> u32 {
    let (first, last) = (address % LINE_BYTES / 4, (address % LINE_BYTES + bytes - 1) / 4);
    (((2 << last.min(31)) - 1u64) & !((1 << first) - 1)) as u32
}

/// Calls `emit` with the address and the words of each line, in the order of the lanes that first touch them.
/// Lanes of an atomic that meet in a word go into separate requests.
#[inline]
pub(super) fn global(access: &Access, mut emit: impl FnMut(u64, Words)) {
    let (bytes, first) = (u64::from(access.bytes), access.addresses[access.lanes.first()]);
    let merges = access.kind != AccessKind::Atomic;
    if access.lanes == LaneMask::ALL
        && access.addresses[31] == first + 31 * bytes
        && deviation(access, access.bytes) == 0
    {
        let (mut at, end) = (first, first + 32 * bytes);
        while at < end {
            emit(at - at % LINE_BYTES, Words(words(at, end - at)));
            at += LINE_BYTES - at % LINE_BYTES;
        }
    } else if merges
        && access.addresses[31 - access.lanes.0.leading_zeros() as usize] == first
        && deviation(access, 0) == 0
    {
        emit(first - first % LINE_BYTES, Words(words(first, bytes)));
    } else {
        let element = words(0, bytes);
        let place =
            |lane: usize| (access.addresses[lane] / LINE_BYTES, element << (access.addresses[lane] % LINE_BYTES / 4));
        group(access.lanes.into_iter().map(place), merges, |line, words| emit(line * LINE_BYTES, words));
    }
}

/// Local memory is interleaved: a line holds one word of each lane. `emit` receives that word's index.
pub(super) fn local(access: &Access, mut emit: impl FnMut(u64, Words)) {
    for word in 0..u64::from(access.bytes).div_ceil(4) {
        group(access.lanes.into_iter().map(|lane| (access.addresses[lane] / 4 + word, 1 << lane)), true, &mut emit);
    }
}

#[inline]
fn group(places: impl Iterator<Item = (u64, u32)>, merges: bool, mut emit: impl FnMut(u64, Words)) {
    let (mut lines, mut masks, mut count) = ([0u64; 32], [0u32; 32], 0);
    // Spares most of the search when lanes are scattered.
    let mut maybe_seen = [0u64; 4];
    for (line, words) in places {
        let hash = (line ^ line >> 8) as usize;
        let (filter, bit) = (&mut maybe_seen[hash / 64 % 4], 1 << (hash % 64));
        let fits = |&at: &usize| lines[at] == line && (merges || masks[at] & words == 0);
        let found = if *filter & bit == 0 {
            None
        } else if merges {
            (0..count).rfind(fits)
        } else {
            (0..count).find(fits)
        };
        *filter |= bit;
        let at = found.unwrap_or(count);
        (lines[at], masks[at], count) = (line, masks[at] | words, count.max(at + 1));
    }
    (0..count).for_each(|at| emit(lines[at], Words(masks[at])));
}

#[cfg(test)]
mod tests {
    use super::super::banks::tests::access;
    use super::*;

    fn lines(access: &Access) -> Vec<(u64, u32)> {
        let mut lines = Vec::new();
        global(access, |line, words| lines.push((line, words.0)));
        lines
    }

    fn read(bytes: u32, address: impl Fn(u64) -> u64) -> Vec<(u64, u32)> {
        lines(&access(AccessKind::Read, bytes, address))
    }

    #[test]
    fn consecutive_lanes_share_lines() {
        assert_eq!(read(4, |lane| 256 + lane * 4), [(256, !0)]);
        assert_eq!(read(4, |lane| 4 + lane * 4), [(0, !1), (128, 1)]);
        assert_eq!(read(4, |lane| 124 - lane * 4), [(0, !0)]);
        assert_eq!(read(1, |lane| 32 + lane), [(0, 0xff00)]);
        assert_eq!(read(16, |lane| lane * 16).len(), 4);
        assert_eq!(read(8, |_| 136), [(128, 0b1100)]);
    }

    #[test]
    fn scattered_lanes_get_a_line_each() {
        assert_eq!(read(4, |lane| lane * 32768).len(), 32);
        assert_eq!(read(4, |lane| lane % 2 * 512 + lane / 2 * 8), [(0, 0x5555_5555), (512, 0x5555_5555)]);
    }

    #[test]
    fn inactive_lanes_touch_nothing() {
        let access = Access { lanes: LaneMask(0b110), ..access(AccessKind::Read, 4, |lane| lane * 128) };
        assert_eq!(lines(&access), [(128, 1), (256, 1)]);
    }

    #[test]
    fn atomics_on_one_word_go_separately() {
        assert_eq!(lines(&access(AccessKind::Atomic, 4, |lane| lane / 2 * 4)), [(0, 0xffff), (0, 0xffff)]);
    }

    #[test]
    fn one_local_word_of_all_lanes_is_one_line() {
        let mut lines = Vec::new();
        local(&access(AccessKind::Read, 8, |_| 16), |word, words| lines.push((word, words.0)));
        assert_eq!(lines, [(4, !0), (5, !0)]);
    }
}
