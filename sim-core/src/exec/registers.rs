//! A warp's registers, as rows of one value for each lane.
//!
//! There are three files: predicates, values of up to 32 bits, and values of 64. A lane owns the same column of every
//! row, so lanes that are at different depths of a call stack never disturb each other. A value narrower than its
//! row has junk above it.

use std::marker::PhantomData;
use std::ops::Add;

use super::lanes::Row;
use super::op::Program;
use super::{Dst, LaneMask, WARP_SIZE};

#[derive(Clone, Copy, Hash)]
#[repr(align(64))]
pub(super) struct Aligned<T>(pub Row<T>);

/// Twice a row's index. The low bit marks a row of the constant table, or a negated predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(pub(super) u32);

impl Slot {
    /// The first predicate of every frame is true in all lanes.
    pub(super) const TRUE: Slot = Slot(0);

    /// The second is the carry flag.
    pub(super) const CARRY: Slot = Slot(2);
    pub(super) const RESERVED: u32 = 2;

    pub(super) fn index(self) -> u32 {
        self.0 >> 1
    }

    pub(super) fn register(index: u32) -> Slot {
        Slot(index << 1)
    }

    pub(super) fn constant(index: u32) -> Slot {
        Slot(index << 1 | 1)
    }

    pub(super) fn negated_if(self, negate: bool) -> Slot {
        Slot(self.0 ^ u32::from(negate))
    }

    pub(super) fn is_constant(self) -> bool {
        self.0 & 1 == 1
    }

    pub(super) fn next(self) -> Slot {
        Slot(self.0 + 2)
    }
}

/// A position in each register file and in the local stack, or the room that a function takes in each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub predicates: u32,
    pub narrow: u32,
    pub wide: u32,
    pub stack: u32,
}

impl Add for Frame {
    type Output = Frame;

    fn add(self, size: Frame) -> Frame {
        Frame {
            predicates: self.predicates + size.predicates,
            narrow: self.narrow + size.narrow,
            wide: self.wide + size.wide,
            stack: self.stack + size.stack,
        }
    }
}

#[derive(Clone, Default, Hash)]
pub(super) struct RegisterFile {
    predicates: Vec<LaneMask>,
    narrow: Vec<Aligned<u32>>,
    wide: Vec<Aligned<u64>>,
}

impl RegisterFile {
    /// Makes room for some lanes to enter a function of this size.
    pub fn open(&mut self, frame: Frame, size: Frame, lanes: LaneMask) {
        fn grow<T: Clone>(file: &mut Vec<T>, length: u32, zero: T) {
            file.resize(file.len().max(length as usize), zero);
        }
        let end = frame + size;
        grow(&mut self.predicates, end.predicates, LaneMask::NONE);
        grow(&mut self.narrow, end.narrow, Aligned([0; WARP_SIZE]));
        grow(&mut self.wide, end.wide, Aligned([0; WARP_SIZE]));
        self.predicates[frame.predicates as usize] |= lanes;
    }

    /// The registers of a frame that has been opened.
    #[inline(always)]
    pub fn window<'a>(&'a mut self, program: &'a Program, frame: Frame) -> Window<'a> {
        fn bases<T>(file: &mut [Aligned<T>], first: u32, constants: &[Aligned<T>]) -> [*mut u8; 2] {
            let constants = constants.as_ptr().cast::<u8>().cast_mut().wrapping_sub(size_of::<Row<T>>() / 2);
            [file.as_mut_ptr().wrapping_add(first as usize).cast(), constants]
        }
        Window {
            predicates: self.predicates.as_mut_ptr().wrapping_add(frame.predicates as usize),
            narrow: bases(&mut self.narrow, frame.narrow, &program.narrow_constants),
            wide: bases(&mut self.wide, frame.wide, &program.wide_constants),
            file: PhantomData,
        }
    }
}

/// The registers of one function's frame.
///
/// Slots are not checked here. Lowering makes every slot lie inside its function's frame or the constant table of the
/// right file and never makes a constant a result, and a frame is opened before a path enters it.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    predicates: *mut LaneMask,
    /// Indexed by a slot's low bit, and biased so that a slot counts half rows.
    narrow: [*mut u8; 2],
    wide: [*mut u8; 2],
    file: PhantomData<&'a mut RegisterFile>,
}

/// The element of a register row: `u32` or `u64`.
pub(super) trait Word: bytemuck::Pod + Ord + Into<u64> + WordOps {
    const MAX: Self;

    fn truncate(value: u64) -> Self;

    fn wrapping_add(self, other: Self) -> Self;

    /// All ones in the lanes of the set, and zero in the others.
    fn spread(lanes: LaneMask) -> Row<Self>;

    fn base(window: &Window, slot: Slot) -> *mut u8;
}

pub(super) trait WordOps:
    Sized
    + std::ops::BitAnd<Output = Self>
    + std::ops::BitOr<Output = Self>
    + std::ops::BitXor<Output = Self>
    + std::ops::Not<Output = Self>
{
}

