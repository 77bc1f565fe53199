//! Moving matrices between memory and a warp's registers: `wmma.load` and `wmma.store`.

use ptx_frontend::ast::{Operand, Space, Type};

use super::fragment::{Element, Fragment, Register, Role, Shape};
use super::{holding, read_registers, write_registers};
use crate::exec::scalar::Modifiers;
use crate::exec::{AccessKind, Address, Context, Decoded, Dst, Operands, Src, Trap, WARP_SIZE, WarpOp};

pub(super) enum Direction {
    Load(Vec<Dst>),
    Store(Vec<Src>),
}

/// The memory side of a transfer.
pub(super) struct Place {
    pub space: Option<Space>,
    pub address: Address,
}

pub(super) fn ends(
    loads: bool,
    ty: Type,
    m: &mut Modifiers,
    list: &[Operand],
    operands: &mut Operands,
) -> Result<(Direction, Place), String> {
    let space = m.find(|word| match word {
        "global" => Some(Space::Global),
        "shared" | "shared::cta" => Some(Space::Shared),
        _ => None,
    });
    let (direction, address) = match list {
        [registers, address, ..] if loads => (Direction::Load(operands.dsts(registers)?), address),
        [address, registers, ..] => (Direction::Store(operands.srcs(registers, ty)?), address),
        _ => return Err("it has too few operands".to_owned()),
    };
    Ok((direction, Place { space, address: operands.address(address, space)? }))
}

pub(super) fn decode(loads: bool, m: &mut Modifiers, list: &[Operand], operands: &mut Operands) -> Decoded {
    let role = m.require("matrix", |word| match word {
        "a" => Some(Role::A),
        "b" => Some(Role::B),
        "c" | "d" => Some(Role::Accumulator),
        _ => None,
    })?;
    let (shape, element) = (m.require("shape", Shape::from_name)?, m.require("type", Element::from_name)?);
    let fragment =
        Fragment::tiled(role, shape, element).ok_or_else(|| "its shape and type do not go together".to_owned())?;
    let by_rows = (m.one_of(&["row", "col"]) == Some("row")) != (role == Role::B);
    if element.bits() < 8 && !by_rows {
        return Err("elements smaller than a byte must be adjacent along k".to_owned());
    }
    let (direction, place) = ends(loads, element.register_type(), m, list, operands)?;
    let direction = match direction {
        Direction::Load(results) => Direction::Load(holding(&fragment, results)?),
        Direction::Store(sources) => Direction::Store(holding(&fragment, sources)?),
    };
    let packed = Operand::Int(if by_rows { fragment.columns } else { fragment.rows } as i64);
    let stride = operands.src(list.get(2).unwrap_or(&packed), Type::U32)?;
    // A lane's elements that are adjacent in memory move together.
    let adjacent = fragment.places.get(1).is_some_and(|second| second[0] == 1);
    let run = if by_rows && adjacent { element.per_register() } else { 1 };
    let spot = |place: u16| {
        let (row, column) = (u32::from(place) / fragment.columns as u32, u32::from(place) % fragment.columns as u32);
        let (line, offset) = if by_rows { (row, column) } else { (column, row) };
        Spot { line, byte: offset * element.bits() as u32 / 8 }
    };
    let spots: Vec<_> = fragment.places.iter().step_by(run).map(|places| places.map(spot)).collect();
    let most = |part: fn(&Spot) -> u32| spots.iter().flatten().map(part).max().unwrap_or(0);
    let last = Spot { line: most(|spot| spot.line), byte: most(|spot| spot.byte) };
    let (bytes, registers) = (run * element.bits() / 8, fragment.registers());
    Ok(Box::new(FragmentTransfer { element, registers, bytes, spots, last, direction, place, stride }))
}

/// A row or a column in memory, and a place in it.
#[derive(Clone, Copy)]
struct Spot {
    line: u32,
    byte: u32,
}

