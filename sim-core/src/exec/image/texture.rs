//! `tex` and `tld4`: their operands and results. [`Sampling`] does the rest.

use ptx_frontend::ast::{Instruction, Operand, Space, Type};

use super::sample::{Detail, Position, Sampling, lone_texels};
use super::texel::Texel;
use super::{Image, Location, Shape, texel, vector};
use crate::exec::lanes::Row;
use crate::exec::ops::operands_of;
use crate::exec::scalar::Modifiers;
use crate::exec::scalar::float::Format;
use crate::exec::{Context, Decoded, Dst, Operands, Src, Trap, WARP_SIZE, WarpOp};

/// Where the level of detail comes from.
enum Mipmap {
    Base,
    Level(Src),
    Gradients([[Src; 3]; 2]),
}

struct Fetch {
    shape: Shape,
    location: Location,
    integer_coordinates: bool,
    offset: [Src; 3],
    mipmap: Mipmap,
    /// The channel that `tld4` takes from each of four texels.
    gathered: Option<usize>,
    result_type: Type,
    results: Vec<Dst>,
    /// Says that the texels are resident, as all are here.
    resident: Dst,
}

pub(super) fn decode(instruction: &Instruction, m: &mut Modifiers, operands: &mut Operands) -> Decoded {
    let shape = Shape::take(m)?;
    let gathered = m.find(|word| ["r", "g", "b", "a"].iter().position(|&channel| channel == word));
    m.one_of(&["v2", "v4"]);
    let result_type = m.ty(|ty| matches!(ty, Type::U32 | Type::S32 | Type::F32 | Type::F16 | Type::F16x2))?;
    let ty = m.ty(|ty| matches!(ty, Type::S32 | Type::F32))?;
    let [result, location] = operands_of(instruction, 4)?;
    let location = Location::decode(location, shape, ty, operands)?;
    let (results, resident) = match result {
        Operand::Pair(pair) => (operands.dsts(&pair[0])?, operands.dst(&pair[1])?),
        _ => (operands.dsts(result)?, Dst::Sink),
    };
    let mut per_axis = |operand: &Operand, ty| {
        let parts = if let Operand::Vector(parts) = operand { parts } else { std::slice::from_ref(operand) };
        vector(parts, shape.dimensions(), ty, operands)
    };
    let (mipmap, rest) = match (m.one_of(&["base", "level", "grad"]), &instruction.operands[2..]) {
        (Some("grad"), [x, y, rest @ ..]) => {
            (Mipmap::Gradients([per_axis(x, Type::F32)?, per_axis(y, Type::F32)?]), rest)
        }
        (Some("level"), [level, rest @ ..]) => (Mipmap::Level(operands.src(level, ty)?), rest),
        (Some("base") | None, rest) => (Mipmap::Base, rest),
        _ => return Err("it has too few operands".to_owned()),
    };
    let offset = match rest {
        [] => [Src::Immediate(0); 3],
        [Operand::Vector(parts)] => vector(parts, shape.dimensions(), Type::S32, operands)?,
        _ => return Err("depth comparison is not implemented".to_owned()),
    };
    let integer_coordinates = ty == Type::S32;
    Ok(Box::new(Fetch {
        shape,
        location,
        integer_coordinates,
        offset,
        mipmap,
        gathered,
        result_type,
        results,
        resident,
    }))
}

impl Fetch {
    /// See [`lone_texels`]. It serves the plain fetches from planes and volumes, which are most of them.
    fn lone_texels(&self, cx: &Context, image: &Image) -> (Row<u64>, bool) {
        let is_plain = matches!(self.offset, [Src::Immediate(0), Src::Immediate(0), Src::Immediate(0)])
            && !self.integer_coordinates
            && self.gathered.is_none();
        let fits = matches!(self.shape, Shape::Plane | Shape::Volume) && image.shape == self.shape;
        if !(is_plain && fits && image.levels.len() == 1) {
            return ([0; WARP_SIZE], false);
        }
        let coordinates = self.location.coordinates.map(|source| cx.row(source));
        cx.device().simd.run(
            #[inline(always)]
            || lone_texels(image, &coordinates[..self.shape.dimensions()]),
        )
    }

    fn fetch(&self, cx: &mut Context, lane: usize, image: &Image) -> Result<[u32; 4], Trap> {
        let word = |source| cx.get(source, lane) as u32;
        let number = |source| {
            if self.integer_coordinates { f64::from(word(source) as i32) } else { f32::from_bits(word(source)).into() }
        };
        if image.shape == Shape::Buffer {
            let (index, level) = (number(self.location.coordinates[0]), &image.levels[0]);
            let is_inside = index >= 0.0 && index < level.extent[0].into();
            let address = || level.address + index as u64 * u64::from(image.format.bytes());
            return Ok(texel::widen(image, if is_inside { read_texel(cx, lane, image, address())? } else { [0; 4] }));
        }
        let position = Position {
            shape: self.shape,
            coordinates: self.location.coordinates.map(number),
            is_integer: self.integer_coordinates,
            layer: word(self.location.layer),
            offset: self.offset.map(|source| word(source) as i32),
        };
        let detail = match self.mipmap {
            Mipmap::Base => Detail::Base,
            Mipmap::Level(source) => Detail::Level(number(source)),
            Mipmap::Gradients(sources) => Detail::Gradients(sources.map(|axes| axes.map(number))),
        };
        let mut sampling = Sampling { image, read: |address| read_texel(cx, lane, image, address) };
        match self.gathered {
            Some(channel) => sampling.gather(position, channel),
            None => sampling.sample(position, detail),
        }
    }
}

#[inline(always)]
fn read_texel(cx: &mut Context, lane: usize, image: &Image, address: u64) -> Result<Texel, Trap> {
    let mut bytes = [0; 16];
    cx.read(Some(Space::Global), lane, address, &mut bytes[..image.format.bytes() as usize])?;
    Ok(texel::unpack(image.format, &bytes))
}

impl WarpOp for Fetch {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        let mut texels = [[0; 4]; WARP_SIZE];
        self.location.handle.for_each_image(cx, |cx, lanes, image| {
            let (addresses, blends) = self.lone_texels(cx, image);
            for lane in lanes {
                texels[lane] = if addresses[lane] == 0 {
                    self.fetch(cx, lane, image)?
                } else {
                    let texel = read_texel(cx, lane, image, addresses[lane])?;
                    if blends { texel::blend_alone(image, texel) } else { texel::widen(image, texel) }
                };
            }
            Ok(())
        })?;
        let half = |word: u32| Format::F16.nearest(f32::from_bits(word).into());
        for (index, &result) in self.results.iter().enumerate().take(4) {
            match self.result_type {
                Type::F16 => cx.set_all(result, |lane| half(texels[lane][index])),
                Type::F16x2 => cx.set_all(result, |lane| {
                    half(texels[lane][index % 2 * 2]) | half(texels[lane][index % 2 * 2 + 1]) << 16
                }),
                _ => cx.set_all(result, |lane| texels[lane][index].into()),
            }
        }
        cx.set_all(self.resident, |_| 1);
        Ok(())
    }
}
