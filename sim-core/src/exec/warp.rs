//! The state of one warp.

use super::lanes::Row;
use super::launch::coordinates;
use super::op::Program;
use super::paths::Paths;
use super::registers::{Frame, RegisterFile, Window};
use super::{LaneMask, Launch, WARP_SIZE};

#[derive(Clone, Hash)]
pub(super) struct Warp {
    pub paths: Paths,
    pub registers: RegisterFile,
    pub stacks: Stacks,
    /// The lanes that took part in the latest operation.
    pub last_lanes: LaneMask,
    /// Whether the warp waits for its port's log.
    pub deferred: bool,
    pub index: usize,
    /// `%tid`, by dimension.
    pub thread_ids: [Row<u16>; 3],
}

impl Warp {
    pub fn new(launch: &Launch, index: usize) -> Warp {
        let mut thread_ids = [[0; WARP_SIZE]; 3];
        let mut id = coordinates((index * WARP_SIZE) as u64, launch.block);
        for lane in 0..WARP_SIZE {
            let mut carry = 1;
            for ((row, n), size) in thread_ids.iter_mut().zip(&mut id).zip(launch.block) {
                row[lane] = *n as u16;
                (*n, carry) = if *n + carry == size { (0, 1) } else { (*n + carry, 0) };
            }
        }
        let mut warp = Warp {
            paths: Paths::default(),
            registers: RegisterFile::default(),
            stacks: Stacks::default(),
            last_lanes: LaneMask::NONE,
            deferred: false,
            index,
            thread_ids,
        };
        warp.open(Frame::default(), launch.kernel.program.functions[0].size, LaneMask::ALL);
        warp
    }

    pub fn start(&mut self, lanes: LaneMask) {
        self.paths.start(lanes);
        self.deferred = false;
    }

    /// Makes room for some lanes to enter a function of this size.
    pub fn open(&mut self, frame: Frame, size: Frame, lanes: LaneMask) {
        self.registers.open(frame, size, lanes);
        self.stacks.reserve((frame.stack + size.stack) as usize);
    }

    pub fn window<'a>(&'a mut self, program: &'a Program, frame: Frame) -> Window<'a> {
        self.registers.window(program, frame)
    }
}

/// The local memory of each lane, one after another.
#[derive(Clone, Default, Hash)]
pub(super) struct Stacks {
    /// In units that keep every access aligned.
    units: Vec<u128>,
}

impl Stacks {
    /// The bytes that each lane has.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        size_of_val(&self.units[..]) / WARP_SIZE
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.units)
    }

    pub fn of_lane(&mut self, lane: usize) -> &mut [u8] {
        let stride = self.stride();
        &mut self.bytes()[lane * stride..][..stride]
    }

    fn reserve(&mut self, bytes: usize) {
        let old = self.stride();
        if bytes > old {
            let mut grown = Stacks { units: vec![0; bytes.max(2 * old).div_ceil(size_of::<u128>()) * WARP_SIZE] };
            for lane in 0..WARP_SIZE {
                grown.of_lane(lane)[..old].copy_from_slice(self.of_lane(lane));
            }
            *self = grown;
        }
    }
}
