//! The shadow of one allocation, or of a block's shared memory.

use std::ops::Range;

use bitvec::vec::BitVec;

use super::History;

#[derive(Clone, Default)]
pub(crate) struct Area {
    pub bounds: Range<u64>,
    /// A bit for each byte that has been written. It is not kept while `undefined` is 0.
    defined: BitVec<u64>,
    undefined: u64,
    can_race: bool,
    history: Option<History>,
}

impl Area {
    pub fn new(bounds: Range<u64>, undefined: bool, can_race: bool) -> Area {
        let mut area = Area { bounds, can_race, ..Area::default() };
        if undefined {
            area.undefine_all();
        }
        area
    }

    #[inline]
    pub fn holds(&self, range: &Range<u64>) -> bool {
        self.bounds.start <= range.start && range.end <= self.bounds.end
    }

    #[inline]
    pub fn is_all_defined(&self) -> bool {
        self.undefined == 0
    }

    pub fn undefined_bytes(&self) -> u64 {
        self.undefined
    }

    pub fn undefine_all(&mut self) {
        self.undefined = self.bounds.end - self.bounds.start;
        // Zeroed pages cost nothing until they are written.
        self.defined = BitVec::from_vec(vec![0; self.undefined.div_ceil(u64::BITS.into()) as usize]);
    }

    /// The bits of some bytes, cut to the area.
    #[inline]
    fn bits(&self, address: u64, bytes: u64) -> Range<usize> {
        let offset = |address: u64| (address.clamp(self.bounds.start, self.bounds.end) - self.bounds.start) as usize;
        offset(address)..offset(address.saturating_add(bytes))
    }

    /// Each word of `defined` that holds some bits, with a mask of them. This is much faster than slicing.
    #[inline]
    fn words(bits: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
        let below = |bit: usize, word: usize| !u64::MAX.unbounded_shl(bit.saturating_sub(word * 64).min(64) as u32);
        (bits.start / 64..bits.end.div_ceil(64))
            .map(move |word| (word, below(bits.end, word) & !below(bits.start, word)))
    }

    #[inline]
    pub fn is_defined(&self, address: u64, bytes: u64) -> bool {
        let words = self.defined.as_raw_slice();
        self.is_all_defined() || Area::words(self.bits(address, bytes)).all(|(word, mask)| words[word] & mask == mask)
    }

    /// Whether none of these bytes has been written.
    pub fn is_untouched(&self, address: u64, bytes: u64) -> bool {
        !self.is_all_defined() && self.defined[self.bits(address, bytes)].not_any()
    }

    #[inline]
    pub fn define(&mut self, address: u64, bytes: u64) {
        if !self.is_all_defined() {
            for (word, mask) in Area::words(self.bits(address, bytes)) {
                let word = &mut self.defined.as_raw_mut_slice()[word];
                self.undefined -= u64::from((mask & !*word).count_ones());
                *word |= mask;
            }
        }
    }

    pub fn undefine(&mut self, address: u64, bytes: u64) {
        if self.defined.is_empty() {
            self.defined = BitVec::repeat(true, (self.bounds.end - self.bounds.start) as usize);
        }
        let bits = self.bits(address, bytes);
        self.undefined += self.defined[bits.clone()].count_ones() as u64;
        self.defined[bits].fill(false);
    }

    /// The runs of undefined bytes in a range, as offsets from its start.
    pub(super) fn holes(&self, address: u64, bytes: u64) -> Vec<Range<u64>> {
        let mut holes = Vec::new();
        if !self.is_all_defined() {
            let (bits, mut at) = (&self.defined[self.bits(address, bytes)], 0);
            while let Some(start) = bits[at..].first_zero().map(|skipped| at + skipped) {
                at = bits[start..].first_one().map_or(bits.len(), |length| start + length);
                holes.push(start as u64..at as u64);
            }
        }
        holes
    }

    /// The latest accesses, unless races are not looked for here.
    #[inline]
    pub fn history(&mut self) -> Option<&mut History> {
        self.can_race.then(|| self.history.get_or_insert_with(|| History::new(&self.bounds)))
    }

    pub(super) fn forget_accesses(&mut self) {
        self.history = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definedness_is_kept_to_the_byte() {
        let mut area = Area::new(1000..1200, true, false);
        area.define(1003, 130);
        assert!(area.is_defined(1003, 130) && !area.is_defined(1002, 2) && !area.is_defined(1132, 2));
        assert!(area.is_untouched(1000, 3) && !area.is_untouched(1000, 4));
        assert_eq!(area.holes(1001, 150), [0..2, 132..150]);
        area.define(900, 400);
        assert!(area.is_all_defined());
        area.undefine(1064, 1);
        assert_eq!(area.holes(1000, 200), vec![64..65]);
    }
}
