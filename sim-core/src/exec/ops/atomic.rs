//! `atom` and `red`. Lanes update memory in ascending order.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use portable_atomic::AtomicU128;
use ptx_frontend::ast::{Instruction, Space, Type};

use super::{has, space_of, type_of, vector_length};
use crate::exec::port::{Effect, Mode, Pending};
use crate::exec::scalar::Atomic;
use crate::exec::{AccessKind, Address, Context, Dst, Operands, Src, Trap, WARP_SIZE, WarpOp};

/// What happens to one element. Values are the two halves of 128 bits.
#[derive(Clone, Copy)]
pub(in crate::exec) enum Update {
    Scalar(Atomic),
    Swap128 { compares: bool },
}

pub(in crate::exec) struct Atom {
    update: Update,
    pub space: Option<Space>,
    pub address: Address,
    pub elements: Vec<Element>,
}

#[derive(Clone, Copy)]
pub(in crate::exec) struct Element {
    pub result: Dst,
    /// The two halves of `b` and of `c`.
    pub operands: [[Src; 2]; 2],
}

impl Atom {
    pub fn decode(instruction: &Instruction, operands: &mut Operands) -> Result<Atom, String> {
        let (ty, length, compares) = (type_of(instruction)?, vector_length(instruction), has(instruction, "cas"));
        let update = match ty {
            Type::B128 if compares || has(instruction, "exch") => Update::Swap128 { compares },
            _ => Update::Scalar(Atomic::decode(instruction)?),
        };
        if !(2..=16).contains(&ty.bytes()) {
            return Err("it has a type that no atomic takes".to_owned());
        }
        let mut rest = instruction.operands.iter();
        let mut next = || rest.next().ok_or("an operand is missing");
        let results = match (instruction.opcode(), ty) {
            ("red", _) => vec![Dst::Sink; length],
            (_, Type::B128) => vec![operands.dst(next()?)?],
            _ => operands.dsts(next()?)?,
        };
        let space = space_of(instruction);
        let address = operands.address(next()?, space)?;
        let b = operands.srcs(next()?, ty)?;
        let c = if compares { operands.srcs(next()?, ty)? } else { b.clone() };
        let halves = if ty == Type::B128 { 2 } else { 1 };
        if results.len() != length || b.len() != length * halves || c.len() != b.len() {
            return Err("its operands do not match its type".to_owned());
        }
        let pair = |values: &[Src], index: usize| [values[index * halves], values[(index + 1) * halves - 1]];
        let elements =
            results.into_iter().enumerate().map(|(i, result)| Element { result, operands: [pair(&b, i), pair(&c, i)] });
        Ok(Atom { update, space, address, elements: elements.collect() })
    }
}

impl WarpOp for Atom {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        let size = self.update.bytes();
        let mut places = [(0, Space::Reg, std::ptr::null_mut()); WARP_SIZE];
        for lane in cx.lanes {
            let (address, bytes) = (cx.address(&self.address, lane), size * self.elements.len());
            cx.check_alignment(lane, address, bytes)?;
            let at = cx.locate(self.space, AccessKind::Atomic, lane, address, bytes, &[])?;
            places[lane] = (address, at.space, at.host);
        }
        // Results are set only after the operands of all elements have been read, since they may share registers.
        let mut values = [[[0; 2]; 2]; 8];
        for lane in cx.lanes {
            let (address, space, host) = places[lane];
            for (values, element) in values.iter_mut().zip(&self.elements) {
                let [b, c] = element.operands;
                *values = [[cx.get(b[0], lane), 0], [cx.get(c[0], lane), 0]];
                if size == size_of::<u128>() {
                    (values[0][1], values[1][1]) = (cx.get(b[1], lane), cx.get(c[1], lane));
                }
            }
            for (index, (element, &operands)) in self.elements.iter().zip(&values).enumerate() {
                let (update, at, dst) = (self.update, host.wrapping_add(index * size), element.result);
                if space == Space::Global && cx.port.mode == Mode::Deferring {
                    let result = (dst != Dst::Sink).then_some(Pending { warp: cx.warp, lane, frame: cx.frame, dst });
                    cx.port.mark(address + (index * size) as u64, size);
                    cx.port.log(Effect::Atomic { update, at, operands, result });
                    continue;
                }
                // SAFETY: the range and its alignment were checked, and only global memory is shared among threads.
                let old = unsafe {
                    match (space, cx.port.mode) {
                        (Space::Global, Mode::Probing) => {
                            let old = update.read(at);
                            cx.port.would_change |= update.next(old, operands, false) != old;
                            old
                        }
                        (Space::Global, _) => update.apply(at, operands),
                        _ => update.apply_unshared(at, operands),
                    }
                };
                cx.window.set_pair(dst, lane, old);
            }
        }
        Ok(())
    }
}

