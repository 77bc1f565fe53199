//! Where a line lives: its L2 slice, its place there, and its DRAM bank and row.
//!
//! Slice `s` belongs to channel `s % channels`. With two partitions, each has the channels of one parity.

use crate::config::Config;
use crate::policy::mapping::{self, Mapping};
use crate::policy::{self, Counters};
use crate::timing::cache::Key;
use crate::timing::line::{LINE_BYTES, Line};

pub(super) struct Layout {
    pub slices: u32,
    channels: u32,
    /// The lines in a piece of `dram.interleave` bytes, as a power of two.
    piece_shift: u32,
    row_lines: u32,
    slices_per_channel: u32,
    banks_per_slice: u32,
    is_partitioned: bool,
    mapping: Box<dyn Mapping>,
}

impl Layout {
    pub fn new(config: &Config) -> Layout {
        let (dram, l2) = (&config.dram, &config.l2);
        Layout {
            slices: dram.channels * l2.slices_per_channel,
            channels: dram.channels,
            piece_shift: (dram.interleave.0 / LINE_BYTES).ilog2(),
            row_lines: (dram.row_size.0 / LINE_BYTES) as u32,
            slices_per_channel: l2.slices_per_channel,
            banks_per_slice: dram.banks / l2.slices_per_channel,
            is_partitioned: l2.partitions == 2,
            mapping: policy::build(mapping::REGISTRY, &dram.mapping, config),
        }
    }

    pub fn counters(&self) -> Counters {
        self.mapping.counters()
    }

    /// The slice that a line belongs to, and its key there.
    #[inline]
    pub fn home(&self, line: Line) -> (u16, Key) {
        let piece = line.0 >> self.piece_shift;
        let round = piece / self.slices;
        let slice = self.mapping.deal(round, piece % self.slices, self.slices);
        (slice as u16, Key { line, index: round << self.piece_shift | line.0 & ((1 << self.piece_shift) - 1) })
    }

    /// The slice in the other partition that keeps copies of this one's lines.
    pub fn twin(&self, slice: u16) -> Option<u16> {
        self.is_partitioned.then_some(slice ^ 1)
    }

    /// The slice that an SM asks for a line of `home`.
    #[inline]
    pub fn nearest(&self, sm: u16, home: u16) -> u16 {
        if self.is_partitioned { home & !1 | sm & 1 } else { home }
    }

    /// The bank and row of the line with this index in a slice.
    #[inline]
    pub fn bank_and_row(&self, slice: u16, index: u32) -> (u8, u32) {
        let row_of_slice = index / self.row_lines;
        let row = row_of_slice / self.banks_per_slice;
        let bank = self.mapping.deal(row, row_of_slice % self.banks_per_slice, self.banks_per_slice);
        ((bank * self.slices_per_channel + u32::from(slice) / self.channels) as u8, row)
    }
}