macro_rules! word {
    ($ty:ty, $file:ident) => {
        impl WordOps for $ty {}

        impl Word for $ty {
            const MAX: Self = <$ty>::MAX;

            #[inline(always)]
            fn truncate(value: u64) -> Self {
                value as $ty
            }

            #[inline(always)]
            fn wrapping_add(self, other: Self) -> Self {
                <$ty>::wrapping_add(self, other)
            }

            /// Pieces come from a table, because the compiler makes a mess of testing bits.
            #[inline(always)]
            fn spread(lanes: LaneMask) -> Row<Self> {
                const PIECE: usize = 32 / size_of::<$ty>();
                #[repr(align(32))]
                struct Table([[$ty; PIECE]; 1 << PIECE]);
                static TABLE: Table = {
                    let (mut table, mut index) = ([[0; PIECE]; 1 << PIECE], 0);
                    while index < PIECE << PIECE {
                        let (bits, lane) = (index / PIECE, index % PIECE);
                        table[bits][lane] = ((bits >> lane & 1) as $ty).wrapping_neg();
                        index += 1;
                    }
                    Table(table)
                };
                let mut pieces = [[0; PIECE]; WARP_SIZE / PIECE];
                for (index, piece) in pieces.iter_mut().enumerate() {
                    *piece = TABLE.0[(lanes.0 as usize >> (index * PIECE)) % (1 << PIECE)];
                }
                bytemuck::cast(pieces)
            }

            #[inline(always)]
            fn base(window: &Window, slot: Slot) -> *mut u8 {
                window.$file[slot.0 as usize & 1]
            }
        }
    };
}

word!(u32, narrow);
word!(u64, wide);

impl Window<'_> {
    #[inline(always)]
    fn pointer<W: Word>(&self, slot: Slot) -> *mut Aligned<W> {
        W::base(self, slot).wrapping_add(slot.0 as usize * (size_of::<Row<W>>() / 2)).cast()
    }

    #[inline(always)]
    pub fn row<W: Word>(&self, slot: Slot) -> Row<W> {
        // SAFETY: the slot is valid, as the type's comment explains.
        unsafe { (*self.pointer(slot)).0 }
    }

    /// Sets some lanes of a row.
    #[inline(always)]
    pub fn set_row<W: Word>(&self, slot: Slot, lanes: LaneMask, values: Row<W>) {
        // SAFETY: the slot is valid, and no reference to a row outlives a method.
        let row = unsafe { &mut (*self.pointer::<W>(slot)).0 };
        if lanes == LaneMask::ALL {
            *row = values;
        } else {
            let chosen = W::spread(lanes);
            for lane in 0..WARP_SIZE {
                row[lane] = values[lane] & chosen[lane] | row[lane] & !chosen[lane];
            }
        }
    }

    #[inline(always)]
    pub fn lane<W: Word>(&self, slot: Slot, lane: usize) -> W {
        // SAFETY: the slot is valid.
        unsafe { (*self.pointer(slot)).0[lane % WARP_SIZE] }
    }

    #[inline(always)]
    pub fn set_lane<W: Word>(&self, slot: Slot, lane: usize, value: W) {
        // SAFETY: as for `set_row`.
        unsafe { (*self.pointer(slot)).0[lane % WARP_SIZE] = value }
    }

    #[inline(always)]
    pub fn predicate(&self, slot: Slot) -> LaneMask {
        // SAFETY: the slot is valid.
        let LaneMask(bits) = unsafe { *self.predicates.add(slot.0 as usize >> 1) };
        LaneMask(bits ^ (slot.0 & 1).wrapping_neg())
    }

    #[inline(always)]
    pub fn set_predicate(&self, slot: Slot, lanes: LaneMask, value: LaneMask) {
        // SAFETY: as for `set_row`.
        let predicate = unsafe { &mut *self.predicates.add(slot.0 as usize >> 1) };
        *predicate = (*predicate - lanes) | (value & lanes);
    }

    #[inline(always)]
    pub fn set(&self, dst: Dst, lane: usize, value: u64) {
        match dst {
            Dst::Narrow(slot) => self.set_lane(slot, lane, value as u32),
            Dst::Wide(slot) | Dst::Double(slot) => self.set_lane(slot, lane, value),
            Dst::Pred(slot) => self.set_predicate(slot, LaneMask::only(lane), LaneMask((value as u32 & 1) << lane)),
            Dst::Sink => {}
        }
    }

    /// Sets a register of any width from the halves of a 128-bit value.
    #[inline]
    pub fn set_pair(&self, dst: Dst, lane: usize, [low, high]: [u64; 2]) {
        self.set(dst, lane, low);
        if let Dst::Double(slot) = dst {
            self.set_lane(slot.next(), lane, high);
        }
    }
}
