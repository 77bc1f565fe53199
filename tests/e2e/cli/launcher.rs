//! `warpsim run` stands between the user and the program without getting in the way.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use super::steps;
use crate::support::{Finish, command, read_json, signal, simulate};

fn shell(script: &str) -> Command {
    let mut command = simulate(&[], "sh");
    command.args(["-c", script]);
    command
}

/// Starts a command and waits for its first line.
fn start(command: &mut Command) -> (Child, BufReader<ChildStdout>, String) {
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let (mut output, mut line) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    output.read_line(&mut line).unwrap();
    (child, output, line.trim_end().to_owned())
}

#[test]
fn other_programs_are_unharmed_and_their_status_passes() {
    let outcome = shell("echo a b | tr ab cd; yes | head -1; exit 7").finish().prints("c d\ny\n");
    assert_eq!((outcome.status.code(), &*outcome.stderr), (Some(7), ""));
    assert_eq!(shell("kill -SEGV $$").finish().status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn a_program_that_cannot_start_gets_a_shell_s_status_and_a_hint() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("prog.cu"), "").unwrap();
    let status = |name, hint| simulate(&[], name).current_dir(&folder).finish().says(hint).status.code();
    assert_eq!(status("./missing", "no such program"), Some(127));
    assert_eq!(status("prog.cu", "write ./prog.cu"), Some(127));
    assert_eq!(status("./prog.cu", "build it first"), Some(126));
}

#[test]
fn the_user_s_preload_is_kept() {
    let found = shell("echo $LD_PRELOAD").env("LD_PRELOAD", "libm.so.6").finish().succeeds().stdout;
    assert!(found.contains("libm.so.6") && found.contains("libcudart"), "{found}");
}

#[test]
fn a_signal_to_warpsim_reaches_the_program() {
    let (mut child, ..) = start(&mut shell("trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"));
    signal(child.id() as i32, libc::SIGTERM);
    assert_eq!(child.wait().unwrap().code(), Some(9));
}

#[test]
fn a_killed_launcher_takes_its_program_along_and_the_next_run_tidies_up() {
    let temporary = tempfile::tempdir().unwrap();
    let (mut child, mut output, folder) =
        start(shell("echo $WARPSIM_RUN; exec sleep 600").env("TMPDIR", temporary.path()));
    assert_eq!(Path::new(&folder).metadata().unwrap().permissions().mode() & 0o777, 0o700);
    shell("true").env("TMPDIR", temporary.path()).finish().succeeds();
    assert!(Path::new(&folder).exists());
    child.kill().and_then(|()| child.wait()).unwrap();
    // The pipe ends only when the program has.
    assert_eq!(output.read(&mut [0]).unwrap(), 0);
    shell("true").env("TMPDIR", temporary.path()).finish().succeeds();
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_crash_keeps_the_statistics_so_far() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let outcome = simulate(&["--stats", file.path().to_str().unwrap()], steps()).args(["first", "kill"]).finish();
    assert_eq!(outcome.says("partial").status.signal(), Some(libc::SIGKILL));
    let stats = read_json(file.path());
    assert_eq!((&stats["partial"], &stats["kernels"][0]["name"]), (&true.into(), &"first()".into()));
}

#[test]
fn many_first_runs_at_once_unpack_the_libraries_safely() {
    let (cache, program) = (tempfile::tempdir().unwrap(), steps());
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                simulate(&[], &program)
                    .arg("first")
                    .env("XDG_CACHE_HOME", cache.path())
                    .finish()
                    .succeeds()
                    .says("1 launch")
            });
        }
    });
}

#[test]
fn a_home_that_is_unwritable_or_has_spaces_will_do() {
    let folder = tempfile::tempdir().unwrap();
    for home in [Path::new("/dev/null/home"), &folder.path().join("my home")] {
        let mut run = simulate(&[], steps());
        run.arg("first").env_remove("XDG_CACHE_HOME").env("HOME", home).env("TMPDIR", folder.path());
        run.finish().succeeds().says("1 launch");
    }
}

#[test]
#[ignore = "needs gdb"]
fn gdb_can_stop_a_program_and_go_on() {
    let mut run = simulate(&[], "gdb");
    run.args([
        "-batch",
        "-nx",
        "-iex=set debuginfod enabled off",
        "-ex=break main",
        "-ex=run",
        "-ex=backtrace",
        "-ex=continue",
        "--args",
    ]);
    let session = run.arg(steps()).arg("first").finish().succeeds().says("1 launch").stdout;
    assert!(session.contains("in main") && session.contains("exited normally"), "{session}");
}

/// Runs a command on a terminal, presses Ctrl-C once a progress bar shows, and prints what the terminal got.
const TERMINAL: &str = "
import contextlib, os, pty, signal, sys
pid, terminal = pty.fork()
if pid == 0:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background job inherits it as ignored.
    os.execv(sys.argv[1], sys.argv[1:])
seen = b''
with contextlib.suppress(OSError):
    while more := os.read(terminal, 4096):
        if b'-] 0/1 ' in seen + more and b'-] 0/1 ' not in seen:
            os.write(terminal, b'\\x03')
        seen += more
sys.stdout.buffer.write(seen)
";

#[test]
fn a_terminal_gets_a_progress_bar_and_colour_unless_it_declines() {
    let on_terminal = |no_color: &str, words: &[&str]| {
        let mut python = command("python3");
        python.args(["-c", TERMINAL, env!("CARGO_BIN_EXE_warpsim"), "run"]).arg(steps()).args(words);
        python.env("TERM", "xterm").env("NO_COLOR", no_color).finish().succeeds().stdout
    };
    assert!(on_terminal("", &["first"]).contains("\x1b[1mwarpsim"));
    let plain = on_terminal("1", &["first", "endless"]);
    assert!(
        plain.contains("warpsim: 1 launch") && plain.contains("partial") && !plain.contains("\x1b[1m"),
        "{plain:?}"
    );
}
