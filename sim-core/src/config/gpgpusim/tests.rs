use crate::config::{Bytes, Config, Hertz, Unit, WritePolicy};

/// The options that make GPGPU-Sim a GTX 480.
const FERMI: &str = "\
-gpgpu_compute_capability_major 2 -gpgpu_n_clusters 15 -gpgpu_n_cores_per_cluster 1
-gpgpu_clock_domains 700:700:700:924 -gpgpu_shader_core_pipeline 1536:32 -gpgpu_shader_cta 8
-gpgpu_shader_registers 32768 -gpgpu_num_sched_per_core 2 -gpgpu_num_sp_units 2
-ptx_opcode_latency_int 4,13,4,5,145,32 -ptx_opcode_initiation_int 1,2,2,1,8,4
-ptx_opcode_latency_fp 4,13,4,5,39 -ptx_opcode_initiation_fp 1,2,1,1,4
-ptx_opcode_latency_dp 8,19,8,8,330 -ptx_opcode_initiation_dp 8,16,8,8,130
-gpgpu_shmem_size 49152 -gpgpu_shmem_num_banks 32 -gpgpu_smem_latency 26 -gpgpu_l1_latency 35
-gpgpu_cache:dl1 N:32:128:4,L:L:m:N:H,S:64:8,8 -gpgpu_cache:dl2 S:64:128:8,L:B:m:L:L,A:256:4,4:0,32
-gpgpu_cache:il1 N:4:128:4,L:R:f:N:L,S:2:32,4 -gpgpu_tex_cache:l1 N:4:128:24,L:R:m:N:L,T:128:4,128:2
-icnt_flit_size 40 -gpgpu_l2_rop_latency 120 -dram_latency 100 -gpgpu_dram_partition_queues 64:64:64:64
-gpgpu_n_mem 6 -gpgpu_n_sub_partition_per_mchannel 2 -gpgpu_n_mem_per_ctrlr 2 -gpgpu_dram_burst_length 8
-dram_data_command_freq_ratio 4 # four transfers a cycle
-gpgpu_frfcfs_dram_sched_queue_size 64 -gpgpu_dram_return_queue_size 116
-gpgpu_mem_addr_mapping dramid@8;RRRRRRRR.BBBCCCCB.CCSSSSSS
-gpgpu_dram_timing_opt \"nbk=16:CCD=2:RRD=6:RCD=12:RAS=28:RP=12:RC=40:
    CL=12:WL=4:CDLR=5:WR=12:nbkgrp=4:CCDL=3:RTPL=2\"
";

fn import_text(text: &str) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fermi.config");
    std::fs::write(&path, text).unwrap();
    let prefix = format!("{}/", folder.path().display());
    Config::load(path.to_str().unwrap(), &[]).map_err(|error| error.to_string().replace(&prefix, ""))
}

fn import(more: &str) -> Result<Config, String> {
    import_text(&format!("{FERMI}{more}"))
}

#[test]
fn the_gtx480_options_give_the_built_in_model_however_they_were_saved() {
    let mut model = Config::load("gtx480-gpgpusim", &["device.name=GPGPU-Sim model".into()]).unwrap();
    let imported = import_text(&format!("\u{feff}\r\n# Fermi\r\n{}", FERMI.replace('\n', " \r\n\r\n"))).unwrap();
    (model.name, model.description) = ("fermi".into(), imported.description.clone());
    assert_eq!(imported, model);
}

#[test]
fn the_last_setting_wins() {
    let more = "-gpgpu_n_clusters 8 -gpgpu_scheduler two_level_active:4:0:1 -gpgpu_clock_domains 700:700:700:462.5
        -gpgpu_cache:dl1 S:4:128:64,F:T:m:L:L,A:512:8,16:0,32 -gpgpu_cache:dl2 none -gpgpu_num_int_units 4";
    let config = import(more).unwrap();
    assert_eq!((config.sm.count, config.clock.dram, config.l2.size), (8, Hertz(462_500_000), Bytes(0)));
    assert_eq!((&*config.sm.scheduler, config.policies["two_level"]["active"]), ("two_level", 4));
    assert_eq!(
        (config.l1.size, config.l1.fetch, config.l1.write_policy),
        (Bytes(32 << 10), Bytes(32), WritePolicy::Through)
    );
    assert_eq!(
        (&*config.l1.replacement, config.ops.int_mad.unit, config.ops.int_div.unit),
        ("fifo", Unit::Int, Unit::Sfu)
    );
}

#[test]
fn nothing_is_dropped_silently() {
    let notes = import("-gpgpu_num_reg_banks 16 -made_up -made_up 2 -gpgpu_max_insn_issue_per_warp 2").unwrap().notes;
    assert!(notes[0].ends_with("approximates -gpgpu_max_insn_issue_per_warp (as 1)"), "{notes:?}");
    assert!(notes[1].ends_with("does not model -gpgpu_num_reg_banks, -made_up"), "{notes:?}");
}

#[test]
fn a_bad_value_gets_its_line() {
    for (more, message) in [
        ("-gpgpu_n_clusters many", "`-gpgpu_n_clusters` is `many`, but must be a number"),
        ("-gpgpu_n_clusters 0", "`sm.count` is 0, but must be from 1 to 1024"),
        ("-gpgpu_cache:dl1 N:32:128", "`-gpgpu_cache:dl1` is `N:32:128`, but must be `none` or a cache"),
        ("-gpgpu_scheduler best", "`-gpgpu_scheduler` is `best`, but must be gto, lrr"),
        ("-gpgpu_n_mem 6 7", "expected an option"),
        ("-gpgpu_dram_timing_opt \"nbk=16", "this quote is never closed"),
    ] {
        let error = import(more).unwrap_err();
        assert!(error.starts_with(&format!("fermi.config:17: {message}")), "{error}");
    }
}
