//! How a file reaches CUDA, and whether warpsim can step in.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use goblin::elf::Elf;
use indexmap::IndexMap;

use super::{Findings, some_of};
use crate::libraries;

#[expect(dead_code, reason = "the shim uses the rest")]
#[path = "../../cudart-shim/build/table.rs"]
mod table;

/// Every file with kernels calls this.
const REGISTER: &str = "__cudaRegisterFatBinary";

/// NVIDIA's libraries that hold machine code and talk to the driver in private, and that warpsim has no stand-in for.
const CLOSED: [&str; 9] = ["cublasLt", "cudnn", "cufft", "cusolver", "cusparse", "cutensor", "nccl", "npp", "nvjpeg"];

pub fn examine(path: &Path, elf: &Elf, findings: &mut Findings) {
    let imports = elf.dynsyms.iter().filter(|symbol| symbol.st_shndx == 0);
    let imports: HashSet<&str> = imports.filter_map(|symbol| elf.dynstrtab.get_at(symbol.st_name)).collect();
    let supplied: Vec<&str> = elf.libraries.iter().copied().filter(|name| libraries::supplies(name)).collect();
    let has_kernels =
        elf.section_headers.iter().any(|section| elf.shdr_strtab.get_at(section.sh_name) == Some(".nvFatBinSegment"));
    if !supplied.is_empty() {
        findings.fact("linked", format!("{}, which warpsim replaces", supplied.join(", ")));
    }
    if has_kernels && !imports.contains(REGISTER) {
        if elf.syms.iter().any(|symbol| elf.strtab.get_at(symbol.st_name) == Some(REGISTER)) {
            findings.fact(
                "linked",
                "the static CUDA runtime, which warpsim takes over; which calls it makes is not visible",
            );
        } else {
            let cause =
                "the CUDA runtime is linked statically and its symbols are stripped, so warpsim cannot take it over";
            findings.problem(cause, "link with -cudart shared, or do not strip the file");
        }
    }
    if has_kernels || !supplied.is_empty() {
        if elf.libraries.is_empty() && elf.interpreter.is_none() && elf.soname.is_none() {
            findings.problem("it is linked fully statically, so no library can be preloaded", "link without -static");
        }
        if path.metadata().is_ok_and(|found| found.mode() & 0o6000 != 0) {
            findings.warning(
                "it is setuid or setgid, which turns preloading off for other users",
                "run a copy without that bit",
            );
        }
    }
    let is_closed =
        |name: &&&str| !libraries::supplies(name) && CLOSED.iter().any(|stem| name.starts_with(&format!("lib{stem}")));
    for name in elf.libraries.iter().filter(is_closed) {
        findings.warning(
            format!("it uses {name}, which cannot run on a simulated GPU"),
            "turn that library off in the program's build",
        );
    }
    let mut refused: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for row in table::rows() {
        let is_imported = imports.contains(row.name)
            || row.twin.is_some_and(|twin| imports.contains(&*format!("{}_{twin}", row.name)));
        if let Some(why) = row.support.strip_prefix("refused: ").filter(|_| is_imported) {
            refused.entry(why).or_default().push(row.name);
        }
    }
    let mut routines: Vec<&str> =
        imports.iter().copied().filter(|name| math_libs::supports(name) == Some(false)).collect();
    routines.sort_unstable();
    refused.extend((!routines.is_empty()).then_some(("warpsim's cuBLAS and cuRAND do not implement it", routines)));
    for (why, names) in refused {
        findings.warning(
            format!("it imports {}, refused when called: {why}", some_of(&names)),
            "use a mode of the program that does not call this",
        );
    }
}
