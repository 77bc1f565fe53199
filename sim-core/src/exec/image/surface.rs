//! `suld`, `sust` and `sured` in their `.b` forms, which address raw bytes within a row.

use ptx_frontend::ast::{Instruction, Space, Type};

use super::{Image, Location, Shape};
use crate::exec::ops::{atomic::reduce, operands_of};
use crate::exec::scalar::{Atomic, Modifiers};
use crate::exec::{Context, Decoded, Dst, FaultKind, Operands, Src, Trap, WARP_SIZE, WarpOp};

#[derive(Clone, Copy)]
enum Boundary {
    Trap,
    Clamp,
    /// Loads give zero, and stores do nothing.
    Zero,
}

enum Action {
    Load(Vec<Dst>),
    Store(Vec<Src>),
    Reduce(Atomic, Src),
}

struct SurfaceAccess {
    action: Action,
    location: Location,
    boundary: Boundary,
    element_bytes: usize,
    bytes: usize,
}

/// The most that one lane moves.
const MOST_BYTES: usize = 32;

pub(super) fn decode(instruction: &Instruction, m: &mut Modifiers, operands: &mut Operands) -> Decoded {
    if !m.flag("b") {
        return Err("formatted surface access (.p) is not implemented; CUDA C++ uses .b".to_owned());
    }
    let least_bytes = if instruction.opcode() == "sured" { 4 } else { 1 };
    let (shape, ty) = (Shape::take(m)?, m.ty(|ty| (least_bytes..=8).contains(&ty.bytes()))?);
    let boundary = match m.one_of(&["trap", "clamp", "zero"]) {
        Some("clamp") => Boundary::Clamp,
        Some("zero") => Boundary::Zero,
        _ => Boundary::Trap,
    };
    let count = m.one_of(&["v2", "v4"]).map_or(1, |word| if word == "v2" { 2 } else { 4 });
    m.one_of(&["ca", "cg", "cs", "cv", "wb", "wt"]);
    let [first, second] = operands_of(instruction, 0)?;
    let (action, location) = match instruction.opcode() {
        "suld" => (Action::Load(operands.dsts(first)?), second),
        "sust" => (Action::Store(operands.srcs(second, ty)?), first),
        _ => {
            m.one_of(&["add", "min", "max", "and", "or"]);
            (Action::Reduce(Atomic::decode(instruction)?, operands.src(second, ty)?), first)
        }
    };
    let (location, element_bytes) = (Location::decode(location, shape, Type::S32, operands)?, ty.bytes() as usize);
    Ok(Box::new(SurfaceAccess { action, location, boundary, element_bytes, bytes: element_bytes * count }))
}

impl SurfaceAccess {
    /// Where a lane's access goes, if anywhere.
    fn address(&self, cx: &Context, lane: usize, image: &Image) -> Result<Option<u64>, Trap> {
        let (level, bytes) = (&image.levels[0], self.bytes as i64);
        let [x, y, z] = self.location.coordinates.map(|source| i64::from(cx.get(source, lane) as i32));
        cx.check_alignment(lane, x as u64, self.bytes)?;
        let position = [x / bytes, y, z + i64::from(cx.get(self.location.layer, lane) as u32)];
        let [width, height, depth] = level.extent.map(i64::from);
        let row_bytes = width * i64::from(image.format.bytes());
        let sizes = [row_bytes / bytes, height, depth];
        let nearest: [i64; 3] = std::array::from_fn(|axis| position[axis].min(sizes[axis] - 1));
        let [column, row, slice] = nearest.map(|index| index.max(0));
        let is_inside = sizes[0] > 0 && position == [column, row, slice];
        match self.boundary {
            Boundary::Trap if !is_inside => {
                let detail = format!(
                    "surface access at byte {x}, row {y}, slice {}: the surface has {row_bytes} bytes, {height} rows and {depth} slices",
                    position[2]
                );
                Err(Trap::new(FaultKind::IllegalAddress, lane, detail))
            }
            Boundary::Zero if !is_inside => Ok(None),
            _ => Ok((sizes[0] > 0).then(|| level.address_of(column * bytes, row, slice))),
        }
    }

    fn element(&self, data: &[u8; MOST_BYTES], index: usize) -> u64 {
        let bytes = data.chunks(self.element_bytes).nth(index).unwrap_or_default();
        bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
    }
}

impl WarpOp for SurfaceAccess {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        let mut data = [[0; MOST_BYTES]; WARP_SIZE];
        self.location.handle.for_each_lane(cx, |cx, lane, image| {
            let Some(address) = self.address(cx, lane, image)? else { return Ok(()) };
            match self.action {
                Action::Load(_) => cx.read(Some(Space::Global), lane, address, &mut data[lane][..self.bytes]),
                Action::Store(ref sources) => {
                    for (element, &source) in data[lane].chunks_mut(self.element_bytes).zip(sources) {
                        element.copy_from_slice(&cx.get(source, lane).to_le_bytes()[..self.element_bytes]);
                    }
                    cx.write(Some(Space::Global), lane, address, &data[lane][..self.bytes])
                }
                Action::Reduce(atomic, source) => reduce(cx, lane, address, atomic, cx.get(source, lane)),
            }
        })?;
        if let Action::Load(results) = &self.action {
            for (index, &result) in results.iter().enumerate() {
                cx.set_all(result, |lane| self.element(&data[lane], index));
            }
        }
        Ok(())
    }

    fn is_ordered(&self) -> bool {
        matches!(self.action, Action::Reduce(..))
    }
}
