//! Builds the CUDA libraries and embeds them in the command, because `cargo install` ships only executables.

use std::error::Error;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

#[expect(dead_code, reason = "the shim uses the rest")]
#[path = "math-libs/src/exports.rs"]
mod stand_ins;
#[path = "cudart-shim/build/stubs.rs"]
mod stubs;
#[expect(dead_code, reason = "the shim uses the rest")]
#[path = "cudart-shim/build/table.rs"]
mod table;

use stubs::{Export, Stub};
use table::RUNTIMES;

const CORE: &str = "libwarpsim.so";
const AUDITOR: &str = "libwarpsim-audit.so";
/// Each crate that is a core, the file that cargo makes of it, and its name beside the stubs.
const CORES: &[(&str, &str, &str)] = &[("cudart-shim", "libcudart_shim.so", CORE)];
const INPUTS: &[&str] = &["Cargo.lock", "configs", "cudart-shim", "math-libs", "ptx-frontend", "sim-core"];

fn main() -> Result<(), Box<dyn Error>> {
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" || env::var("CARGO_CFG_TARGET_ARCH")? != "x86_64" {
        return Err("warpsim runs on x86-64 Linux only".into());
    }
    INPUTS.iter().for_each(|input| println!("cargo::rerun-if-changed={input}"));
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    build_cores(&out)?;
    let auditor = env::current_dir()?.join("cudart-shim/build/audit.c");
    let flags =
        [&*auditor.to_string_lossy(), &format!("-DCORE=\"{CORE}\""), "-O1", "-ffreestanding", "-fno-stack-protector"];
    stubs::link(&out, AUDITOR, &flags)?;

    // In the order of preloading.
    let mut files = vec![(AUDITOR.to_owned(), "Auditor"), (CORE.to_owned(), "Cuda")];
    for (stubs, role) in [(cuda_stubs(), "Cuda"), (stand_in_stubs(), "StandIn")] {
        for stub in stubs {
            stub.build(&out)?;
            files.push((stub.soname, role));
        }
    }
    embed(&out, &files)
}

/// The cores are always optimised, in a folder that all profiles share.
fn build_cores(out: &Path) -> Result<(), Box<dyn Error>> {
    let target = out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target folder")?.join("cores");
    let mut cargo = Command::new(env::var_os("CARGO").ok_or("CARGO is not set")?);
    cargo.args(["build", "--release", "--locked", "--target-dir"]).arg(&target);
    cargo.args(CORES.iter().flat_map(|(package, ..)| ["-p", package]));
    // Under clippy, these would make it check the cores and not build them. Cargo reads this script's stdout.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CARGO_BUILD_TARGET").stdout(std::io::stderr());
    if !cargo.status()?.success() {
        return Err("the CUDA libraries did not build".into());
    }
    CORES
        .iter()
        .try_for_each(|(_, built, name)| Ok(fs::copy(target.join("release").join(built), out.join(name)).map(drop)?))
}

/// A library for each runtime, and for the driver.
fn cuda_stubs() -> Vec<Stub> {
    let rows = table::rows();
    let stub = |soname: &str, runtime: usize| {
        let version = RUNTIMES.get(runtime).map(|(_, version)| version);
        let mut exports = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            if version.map_or(row.driver, |version| !row.driver && row.versions.contains(version)) {
                let names = [Some(row.name.to_owned()), row.twin.map(|suffix| format!("{}_{suffix}", row.name))];
                for (name, twin) in names.into_iter().flatten().zip([false, true]) {
                    exports.push(Export {
                        name,
                        target: "warpsim_enter".into(),
                        code: table::code(index, runtime, twin),
                    });
                }
            }
        }
        Stub { soname: soname.into(), versioned: version.is_some(), core: CORE, exports }
    };
    let versioned =
        RUNTIMES.iter().enumerate().map(|(runtime, (suffix, _))| stub(&format!("libcudart.so.{suffix}"), runtime));
    // A program that opens the runtime without naming a version gets that of CUDA 12.
    let plain = RUNTIMES.iter().position(|(suffix, _)| *suffix == "12").map(|runtime| stub("libcudart.so", runtime));
    versioned.chain(plain).chain(["libcuda.so.1", "libcuda.so"].map(|soname| stub(soname, RUNTIMES.len()))).collect()
}

/// A library for each cuBLAS and each cuRAND.
fn stand_in_stubs() -> Vec<Stub> {
    let mut stubs = Vec::new();
    for (stem, _) in stand_ins::LIBRARIES {
        for (ending, version) in stand_ins::versions(stem) {
            let own = stand_ins::names().enumerate().filter(|(_, name)| name.starts_with(&stem["lib".len()..]));
            let exports = own.map(|(index, name)| Export {
                name: name.into(),
                target: "warpsim_library_enter".into(),
                code: stand_ins::code(index, version),
            });
            stubs.push(Stub {
                soname: format!("{stem}.so{ending}"),
                versioned: true,
                core: CORE,
                exports: exports.collect(),
            });
        }
    }
    stubs
}

/// Writes the list that `src/libraries.rs` includes. Each file comes with the name of its `Role`.
fn embed(out: &Path, files: &[(String, &str)]) -> Result<(), Box<dyn Error>> {
    let (mut list, mut hasher) = (String::from("&[\n"), DefaultHasher::new());
    for (name, role) in files {
        let path = out.join(name);
        (name, fs::read(&path)?).hash(&mut hasher);
        writeln!(list, "Library {{ name: {name:?}, role: Role::{role}, bytes: include_bytes!({path:?}) }},")?;
    }
    println!("cargo::rustc-env=WARPSIM_LIBRARIES_HASH={:016x}", hasher.finish());
    Ok(fs::write(out.join("libraries.rs"), list + "]")?)
}
