//! Stands between a program and whoever started warpsim, so that signals and exit statuses pass as if it were not there.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, ExitStatus};

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, sigset_t};

const WATCHED: [c_int; 8] = [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

/// Signals that wait to be passed on, and no longer end this process.
pub struct Signals {
    /// The mask that warpsim was started with, which is the program's.
    inherited: sigset_t,
}

fn set_of(signals: &[c_int]) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before anything else uses it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        signals.iter().for_each(|&signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
        set.assume_init()
    }
}

impl Signals {
    /// Must be called while the process has one thread.
    pub fn hold() -> Signals {
        let mut inherited = set_of(&[]);
        // SAFETY: both sets are valid. An inherited wish to ignore SIGCHLD would lose the program's exit status.
        unsafe {
            libc::signal(SIGCHLD, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_BLOCK, &set_of(&WATCHED), &mut inherited);
        }
        Signals { inherited }
    }

    /// Runs a program to its end, and passes it the signals that warpsim gets.
    pub fn supervise(&self, command: &mut Command) -> io::Result<ExitStatus> {
        let inherited = self.inherited;
        let restore = move || {
            // SAFETY: the set is valid, and the call is safe between fork and exec.
            unsafe { libc::sigprocmask(libc::SIG_SETMASK, &inherited, std::ptr::null_mut()) };
            Ok(())
        };
        // SAFETY: the closure neither allocates nor locks.
        let mut child = unsafe { tie(command, libc::SIGKILL).pre_exec(restore) }.spawn()?;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
            // SAFETY: the set is valid, and `info` holds only integers, so it is valid whether or not it is filled.
            let (signal, info) =
                unsafe { (libc::sigwaitinfo(&set_of(&WATCHED), info.as_mut_ptr()), info.assume_init()) };
            // The terminal sends Ctrl-C to the program too.
            let from_keyboard = matches!(signal, SIGINT | SIGQUIT) && info.si_code == libc::SI_KERNEL;
            if signal > 0 && signal != SIGCHLD && !from_keyboard {
                // SAFETY: the call touches no memory, and the id is the child's until it has been waited for.
                unsafe { libc::kill(child.id() as libc::pid_t, signal) };
            }
        }
    }
}

/// Has the program get a signal when the thread that starts it ends, even by SIGKILL.
pub fn tie(command: &mut Command, signal: c_int) -> &mut Command {
    let parent = std::process::id();
    let ask = move || {
        // SAFETY: the call touches no memory.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, signal as libc::c_ulong) };
        if std::os::unix::process::parent_id() == parent { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
    };
    // SAFETY: the closure neither allocates nor locks.
    unsafe { command.pre_exec(ask) }
}

/// Kills the process group that a child leads. The child must not have been waited for.
pub fn kill_group(child: &Child) {
    // SAFETY: the call touches no memory.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
}

/// Ends this process by the signal that ended the program. If that fails, returns the status that a shell would give.
pub fn die_of(signal: c_int) -> ExitCode {
    // SAFETY: the arguments are valid, and nothing of this process is needed afterwards.
    unsafe {
        // A core dump of warpsim would overwrite the program's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::signal(signal, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set_of(&[signal]), std::ptr::null_mut());
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
