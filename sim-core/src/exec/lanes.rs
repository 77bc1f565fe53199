//! Sets of a warp's lanes, and one value for each lane.

use std::arch::x86_64::{__m128i, _mm_movemask_epi8};
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

pub(crate) const WARP_SIZE: usize = 32;

pub(crate) type Row<T> = [T; WARP_SIZE];

/// Unlike `array::from_fn`, it is always inlined, and so shares its caller's instruction set.
#[inline(always)]
pub(super) fn row_of<T: Copy + Default>(value: impl Fn(usize) -> T) -> Row<T> {
    let mut row = [T::default(); WARP_SIZE];
    for (lane, place) in row.iter_mut().enumerate() {
        *place = value(lane);
    }
    row
}

/// A set of lanes, lane 0 in bit 0. It iterates in ascending order, and `-` is the set difference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct LaneMask(pub u32);

impl LaneMask {
    pub const NONE: LaneMask = LaneMask(0);
    pub const ALL: LaneMask = LaneMask(u32::MAX);

    pub fn only(lane: usize) -> LaneMask {
        LaneMask(1 << lane)
    }

    /// The lanes that pass a test, which is tried on all of them so that it compiles to vector code.
    #[inline(always)]
    pub fn from_fn(test: impl Fn(usize) -> bool) -> LaneMask {
        let mut bytes = [0i8; WARP_SIZE];
        for (lane, byte) in bytes.iter_mut().enumerate() {
            *byte = -i8::from(test(lane));
        }
        let [low, high]: [__m128i; 2] = bytemuck::cast(bytes);
        // SAFETY: every x86-64 processor has SSE2.
        LaneMask(unsafe { _mm_movemask_epi8(low) as u32 | (_mm_movemask_epi8(high) as u32) << 16 })
    }

    /// The lanes below `count`, which is at most 32.
    pub fn below(count: usize) -> LaneMask {
        LaneMask(((1u64 << count) - 1) as u32)
    }

    #[inline(always)]
    pub fn has(self, lane: usize) -> bool {
        self.0 & (1 << lane) != 0
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    /// The lowest lane, or lane 0 of an empty set.
    #[inline(always)]
    pub fn first(self) -> usize {
        self.0.trailing_zeros() as usize % WARP_SIZE
    }

    pub fn covers(self, other: LaneMask) -> bool {
        (other - self).is_empty()
    }

    /// The lanes of this set that pass a test.
    #[inline(always)]
    pub fn select(self, mut test: impl FnMut(usize) -> bool) -> LaneMask {
        LaneMask(self.into_iter().fold(0, |bits, lane| bits | u32::from(test(lane)) << lane))
    }

    /// Splits the set into groups of lanes with equal keys.
    pub fn group_by<K: PartialEq>(self, key: impl Fn(usize) -> K) -> impl Iterator<Item = (K, LaneMask)> {
        let mut rest = self;
        std::iter::from_fn(move || {
            let first = key(rest.into_iter().next()?);
            let group = rest.select(|lane| key(lane) == first);
            rest -= group;
            Some((first, group))
        })
    }
}

pub(crate) struct Lanes(u32);

impl Iterator for Lanes {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then_some(LaneMask(self.0).first());
        self.0 &= self.0.wrapping_sub(1);
        lane
    }
}

impl IntoIterator for LaneMask {
    type Item = usize;
    type IntoIter = Lanes;

    #[inline(always)]
    fn into_iter(self) -> Lanes {
        Lanes(self.0)
    }
}

macro_rules! set_operator {
    ($op:ident::$method:ident, $assign:ident::$assign_method:ident, |$a:ident, $b:ident| $bits:expr) => {
        impl $op for LaneMask {
            type Output = LaneMask;

            #[inline(always)]
            fn $method(self, LaneMask($b): LaneMask) -> LaneMask {
                let $a = self.0;
                LaneMask($bits)
            }
        }

        impl $assign for LaneMask {
            #[inline(always)]
            fn $assign_method(&mut self, other: LaneMask) {
                *self = self.$method(other);
            }
        }
    };
}

set_operator!(BitAnd::bitand, BitAndAssign::bitand_assign, |a, b| a & b);
set_operator!(BitOr::bitor, BitOrAssign::bitor_assign, |a, b| a | b);
set_operator!(Sub::sub, SubAssign::sub_assign, |a, b| a & !b);
