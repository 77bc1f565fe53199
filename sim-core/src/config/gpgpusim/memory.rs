//! GPGPU-Sim's options for the caches, the interconnect and DRAM.

use super::options::Setting;
use super::{Import, Outcome};
use crate::config::ConfigError;

/// Cycles that GPGPU-Sim's queues and routers add to `-gpgpu_l2_rop_latency` on the way to L2 and back.
const NETWORK_STAGES: u32 = 13;

/// `KIND:SETS:LINE:WAYS,REPLACEMENT:WRITE:ALLOCATION:WRITE_ALLOCATION:INDEX,KIND:MSHRS:MERGES,QUEUE[:FIFO][,PORT]`
struct CacheString {
    setting: Setting,
    bytes: u32,
    line: u32,
    ways: u32,
    is_sectored: bool,
    /// The letters from `REPLACEMENT` to `INDEX`.
    letters: Vec<String>,
    mshrs: u32,
    merges: u32,
    port: Option<u32>,
}

impl CacheString {
    fn parse(setting: Setting) -> Result<Option<CacheString>, ConfigError> {
        if setting.text == "none" {
            return Ok(None);
        }
        let groups: Vec<Vec<&str>> = setting.text.split(',').map(|group| group.split(':').collect()).collect();
        let malformed = || setting.refuse("`none` or a cache such as N:32:128:4,L:L:m:N:H,S:64:8,8");
        let [shape, letters, misses, rest @ ..] = &groups[..] else { return Err(malformed()) };
        let (&[.., sets, line, ways], &[_, mshrs, merges], 4..) = (&shape[..], &misses[..], letters.len()) else {
            return Err(malformed());
        };
        let (line, ways): (u32, u32) = (setting.parse(line)?, setting.parse(ways)?);
        Ok(Some(CacheString {
            bytes: setting.parse::<u32>(sets)?.saturating_mul(line).saturating_mul(ways),
            line,
            ways,
            is_sectored: shape[0] == "S",
            letters: letters.iter().map(|&letter| letter.into()).collect(),
            mshrs: setting.parse(mshrs)?,
            merges: setting.parse(merges)?,
            port: rest.get(1).map(|port| setting.parse(port[0])).transpose()?,
            setting,
        }))
    }

    fn fetch(&self) -> u32 {
        if self.is_sectored { 32 } else { self.line.clamp(32, 128) }
    }
}

