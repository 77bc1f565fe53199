//! Reads GPGPU-Sim's `gpgpusim.config` as changes to the `gtx480-gpgpusim` model.
//!
//! An option that is left out has GPGPU-Sim's default. Whatever has no counterpart here is named in a note.

mod memory;
mod options;
#[cfg(test)]
mod tests;

use std::path::Path;

use options::{Options, Setting};
use toml::Value;

use super::ConfigError;
use super::load::Settings;

type Outcome = Result<(), ConfigError>;

/// GPGPU-Sim's latencies leave out the stages from issue to the unit, and from the unit to the scoreboard.
const PIPELINE_STAGES: u32 = 6;

/// Options that are one key each: the option, its default and the key.
const PLAIN: &[(&str, u32, &str)] = &[
    ("gpgpu_shader_registers", 8192, "sm.registers"),
    ("gpgpu_shader_cta", 32, "sm.max_blocks"),
    ("gpgpu_shmem_size", 16384, "sm.shared_memory"),
    ("gpgpu_shmem_size", 16384, "device.shared_per_block_opt_in"),
    ("gpgpu_shmem_per_block", 49152, "device.shared_per_block"),
    ("gpgpu_shmem_num_banks", 16, "shared.banks"),
    ("gpgpu_num_sched_per_core", 1, "sm.schedulers"),
    ("gpgpu_kernel_launch_latency", 0, "launch.latency"),
    ("gpgpu_TB_launch_latency", 0, "launch.block_interval"),
    ("gpgpu_n_mem", 8, "dram.channels"),
    ("gpgpu_n_sub_partition_per_mchannel", 1, "l2.slices_per_channel"),
    ("gpgpu_dram_burst_length", 4, "dram.burst_length"),
    ("dram_data_command_freq_ratio", 2, "dram.transfers_per_cycle"),
];

/// Whether a text starts as a `gpgpusim.config` does, which no TOML model can.
pub(super) fn recognises(text: &str) -> bool {
    text.lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with('#'))
        .is_some_and(|line| line.starts_with('-'))
}

pub(super) fn import(settings: &mut Settings, path: &Path, text: &str) -> Outcome {
    let file = path.to_string_lossy();
    let options = Options::parse(&file, text)?;
    settings.add_model("gtx480-gpgpusim", Path::new(""), 0)?;
    let folder = std::path::absolute(path).ok().and_then(|path| Some(path.parent()?.file_name()?.to_owned()));
    let name =
        folder.filter(|_| path.ends_with("gpgpusim.config")).or(path.file_stem().map(Into::into)).unwrap_or_default();
    settings.set("name", &*name.to_string_lossy(), &*file);
    settings.set("description", "Imported from a GPGPU-Sim configuration", &*file);
    settings.set("device.name", "GPGPU-Sim model", &*file);

    let mut import = Import { options, settings, approximated: Vec::new() };
    import.device()?;
    import.pipeline()?;
    import.costs()?;
    import.first_level_caches()?;
    import.memory_partitions()?;
    import.dram()?;
    let unused: Vec<_> = import.options.unused().map(|setting| format!("-{}", setting.name)).collect();
    for (heading, items) in [("approximates", import.approximated), ("does not model", unused)] {
        settings.notes.extend((!items.is_empty()).then(|| format!("{file}: warpsim {heading} {}", items.join(", "))));
    }
    Ok(())
}

struct Import<'a> {
    options: Options,
    settings: &'a mut Settings,
    approximated: Vec<String>,
}

