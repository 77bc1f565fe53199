//! cuRAND's host API, with the XORWOW, Philox and Sobol generators.

mod distribution;
mod engine;
mod functions;
mod ring;
mod sobol;
mod xorwow;

use self::distribution::{Distribution, Shape};
use self::engine::Engine;
use self::sobol::Sobol;
use crate::device::{Device, context};
use crate::handles::Handles;
use crate::{Arguments, Failure, Reply, Result, driver, unimplemented_function, version_part};

const TYPE_ERROR: u32 = 103;
const OUT_OF_RANGE: u32 = 104;
const LENGTH_NOT_MULTIPLE: u32 = 105;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Pseudo(Engine),
    Quasi(Sobol),
}

struct Generator {
    method: Method,
    /// Whether results go to host memory. They are made on the device all the same.
    is_on_host: bool,
    device: Device,
    seed: u64,
    /// The number of turns or points taken, from the start of the sequence.
    position: u64,
    /// The address of the streams' states or of the direction vectors, or 0.
    states: u64,
    /// Whether they are those of `seed` and `position`.
    is_seeded: bool,
}

static GENERATORS: Handles<Generator> = Handles::new();

/// Takes the library's version too.
type Routine = fn(&mut Arguments, u32) -> Result;

pub(crate) fn routine(name: &str) -> Option<Routine> {
    Some(match name {
        "CreateGenerator" => |arguments, _| create(arguments, false),
        "CreateGeneratorHost" => |arguments, _| create(arguments, true),
        "DestroyGenerator" => |arguments, _| {
            let generator = GENERATORS.remove(arguments.word())?;
            let mut generator = generator.lock();
            generator.device.release();
            generator.free_states();
            Ok(())
        },
        "SetStream" => {
            |arguments, _| GENERATORS.get(arguments.word()).map(|it| it.lock().device.stream = arguments.word())
        }
        "SetPseudoRandomGeneratorSeed" => |arguments, _| {
            set(arguments, |generator, seed| match generator.method {
                Method::Pseudo(_) => Ok((generator.seed, generator.is_seeded) = (seed, false)),
                Method::Quasi(_) => Err(Failure::Status(TYPE_ERROR, "a quasirandom generator has no seed")),
            })
        },
        "SetGeneratorOffset" => {
            |arguments, _| set(arguments, |g, offset| Ok((g.position, g.is_seeded) = (offset, false)))
        }
        "SetGeneratorOrdering" => |arguments, _| {
            set(arguments, |generator, order| match (generator.method, order as u32) {
                (Method::Pseudo(_), 100 | 101 | 103) | (Method::Quasi(_), 201) => Ok(()),
                (Method::Pseudo(_), order @ (102 | 104)) => {
                    Err(Failure::Unimplemented(format!("the ordering {order}")))
                }
                _ => Err(Failure::Status(OUT_OF_RANGE, "the generator has no such ordering")),
            })
        },
        "SetQuasiRandomGeneratorDimensions" => |arguments, _| set(arguments, Generator::set_dimensions),
        "GetDirectionVectors32" => {
            |arguments, _| direction_vectors(arguments, 101, || sobol::NARROW_DIRECTIONS.as_ptr())
        }
        "GetDirectionVectors64" => |arguments, _| direction_vectors(arguments, 103, || sobol::WIDE_DIRECTIONS.as_ptr()),
        "GenerateSeeds" => |arguments, _| GENERATORS.get(arguments.word())?.lock().seed_streams(),
        "Generate" => |arguments, _| generate(arguments, Shape::Words, false),
        "GenerateLongLong" => |arguments, _| generate(arguments, Shape::Words, true),
        "GenerateUniform" => |arguments, _| generate(arguments, Shape::Uniform, false),
        "GenerateUniformDouble" => |arguments, _| generate(arguments, Shape::Uniform, true),
        "GenerateNormal" => |arguments, _| generate(arguments, Shape::Normal, false),
        "GenerateNormalDouble" => |arguments, _| generate(arguments, Shape::Normal, true),
        "GenerateLogNormal" => |arguments, _| generate(arguments, Shape::LogNormal, false),
        "GenerateLogNormalDouble" => |arguments, _| generate(arguments, Shape::LogNormal, true),
        "GetVersion" => |arguments, version| arguments.host().map(|result| result.write((version / 10).into(), 4)),
        "GetProperty" => |arguments, version| {
            let part = version_part(version, arguments.int())?;
            arguments.host().map(|result| result.write(part.into(), 4))
        },
        _ => return None,
    })
}

pub(crate) fn call(name: &str, version: u32, mut arguments: Arguments) -> Reply {
    let failure =
        routine(name).ok_or_else(unimplemented_function).and_then(|routine| routine(&mut arguments, version)).err();
    let status = match failure {
        None => 0,
        Some(Failure::NoHandle) => 101,
        Some(Failure::Driver(_, driver::OUT_OF_MEMORY)) => 102,
        Some(Failure::Unimplemented(_)) => TYPE_ERROR,
        Some(Failure::Invalid(_)) => OUT_OF_RANGE,
        Some(Failure::Driver(..)) => 201,
        Some(Failure::Status(status, _)) => status,
    };
    Reply { integer: status.into(), float: 0, failure }
}

