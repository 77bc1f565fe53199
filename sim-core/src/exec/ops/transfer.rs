//! Loads and stores of every type and vector length, between registers and bytes.

use std::mem::MaybeUninit;

use ptx_frontend::ast::{Instruction, Space, Type};
use smallvec::SmallVec;

use super::{operands_of, space_of, type_of, vector_length};
use crate::exec::access::{Checked, for_each_lane};
use crate::exec::lanes::Row;
use crate::exec::registers::Window;
use crate::exec::{Address, Context, Dst, LaneMask, Operands, Src, Trap, WARP_SIZE};

/// The most that one lane moves.
const MOST_BYTES: usize = 32;

pub(in crate::exec) struct Transfer {
    pub space: Option<Space>,
    pub address: Address,
    /// A 128-bit value counts as two elements of 64.
    pub element: Type,
    pub data: Data,
}

pub(in crate::exec) enum Data {
    Load(SmallVec<[Dst; 4]>),
    Store(SmallVec<[Src; 4]>),
}

impl Transfer {
    pub fn decode(instruction: &Instruction, operands: &mut Operands) -> Result<Transfer, String> {
        // A cache policy may follow.
        let [first, second] = operands_of(instruction, 1)?;
        let ty = type_of(instruction)?;
        let (address, data) = match instruction.opcode() {
            "st" => (first, Data::Store(operands.srcs(second, ty)?.into())),
            _ => (second, Data::Load(operands.dsts(first)?.into())),
        };
        let space = operands.space_behind(address, space_of(instruction));
        let element = if ty == Type::B128 { Type::B64 } else { ty };
        let transfer = Transfer { space, address: operands.address(address, space)?, element, data };
        let bytes = ty.bytes() as usize * vector_length(instruction);
        if transfer.bytes() != bytes || bytes > MOST_BYTES {
            return Err("its operands do not match its type".to_owned());
        }
        Ok(transfer)
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        let count = match &self.data {
            Data::Load(results) => results.len(),
            Data::Store(sources) => sources.len(),
        };
        count * self.element.bytes() as usize
    }

    /// Checks and moves each lane's bytes on their own.
    pub fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        let mut buffers = [[0; MOST_BYTES]; WARP_SIZE];
        self.pack(cx, &mut buffers);
        for lane in cx.lanes {
            let (address, bytes) = (cx.address(&self.address, lane), &mut buffers[lane][..self.bytes()]);
            cx.check_alignment(lane, address, bytes.len())?;
            match self.data {
                Data::Load(_) => cx.read(self.space, lane, address, bytes)?,
                Data::Store(_) => cx.write(self.space, lane, address, bytes)?,
            }
        }
        if !cx.port.stale {
            // SAFETY: each buffer holds the longest vector.
            unsafe { self.unpack(&cx.window, cx.lanes, &buffers.each_ref().map(|buffer| buffer.as_ptr())) };
        }
        Ok(())
    }

    /// Fills a load's results.
    ///
    /// # Safety
    /// Each of these lanes' pointers must be readable for [`Transfer::bytes`].
    #[inline(never)]
    pub unsafe fn unpack(&self, window: &Window, lanes: LaneMask, sources: &Row<*const u8>) {
        /// # Safety
        /// As above, for one `T` for each result.
        #[inline(always)]
        unsafe fn fill<T: Into<i64>>(window: &Window, lanes: LaneMask, sources: &Row<*const u8>, results: &[Dst]) {
            for (index, &dst) in results.iter().enumerate() {
                // SAFETY: the caller vouches for the pointers of the lanes that this is called for.
                let value =
                    |lane: usize| unsafe { sources[lane].cast::<T>().add(index).read_unaligned() }.into() as u64;
                match dst {
                    Dst::Narrow(slot) => for_each_lane(lanes, |lane| window.set_lane(slot, lane, value(lane) as u32)),
                    _ => lanes.into_iter().for_each(|lane| window.set(dst, lane, value(lane))),
                }
            }
        }
        let Data::Load(results) = &self.data else { return };
        // SAFETY: each type has the element's size.
        unsafe {
            match (self.element.bytes(), self.element.is_signed()) {
                (1, false) => fill::<u8>(window, lanes, sources, results),
                (1, true) => fill::<i8>(window, lanes, sources, results),
                (2, false) => fill::<u16>(window, lanes, sources, results),
                (2, true) => fill::<i16>(window, lanes, sources, results),
                (4, false) => fill::<u32>(window, lanes, sources, results),
                (4, true) => fill::<i32>(window, lanes, sources, results),
                _ => fill::<i64>(window, lanes, sources, results),
            }
        }
    }

    /// Like [`Transfer::unpack`], but reads each lane's vector in one piece, as another host thread may be storing it.
    /// Single-pass scans keep a value beside its status and rely on that.
    ///
    /// # Safety
    /// Each of these lanes' pointers must be readable and aligned for a `V`, which has the vector's size.
    #[inline(never)]
    pub unsafe fn unpack_whole<V: Copy>(&self, window: &Window, lanes: LaneMask, sources: &Row<*const u8>) {
        let mut copies = [MaybeUninit::<V>::uninit(); WARP_SIZE];
        // SAFETY: the caller vouches for the pointers, and only the copies of the same lanes are read.
        unsafe {
            for_each_lane(lanes, |lane| _ = copies[lane].write(sources[lane].cast::<V>().read_volatile()));
            self.unpack(window, lanes, &copies.each_ref().map(|copy| copy.as_ptr().cast()));
        }
    }

    /// Writes a store's data.
    ///
    /// # Safety
    /// Each of these lanes' address registers must have been checked for [`Transfer::bytes`].
    #[inline(never)]
    pub unsafe fn scatter(&self, cx: &mut Context, lanes: LaneMask, checked: &Checked, registers: &Row<u64>) {
        let mut buffers = [[0; MOST_BYTES]; WARP_SIZE];
        cx.lanes = lanes;
        self.pack(cx, &mut buffers);
        let mut write = |bytes: usize| {
            for lane in lanes {
                // SAFETY: the caller vouches for the range.
                unsafe { checked.write(cx, registers[lane], lane, &buffers[lane][..bytes]) }
            }
        };
        // A constant length makes the copy a single move.
        match self.bytes() {
            1 => write(1),
            2 => write(2),
            4 => write(4),
            8 => write(8),
            16 => write(16),
            bytes => write(bytes),
        }
    }

    fn pack(&self, cx: &Context, buffers: &mut Row<[u8; MOST_BYTES]>) {
        fn put<const N: usize>(cx: &Context, sources: &[Src], buffers: &mut Row<[u8; MOST_BYTES]>) {
            for (index, &src) in sources.iter().enumerate() {
                cx.for_each_value(src, |lane, value| {
                    buffers[lane][index * N..][..N].copy_from_slice(&value.to_le_bytes()[..N])
                });
            }
        }
        match (&self.data, self.element.bytes()) {
            (Data::Load(_), _) => {}
            (Data::Store(sources), 1) => put::<1>(cx, sources, buffers),
            (Data::Store(sources), 2) => put::<2>(cx, sources, buffers),
            (Data::Store(sources), 4) => put::<4>(cx, sources, buffers),
            (Data::Store(sources), _) => put::<8>(cx, sources, buffers),
        }
    }
}
