//! Textures and surfaces.

mod descriptor;
mod query;
mod sample;
mod surface;
mod texel;
mod texture;

use std::sync::Arc;

use ptx_frontend::ast::{Instruction, Operand, Type};

pub(crate) use self::descriptor::{AddressMode, ChannelKind, Filter, Format, Image, Images, Level, Sampler, Shape};
use super::scalar::Modifiers;
use super::{Context, Decoded, FaultKind, LaneMask, Operands, Src, Trap};

pub(super) fn decode(instruction: &Instruction, operands: &mut Operands) -> Option<Decoded> {
    let decode = match instruction.opcode() {
        "tex" | "tld4" => texture::decode,
        "suld" | "sust" | "sured" => surface::decode,
        "txq" | "suq" => query::decode,
        _ => return None,
    };
    let mut m = Modifiers::of(instruction);
    Some(decode(instruction, &mut m, operands).and_then(|op| m.finish().map(|()| op)))
}

impl Shape {
    /// The geometry that an instruction names.
    fn take(m: &mut Modifiers) -> Result<Shape, String> {
        m.require("geometry", |word| {
            Some(match word {
                "1d" => Shape::Row,
                "2d" => Shape::Plane,
                "3d" => Shape::Volume,
                "a1d" => Shape::LayeredRows,
                "a2d" => Shape::LayeredPlanes,
                "cube" => Shape::Cube,
                "acube" => Shape::LayeredCubes,
                _ => return None,
            })
        })
    }

    fn is_layered(self) -> bool {
        matches!(self, Shape::LayeredRows | Shape::LayeredPlanes | Shape::LayeredCubes)
    }

    fn is_cube(self) -> bool {
        matches!(self, Shape::Cube | Shape::LayeredCubes)
    }

    /// The number of coordinates, without the layer.
    fn dimensions(self) -> usize {
        match self {
            Shape::Buffer | Shape::Row | Shape::LayeredRows => 1,
            Shape::Plane | Shape::LayeredPlanes => 2,
            Shape::Volume | Shape::Cube | Shape::LayeredCubes => 3,
        }
    }
}

/// The operand that names a texture or a surface: a handle, or the address of a reference that holds one. Handles are
/// small numbers, and never addresses.
#[derive(Clone, Copy)]
struct Handle(Src);

impl Handle {
    /// Calls `visit` with each image, and the active lanes that name it.
    fn for_each_image(
        self,
        cx: &mut Context,
        mut visit: impl FnMut(&mut Context, LaneMask, &Image) -> Result<(), Trap>,
    ) -> Result<(), Trap> {
        let values = cx.row(self.0);
        for (value, lanes) in cx.lanes.group_by(|lane| values[lane]) {
            let image =
                look_up(cx, value).map_err(|detail| Trap::new(FaultKind::IllegalAddress, lanes.first(), detail))?;
            visit(cx, lanes, &image)?;
        }
        Ok(())
    }

    fn for_each_lane(
        self,
        cx: &mut Context,
        mut visit: impl FnMut(&mut Context, usize, &Image) -> Result<(), Trap>,
    ) -> Result<(), Trap> {
        self.for_each_image(cx, |cx, lanes, image| lanes.into_iter().try_for_each(|lane| visit(cx, lane, image)))
    }
}

fn look_up(cx: &Context, value: u64) -> Result<Arc<Image>, String> {
    let device = cx.device();
    let reference = value.checked_add(8).and_then(|end| device.memory.device_range(value, end));
    // SAFETY: `device_range` found all eight bytes mapped.
    let handle = reference.map_or(value, |host| unsafe { host.cast::<u64>().read_unaligned() });
    device.images.get(handle).ok_or_else(|| match reference {
        Some(_) => "the texture or surface reference is not bound".to_owned(),
        None => format!("{value:#x} is not a texture or surface object of this device, or it was destroyed"),
    })
}

/// `[image, {coordinates}]`. Coordinates that the geometry lacks are 0.
struct Location {
    handle: Handle,
    layer: Src,
    coordinates: [Src; 3],
}

impl Location {
    fn decode(operand: &Operand, shape: Shape, ty: Type, operands: &mut Operands) -> Result<Location, String> {
        let Operand::Image(parts) = operand else {
            return Err("it needs an image and coordinates in brackets".to_owned());
        };
        let [image, Operand::Vector(coordinates)] = &parts[..] else {
            return Err("samplers apart from textures (texmode_independent) are not implemented".to_owned());
        };
        let (layer, coordinates) = coordinates.split_at(usize::from(shape.is_layered()).min(coordinates.len()));
        Ok(Location {
            handle: Handle(operands.src(image, Type::U64)?),
            layer: layer.first().map_or(Ok(Src::Immediate(0)), |layer| operands.src(layer, Type::U32))?,
            coordinates: vector(coordinates, shape.dimensions(), ty, operands)?,
        })
    }
}

/// The first `count` of up to three values, padded with zeros.
fn vector(parts: &[Operand], count: usize, ty: Type, operands: &mut Operands) -> Result<[Src; 3], String> {
    let mut sources = [Src::Immediate(0); 3];
    for (source, part) in sources.iter_mut().zip(parts.get(..count).ok_or("it has too few coordinates")?) {
        *source = operands.src(part, ty)?;
    }
    Ok(sources)
}

impl Level {
    /// The address of a byte in a row, for a position inside the level.
    fn address_of(&self, byte: i64, y: i64, z: i64) -> u64 {
        self.address + byte as u64 + y as u64 * self.row_pitch + z as u64 * self.slice_pitch
    }
}
