//! Moving 8x8 tiles: `ldmatrix`, `stmatrix` and `movmatrix`.

use ptx_frontend::ast::{Operand, Type};

use super::fragment::Register;
use super::transfer::{Direction, Place, ends};
use super::{read_registers, write_registers};
use crate::exec::scalar::Modifiers;
use crate::exec::{Context, Decoded, Dst, Operands, Src, Trap, WARP_SIZE, WarpOp};

pub(super) fn decode(opcode: &str, m: &mut Modifiers, list: &[Operand], operands: &mut Operands) -> Decoded {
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
