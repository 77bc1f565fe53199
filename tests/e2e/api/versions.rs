//! Programs built for each version of the runtime load, and see their own structs and error numbers.

use std::fs;
use std::path::{Path, PathBuf};

use super::packages::{conda, pip};
use crate::support::{Finish, build, command, programs, simulate};

const OLD_CLIENT_PRINTS: &str = "102 204 6 8 15 18 21 24\n";

/// The soname in a list's first line, and the names below it.
fn listed(version: &str) -> (String, Vec<String>) {
    let text = fs::read_to_string(programs(&format!("symbols/libcudart-{version}.txt"))).unwrap();
    (text.split_whitespace().nth(2).unwrap().into(), text.lines().skip(1).map(String::from).collect())
}

#[test]
fn every_soname_has_every_function() {
    let mut lists: Vec<_> = ["4.0", "9.2", "10.0", "10.2", "11.8", "12.4", "12.9", "13.0"].map(listed).into();
    let others = ["4", "5.0", "5.5", "6.0", "6.5", "7.0", "7.5", "8.0", "9.0", "9.1"].map(|suffix| (suffix, "9.2"));
    lists.extend(
        others
            .into_iter()
            .chain([("10.1", "10.2")])
            .map(|(suffix, like)| (format!("libcudart.so.{suffix}"), listed(like).1)),
    );
    lists.push(("libcudart.so".into(), listed("12.9").1));
    let probe = "import ctypes, json, sys\n\
        for soname, names in json.load(open(sys.argv[1])):\n \
            library = ctypes.CDLL(soname)\n \
            print(*(f'{soname} lacks {name} ' for name in names if not hasattr(library, name)), end='')";
    let file = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(&file, &lists).unwrap();
    simulate(&[], "python3").args(["-c", probe]).arg(file.path()).finish().succeeds().prints("");
}

fn compile(folder: &Path, compiler: &str, arguments: &[&str]) {
    command(compiler).current_dir(folder).args(arguments).finish().succeeds();
}

fn source(path: &str) -> String {
    programs(path).to_str().unwrap().into()
}

/// warpsim began with `libcublas.so.4: undefined symbol: cudaMemsetAsync`.
#[test]
fn a_library_for_cuda_4_loads_into_python_and_runs() {
    let (folder, (soname, names)) = (tempfile::tempdir().unwrap(), listed("4.0"));
    let folder = folder.path();
    // It only serves the linker. Like the real one, it has no symbol versions.
    fs::write(folder.join("stub.c"), names.iter().map(|name| format!("void {name}(void) {{}}\n")).collect::<String>())
        .unwrap();
    compile(folder, "cc", &["-shared", "-fPIC", "stub.c", &format!("-Wl,-soname,{soname}"), "-o", "stub.so"]);
    compile(
        folder,
        "cc",
        &["-shared", "-fPIC", "-DVERSION=4000", &source("old/client.c"), "stub.so", "-Wl,-z,defs", "-o", "client.so"],
    );
    let imports = command("nm").arg("-Du").arg(folder.join("client.so")).finish().succeeds().stdout;
    let mut imports: Vec<_> = imports.split_whitespace().filter(|word| word.contains("cuda")).collect();
    imports.sort_unstable();
    assert_eq!(imports, names);

    let script = "import ctypes, os, sys; sys.exit(ctypes.CDLL(sys.argv[1], os.RTLD_NOW).main())";
    simulate(&[], "python3")
        .args(["-c", script])
        .arg(folder.join("client.so"))
        .finish()
        .prints(OLD_CLIENT_PRINTS)
        .succeeds();
}

/// The folder with the real libraries of CUDA 9.2.
fn cuda_9() -> PathBuf {
    conda(&["cudatoolkit=9.2"]).join("lib")
}

#[test]
#[ignore = "downloads CUDA 9.2"]
fn a_program_linked_against_9_2_runs() {
    let (folder, real) = (tempfile::tempdir().unwrap(), cuda_9());
    let (library, search) = (real.join("libcudart.so.9.2"), format!("-Wl,-rpath,{}", real.display()));
    compile(
        folder.path(),
        "cc",
        &["-DVERSION=9020", &source("old/client.c"), library.to_str().unwrap(), &search, "-o", "client"],
    );
    simulate(&[], folder.path().join("client")).finish().prints(OLD_CLIENT_PRINTS).succeeds();
}

#[test]
fn structs_match_the_toolkits_headers() {
    for linking in ["static", "shared"] {
        simulate(&["--gpu", "h100"], build("runtime/layouts.cpp", &["-cudart", linking]))
            .finish()
            .prints("ok\n")
            .succeeds();
    }
}

/// The arguments that give a compiler the headers of CUDA 11.8, and the real runtime to link against.
fn cuda_11() -> ([String; 2], String) {
    let environment = pip(&["nvidia-cuda-runtime-cu11==11.8.89", "nvidia-cuda-nvcc-cu11==11.8.89"]);
    let python: PathBuf = fs::read_dir(environment.join("lib")).unwrap().next().unwrap().unwrap().path();
    let root = python.join("site-packages/nvidia");
    let includes = ["cuda_runtime", "cuda_nvcc"].map(|part| format!("-I{}", root.join(part).join("include").display()));
    (includes, root.join("cuda_runtime/lib/libcudart.so.11.0").to_str().unwrap().into())
}

#[test]
#[ignore = "downloads CUDA 11.8"]
fn structs_match_the_headers_of_11_8() {
    let (folder, ([runtime, compiler], library)) = (tempfile::tempdir().unwrap(), cuda_11());
    compile(folder.path(), "c++", &[&runtime, &compiler, &source("runtime/layouts.cpp"), &library, "-o", "layouts"]);
    simulate(&["--gpu", "h100"], folder.path().join("layouts")).finish().prints("ok\n").succeeds();
}

#[test]
#[ignore = "downloads CUDA 9.2 and 11.8, and needs clang 14"]
fn texture_references_from_clang_run_with_both_kinds_of_launch() {
    let (folder, ([runtime, compiler], library)) = (tempfile::tempdir().unwrap(), cuda_11());
    let (folder, file) = (folder.path(), source("old/references.cu"));
    // clang's own header includes this one, and uses nothing from it.
    fs::write(folder.join("curand_mtgp32_kernel.h"), "").unwrap();
    let common = [&file, &runtime, &compiler, "-I.", "-w", "-O2", "-nocudainc", "-nocudalib", "--cuda-gpu-arch=sm_35"];
    let common = [&common[..], &["-include", "__clang_cuda_runtime_wrapper.h"]].concat();
    compile(folder, "clang++-14", &[&common[..], &["--cuda-device-only", "-S", "-o", "device.ptx"]].concat());
    let older = cuda_9().join("libcudart.so.9.2").to_str().unwrap().to_owned();
    for (version, library) in [("-target-sdk-version=8.0", older), ("-target-sdk-version=11.5", library)] {
        let host =
            ["--cuda-host-only", "-Xclang", version, "-Xclang", "-fcuda-include-gpubinary", "-Xclang", "device.ptx"];
        compile(folder, "clang++-14", &[&common[..], &host, &[&library, "-o", "references"]].concat());
        simulate(&[], folder.join("references")).finish().prints("15 10 cudaSuccess\n").succeeds();
    }
}
