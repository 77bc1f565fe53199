//! What an operation sees: one path's registers, and memory a lane at a time.

use std::fmt;

use ptx_frontend::ast::Space;

use super::lanes::{Row, row_of};
use super::op::Program;
use super::paths::Paths;
use super::port::Mode;
use super::probes::Probes;
use super::registers::{Frame, Window};
use super::special::Special;
use super::warp::{Stacks, Warp};
use super::{AccessKind, Address, DeviceEnv, Dst, FaultKind, LaneMask, Launch, Port, Src, Trap, WARP_SIZE};
use crate::memory::{LOCAL_WINDOW, PARAM_WINDOW, SHARED_WINDOW};

/// The size of the part of the generic address space that stands for another space.
pub(super) const WINDOW_BYTES: u64 = 1 << 32;

/// Which block this is, and where it runs.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub index: u64,
    pub id: [u32; 3],
    pub sm: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "({},{},{})", self.id[0], self.id[1], self.id[2])
    }
}

pub(crate) struct Context<'a> {
    /// The lanes that take part in the operation.
    pub lanes: LaneMask,
    pub(super) window: Window<'a>,
    pub(super) program: &'a Program,
    pub(super) launch: &'a Launch,
    pub(super) place: &'a Place,
    pub(super) port: &'a mut Port,
    pub(super) paths: &'a mut Paths,
    pub(super) last_lanes: &'a mut LaneMask,
    pub(super) thread_ids: &'a [Row<u16>; 3],
    pub(super) warp: usize,
    pub(super) frame: Frame,
    /// The operation that goes lane by lane, for the tools.
    pub(super) pc: u32,
    pub(super) probes: &'a mut Probes,
    stacks: &'a mut Stacks,
    shared: &'a mut [u8],
}

/// Where a range of addresses lies on the host.
#[derive(Clone, Copy)]
pub(super) struct Resolved {
    pub space: Space,
    /// The first address, as a trace gives it.
    pub address: u64,
    /// The first byte for lane 0, and the distance from one lane's bytes to the next one's.
    pub host: *mut u8,
    pub lane_stride: usize,
}