impl Import<'_> {
    fn set(&mut self, key: &str, value: impl Into<Value>, from: &Setting) {
        self.settings.set(key, value, &from.place);
    }

    fn approximate(&mut self, setting: &Setting, what: &str) {
        self.approximated.push(format!("-{} ({what})", setting.name));
    }

    fn flag(&mut self, name: &str, default: bool) -> Result<(bool, Setting), ConfigError> {
        let setting = self.options.get(name, if default { "1" } else { "0" });
        Ok((setting.number()? != 0, setting))
    }

    /// Notes an option unless it has the one value that warpsim models.
    fn assume(&mut self, name: &str, value: &str) {
        if let Some(setting) = self.options.find(name).filter(|setting| setting.text != value) {
            self.approximate(&setting, &format!("as {value}"));
        }
    }

    fn device(&mut self) -> Outcome {
        for &(option, default, key) in PLAIN {
            let setting = self.options.get(option, &default.to_string());
            self.set(key, setting.number()?, &setting);
        }
        let clusters = self.options.get("gpgpu_n_clusters", "10");
        let cores = self.options.get("gpgpu_n_cores_per_cluster", "3");
        self.set("sm.count", clusters.number()?.saturating_mul(cores.number()?), &clusters);
        if cores.number()? > 1 {
            self.approximate(&cores, "each SM has its own crossbar port");
        }
        let major = self.options.get("gpgpu_compute_capability_major", "7");
        let minor = self.options.number("gpgpu_compute_capability_minor", 0)?;
        self.set("device.architecture", format!("{}.{minor}", major.number()?), &major);
        self.set("device.registers_per_thread", if major.number()? < 3 { 63 } else { 255 }, &major);
        let file = self.options.get("gpgpu_shader_registers", "8192");
        let per_block = self.options.get("gpgpu_registers_per_block", &file.text);
        self.set("device.registers_per_block", per_block.number()?, &per_block);
        if let Some(kernels) = self.options.find("gpgpu_max_concurrent_kernel") {
            self.set("device.concurrent_kernels", kernels.number()?, &kernels);
        }
        let clocks = self.options.get("gpgpu_clock_domains", "500.0:2000.0:2000.0:2000.0");
        let megahertz: [f64; 4] =
            clocks.list(':')?.try_into().map_err(|_| clocks.refuse("CORE:ICNT:L2:DRAM in MHz"))?;
        for (key, value) in ["clock.core", "clock.crossbar", "clock.l2", "clock.dram"].into_iter().zip(megahertz) {
            self.set(key, format!("{value}MHz"), &clocks);
        }
        Ok(())
    }

    fn pipeline(&mut self) -> Outcome {
        let threads = self.options.get("gpgpu_shader_core_pipeline", "1024:32");
        let [count, 32, ..] = threads.list::<u32>(':')?[..] else { return Err(threads.refuse("THREADS:32")) };
        self.set("sm.max_warps", count / 32, &threads);
        let (sub_cores, setting) = self.flag("gpgpu_sub_core_model", false)?;
        self.set("sm.sub_cores", sub_cores, &setting);
        let fetches = self.options.get("gpgpu_inst_fetch_throughput", "1");
        self.set("sm.fetch_width", if fetches.number()? > 1 { 0 } else { 2 }, &fetches);
        if fetches.number()? > 1 {
            self.approximate(&fetches, "as ideal");
        }
        self.assume("gpgpu_max_insn_issue_per_warp", "1");
        self.assume("gpgpu_shmem_warp_parts", "1");
        self.assume("gpgpu_shmem_limited_broadcast", "0");
        self.assume("gpgpu_ptx_convert_to_ptxplus", "0");

        let scheduler = self.options.get("gpgpu_scheduler", "gto");
        let numbers =
            scheduler.text.split(':').skip(1).map(|part| scheduler.parse(part)).collect::<Result<Vec<u32>, _>>()?;
        let policy = match (scheduler.text.split(':').next().unwrap_or_default(), &numbers[..]) {
            (name @ ("gto" | "lrr"), _) => name,
            ("two_level_active", &[active, ..]) => {
                self.set("policies.two_level.active", active, &scheduler);
                "two_level"
            }
            ("warp_limiting", &[_, warps]) => {
                self.set("policies.warp_limit.warps", warps, &scheduler);
                "warp_limit"
            }
            (name @ ("old" | "rrr"), _) => {
                let nearest = if name == "old" { "gto" } else { "lrr" };
                self.approximate(&scheduler, &format!("as {nearest}"));
                nearest
            }
            _ => return Err(scheduler.refuse("gto, lrr, two_level_active:N:0:1 or warp_limiting:2:N")),
        };
        self.set("sm.scheduler", policy, &scheduler);
        Ok(())
    }

    /// Sets a number of units, and gives the unit that does their work: `fallback` if there are none.
    fn units(
        &mut self,
        option: &str,
        default: &str,
        [unit, fallback]: [&'static str; 2],
    ) -> Result<&'static str, ConfigError> {
        let setting = self.options.get(option, default);
        if setting.number()? == 0 && unit != fallback {
            return Ok(fallback);
        }
        self.set(&format!("units.{unit}"), setting.number()?, &setting);
        Ok(unit)
    }

    fn cost(&mut self, class: &str, unit: &str, (latency, from): (u32, &Setting), (interval, source): (u32, &Setting)) {
        self.set(&format!("ops.{class}.unit"), unit, from);
        self.set(&format!("ops.{class}.latency"), latency.saturating_add(PIPELINE_STAGES), from);
        self.set(&format!("ops.{class}.interval"), interval, source);
    }

    fn costs(&mut self) -> Outcome {
        let fp32 = self.units("gpgpu_num_sp_units", "1", ["fp32", "fp32"])?;
        let sfu = self.units("gpgpu_num_sfu_units", "1", ["sfu", "sfu"])?;
        let int = self.units("gpgpu_num_int_units", "0", ["int", fp32])?;
        let fp64 = self.units("gpgpu_num_dp_units", "0", ["fp64", sfu])?;
        let tensor = self.units("gpgpu_num_tensor_core_units", "0", ["tensor", fp32])?;
        let arithmetic = |kind: &str| ["add", "max", "mul", "mad", "div"].map(|name| format!("{kind}_{name}")).to_vec();
        let families = [
            ("int", "1,1,19,25,145,32", "1,1,4,4,32,4", int, [arithmetic("int"), vec!["shuffle".into()]].concat()),
            ("fp", "1,1,1,1,30", "1,1,1,1,5", fp32, arithmetic("fp32")),
            ("dp", "8,8,8,8,335", "8,8,8,8,130", fp64, arithmetic("fp64")),
            ("sfu", "8", "8", sfu, vec!["special_function".into()]),
            ("tensor", "64", "64", tensor, vec!["tensor".into()]),
        ];
        for (family, latencies, intervals, unit, classes) in families {
            // The first of these options is spelt so in GPGPU-Sim.
            let latency =
                self.options.get(&format!("ptx_opcode_latency_{}", family.replace("tensor", "tesnor")), latencies);
            let interval = self.options.get(&format!("ptx_opcode_initiation_{family}"), intervals);
            for ((class, cycles), every) in classes.iter().zip(latency.list(',')?).zip(interval.list(',')?) {
                self.cost(
                    class,
                    if class.ends_with("div") { sfu } else { unit },
                    (cycles, &latency),
                    (every, &interval),
                );
            }
        }
        let from = self.options.get("gpgpu_num_int_units", "0");
        for class in ["simple", "compare", "convert", "bit_count", "special_register", "branch", "barrier"] {
            self.set(&format!("ops.{class}.unit"), int, &from);
        }
        let shared = self.options.get("gpgpu_smem_latency", "3");
        self.cost("shared", "load_store", (shared.number()?, &shared), (1, &shared));
        // An L1 hit skips the write-back stage.
        let l1 = self.options.get("gpgpu_l1_latency", "1");
        self.cost("global", "load_store", (l1.number()?.saturating_sub(1), &l1), (1, &l1));
        self.set("l1.queue", l1.number()?.max(1), &l1);
        Ok(())
    }
}
