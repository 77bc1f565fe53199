//! Statistics in the words of GPGPU-Sim's log, for scripts that search it.

use std::io::{self, Write};

use super::{CacheStats, DramStats, KernelStats};

/// Writes a block of lines for each timed launch. As in GPGPU-Sim, the `tot`, cache and DRAM lines are running totals.
pub(crate) fn write(out: &mut dyn Write, kernels: impl IntoIterator<Item = io::Result<KernelStats>>) -> io::Result<()> {
    let (mut cycles, mut instructions, mut warp_instructions, mut blocks, mut occupancy) = (0, 0, 0, 0, 0.0);
    let (mut l1, mut l2, mut dram) = (CacheStats::default(), CacheStats::default(), DramStats::default());
    for (kernel, uid) in kernels.into_iter().zip(1..) {
        let kernel = kernel?;
        let Some(timed) = &kernel.timed else { continue };
        cycles += timed.cycles;
        instructions += kernel.thread_instructions;
        warp_instructions += kernel.warp_instructions;
        blocks += kernel.grid.iter().map(|&size| u64::from(size)).product::<u64>();
        occupancy += timed.occupancy.achieved * timed.cycles as f64;
        l1 += timed.l1;
        l2 += timed.l2;
        dram += timed.dram;
        writeln!(out, "kernel_name = {} ", kernel.name)?;
        writeln!(out, "kernel_launch_uid = {uid} ")?;
        writeln!(out, "gpu_sim_cycle = {}", timed.cycles)?;
        writeln!(out, "gpu_sim_insn = {}", kernel.thread_instructions)?;
        writeln!(out, "gpu_ipc = {:12.4}", timed.ipc)?;
        writeln!(out, "gpu_tot_sim_cycle = {cycles}")?;
        writeln!(out, "gpu_tot_sim_insn = {instructions}")?;
        writeln!(out, "gpu_tot_ipc = {:12.4}", instructions as f64 / cycles as f64)?;
        writeln!(out, "gpu_tot_issued_cta = {blocks}")?;
        writeln!(out, "gpu_occupancy = {:.4}% ", 100.0 * timed.occupancy.achieved)?;
        writeln!(out, "gpu_tot_occupancy = {:.4}% ", 100.0 * occupancy / cycles as f64)?;
        writeln!(out, "gpgpu_n_tot_w_icount = {warp_instructions}")?;
        for (name, cache) in [("\tL1D", l1), ("L2", l2)] {
            writeln!(out, "{name}_total_cache_accesses = {}", cache.accesses)?;
            writeln!(out, "{name}_total_cache_misses = {}", cache.misses)?;
            writeln!(out, "{name}_total_cache_miss_rate = {:.4}", cache.miss_rate())?;
        }
        writeln!(out, "total dram reads = {}", dram.reads)?;
        writeln!(out, "total dram writes = {}\n", dram.writes)?;
    }
    Ok(())
}