fn create(arguments: &mut Arguments, is_on_host: bool) -> Result {
    let result = arguments.host()?;
    let method = match arguments.int() {
        100 | 101 => Method::Pseudo(Engine::Xorwow),
        161 => Method::Pseudo(Engine::Philox),
        200 | 201 => Method::Quasi(Sobol { bits: 32, dimensions: 1 }),
        203 => Method::Quasi(Sobol { bits: 64, dimensions: 1 }),
        121 => return Err(Failure::Unimplemented("the MRG32k3a generator".to_owned())),
        141 | 142 => return Err(Failure::Unimplemented("the Mersenne Twister".to_owned())),
        202 | 204 => return Err(Failure::Unimplemented("the scrambled Sobol generator".to_owned())),
        _ => return Err(Failure::Status(TYPE_ERROR, "there is no such generator")),
    };
    let generator =
        Generator { method, is_on_host, device: Device::default(), seed: 0, position: 0, states: 0, is_seeded: false };
    result.write(GENERATORS.insert(generator), 8);
    Ok(())
}

fn set(arguments: &mut Arguments, change: impl FnOnce(&mut Generator, u64) -> Result) -> Result {
    change(&mut GENERATORS.get(arguments.word())?.lock(), arguments.word())
}

/// `plain_set` is the number of the unscrambled vectors of this width. That of the scrambled ones follows it.
fn direction_vectors<T>(arguments: &mut Arguments, plain_set: i32, vectors: fn() -> *const T) -> Result {
    let result = arguments.host()?;
    match arguments.int().wrapping_sub(plain_set) {
        0 => result.write(vectors() as u64, 8),
        1 => return Err(Failure::Unimplemented("the scrambled direction vectors".to_owned())),
        _ => return Err(Failure::Status(OUT_OF_RANGE, "there is no such set of vectors of this width")),
    }
    Ok(())
}

/// The work of one call.
struct Request {
    distribution: Distribution,
    seed: u64,
    position: u64,
    states: u64,
    count: i64,
    moments: [u64; 2],
}

fn generate(arguments: &mut Arguments, shape: Shape, is_double: bool) -> Result {
    let generator = GENERATORS.get(arguments.word())?;
    let mut generator = generator.lock();
    let (output, count, distribution) = (arguments.word(), arguments.word(), Distribution { shape, is_double });
    let moments = if distribution.outputs() == 2 { [arguments.float(), arguments.float()] } else { [0; 2] };
    generator.method.check(distribution, count)?;
    let bytes = count.checked_mul(distribution.bytes() as u64).filter(|&bytes| bytes < 1 << 62);
    let bytes = bytes.ok_or(Failure::Status(OUT_OF_RANGE, "the count is larger than any memory"))?;
    if count == 0 {
        return Ok(());
    }
    generator.seed_streams()?;
    let Generator { method, seed, position, states, .. } = *generator;
    let request = Request { distribution, seed, position, states, count: count as i64, moments };
    let fill = |device: &mut Device, output| match method {
        Method::Pseudo(engine) => ring::fill(engine, &request, device, output),
        Method::Quasi(sobol) => sobol.run(&request, device, output),
    };
    if generator.is_on_host {
        generator.device.with_scratch(bytes, |device, scratch| {
            fill(device, scratch).and_then(|()| device.copy(output, scratch, bytes))
        })?;
    } else {
        fill(&mut generator.device, output)?;
    }
    generator.position = position.wrapping_add(match method {
        Method::Pseudo(engine) => ring::turns(engine, &request) as u64,
        Method::Quasi(sobol) => count / sobol.dimensions,
    });
    Ok(())
}

impl Method {
    /// Whether it can make `count` numbers of a distribution.
    fn check(self, distribution: Distribution, count: u64) -> Result {
        let has_long_words = matches!(self, Method::Quasi(Sobol { bits: 64, .. }));
        Err(match self {
            _ if distribution.shape == Shape::Words && distribution.is_double != has_long_words => {
                Failure::Status(TYPE_ERROR, "the generator's words have another width")
            }
            Method::Pseudo(Engine::Xorwow) if !count.is_multiple_of(distribution.outputs() as u64) => {
                Failure::Status(LENGTH_NOT_MULTIPLE, "normal numbers come in pairs, so their count must be even")
            }
            Method::Quasi(sobol) if !count.is_multiple_of(sobol.dimensions) => {
                Failure::Status(LENGTH_NOT_MULTIPLE, "the count must be a multiple of the number of dimensions")
            }
            _ => return Ok(()),
        })
    }
}

impl Generator {
    fn set_dimensions(&mut self, word: u64) -> Result {
        let Method::Quasi(sobol) = &mut self.method else {
            return Err(Failure::Status(TYPE_ERROR, "it needs a quasirandom generator"));
        };
        if !(1..=sobol::MOST_DIMENSIONS).contains(&(word as u32 as usize)) {
            return Err(Failure::Status(OUT_OF_RANGE, "there can be 1 to 20000 dimensions"));
        }
        sobol.dimensions = (word as u32).into();
        self.free_states();
        Ok(())
    }

    fn free_states(&mut self) {
        // A reset of the device may have freed them already.
        _ = (self.states != 0).then(|| driver::free(self.states));
        (self.states, self.is_seeded) = (0, false);
    }

    fn seed_streams(&mut self) -> Result {
        match self.method {
            _ if self.is_seeded => Ok(()),
            Method::Pseudo(engine) => self.upload(&engine.states(self.seed, self.position)),
            Method::Quasi(sobol) => self.upload(sobol.directions()),
        }
    }

    fn upload<T>(&mut self, states: &[T]) -> Result {
        let bytes = size_of_val(states) as u64;
        if self.states == 0 {
            context()?;
            driver::allocate(&mut self.states, bytes)?;
        }
        self.device.copy(self.states, states.as_ptr() as u64, bytes)?;
        self.is_seeded = true;
        Ok(())
    }
}
