//! cuRAND's host API, with the XORWOW and Philox generators.
//!
//! A generator is a ring of independent streams. Outputs take turns around the ring, each drawing as many words as
//! it needs from its stream, and a call goes on from where the last one stopped. This gives NVIDIA's default ordering.

mod distribution;
mod engine;
mod functions;
mod xorwow;

use self::distribution::{Distribution, Shape};
use self::engine::Engine;
use crate::device::{Device, context};
use crate::handles::Handles;
use crate::ptx::{THREADS, pieces};
use crate::{Arguments, Failure, Reply, Result, driver, unimplemented_function, version_part};

const TYPE_ERROR: u32 = 103;
const OUT_OF_RANGE: u32 = 104;
const LENGTH_NOT_MULTIPLE: u32 = 105;

struct Generator {
    engine: Engine,
    /// Whether results go to host memory. They are made on the device all the same.
    is_on_host: bool,
    device: Device,
    seed: u64,
    /// The number of turns taken, from the start of the sequence.
    position: u64,
    /// The address of the streams' states, or 0.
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
            // A reset of the device may have freed them already.
            _ = (generator.states != 0).then(|| driver::free(generator.states));
            Ok(())
        },
        "SetStream" => |arguments, _| set(arguments, |generator, stream| generator.device.stream = stream),
        "SetPseudoRandomGeneratorSeed" => {
            |arguments, _| set(arguments, |g, seed| (g.seed, g.is_seeded) = (seed, false))
        }
        "SetGeneratorOffset" => |arguments, _| set(arguments, |g, offset| (g.position, g.is_seeded) = (offset, false)),
        "SetGeneratorOrdering" => |arguments, _| match GENERATORS.get(arguments.word()).map(|_| arguments.int())? {
            100 | 101 | 103 => Ok(()),
            order @ (102 | 104) => Err(Failure::Unimplemented(format!("the ordering {order}"))),
            _ => Err(Failure::Status(OUT_OF_RANGE, "a pseudorandom generator has no such ordering")),
        },
        "SetQuasiRandomGeneratorDimensions" | "GenerateLongLong" => |arguments, _| {
            GENERATORS.get(arguments.word())?;
            Err(Failure::Status(TYPE_ERROR, "it needs a quasirandom generator"))
        },
        "GenerateSeeds" => |arguments, _| GENERATORS.get(arguments.word())?.lock().seed_streams(),
        "Generate" => |arguments, _| generate(arguments, Shape::Words, false),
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
    let engine = match arguments.int() {
        100 | 101 => Engine::Xorwow,
        161 => Engine::Philox,
        121 => return Err(Failure::Unimplemented("the MRG32k3a generator".to_owned())),
        141 | 142 => return Err(Failure::Unimplemented("the Mersenne Twister".to_owned())),
        200..=204 => return Err(Failure::Unimplemented("the Sobol generator".to_owned())),
        _ => return Err(Failure::Status(TYPE_ERROR, "there is no such generator")),
    };
    let generator =
        Generator { engine, is_on_host, device: Device::default(), seed: 0, position: 0, states: 0, is_seeded: false };
    result.write(GENERATORS.insert(generator), 8);
    Ok(())
}

fn set(arguments: &mut Arguments, change: impl FnOnce(&mut Generator, u64)) -> Result {
    change(&mut GENERATORS.get(arguments.word())?.lock(), arguments.word());
    Ok(())
}

