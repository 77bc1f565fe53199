//! Sets of up to 64 small numbers, such as warp slots or DRAM banks, a hash, and a prefetch.

use std::ops::{BitAnd, BitOr, Sub};

/// It iterates in ascending order, and `-` is the set difference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bits(pub u64);

impl Bits {
    pub const NONE: Bits = Bits(0);

    pub fn has(self, member: usize) -> bool {
        self.0 & 1 << member != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn insert(&mut self, member: usize) {
        self.0 |= 1 << member;
    }

    pub fn remove(&mut self, member: usize) {
        self.0 &= !(1 << member);
    }

    /// The first member above `last`, or else the lowest.
    pub fn next_after(self, last: usize) -> Option<usize> {
        let from = (last + 1) % 64;
        (!self.is_empty()).then(|| (from + self.0.rotate_right(from as u32).trailing_zeros() as usize) % 64)
    }
}

pub(crate) struct Members(u64);

impl Iterator for Members {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let member = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(member)
    }
}

impl IntoIterator for Bits {
    type Item = usize;
    type IntoIter = Members;

    fn into_iter(self) -> Members {
        Members(self.0)
    }
}

impl BitAnd for Bits {
    type Output = Bits;

    fn bitand(self, other: Bits) -> Bits {
        Bits(self.0 & other.0)
    }
}

impl BitOr for Bits {
    type Output = Bits;

    fn bitor(self, other: Bits) -> Bits {
        Bits(self.0 | other.0)
    }
}

impl Sub for Bits {
    type Output = Bits;

    fn sub(self, other: Bits) -> Bits {
        Bits(self.0 & !other.0)
    }
}

/// 2^32 divided by the golden ratio. Its multiples spread evenly over the range of a `u32`.
pub(crate) const GOLDEN: u32 = 0x9e37_79b1;

/// A number that looks unrelated to `value`.
pub(crate) fn scramble(value: u32) -> u32 {
    let mix = |value: u32| (value ^ value >> 15).wrapping_mul(GOLDEN);
    mix(mix(mix(value)))
}

/// Brings a hash down to the range `0..count`, without dividing.
pub(crate) fn scale(hash: u32, count: u32) -> u32 {
    ((u64::from(hash) * u64::from(count)) >> 32) as u32
}

/// Starts to bring a value into the host's cache.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has the instruction, which changes nothing that a program can see.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast()) }
}
