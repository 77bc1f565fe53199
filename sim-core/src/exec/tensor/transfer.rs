//! Moving matrices between memory and a warp's registers: `wmma.load`, `wmma.store`, `ldmatrix`, `stmatrix` and
//! `movmatrix`.

use ptx_frontend::ast::{Operand, Space, Type};

use super::fragment::{Element, Fragment, Register, Role, Shape};
use super::{holding, read_registers, write_registers};
use crate::exec::scalar::Modifiers;
use crate::exec::{Address, Context, Decoded, Dst, Operands, Src, Trap, WARP_SIZE, WarpOp};

enum Direction {
    Load(Vec<Dst>),
    Store(Vec<Src>),
}

/// The memory side of a transfer.
struct Place {
    space: Option<Space>,
    address: Address,
}

fn ends(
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

pub(super) fn fragment(loads: bool, m: &mut Modifiers, list: &[Operand], operands: &mut Operands) -> Decoded {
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
    Ok(Box::new(FragmentTransfer { fragment, by_rows, run, direction, place, stride }))
}

struct FragmentTransfer {
    fragment: Fragment,
    /// Whether the fragment's rows are contiguous in memory.
    by_rows: bool,
    /// The number of elements in one access.
    run: usize,
    direction: Direction,
    place: Place,
    stride: Src,
}

impl WarpOp for FragmentTransfer {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        let Fragment { element, columns, ref places, .. } = self.fragment;
        let (bits, packed, bytes) = (element.bits(), element.per_register(), self.run * element.bits() / 8);
        let mut registers = match &self.direction {
            Direction::Load(_) => vec![[0; WARP_SIZE]; self.fragment.registers()],
            Direction::Store(sources) => read_registers(cx, sources),
        };
        let (base, stride) =
            (cx.address(&self.place.address, cx.lanes.first()), cx.get(self.stride, cx.lanes.first()) as u32);
        for (slot, places) in places.iter().enumerate().step_by(self.run) {
            let (register, shift) = (&mut registers[slot / packed], slot % packed * bits);
            for lane in cx.lanes {
                let (row, column) =
                    (usize::from(places[lane]) >> columns.ilog2(), usize::from(places[lane]) & (columns - 1));
                let (line, offset) = if self.by_rows { (row, column) } else { (column, row) };
                let address = base.wrapping_add(((line * stride as usize + offset) * bits / 8) as u64);
                cx.check_alignment(lane, address, bytes)?;
                if let Direction::Load(_) = self.direction {
                    let mut word = [0; 8];
                    cx.read(self.place.space, lane, address, &mut word[..bytes])?;
                    register[lane] |= u64::from_le_bytes(word) << shift;
                } else {
                    cx.write(self.place.space, lane, address, &(register[lane] >> shift).to_le_bytes()[..bytes])?;
                }
            }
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

pub(super) fn tiles(opcode: &str, m: &mut Modifiers, list: &[Operand], operands: &mut Operands) -> Decoded {
    m.require("shape", |word| (word == "m8n8").then_some(()))?;
    m.ty(|ty| ty == Type::B16)?;
    let transposes = m.flag("trans");
    if let ("movmatrix", [result, source]) = (opcode, list) {
        return Ok(Box::new(Transpose { result: operands.dst(result)?, source: operands.src(source, Type::B32)? }));
    }
    let count = m.require("count", |word| [("x1", 1), ("x2", 2), ("x4", 4)].iter().find(|known| known.0 == word))?.1;
    let (direction, place) = ends(opcode == "ldmatrix", Type::B32, m, list, operands)?;
    match &direction {
        Direction::Load(results) if results.len() == count => {}
        Direction::Store(sources) if sources.len() == count => {}
        _ => return Err("it needs one register for each matrix".to_owned()),
    }
    Ok(Box::new(TileTransfer { transposes, direction, place }))
}

/// Transposes eight rows of eight 16-bit elements, of which each lane holds two.
fn transpose(tile: &Register) -> Register {
    let element = |row: usize, column: usize| tile[4 * row + column / 2] >> (column % 2 * 16) & 0xffff;
    std::array::from_fn(|lane| element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16)
}

struct Transpose {
    result: Dst,
    source: Src,
}

impl WarpOp for Transpose {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        write_registers(cx, &[self.result], &[transpose(&cx.row(self.source))]);
        Ok(())
    }

    fn is_aligned(&self) -> bool {
        true
    }
}

/// Each of eight lanes gives the address of one row of a tile.
struct TileTransfer {
    transposes: bool,
    direction: Direction,
    place: Place,
}

impl WarpOp for TileTransfer {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        let orient = |tiles: &mut [Register]| {
            tiles.iter_mut().filter(|_| self.transposes).for_each(|tile| *tile = transpose(tile))
        };
        let mut tiles = match &self.direction {
            Direction::Load(results) => vec![[0; WARP_SIZE]; results.len()],
            Direction::Store(sources) => read_registers(cx, sources),
        };
        orient(&mut tiles);
        for (lane, row) in tiles.as_flattened_mut().as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let address = cx.address(&self.place.address, lane);
            let mut words = row.map(|word| word as u32);
            cx.check_alignment(lane, address, size_of_val(&words))?;
            match self.direction {
                Direction::Load(_) => cx.read(self.place.space, lane, address, bytemuck::bytes_of_mut(&mut words))?,
                Direction::Store(_) => cx.write(self.place.space, lane, address, bytemuck::bytes_of(&words))?,
            }
            *row = words.map(u64::from);
        }
        if let Direction::Load(results) = &self.direction {
            orient(&mut tiles);
            write_registers(cx, results, &tiles);
        }
        Ok(())
    }

    fn is_aligned(&self) -> bool {
        true
    }
}
