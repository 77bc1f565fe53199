//! cuBLAS and cuRAND give the results that NVIDIA's gave on a Hopper GPU.

use crate::support::{Finish, build, launches, recorded, repository, simulate};

fn program(name: &str) {
    for mode in [&["--functional"][..], &[]] {
        recorded(&format!("libs/{name}"), mode);
    }
}

cases!(program: blas_all blas_gemm blas_legacy blas_vector rand_device rand_host rand_quasi);

#[test]
fn rand_order() {
    recorded("libs/rand_order", &["--functional"]);
}

#[test]
fn the_example_network_learns_and_its_library_calls_are_timed() {
    let program = build(repository("examples/convnet.cu").to_str().unwrap(), &[]);
    let printed = simulate(&["--functional"], &program).finish().succeeds().stdout;
    let losses: Vec<f32> = printed.lines().map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect();
    assert!(losses[0] > 1.0 && losses[losses.len() - 1] < 0.1, "{printed}");

    let kernels = launches(&[], &program, &["0"]);
    let products: Vec<_> = kernels.iter().filter(|kernel| kernel["name"].as_str().unwrap().contains("sgemm")).collect();
    assert_eq!(products.len(), 5);
    assert!(products.iter().all(|kernel| kernel["cycles"].as_u64().unwrap() > 0));
}

/// Calls a library from Python, by its soname alone.
fn python(options: &[&str], script: &str) -> crate::support::Outcome {
    let script = format!("from ctypes import *\n{script}");
    simulate(&[&["--functional"], options].concat(), "python3").args(["-c", &script]).finish()
}

#[test]
fn every_soname_has_every_export_and_its_own_version() {
    let script = format!(
        "for stem, endings in ('cublas', '4 5.5 8.0 9.2 10 11 12 13'), ('curand', '4 8.0 10'):
            names = open(f'{}/{{stem}}.txt').read().split()
            for ending in endings.split():
                library, major = CDLL(f'lib{{stem}}.so.{{ending}}'), c_int()
                assert all(hasattr(library, name) for name in names)
                assert library[stem + 'GetProperty'](0, byref(major)) == 0 and major.value == int(float(ending))",
        repository("math-libs/exports").display()
    );
    python(&[], &script).succeeds();
}

#[test]
fn what_is_missing_is_refused_by_name_and_fails_the_run() {
    python(&[], "print(CDLL('libcublas.so.12').cublasZherk_v2(None))").prints("15\n").says("cublasZherk_v2").fails();
    python(&[], "print(CDLL('libcurand.so.10').curandCreateGenerator(byref(c_void_p()), 202))")
        .prints("103\n")
        .says("Sobol")
        .fails();
}

#[test]
fn a_bad_argument_or_a_stale_handle_is_explained() {
    let script = "blas, handle, one = CDLL('libcublas.so.12'), c_void_p(), byref(c_float(1))
blas.cublasCreate_v2(byref(handle))
print(blas.cublasSgemm_v2(handle, 0, 0, 4, 4, 4, one, None, 3, None, 4, one, None, 4))
print(blas.cublasDestroy_v2(handle), blas.cublasDestroy_v2(handle))";
    python(&[], script).prints("7\n0 1\n").says("lda is 3, and must be at least 4").succeeds();
}

#[test]
fn own_libs_off_leaves_the_libraries_out() {
    let script = "print(hasattr(CDLL(None), 'cublasSgemm'), hasattr(CDLL(None), 'cudaMalloc'))";
    python(&[], script).prints("True True\n");
    python(&["--own-libs=off"], script).prints("False True\n");
}

#[test]
fn cublas_follows_devices_graphs_and_resets() {
    simulate(&["--devices", "2"], build("libs/contexts.cu", &[])).finish().prints("875 3\n875 3\n").succeeds();
}
