//! The opcodes and special registers of PTX ISA 9.0, whether or not the simulator runs them.

#[rustfmt::skip]
pub(crate) fn is_opcode(word: &str) -> bool {
    matches!(word,
        "abs" | "activemask" | "add" | "addc" | "alloca" | "and" | "applypriority" | "atom" | "bar" | "barrier" | "bfe"
        | "bfi" | "bfind" | "bmsk" | "bra" | "brev" | "brkpt" | "brx" | "call" | "clusterlaunchcontrol" | "clz" | "cnot"
        | "copysign" | "cos" | "cp" | "createpolicy" | "cvt" | "cvta" | "discard" | "div" | "dp2a" | "dp4a" | "elect"
        | "ex2" | "exit" | "fence" | "fma" | "fns" | "getctarank" | "griddepcontrol" | "isspacep" | "istypep" | "ld"
        | "ldmatrix" | "ldu" | "lg2" | "lop3" | "mad" | "mad24" | "madc" | "mapa" | "match" | "max" | "mbarrier"
        | "membar" | "min" | "mma" | "mov" | "movmatrix" | "mul" | "mul24" | "multimem" | "nanosleep" | "neg" | "not"
        | "or" | "pmevent" | "popc" | "prefetch" | "prefetchu" | "prmt" | "rcp" | "red" | "redux" | "rem" | "ret"
        | "rsqrt" | "sad" | "selp" | "set" | "setmaxnreg" | "setp" | "shf" | "shfl" | "shl" | "shr" | "sin" | "slct"
        | "sqrt" | "st" | "stackrestore" | "stacksave" | "stmatrix" | "sub" | "subc" | "suld" | "suq" | "sured" | "sust"
        | "szext" | "tanh" | "tcgen05" | "tensormap" | "testp" | "tex" | "tld4" | "trap" | "txq" | "vabsdiff"
        | "vabsdiff2" | "vabsdiff4" | "vadd" | "vadd2" | "vadd4" | "vavrg2" | "vavrg4" | "vmad" | "vmax" | "vmax2"
        | "vmax4" | "vmin" | "vmin2" | "vmin4" | "vote" | "vset" | "vset2" | "vset4" | "vshl" | "vshr" | "vsub"
        | "vsub2" | "vsub4" | "wgmma" | "wmma" | "xor")
}

/// Takes a name without its percent sign or its component.
#[rustfmt::skip]
pub(super) fn is_special_register(name: &str) -> bool {
    let numbered = |stem: &str, count: u8| {
        name.strip_prefix(stem).and_then(|rest| rest.trim_end_matches("_64").parse::<u8>().ok()).is_some_and(|n| n < count)
    };
    matches!(name,
        "tid" | "ntid" | "laneid" | "warpid" | "nwarpid" | "ctaid" | "nctaid" | "smid" | "nsmid" | "gridid"
        | "is_explicit_cluster" | "clusterid" | "nclusterid" | "cluster_ctaid" | "cluster_nctaid" | "cluster_ctarank"
        | "cluster_nctarank" | "lanemask_eq" | "lanemask_le" | "lanemask_lt" | "lanemask_ge" | "lanemask_gt" | "clock"
        | "clock_hi" | "clock64" | "globaltimer" | "globaltimer_lo" | "globaltimer_hi" | "total_smem_size"
        | "aggr_smem_size" | "dynamic_smem_size" | "current_graph_exec" | "reserved_smem_offset_begin"
        | "reserved_smem_offset_end" | "reserved_smem_offset_cap")
        || numbered("envreg", 32)
        || numbered("pm", 8)
        || numbered("reserved_smem_offset_", 2)
        || numbered("reserved_smem_offset", 2)
}
