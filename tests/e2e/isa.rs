//! Instructions give the bits that a Hopper GPU gave: in both engines, and with and without the host's vector units.

use sim_core::config::Config;
use sim_core::runtime::{Gpu, LaunchShape};
use sim_core::session::Settings;

use crate::support::{Finish, build, programs, recorded, repository, simulate};

const MODES: [&[&str]; 3] = [&["--functional"], &["--functional", "--simd", "portable"], &[]];

fn program(name: &str) {
    MODES.iter().for_each(|mode| recorded(&format!("isa/{name}"), mode));
}

cases!(program:
    approx atomics bit_ops build_debug build_lineinfo build_rdc compare contraction control convert float_arith half
    hopper_scalar images int_arith known_values libdevice memory pipelines tensor warp
);

/// The tables differ from the programs only in what they compute, which the engines share.
fn table(name: &str) {
    let wanted = std::fs::read_to_string(programs(&format!("isa/forms/{name}.out"))).unwrap();
    for mode in &MODES[..2] {
        simulate(&[&["--gpu", "h100"], *mode].concat(), build("isa/forms/forms.cu", &["-std=c++17"]))
            .arg(programs(&format!("isa/forms/{name}.txt")))
            .finish()
            .prints(&wanted)
            .succeeds();
    }
}

cases!(table: matrix other scalar video);

/// Why an instruction cannot run, if it cannot. It stands behind a branch that is always taken.
fn refusal(instruction: &str) -> Option<String> {
    let mut settings = Settings::new(Config::load("h100", &[]).unwrap());
    settings.functional = true;
    let mut gpu = Gpu::new(settings).unwrap();
    let text = format!(
        ".version 8.7 .target sm_90 .address_size 64 .entry k() {{
         .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<4>; .reg .b64 %d<4>; .reg .b128 %q<4>;
         setp.eq.u32 %p3, 0, 0; @%p3 bra END; {instruction}; END: ret; }}"
    );
    let module = gpu.load(&text).unwrap_or_else(|error| panic!("{instruction}: {error}"));
    gpu.launch(module, "k", LaunchShape::linear(1, 1), &[]).err().map(|error| error.to_string())
}

#[test]
fn vectors_are_never_torn() {
    simulate(&["--functional", "--threads", "2"], build("runtime/vectors.cu", &[])).finish().prints("0 torn\n");
}

#[test]
fn what_kernels_print_reaches_a_rust_program() {
    let mut gpu = Gpu::new(Settings::new(Config::load("gtx480", &[]).unwrap())).unwrap();
    let text = ".version 7.0 .target sm_52 .address_size 64
        .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
        .global .b8 text[3] = {104, 105, 0};
        .entry k() { .reg .b64 %p; .reg .b32 %r; cvta.global.u64 %p, text; call (%r), vprintf, (%p, 0); ret; }";
    let module = gpu.load(text).unwrap();
    gpu.launch(module, "k", LaunchShape::linear(1, 2), &[]).unwrap();
    assert_eq!([gpu.take_output(), gpu.take_output()], ["hihi", ""]);
}

#[test]
fn ptx_from_before_the_address_size_directive_runs() {
    let mut gpu = Gpu::new(Settings::new(Config::load("gtx480", &[]).unwrap())).unwrap();
    let mut launch = |header: &str| {
        let module = gpu.load(&format!("{header} .entry k {{ .reg .u32 %r; cvt.u32.u16 %r, %tid.x; exit; }}")).unwrap();
        gpu.launch(module, "k", LaunchShape::linear(1, 1), &[]).map(drop).map_err(|error| error.to_string())
    };
    launch(".version 1.4 .target sm_20, map_f64_to_f32").unwrap();
    assert!(launch(".version 2.3 .target sm_20 .address_size 32").unwrap_err().contains("32-bit addresses"));
}

#[test]
fn the_support_page_is_true() {
    let table = std::fs::read_to_string(programs("isa/support.txt")).unwrap();
    let (mut generated, mut is_refused) = (String::new(), false);
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        let Some((what, instructions)) = line.split_once(" | ") else {
            is_refused = line == "[refused]";
            generated += &format!("\n## {}\n\n", if is_refused { "Refused" } else { line.trim_matches(['[', ']']) });
            continue;
        };
        for instruction in instructions.split("; ") {
            let (refusal, mnemonic) = (refusal(instruction), instruction.split(' ').next().unwrap());
            assert_eq!(refusal.is_some(), is_refused, "{instruction}: {refusal:?}");
            assert!(refusal.as_ref().is_none_or(|message| message.contains(mnemonic)), "{refusal:?} lacks {mnemonic}");
        }
        generated += &format!("- {what}\n");
    }
    let page = std::fs::read_to_string(repository("docs/ptx.md")).unwrap();
    assert_eq!(page.split_once("-->\n").unwrap().1, generated, "docs/ptx.md must end in:\n{generated}");
}

#[test]
fn services_keep_their_documented_promises() {
    let run = |arguments: &[&str]| simulate(&[], build("isa/services.cu", &[])).args(arguments).finish();
    run(&[]).succeeds().prints(
        "44 2345 ffffffffffffffff 010 [+5    ] [3.14] [7   ]\n[abcdefg] [] %d 2.500000e+00\n100% and no arguments\n\
         no format: -1\n7 by 5 by 3\naligned: 1\n",
    );
    run(&["assert"]).fails().says("thread: [1,0,0] Assertion `fault != 'a'").says("thread: [2,0,0] Assertion");
    run(&["free"]).fails().says("freed already");
}