fn generate(arguments: &mut Arguments, shape: Shape, is_double: bool) -> Result {
    let generator = GENERATORS.get(arguments.word())?;
    let mut generator = generator.lock();
    let (output, count, distribution) = (arguments.word(), arguments.word(), Distribution { shape, is_double });
    let moments = if distribution.outputs() == 2 { [arguments.float(), arguments.float()] } else { [0; 2] };
    if generator.engine == Engine::Xorwow && !count.is_multiple_of(distribution.outputs() as u64) {
        return Err(Failure::Status(LENGTH_NOT_MULTIPLE, "normal numbers come in pairs, so their count must be even"));
    }
    let bytes = count.checked_mul(distribution.bytes() as u64).filter(|&bytes| bytes < 1 << 62);
    let bytes = bytes.ok_or(Failure::Status(OUT_OF_RANGE, "the count is larger than any memory"))?;
    if count == 0 {
        return Ok(());
    }
    generator.seed_streams()?;
    let Generator { engine, seed, position, states, .. } = *generator;
    let batch = Batch { engine, distribution, seed, position, states, count: count as i64, moments };
    if generator.is_on_host {
        generator.device.with_scratch(bytes, |device, scratch| {
            batch.run(device, scratch).and_then(|()| device.copy(output, scratch, bytes))
        })?;
    } else {
        batch.run(&mut generator.device, output)?;
    }
    generator.position = position.wrapping_add(batch.turns() as u64);
    Ok(())
}

impl Generator {
    fn seed_streams(&mut self) -> Result {
        if !self.is_seeded {
            let states = self.engine.states(self.seed, self.position);
            let bytes = size_of_val(&states[..]) as u64;
            if self.states == 0 {
                context()?;
                driver::allocate(&mut self.states, bytes)?;
            }
            self.device.copy(self.states, states.as_ptr() as u64, bytes)?;
            self.is_seeded = true;
        }
        Ok(())
    }
}

/// The work of one call.
struct Batch {
    engine: Engine,
    distribution: Distribution,
    seed: u64,
    position: u64,
    states: u64,
    count: i64,
    moments: [u64; 2],
}

impl Batch {
    /// A stream makes the outputs of a whole run of turns together. With runs of one turn, that may be a pair.
    fn outputs_per_turn(&self) -> i64 {
        (self.distribution.outputs() / self.engine.run()).max(1)
    }

    fn turns(&self) -> i64 {
        self.count / self.outputs_per_turn()
    }

    /// A thread serves one stream, starting with the one whose turn it is. A stream moves on only when its run is
    /// over, so the next call makes an unfinished run again and takes the rest of it.
    fn run(&self, device: &mut Device, output: u64) -> Result {
        let (engine, distribution, run, streams) =
            (self.engine, self.distribution, self.engine.run(), self.engine.streams());
        let start = (self.position % (run * streams) as u64) as i64;
        let threads = pieces(start % run + self.turns(), run).min(streams);
        let words = [
            &[start as u64, self.turns() as u64, self.count as u64, self.seed, self.states, output][..],
            &self.moments,
        ]
        .concat();
        device.launch(
            &format!("{engine:?}_{}", distribution.name()).to_lowercase(),
            pieces(threads, THREADS),
            &words,
            |p| {
                let [start, turns, count, seed, states, output, mean, deviation] = p.parameters();
                let (thread, (first, taken)) =
                    (p.mad(p.special("%ctaid.x"), THREADS, p.special("%tid.x")), p.split(start, run));
                let stream = engine.open(p, states, p.split(p.add(first, thread), streams).1, seed);
                p.repeat(p.sub(p.mad(thread, run, 0), taken), turns, run * streams, |turn| {
                    let samples = (0..pieces(run, distribution.outputs()))
                        .flat_map(|_| distribution.sample(p, || stream.draw(), [mean, deviation]));
                    for (offset, value) in (0..).zip(samples) {
                        let (index, bytes) = (p.mad(turn, self.outputs_per_turn(), offset), distribution.bytes());
                        let (is_wanted, address) =
                            (p.op("setp.lt.u64", &[&index, &count]), p.mad(index, bytes, output));
                        p.line(format_args!("@{is_wanted} st.global.b{} [{address}], {value};", 8 * bytes));
                    }
                    p.when(p.test(p.add(turn, run), "le", turns), || stream.save());
                });
            },
        )
    }
}
