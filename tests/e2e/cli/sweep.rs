//! `warpsim sweep`.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::steps;
use crate::support::{Finish, command, programs, read_json, warpsim};

/// Each run notes its start in `starts`. The names are meant to trip up a shell, a spreadsheet or a page.
pub const STUDY: &str = r#"
format = 1
baseline = "plain clock.core=700MHz"
[programs]
"=one, \"<b>\"" = { command = ["sh", "-c", "echo >> starts; ./steps first"], inputs = ["data"] }
two = ["sh", "-c", "echo >> starts; ./steps first second"]
[configurations.plain]
[configurations."<script>small"]
gpu = "gtx480"
set = { sm.count = 1 }
[vary]
clock.core = ["350MHz", "700MHz"]
"#;

pub struct Study(tempfile::TempDir);

impl Study {
    pub fn new(text: &str) -> Study {
        let study = Study(tempfile::Builder::new().prefix("it's $a \"study\" 100%a").tempdir().unwrap());
        std::os::unix::fs::symlink(steps(), study.path("steps")).unwrap();
        study.write("study.toml", text).write("data", "1");
        study
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) -> &Study {
        fs::write(self.path(name), text).unwrap();
        self
    }

    pub fn sweep(&self) -> Command {
        let mut sweep = warpsim(&["sweep"]);
        sweep.arg(self.path("study.toml")).env("TMPDIR", self.0.path());
        sweep
    }

    fn table(&self) -> String {
        fs::read_to_string(self.path("study.results/results.csv")).unwrap()
    }

    fn starts(&self) -> usize {
        fs::read(self.path("starts")).map_or(0, |lines| lines.len())
    }
}

#[test]
fn a_study_gives_a_table_and_redoes_only_what_changed() {
    let study = Study::new(STUDY);
    let printed = study.sweep().env("WARPSIM_FUNCTIONAL", "1").finish().succeeds().says("8 of 8 runs").stdout;
    assert!(printed.starts_with("Speed-up over plain clock.core=700MHz:"), "{printed}");
    let table = study.table();
    assert!(
        table.starts_with("program,variant,configuration,set.clock.core,status,speedup,launches,cycles,"),
        "{table}"
    );
    assert!(table.contains("\n\"'=one, \"\"<b>\"\"\",plain clock.core=700MHz,plain,700MHz,ok,1.0,1,"), "{table}");
    assert_eq!((table.lines().count(), study.path("study.results/configs").read_dir().unwrap().count()), (9, 4));
    let slow = &read_json(&study.path("study.results/speedups.json"))["variants"][0];
    let [first, second, mean] =
        [&slow["speedups"][0], &slow["speedups"][1], &slow["geometric_mean"]].map(|value| value.as_f64().unwrap());
    assert!((0.5..1.0).contains(&(mean + 1e-9)) && (mean * mean - first * second).abs() < 1e-12, "{slow}");

    study.sweep().finish().succeeds().says("0 of 8 runs");
    study.write("data", "2").sweep().finish().succeeds().says("4 of 8 runs");
    study.write("study.toml", &STUDY.replace("350MHz", "1GHz")).sweep().finish().succeeds().says("4 of 8 runs");
    // As saved on Windows.
    study.write("study.toml", &format!("\u{feff}{}", STUDY.replace('\n', "\r\n"))).sweep().finish().says("0 of 8 runs");
    assert_eq!((study.starts(), study.table()), (16, table));
}

#[test]
fn a_sweep_that_is_killed_again_and_again_ends_with_the_same_table() {
    let (calm, troubled) = (Study::new(STUDY), Study::new(STUDY));
    calm.sweep().finish().succeeds();
    let (mut lifetime, mut kills) = (Duration::from_millis(3), 0);
    loop {
        let mut sweep =
            troubled.sweep().args(["--jobs", "1"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(lifetime);
        if sweep.kill().and_then(|()| sweep.wait()).unwrap().success() {
            break;
        }
        (lifetime, kills) = (lifetime.mul_f64(1.3), kills + 1);
        assert!(lifetime.as_secs() < 60, "the sweep never finishes");
    }
    assert_eq!(troubled.table(), calm.table());
    assert!(kills > 0 && (8..=8 + kills).contains(&troubled.starts()));
}

#[test]
fn failures_are_recorded_and_the_rest_goes_on() {
    let study = Study::new("format = 1\n[programs]\nbad = 'false'\nidle = 'steps'\ngood = ['steps', 'first']");
    study
        .sweep()
        .finish()
        .fails()
        .says("bad on gtx480: failed (exit status 1); see runs/bad-")
        .says("no kernel was timed");
    assert!(study.table().contains("good,gtx480,gtx480,ok,1.0,"), "{}", study.table());
    study.sweep().finish().fails().says("0 of 3 runs");
    study.sweep().arg("--retry-failed").finish().fails().says("2 of 3 runs");

    let endless = |limit| format!("format = 1\ntime_limit = {limit}\nprograms.stuck = ['steps', 'endless']");
    study.write("study.toml", &endless(0.1)).sweep().finish().fails().says("passed the time limit of 0.1 s");
    study.sweep().finish().says("0 of 1 runs");
    study.write("study.toml", &endless(0.2)).sweep().finish().says("1 of 1 runs");
}

#[test]
fn mistakes_are_found_before_the_first_run() {
    let study = Study::new(STUDY);
    let huge = format!("[vary]\n{}", ('a'..='f').map(|key| format!("{key} = {:?}\n", [1; 10])).collect::<String>());
    let cases = [
        ("sm.count", "sm.cuont", "did you mean `sm.count`"),
        ("\"700MHz\"]", "\"fast\"]", "variant `plain clock.core=fast`"),
        ("[\"350MHz\", \"700MHz\"]", "\"1GHz\"", "must be a list"),
        ("two = [\"sh\"", "two = [\"./missing\"", "missing is not an executable file"),
        ("[\"data\"]", "[\"nothing\"]", "cannot read"),
        ("plain clock", "plane clock", "is no variant"),
        ("format = 1", "format = 2", "reads format 1"),
        ("baseline", "base_line", "line 3"),
        ("[vary]", &huge, "limit of 100000"),
    ];
    for (right, wrong, message) in cases {
        study
            .write("study.toml", &STUDY.replace(right, wrong))
            .sweep()
            .finish()
            .fails()
            .says("study.toml")
            .says(message);
    }
    assert!(study.starts() == 0 && !study.path("study.results").exists());
}

#[test]
#[ignore = "needs root and Debian's Slurm"]
fn slurm_gives_the_same_table() {
    let (here, there) = (Study::new(STUDY), Study::new(STUDY));
    here.sweep().finish().succeeds();
    let on_slurm = |partition: &str| {
        let mut cluster = command(programs("cli/with-slurm"));
        cluster
            .arg(there.sweep().get_program())
            .args(there.sweep().get_args())
            .args(["--slurm", "--", partition])
            .finish()
    };
    on_slurm("--partition=none").fails().says("sbatch did not accept the job");
    on_slurm("--partition=short").succeeds().says("submitted job");
    assert_eq!((there.table(), there.starts()), (here.table(), 8));
}