impl Import<'_> {
    /// Sets a cache's size, ways and fetch. There are `copies` of it.
    fn cache(
        &mut self,
        option: &str,
        default: &str,
        table: &str,
        copies: u32,
    ) -> Result<Option<CacheString>, ConfigError> {
        let setting = self.options.get(option, default);
        let cache = CacheString::parse(setting.clone())?;
        self.set(
            &format!("{table}.size"),
            cache.as_ref().map_or(0, |cache| i64::from(cache.bytes) * i64::from(copies.min(4096))),
            &setting,
        );
        if let Some(cache) = &cache {
            self.set(&format!("{table}.ways"), cache.ways, &setting);
            self.set(&format!("{table}.fetch"), cache.fetch(), &setting);
        }
        Ok(cache)
    }

    fn data_cache_policies(&mut self, table: &str, cache: &CacheString) -> Outcome {
        let from = &cache.setting;
        let replacement = match &*cache.letters[0] {
            "L" => "lru",
            "F" => "fifo",
            _ => return Err(from.refuse("a cache whose replacement is L or F")),
        };
        let set_index = match cache.letters.get(4).map_or("L", |letter| letter) {
            "L" => "linear",
            "H" => "fermi",
            _ => {
                self.approximate(from, "another hash of the set index");
                "hashed"
            }
        };
        self.set(&format!("{table}.replacement"), replacement, from);
        self.set(&format!("{table}.set_index"), set_index, from);
        if cache.line != 128 {
            self.approximate(from, "lines of 128 bytes");
        }
        if cache.letters[2] != "m" {
            self.approximate(from, "allocation on a miss");
        }
        Ok(())
    }

    pub(super) fn first_level_caches(&mut self) -> Outcome {
        if let Some(l1) = self.cache("gpgpu_cache:dl1", "none", "l1", 1)? {
            let from = &l1.setting;
            self.data_cache_policies("l1", &l1)?;
            self.set("l1.mshrs", l1.mshrs, from);
            // A sectored cache has registers for each sector.
            self.set("l1.merges", l1.merges.saturating_mul(if l1.is_sectored { 4 } else { 1 }), from);
            self.set("l1.write_policy", if matches!(&*l1.letters[1], "L" | "E") { "evict" } else { "through" }, from);
            if l1.letters[1] == "B" {
                self.approximate(from, "write-through");
            }
        }
        if self.flag("gpgpu_adaptive_cache_config", false)?.0 {
            let (size, shares) =
                (self.options.get("gpgpu_unified_l1d_size", "0"), self.options.get("gpgpu_shmem_option", "0"));
            self.set("l1.size", format!("{}KiB", size.number()?), &size);
            self.set(
                "l1.carve_outs",
                shares.list::<u32>(',')?.iter().map(|share| format!("{share}KiB")).collect::<Vec<_>>(),
                &shares,
            );
        }
        let (skips, setting) = self.flag("gpgpu_gmem_skip_L1D", false)?;
        self.set("l1.bypass", if skips { "always" } else { "never" }, &setting);
        self.assume("gpgpu_flush_l1_cache", "1");
        self.cache("gpgpu_tex_cache:l1", "N:8:128:5,L:R:m:N,F:128:4,128:2", "texture_cache", 1)?;
        self.cache("gpgpu_const_cache:l1", "N:64:64:2,L:R:f:N,A:2:32,4", "constant_cache", 1)?;
        // An instruction takes 8 bytes.
        if let Some(code) = CacheString::parse(self.options.get("gpgpu_cache:il1", "N:4:256:4,L:R:f:N,A:2:32,4"))? {
            self.set("instruction_cache.operations", code.bytes / 8, &code.setting);
            self.set("instruction_cache.ways", code.ways, &code.setting);
            self.set("instruction_cache.line_operations", code.line / 8, &code.setting);
        }
        if let (true, setting) = self.flag("gpgpu_perfect_inst_const_cache", false)? {
            self.set("instruction_cache.operations", 0, &setting);
            self.set("constant_cache.size", 0, &setting);
        }
        Ok(())
    }

    pub(super) fn memory_partitions(&mut self) -> Outcome {
        let per_channel = self.options.number("gpgpu_n_sub_partition_per_mchannel", 1)?.max(1);
        let slices = self.options.number("gpgpu_n_mem", 8)?.saturating_mul(per_channel);
        if let Some(l2) = self.cache("gpgpu_cache:dl2", "S:64:128:8,L:B:m:N,A:16:4,4", "l2", slices)? {
            self.data_cache_policies("l2", &l2)?;
            let each_sector = 32.0 / f64::from(l2.port.unwrap_or(l2.line).clamp(1, l2.fetch()));
            for key in ["l2.read_interval", "l2.write_interval", "l2.atomic_interval"] {
                self.set(key, each_sector, &l2.setting);
            }
            if (&*l2.letters[1], &*l2.letters[3]) != ("B", "L") {
                self.approximate(&l2.setting, "write-back, with allocation on a write and no fetch");
            }
        }
        self.assume("gpgpu_cache:dl2_texture_only", "0");
        let (fills, setting) = self.flag("gpgpu_perf_sim_memcpy", true)?;
        self.set("l2.filled_by_copies", fills, &setting);
        let rop = self.options.get("gpgpu_l2_rop_latency", "85");
        self.set("l2.latency", rop.number()?.saturating_add(NETWORK_STAGES), &rop);

        let flit = self.options.get("icnt_flit_size", "32");
        self.set("crossbar.request_flit", flit.number()?, &flit);
        self.set("crossbar.reply_flit", flit.number()?, &flit);

        // A size of 0 is no limit.
        let limit = |size: u32| if size == 0 { 1024 } else { size.min(1024) };
        let queue = self.options.get("gpgpu_frfcfs_dram_sched_queue_size", "0");
        let returns = limit(self.options.number("gpgpu_dram_return_queue_size", 0)?);
        let queues = self.options.get("gpgpu_dram_partition_queues", "8:8:8:8");
        let [_, to_dram, _, _] = queues.list::<u32>(':')?[..] else {
            return Err(queues.refuse("four sizes such as 8:8:8:8"));
        };
        self.set("dram.queue", limit(queue.number()?), &queue);
        self.set("l2.pending_sectors", (limit(queue.number()?) + returns) / per_channel + limit(to_dram), &queue);
        Ok(())
    }

    pub(super) fn dram(&mut self) -> Outcome {
        let (width, chips) =
            (self.options.get("gpgpu_dram_buswidth", "4"), self.options.number("gpgpu_n_mem_per_ctrlr", 1)?);
        self.set("dram.bus_bytes", width.number()?.saturating_mul(chips), &width);
        let latency = self.options.get("dram_latency", "30");
        self.set("dram.latency", latency.number()?.max(1), &latency);
        let (reorders, setting) = self.flag("gpgpu_dram_scheduler", true)?;
        self.set("dram.scheduler", if reorders { "fr_fcfs" } else { "fifo" }, &setting);
        if !reorders {
            // GPGPU-Sim's FIFO is one queue, whose head holds up all banks.
            self.set("dram.queue", 8, &setting);
        }
        let (hashes, setting) = self.flag("gpgpu_memory_partition_indexing", false)?;
        self.set("dram.mapping", if hashes { "hashed" } else { "interleaved" }, &setting);
        if hashes {
            self.approximate(&setting, "another hash");
        }
        if let Some(mapping) = self.options.find("gpgpu_mem_addr_mapping") {
            let parts = mapping.text.strip_prefix("dramid@").and_then(|rest| rest.split_once(';'));
            let (bit, bits) = parts.ok_or_else(|| mapping.refuse("of the form dramid@8;...RRRRBBBCCCCBCCSSSSSS"))?;
            self.set("dram.interleave", 1 << mapping.parse::<u32>(bit)?.clamp(7, 20), &mapping);
            self.set("dram.row_size", 1 << bits.matches(['C', 'S']).count().clamp(7, 20), &mapping);
        }
        self.dram_timing()
    }

    fn dram_timing(&mut self) -> Outcome {
        const KEYS: [(&str, &str); 14] = [
            ("nbk", "banks"),
            ("CCD", "timing.ccd"),
            ("RRD", "timing.rrd"),
            ("RCD", "timing.rcd"),
            ("RAS", "timing.ras"),
            ("RP", "timing.rp"),
            ("RC", "timing.rc"),
            ("CL", "timing.cl"),
            ("WL", "timing.wl"),
            ("CDLR", "timing.wtr"),
            ("WR", "timing.wr"),
            ("nbkgrp", "bank_groups"),
            ("CCDL", "timing.ccd_long"),
            // The burst itself already keeps a precharge this far from a read.
            ("RTPL", ""),
        ];
        let timing = self.options.get("gpgpu_dram_timing_opt", "4:2:8:12:21:13:34:9:4:5:13:1:0:0");
        self.set("dram.bank_groups", 1, &timing);
        self.set("dram.timing.ccd_long", 0, &timing);
        for (position, part) in timing.text.split(':').enumerate() {
            let (found, value) = match part.split_once('=') {
                Some((name, value)) => (KEYS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)), value),
                None => (KEYS.get(position), part),
            };
            let (_, key) = found.ok_or_else(|| timing.refuse("a list such as nbk=16:CCD=2:RRD=6"))?;
            if !key.is_empty() {
                self.set(&format!("dram.{key}"), timing.parse::<u32>(value)?, &timing);
            }
        }
        Ok(())
    }
}