/// One lane's reduction into global memory, at an aligned address.
pub(in crate::exec) fn reduce(
    cx: &mut Context,
    lane: usize,
    address: u64,
    atomic: Atomic,
    value: u64,
) -> Result<(), Trap> {
    let (update, operands) = (Update::Scalar(atomic), [[value, 0]; 2]);
    cx.check_alignment(lane, address, update.bytes())?;
    let at = cx.locate(Some(Space::Global), AccessKind::Atomic, lane, address, update.bytes(), &[])?.host;
    match cx.port.mode {
        Mode::Deferring => {
            cx.port.mark(address, update.bytes());
            cx.port.log(Effect::Atomic { update, at, operands, result: None });
        }
        Mode::Probing => cx.port.would_change = true,
        // SAFETY: the range and its alignment were checked.
        _ => _ = unsafe { update.apply(at, operands) },
    }
    Ok(())
}

impl Update {
    #[inline]
    fn bytes(self) -> usize {
        match self {
            Update::Scalar(atomic) => atomic.element().bytes() as usize,
            Update::Swap128 { .. } => 16,
        }
    }

    #[inline]
    fn next(self, old: [u64; 2], [b, c]: [[u64; 2]; 2], in_shared: bool) -> [u64; 2] {
        match self {
            Update::Scalar(atomic) => [atomic.apply(old[0], b[0], c[0], in_shared), 0],
            Update::Swap128 { compares } if compares && old != b => old,
            Update::Swap128 { .. } => c,
        }
    }

    /// # Safety
    /// `at` must be valid for one element, and aligned.
    #[inline]
    unsafe fn read(self, at: *mut u8) -> [u64; 2] {
        // SAFETY: as the caller vouches.
        unsafe {
            match self.bytes() {
                2 => [at.cast::<u16>().read_volatile().into(), 0],
                4 => [at.cast::<u32>().read_volatile().into(), 0],
                8 => [at.cast::<u64>().read_volatile(), 0],
                _ => at.cast::<[u64; 2]>().read_volatile(),
            }
        }
    }

    /// Updates a block's own memory, and gives the old value.
    ///
    /// # Safety
    /// As for [`Update::read`], and no other thread may use the element.
    #[inline]
    unsafe fn apply_unshared(self, at: *mut u8, operands: [[u64; 2]; 2]) -> [u64; 2] {
        // SAFETY: as the caller vouches.
        unsafe {
            let old = self.read(at);
            let new = self.next(old, operands, true);
            match self.bytes() {
                2 => at.cast::<u16>().write(new[0] as u16),
                4 => at.cast::<u32>().write(new[0] as u32),
                8 => at.cast::<u64>().write(new[0]),
                _ => at.cast::<[u64; 2]>().write(new),
            }
            old
        }
    }

    /// Updates global memory, atomically towards other workers and the host, and gives the old value.
    ///
    /// # Safety
    /// As for [`Update::read`].
    pub unsafe fn apply(self, at: *mut u8, operands: [[u64; 2]; 2]) -> [u64; 2] {
        loop {
            // SAFETY: as the caller vouches.
            unsafe {
                let old = self.read(at);
                let new = self.next(old, operands, false);
                let (a, b) = (old[0], new[0]);
                let swapped = match self.bytes() {
                    2 => AtomicU16::from_ptr(at.cast()).compare_exchange(a as u16, b as u16, SeqCst, SeqCst).is_ok(),
                    4 => AtomicU32::from_ptr(at.cast()).compare_exchange(a as u32, b as u32, SeqCst, SeqCst).is_ok(),
                    8 => AtomicU64::from_ptr(at.cast()).compare_exchange(a, b, SeqCst, SeqCst).is_ok(),
                    _ => AtomicU128::from_ptr(at.cast())
                        .compare_exchange(bytemuck::cast(old), bytemuck::cast(new), SeqCst, SeqCst)
                        .is_ok(),
                };
                if swapped {
                    return old;
                }
            }
        }
    }
}
