//! Cache lines of 128 bytes, and sets of their four sectors and 32 words.

use std::ops::{BitAnd, BitOr, Sub};

use bytemuck::{Pod, Zeroable};

use crate::bits::GOLDEN;
use crate::config::Bytes;

pub(super) const LINE_BYTES: u64 = 128;
pub(super) const SECTOR_BYTES: u64 = 32;

/// The number of a line of physical memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Line(pub u32);

impl Line {
    /// Lines for what has no address in device memory, above those of the largest device.
    pub const LOCAL: Line = Line(0x8000_0000);
    pub const PARAMETERS: Line = Line(0xefff_0000);
    pub const CODE: Line = Line(0xf000_0000);

    /// Addresses beyond 512 GiB, those of host memory and of other devices, fold onto lower lines.
    pub fn of(physical: u64) -> Line {
        let number = physical / LINE_BYTES;
        Line((number as u32).wrapping_add(((number >> 32) as u32).wrapping_mul(GOLDEN)).min(u32::MAX - 1))
    }

    pub fn plus(self, lines: u32) -> Line {
        Line(self.0.wrapping_add(lines).min(u32::MAX - 1))
    }
}

/// Some of a line's 4-byte words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Words(pub u32);

/// Some of a line's sectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Sectors(pub u8);

impl Words {
    pub const ALL: Words = Words(u32::MAX);

    /// The sectors that hold any of these words.
    pub fn touched(self) -> Sectors {
        let top_bits = (((self.0 & 0x7f7f_7f7f) + 0x7f7f_7f7f) | self.0) & 0x8080_8080;
        Sectors((top_bits.wrapping_mul(0x0020_4081) >> 28) as u8)
    }

    /// The sectors that these words fill.
    pub fn filled(self) -> Sectors {
        Sectors::ALL - Words(!self.0).touched()
    }
}

impl Sectors {
    pub const NONE: Sectors = Sectors(0);
    pub const ALL: Sectors = Sectors(0xf);

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> u32 {
        const COUNTS: u64 = 0x4332_3221_3221_2110;
        (COUNTS >> (4 * (self.0 & 0xf)) & 0xf) as u32
    }

    /// These sectors and the others of their aligned pieces of `size`.
    pub fn widened(self, size: Bytes) -> Sectors {
        match size.0 {
            ..=32 => self,
            33..=64 => Sectors(((self.0 | self.0 >> 1) & 0b0101) * 3),
            _ if self.is_empty() => self,
            _ => Sectors::ALL,
        }
    }
}

impl BitOr for Sectors {
    type Output = Sectors;

    fn bitor(self, other: Sectors) -> Sectors {
        Sectors(self.0 | other.0)
    }
}

impl BitAnd for Sectors {
    type Output = Sectors;

    fn bitand(self, other: Sectors) -> Sectors {
        Sectors(self.0 & other.0)
    }
}

impl Sub for Sectors {
    type Output = Sectors;

    fn sub(self, other: Sectors) -> Sectors {
        Sectors(self.0 & !other.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::array::uniform4;
    use proptest::sample::select;

    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::timing::tests::seeded(256))]

        #[test]
        fn sectors_follow_their_words(bytes in uniform4(select(&[0u8, 1, 0x7f, 0x80, 0xff][..]))) {
            let those = |test: fn(u8) -> bool| Sectors((0..4).map(|i| u8::from(test(bytes[i])) << i).sum());
            let words = Words(u32::from_le_bytes(bytes));
            assert_eq!(words.touched(), those(|byte| byte != 0));
            assert_eq!(words.filled(), those(|byte| byte == 0xff));
            assert_eq!(words.touched().len(), words.touched().0.count_ones());
        }
    }

    #[test]
    fn a_fetch_widens_to_its_size() {
        assert_eq!([32, 64, 128].map(|size| Sectors(0b1000).widened(Bytes(size)).0), [0b1000, 0b1100, 0b1111]);
    }
}
