//! `warpsim demo`: a matrix transpose written three ways, simulated without a CUDA toolkit.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use sim_core::runtime::{Argument, Gpu, LaunchShape};
use sim_core::session::{Run, Session, Settings};
use sim_core::stats::KernelStats;

use crate::print;

const SIDE: u32 = 512;

/// Each version's name, its kernel, the words in a row of its tile, and what it shows.
const VERSIONS: [(&str, &str, Option<u32>, &str); 3] = [
    ("direct", "direct", None, "stores down columns, so that a warp touches 32 cache lines"),
    ("tiled", "tiled", Some(32), "turns tiles in shared memory, where a column lies in one bank"),
    ("padded", "tiled", Some(33), "adds a word to each row of the tile, which spreads a column over the banks"),
];

pub fn demo(settings: Settings) -> Result<ExitCode> {
    print(format!("Transposing a {SIDE} x {SIDE} matrix on a simulated {}:\n", settings.config.device.name))?;
    let run = Run::start(&settings)?;
    let session = Session::join(run.folder().into())?;
    let mut gpu = Gpu::new(settings)?;
    let module = gpu.load(include_str!("demo.ptx"))?;
    let matrix: Vec<u32> = (0..SIDE * SIDE).collect();
    let transposed: Vec<u32> = matrix.iter().map(|index| index % SIDE * SIDE + index / SIDE).collect();
    let shape = LaunchShape { grid: [SIDE / 32, SIDE / 32, 1], block: [32, 8, 1], shared_bytes: 0 };
    for (name, kernel, pitch, description) in VERSIONS {
        let (to, from) = (gpu.upload(&vec![0u32; matrix.len()])?, gpu.upload(&matrix)?);
        let arguments: Vec<Argument> =
            [to.into(), from.into(), SIDE.into()].into_iter().chain(pitch.map(Into::into)).collect();
        let stats = gpu.launch(module, kernel, shape, &arguments)?;
        ensure!(gpu.download::<u32>(to)? == transposed, "`{name}` gave a wrong result, which is a bug in warpsim");
        session.record(KernelStats { name: name.into(), ..stats });
        print(format!("  {name:<6}  {description}\n"))?;
    }
    print("All three results are right.\n\n")?;
    Ok(if run.finish(false) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
