//! What the tests share: building programs, running commands with a time limit, and reading what they leave.

pub mod manual;
mod toolkit;

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub use toolkit::{build, cache, toolkit};

/// A command that takes this long is taken to hang.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// Declares a test for each name, which calls the function with that name.
macro_rules! cases {
    ($check:path: $($name:ident)*) => {$(
        #[test]
        fn $name() {
            $check(stringify!($name));
        }
    )*};
}

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path under `tests/programs`.
pub fn programs(path: &str) -> PathBuf {
    repository("tests/programs").join(path)
}

/// A command that does not see the settings of whoever runs the tests. `WARPSIM_SIMD` passes, to test each path.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in names.filter(|name| name.starts_with("WARPSIM_") && name != "WARPSIM_SIMD") {
        command.env_remove(name);
    }
    command.env_remove("CUDA_VISIBLE_DEVICES").stdin(Stdio::null());
    command
}

/// The command under test, with its first arguments.
pub fn warpsim(arguments: &[&str]) -> Command {
    let mut command = command(env!("CARGO_BIN_EXE_warpsim"));
    command.args(arguments);
    command
}

/// `warpsim run OPTIONS -- PROGRAM`, to which the program's arguments can be added.
pub fn simulate(options: &[&str], program: impl AsRef<OsStr>) -> Command {
    let mut command = warpsim(&["run"]);
    command.args(options).arg("--").arg(program);
    command
}

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Outcome {
        assert!(self.status.success(), "{}\n{}{}", self.status, self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn fails(self) -> Outcome {
        assert!(!self.status.success(), "it succeeded:\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Checks that standard error holds a text.
    #[track_caller]
    pub fn says(self, text: &str) -> Outcome {
        assert!(self.stderr.contains(text), "{text:?} is not in:\n{}", self.stderr);
        self
    }

    /// Checks all of standard output.
    #[track_caller]
    pub fn prints(self, wanted: &str) -> Outcome {
        for (number, (got, wanted)) in (1..).zip(self.stdout.lines().zip(wanted.lines())) {
            assert_eq!(got, wanted, "line {number} differs\n{}", self.stderr);
        }
        assert_eq!(self.stdout, wanted, "{}\n{}", self.status, self.stderr);
        self
    }
}

pub trait Finish {
    /// Runs a command to its end, or fails the test at the time limit.
    fn finish(&mut self) -> Outcome;
}

impl Finish for Command {
    fn finish(&mut self) -> Outcome {
        // Files, unlike pipes, need no reader and do not wait for a program's stray children.
        let files = [(); 2].map(|()| tempfile::tempfile().unwrap());
        self.stdout(files[0].try_clone().unwrap()).stderr(files[1].try_clone().unwrap()).process_group(0);
        let (started, mut child) = (Instant::now(), self.spawn().unwrap_or_else(|error| panic!("{self:?}: {error}")));
        while child.try_wait().unwrap().is_none() && started.elapsed() < TIME_LIMIT {
            std::thread::sleep((started.elapsed() / 8).min(Duration::from_millis(50)));
        }
        let hangs = child.try_wait().unwrap().is_none();
        if hangs {
            signal(-(child.id() as i32), libc::SIGKILL);
        }
        let [stdout, stderr] = files.map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        let status = child.wait().unwrap();
        assert!(!hangs, "{self:?} did not end in {TIME_LIMIT:?}:\n{stdout}{stderr}");
        Outcome { status, stdout, stderr }
    }
}

/// Sends a signal to a process that the test started, or with a negative id to its group.
pub fn signal(pid: i32, signal: i32) {
    // SAFETY: the call touches no memory.
    unsafe { libc::kill(pid, signal) };
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Runs a program that must succeed, and returns its launches from the statistics file.
#[track_caller]
pub fn launches(options: &[&str], program: &Path, arguments: &[&str]) -> Vec<Value> {
    let file = tempfile::NamedTempFile::new().unwrap();
    simulate(&[options, &["--stats", file.path().to_str().unwrap()]].concat(), program)
        .args(arguments)
        .finish()
        .succeeds();
    read_json(file.path())["kernels"].as_array().unwrap().clone()
}

/// Checks that `NAME.cu`, such as `isa/warp`, prints on the `h100` model what the card did: `NAME.out`.
#[track_caller]
pub fn recorded(name: &str, options: &[&str]) {
    let wanted = std::fs::read_to_string(programs(&format!("{name}.out"))).unwrap();
    let program = build(&format!("{name}.cu"), &[]);
    simulate(&[&["--gpu", "h100"], options].concat(), program).finish().prints(&wanted).succeeds();
}