impl Spot {
    /// From the start of the matrix, whose lines are `pitch` bytes apart.
    #[inline(always)]
    fn offset(self, pitch: u64) -> u64 {
        u64::from(self.line) * pitch + u64::from(self.byte)
    }
}

struct FragmentTransfer {
    element: Element,
    registers: usize,
    /// The size of one access.
    bytes: usize,
    /// Where each lane makes each of its accesses, and the farthest of them.
    spots: Vec<[Spot; WARP_SIZE]>,
    last: Spot,
    direction: Direction,
    place: Place,
    stride: Src,
}

impl FragmentTransfer {
    /// The register of an access, and its first bit there.
    fn position(&self, access: usize) -> (usize, usize) {
        if self.bytes == 8 { (access, 0) } else { (access * self.bytes / 4, access * self.bytes % 4 * 8) }
    }

    /// Loads the whole matrix after one check, if nothing has to see each access.
    fn load_at_once(&self, cx: &mut Context, base: u64, pitch: u64, registers: &mut [Register]) -> Option<()> {
        let (bytes, is_load) = (self.bytes as u64, matches!(self.direction, Direction::Load(_)));
        (is_load && (base | pitch).is_multiple_of(bytes)).then_some(())?;
        let host = cx.unobserved(self.place.space, AccessKind::Read, base, self.last.offset(pitch) + bytes)?;
        for (access, spots) in self.spots.iter().enumerate() {
            let (register, shift) = self.position(access);
            let words = registers[register].iter_mut().zip(spots);
            let places = words.map(|(word, spot)| (word, host.wrapping_add(spot.offset(pitch) as usize)));
            // SAFETY: no spot lies beyond the last, up to whose end the memory was checked.
            unsafe {
                match bytes {
                    1 => places.for_each(|(word, at)| *word |= u64::from(at.read()) << shift),
                    2 => places.for_each(|(word, at)| *word |= u64::from(at.cast::<u16>().read_unaligned()) << shift),
                    4 => places.for_each(|(word, at)| *word = at.cast::<u32>().read_unaligned().into()),
                    _ => places.for_each(|(word, at)| *word = at.cast::<u64>().read_unaligned()),
                }
            }
        }
        Some(())
    }

    fn move_by_lanes(&self, cx: &mut Context, base: u64, pitch: u64, registers: &mut [Register]) -> Result<(), Trap> {
        let bytes = self.bytes;
        for (access, spots) in self.spots.iter().enumerate() {
            let (register, shift) = self.position(access);
            for lane in cx.lanes {
                let (address, held) = (base.wrapping_add(spots[lane].offset(pitch)), &mut registers[register][lane]);
                cx.check_alignment(lane, address, bytes)?;
                if let Direction::Load(_) = self.direction {
                    let mut word = [0; 8];
                    cx.read(self.place.space, lane, address, &mut word[..bytes])?;
                    *held |= u64::from_le_bytes(word) << shift;
                } else {
                    cx.write(self.place.space, lane, address, &(*held >> shift).to_le_bytes()[..bytes])?;
                }
            }
        }
        Ok(())
    }
}

impl WarpOp for FragmentTransfer {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        let mut registers = match &self.direction {
            Direction::Load(_) => vec![[0; WARP_SIZE]; self.registers],
            Direction::Store(sources) => read_registers(cx, sources),
        };
        let (base, stride) =
            (cx.address(&self.place.address, cx.lanes.first()), cx.get(self.stride, cx.lanes.first()) as u32);
        let pitch = u64::from(stride) * self.element.bits() as u64 / 8;
        if self.load_at_once(cx, base, pitch, &mut registers).is_none() {
            self.move_by_lanes(cx, base, pitch, &mut registers)?;
        }
        if let Direction::Load(results) = &self.direction {
            write_registers(cx, results, &registers);
        }
        Ok(())
    }

    fn is_aligned(&self) -> bool {
        true
    }
}
