//! The process's one runtime: its start at the first call, forking, exit, and the frame around every call.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

use sim_core::runtime::cuda::{Api, Console, Dialect, Error, Programs, Result, Runtime, Thread};
use sim_core::session::{Session, terminal};

use crate::dispatch::Export;
use crate::errors;
use crate::ffi::Status;
use crate::floats::DefaultFloats;

static PROGRAMS: LazyLock<Arc<Programs>> = LazyLock::new(Arc::default);
/// `None` inside if the runtime could not start.
static RUNTIME: OnceLock<Option<Arc<Runtime>>> = OnceLock::new();
/// Set in a child that was forked after the start. It must take no lock, because another thread may have held it.
static FORKED: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    // Never dropped: static destructors make calls after the thread's own destructors have run.
    static THREAD: ManuallyDrop<RefCell<Thread>> = ManuallyDrop::default();
    pub static LAST_ERROR: Cell<Result> = const { Cell::new(Ok(())) };
}

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

struct Terminal;

impl Console for Terminal {
    fn output(&mut self, bytes: &[u8]) {
        // SAFETY: the bytes are readable. Going through C's stream keeps the order with the program's own output.
        unsafe {
            libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), stdout);
            libc::fflush(stdout);
        }
    }

    fn assertions(&mut self, bytes: &[u8]) {
        _ = std::io::stderr().write_all(bytes);
    }

    fn message(&mut self, text: &str) {
        say(text);
    }
}

pub fn say(text: &str) {
    running().map_or_else(|| terminal::say(text), |runtime| runtime.session().say(text));
}

pub fn programs() -> Result<&'static Programs> {
    if FORKED.load(Relaxed) { Err(forked()) } else { Ok(&PROGRAMS) }
}

/// The code that programs register. That goes on in a forked child, to no effect and without complaint.
pub fn registry() -> Option<&'static Programs> {
    (!FORKED.load(Relaxed)).then(|| &**PROGRAMS)
}

fn forked() -> Error {
    static TOLD: AtomicBool = AtomicBool::new(false);
    if !TOLD.swap(true, Relaxed) {
        say(
            "error: this process was forked after its parent's first CUDA call, so it cannot use CUDA, as on hardware. \
             Fork before that call, or exec. In Python, use multiprocessing.set_start_method(\"spawn\")",
        );
    }
    Error::NotInitialized
}

fn start() -> Option<Arc<Runtime>> {
    extern "C" fn in_child() {
        FORKED.store(true, Relaxed);
    }
    // SAFETY: both handlers stay loaded, as this library is never unloaded.
    unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
        libc::atexit(drain);
    }
    let visible = std::env::var_os("CUDA_VISIBLE_DEVICES").map(|list| list.to_string_lossy().into_owned());
    let session = Session::from_env().map_err(|why| why.to_string());
    let runtime =
        session.and_then(|session| Runtime::new(session, PROGRAMS.clone(), visible.as_deref(), Box::new(Terminal)));
    runtime.inspect_err(|why| say(&format!("error: {why}"))).inspect_err(|_| fail()).ok()
}

/// Starts the runtime unless that has been done.
pub fn runtime() -> Result<&'static Arc<Runtime>> {
    programs()?;
    RUNTIME.get_or_init(start).as_ref().ok_or(Error::NotInitialized)
}

/// The runtime, if this process has started it.
pub fn running() -> Option<&'static Arc<Runtime>> {
    RUNTIME.get().filter(|_| !FORKED.load(Relaxed))?.as_ref()
}

pub fn is_exiting() -> bool {
    EXITING.load(Relaxed)
}

/// Makes the run's exit status say that warpsim could not do something.
pub fn fail() {
    running().map_or_else(Session::fail_from_env, |runtime| runtime.session().fail());
}

pub fn enter<T>(runtime: &Arc<Runtime>, dialect: Dialect, body: impl FnOnce(&mut Api) -> Result<T>) -> Result<T> {
    THREAD.with(|thread| {
        // A signal handler may call, or exit, in the middle of a call.
        let mut thread = thread.try_borrow_mut().map_err(|_| Error::NotPermitted)?;
        let _restored_on_return = DefaultFloats::enter();
        body(&mut runtime.enter(&mut thread, dialect))
    })
}

/// Runs a part of a call on the runtime, which the driver API does not start by itself.
pub fn with_api<T>(body: impl FnOnce(&mut Api) -> Result<T>) -> Result<T> {
    let dialect = Export::current().dialect();
    programs()?;
    let runtime = if dialect.driver { running().ok_or(Error::NotInitialized)? } else { runtime()? };
    enter(runtime, dialect, |api| Error::NoDevice.unless(api.device_count() > 0).and_then(|()| body(api)))
}

/// The frame of a call that needs the runtime.
pub fn call(body: impl FnOnce(&mut Api) -> Result) -> Status {
    plain(|| with_api(body))
}

/// The frame of any call: no panic leaves it, and the runtime API remembers its error.
pub fn plain(body: impl FnOnce() -> Result) -> Status {
    let export = Export::current();
    let outcome = contain(body).unwrap_or(Err(Error::Unknown));
    if outcome.is_err_and(|error| error != Error::NotReady) && export.runtime().is_some() {
        LAST_ERROR.set(outcome);
    }
    errors::number(outcome, export)
}

/// Keeps a panic from the program.
pub fn contain<T>(body: impl FnOnce() -> T) -> Option<T> {
    let outcome = catch_unwind(AssertUnwindSafe(body));
    if outcome.is_err() {
        say("error: the panic above is a bug in warpsim; the call fails with an unknown error");
        fail();
    }
    outcome.ok()
}

/// Runs what is still queued, before the program's static objects are destroyed.
extern "C" fn drain() {
    EXITING.store(true, Relaxed);
    if let Some(runtime) = running() {
        contain(|| enter(runtime, Dialect::default(), |api| api.finish()));
    }
}

/// Runs after the destructors of the program and its libraries, which may have launched more.
extern "C" fn finish() {
    drain();
    contain(|| {
        running().map(|runtime| {
            enter(runtime, Dialect::default(), |api| {
                api.report_leaks_at_exit();
                Ok(())
            })
        })
    });
    contain(|| running().inspect(|runtime| runtime.session().finish()));
}

#[used]
#[unsafe(link_section = ".fini_array")]
static FINISH: extern "C" fn() = finish;
