//! The speed of the PTX parser, the interpreter and the timing model.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ptx_frontend::Module;
use sim_core::config::Config;
use sim_core::runtime::{Gpu, LaunchShape};
use sim_core::session::Settings;

/// Kernels `dense`, `stream`, `gather`, `divergent` and `barriers`, as nvcc compiled `kernels.cu`.
const KERNELS: &str = include_str!("kernels.ptx");
const THREADS: u32 = 1 << 14;

/// Bytes of PTX a second, every body included.
fn parser(criterion: &mut Criterion) {
    let (header, kernels) = KERNELS.split_at(KERNELS.find(".visible .entry").unwrap());
    let copies = (0..200).map(|copy| kernels.replace(".entry ", &format!(".entry copy{copy}_")));
    let text: String = [header.to_owned()].into_iter().chain(copies).collect();
    let mut group = criterion.benchmark_group("parser");
    group.throughput(Throughput::BytesDecimal(text.len() as u64));
    group.bench_function("declarations", |bencher| bencher.iter(|| Module::parse(&*text).unwrap()));
    group.bench_function("everything", |bencher| bencher.iter(|| Module::parse(&*text).unwrap().validate().unwrap()));
}

/// Thread instructions a second, on one host thread.
fn simulate(criterion: &mut Criterion, name: &str, functional: bool) {
    let mut settings = Settings::new(Config::load("gtx480", &[]).unwrap());
    (settings.functional, settings.threads) = (functional, 1);
    let mut gpu = Gpu::new(settings).unwrap();
    let module = gpu.load(KERNELS).unwrap();
    let input: Vec<u32> = (0..16 * THREADS).map(|index| index.wrapping_mul(2_654_435_761) % (16 * THREADS)).collect();
    let arguments = [gpu.upload(&input).unwrap().into(), gpu.upload(&input).unwrap().into()];
    let mut group = criterion.benchmark_group(name);
    for kernel in ["dense", "stream", "gather", "divergent", "barriers"] {
        let mut launch = || gpu.launch(module, kernel, LaunchShape::linear(THREADS / 256, 256), &arguments).unwrap();
        group.throughput(Throughput::Elements(launch().thread_instructions));
        group.bench_function(kernel, |bencher| bencher.iter(&mut launch));
    }
}

fn interpreter(criterion: &mut Criterion) {
    simulate(criterion, "interpreter", true);
}

fn timing_model(criterion: &mut Criterion) {
    simulate(criterion, "timing", false);
}

criterion_group!(name = benches; config = Criterion::default().sample_size(20); targets = parser, interpreter, timing_model);
criterion_main!(benches);
