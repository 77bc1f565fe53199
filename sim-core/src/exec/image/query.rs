//! `txq` and `suq`.

use ptx_frontend::ast::{Instruction, Operand, Type};

use super::{Handle, Image, Shape};
use crate::exec::scalar::Modifiers;
use crate::exec::{Context, Decoded, Dst, Operands, Src, Trap, WARP_SIZE, WarpOp};

struct Query {
    result: Dst,
    handle: Handle,
    level: Src,
    /// Takes the image and the extent of the level.
    answer: fn(&Image, [u32; 3]) -> u32,
}

pub(super) fn decode(instruction: &Instruction, m: &mut Modifiers, operands: &mut Operands) -> Decoded {
    let answer = m.require("query", |word| -> Option<fn(&Image, [u32; 3]) -> u32> {
        Some(match word {
            "width" => |_, extent| extent[0],
            "height" => |image, extent| if image.shape.dimensions() > 1 { extent[1] } else { 0 },
            "depth" => |image, extent| if image.shape == Shape::Volume { extent[2] } else { 0 },
            "array_size" => |image, extent| match image.shape {
                Shape::LayeredCubes => extent[2] / 6,
                shape => extent[2] * u32::from(shape.is_layered()),
            },
            "num_mipmap_levels" => |image, _| image.levels.len() as u32,
            "normalized_coords" => |image, _| image.sampler.normalized_coordinates.into(),
            _ => return None,
        })
    })?;
    m.flag("level");
    m.flag("b32");
    let [result, Operand::Address(handle, _), level @ ..] = &instruction.operands[..] else {
        return Err("it needs a result and an image in brackets".to_owned());
    };
    let level = operands.src(level.first().unwrap_or(&Operand::Int(0)), Type::S32)?;
    Ok(Box::new(Query {
        result: operands.dst(result)?,
        handle: Handle(operands.src(handle, Type::U64)?),
        level,
        answer,
    }))
}

impl WarpOp for Query {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        let mut answers = [0; WARP_SIZE];
        self.handle.for_each_lane(cx, |cx, lane, image| {
            let level = image.levels.get(cx.get(self.level, lane) as u32 as usize);
            answers[lane] = (self.answer)(image, level.map_or([0; 3], |level| level.extent));
            Ok(())
        })?;
        cx.set_all(self.result, |lane| answers[lane].into());
        Ok(())
    }
}