impl<'a> Context<'a> {
    #[inline(always)]
    pub(super) fn new(
        launch: &'a Launch,
        place: &'a Place,
        warp: &'a mut Warp,
        (shared, probes): (&'a mut [u8], &'a mut Probes),
        frame: Frame,
        lanes: LaneMask,
        port: &'a mut Port,
    ) -> Context<'a> {
        let program = &launch.kernel.program;
        let Warp { paths, registers, stacks, last_lanes, index, thread_ids, .. } = warp;
        let window = registers.window(program, frame);
        Context {
            lanes,
            window,
            program,
            launch,
            place,
            port,
            paths,
            last_lanes,
            thread_ids,
            warp: *index,
            frame,
            pc: 0,
            probes,
            stacks,
            shared,
        }
    }

    pub fn device(&self) -> &'a DeviceEnv {
        &self.launch.device
    }

    pub fn launch(&self) -> &'a Launch {
        self.launch
    }

    /// The number of a lane's block in the grid, and of its thread in the block.
    pub fn numbers(&self, lane: usize) -> (u64, usize) {
        (self.place.index, self.warp * WARP_SIZE + lane)
    }

    pub fn block_id(&self) -> [u32; 3] {
        self.place.id
    }

    pub fn thread_id(&self, lane: usize) -> [u32; 3] {
        self.thread_ids.each_ref().map(|row| row[lane].into())
    }

    /// A source's value in one lane. A register narrower than 32 bits has junk above its width.
    #[inline(always)]
    pub fn get(&self, src: Src, lane: usize) -> u64 {
        match src {
            Src::Narrow(slot) => self.window.lane::<u32>(slot, lane).into(),
            Src::Wide(slot) => self.window.lane(slot, lane),
            Src::Pred(slot) => self.window.predicate(slot).has(lane).into(),
            Src::Immediate(value) => value,
            Src::Special(special) => special.value(self, lane),
            Src::Frame(offset) => u64::from(self.frame.stack) + u64::from(offset),
        }
    }

    /// Visits a source's value in each active lane.
    #[inline(always)]
    pub fn for_each_value(&self, src: Src, mut visit: impl FnMut(usize, u64)) {
        match src {
            Src::Narrow(slot) => self.lanes.into_iter().for_each(|l| visit(l, self.window.lane::<u32>(slot, l).into())),
            Src::Wide(slot) => self.lanes.into_iter().for_each(|l| visit(l, self.window.lane(slot, l))),
            Src::Immediate(value) => self.lanes.into_iter().for_each(|l| visit(l, value)),
            _ => self.lanes.into_iter().for_each(|l| visit(l, self.get(src, l))),
        }
    }

    /// A source's value in every lane, active or not.
    #[inline(always)]
    pub fn row(&self, src: Src) -> Row<u64> {
        match src {
            Src::Narrow(slot) => row_of(|lane| self.window.lane::<u32>(slot, lane).into()),
            Src::Wide(slot) => self.window.row(slot),
            Src::Immediate(value) => [value; WARP_SIZE],
            Src::Special(clock @ (Special::Clock(_) | Special::Nanoseconds(_))) => [clock.value(self, 0); WARP_SIZE],
            _ => std::array::from_fn(|lane| self.get(src, lane)),
        }
    }

    #[inline(always)]
    pub fn set(&mut self, dst: Dst, lane: usize, value: u64) {
        if !self.port.stale {
            self.window.set(dst, lane, value);
        }
    }

    /// Sets a result in all active lanes.
    #[inline]
    pub fn set_all(&mut self, dst: Dst, value: impl Fn(usize) -> u64) {
        match dst {
            _ if self.port.stale => {}
            Dst::Narrow(slot) if self.lanes == LaneMask::ALL => {
                self.window.set_row(slot, LaneMask::ALL, row_of(|lane| value(lane) as u32))
            }
            Dst::Wide(slot) | Dst::Double(slot) if self.lanes == LaneMask::ALL => {
                self.window.set_row::<u64>(slot, LaneMask::ALL, row_of(value))
            }
            Dst::Narrow(slot) => self.lanes.into_iter().for_each(|l| self.window.set_lane(slot, l, value(l) as u32)),
            Dst::Wide(slot) | Dst::Double(slot) => {
                self.lanes.into_iter().for_each(|l| self.window.set_lane(slot, l, value(l)))
            }
            Dst::Pred(slot) => self.window.set_predicate(slot, self.lanes, self.lanes.select(|l| value(l) & 1 != 0)),
            Dst::Sink => {}
        }
    }

    #[inline(always)]
    pub fn address(&self, address: &Address, lane: usize) -> u64 {
        let sum = self.get(address.base, lane).wrapping_add_signed(address.offset);
        if address.wraps { sum % WINDOW_BYTES } else { sum }
    }

    /// `bytes` is a power of two.
    #[inline(always)]
    pub fn check_alignment(&self, lane: usize, address: u64, bytes: usize) -> Result<(), Trap> {
        if address & (bytes as u64 - 1) == 0 { Ok(()) } else { Err(misaligned(lane, address, bytes)) }
    }

    /// Reads bytes of any alignment in a space, or at a generic address.
    pub fn read(&mut self, space: Option<Space>, lane: usize, address: u64, bytes: &mut [u8]) -> Result<(), Trap> {
        let at = self.locate(space, AccessKind::Read, lane, address, bytes.len(), &[])?;
        self.port.stale |= at.space == Space::Global && self.port.is_dirty(address, bytes.len());
        // SAFETY: `locate` has checked the range, and `bytes` is not simulated memory.
        unsafe { at.host.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    pub fn write(&mut self, space: Option<Space>, lane: usize, address: u64, bytes: &[u8]) -> Result<(), Trap> {
        let at = self.locate(space, AccessKind::Write, lane, address, bytes.len(), bytes)?;
        match (at.space, self.port.mode) {
            _ if self.port.stale => {}
            (Space::Global, Mode::Deferring) => self.port.log_write(address, at.host, bytes),
            (Space::Global, Mode::Probing) => {
                // SAFETY: `locate` has checked the range.
                self.port.would_change |= bytes != unsafe { std::slice::from_raw_parts(at.host, bytes.len()) };
            }
            // SAFETY: `locate` has checked the range, and `bytes` is not simulated memory.
            _ => unsafe { at.host.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) },
        }
        Ok(())
    }

    /// Where the host finds a range that all lanes share, if it can be accessed with nothing to trace, log or check.
    #[inline(always)]
    pub(super) fn unobserved(
        &mut self,
        space: Option<Space>,
        kind: AccessKind,
        low: u64,
        bytes: u64,
    ) -> Option<*mut u8> {
        if self.port.traces || self.probes.watch.is_some() {
            return None;
        }
        self.resolve(space, kind, low, bytes).filter(|at| at.lane_stride == 0).map(|at| at.host)
    }

    /// Checks and traces one lane's access, which writes `data` if it is a store. The result points at that lane's bytes.
    #[inline(always)]
    pub(super) fn locate(
        &mut self,
        space: Option<Space>,
        kind: AccessKind,
        lane: usize,
        address: u64,
        bytes: usize,
        data: &[u8],
    ) -> Result<Resolved, Trap> {
        if self.probes.watch.is_some() {
            self.watch_lane(space, kind, lane, address..address.wrapping_add(bytes as u64), data);
        }
        let Some(at) = self.resolve(space, kind, address, bytes as u64) else {
            return Err(self.illegal(space, kind, lane, address, bytes));
        };
        if self.port.traces {
            self.port.trace_lane(at.space, kind, lane, at.address, bytes as u32);
        }
        Ok(Resolved { host: at.host.wrapping_add(lane * at.lane_stride), ..at })
    }

    /// Finds a range of addresses, if all of it is memory of one space that allows the access.
    #[inline(always)]
    pub(super) fn resolve(&mut self, space: Option<Space>, kind: AccessKind, low: u64, bytes: u64) -> Option<Resolved> {
        let (space, low) = match space {
            Some(space) => (space, low),
            None => split_generic(low),
        };
        let end = low.checked_add(bytes)?;
        let within = |host: *mut u8, size: usize, lane_stride| {
            (end <= size as u64).then(|| Resolved {
                space,
                address: low,
                host: host.wrapping_add(low as usize),
                lane_stride,
            })
        };
        let memory = &self.launch.device.memory;
        match space {
            Space::Shared => within(self.shared.as_mut_ptr(), self.shared.len(), 0),
            Space::Global => {
                Some(Resolved { space, address: low, host: self.port.translate(memory, low, end)?, lane_stride: 0 })
            }
            Space::Local => within(self.stacks.bytes().as_mut_ptr(), self.stacks.stride(), self.stacks.stride()),
            Space::Const if kind == AccessKind::Read && end <= WINDOW_BYTES => {
                let address = memory.constant_window().start + low;
                Some(Resolved {
                    space,
                    address,
                    host: self.port.translate(memory, address, address + bytes)?,
                    lane_stride: 0,
                })
            }
            Space::Param if kind == AccessKind::Read => {
                within(self.launch.params.as_ptr().cast_mut(), self.launch.params.len(), 0)
            }
            _ => None,
        }
    }

    /// Part of a lane's stack frame, as lowering laid it out.
    pub(super) fn frame_bytes(&mut self, lane: usize, offset: u32, size: u32) -> &mut [u8] {
        &mut self.stacks.of_lane(lane)[(self.frame.stack + offset) as usize..][..size as usize]
    }

    #[cold]
    fn illegal(&self, space: Option<Space>, kind: AccessKind, lane: usize, address: u64, bytes: usize) -> Trap {
        let (space, address) = space.map_or_else(|| split_generic(address), |space| (space, address));
        let memory = &self.launch.device.memory;
        let (name, why) = match space {
            Space::Shared => ("shared", format!("the block has {} bytes of shared memory", self.launch.shared_bytes())),
            Space::Local => ("local", format!("the thread has {} bytes of local memory", self.stacks.stride())),
            Space::Const | Space::Param if kind != AccessKind::Read => ("constant", "it is read-only".to_owned()),
            Space::Const => ("constant", "no constant variable lies there".to_owned()),
            Space::Param => ("parameter", format!("the kernel has {} bytes of parameters", self.launch.params.len())),
            Space::Global | Space::Reg => ("global", format!("it is {}", memory.explain(address))),
        };
        let detail = format!("illegal {kind} of {bytes} bytes at {name} address {address:#x}: {why}");
        Trap::new(FaultKind::IllegalAddress, lane, detail)
    }
}

/// The space that a generic address points into, and the address there. Constants count as global memory.
#[inline(always)]
pub(super) fn split_generic(address: u64) -> (Space, u64) {
    let offset = address % WINDOW_BYTES;
    match address - offset {
        SHARED_WINDOW => (Space::Shared, offset),
        LOCAL_WINDOW => (Space::Local, offset),
        PARAM_WINDOW => (Space::Param, offset),
        _ => (Space::Global, address),
    }
}

#[cold]
fn misaligned(lane: usize, address: u64, bytes: usize) -> Trap {
    Trap::new(FaultKind::Misaligned, lane, format!("misaligned access of {bytes} bytes at address {address:#x}"))
}
