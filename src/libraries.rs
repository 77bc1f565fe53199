//! The CUDA libraries that the command carries: unpacking them, and the environment that makes a program load them.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, bail, ensure};

struct Library {
    name: &'static str,
    role: Role,
    bytes: &'static [u8],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Redirects a `dlopen` by path.
    Auditor,
    /// The runtime and the driver.
    Cuda,
    /// What `--own-libs=off` leaves out.
    StandIn,
}

/// In the order of preloading.
static LIBRARIES: &[Library] = include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

const CLIENT_SETTINGS: &[(&str, &str)] = &[
    // Clients that call nvcc load machine code, which holds its PTX only with line information.
    ("NVCC_APPEND_FLAGS", "-lineinfo"),
    // AddressSanitizer refuses to start behind a preloaded library.
    ("ASAN_OPTIONS", "verify_asan_link_order=0"),
];

/// A folder that holds this build's libraries.
pub struct Libraries(PathBuf);

/// Whether a library with this soname is one that warpsim brings.
pub fn supplies(soname: &str) -> bool {
    LIBRARIES.iter().any(|library| library.name == soname)
}

/// Unpacks the libraries into the user's cache, or failing that a private temporary folder, unless they are there.
pub fn unpack() -> anyhow::Result<Libraries> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let private = format!("warpsim-libraries-{}", user());
    let temporary = [absolute("TMPDIR"), Some("/tmp".into())].into_iter().flatten().map(|folder| folder.join(&private));
    let mut reasons = String::new();
    for root in cache.map(|cache| cache.join("warpsim")).into_iter().chain(temporary) {
        match unpack_in(&root) {
            Ok(folder) => return Ok(Libraries(folder)),
            Err(why) => reasons += &format!("\n  {}: {why:#}", root.display()),
        }
    }
    bail!("cannot unpack the CUDA libraries; set XDG_CACHE_HOME to a folder of your own{reasons}")
}

fn user() -> u32 {
    // SAFETY: it takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

fn unpack_in(root: &Path) -> anyhow::Result<PathBuf> {
    let splits = |byte: &u8| byte.is_ascii_whitespace() || b":$".contains(byte);
    ensure!(
        !root.as_os_str().as_encoded_bytes().iter().any(splits),
        "LD_PRELOAD cannot hold a space, a colon or a dollar sign"
    );
    DirBuilder::new().recursive(true).mode(0o700).create(root)?;
    // Whoever can write here could put code into the user's programs.
    let owned = |found: fs::Metadata| found.uid() == user() && (found.is_symlink() || found.mode() & 0o022 == 0);
    ensure!(owned(root.symlink_metadata()?) && owned(root.metadata()?), "another user owns it or may write to it");
    let folder = root.join(env!("WARPSIM_LIBRARIES_HASH"));
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    for library in LIBRARIES {
        let path = folder.join(library.name);
        if !path.metadata().is_ok_and(|found| found.len() == library.bytes.len() as u64) {
            write_whole(&folder, &path, library.bytes).with_context(|| format!("cannot write {}", library.name))?;
        }
    }
    ensure!(allows_code(&folder), "its file system is mounted noexec");
    Ok(folder)
}

/// Other runs may be unpacking or loading the same file.
fn write_whole(folder: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    io::Write::write_all(&mut file, bytes)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

fn allows_code(folder: &Path) -> bool {
    let Ok(folder) = fs::File::open(folder) else { return false };
    // SAFETY: the struct is plain numbers, and the descriptor is open.
    unsafe {
        let mut found: libc::statvfs = std::mem::zeroed();
        libc::fstatvfs(std::os::fd::AsRawFd::as_raw_fd(&folder), &mut found) != 0 || found.f_flag & libc::ST_NOEXEC == 0
    }
}

impl Libraries {
    fn list(&self, roles: &[Role], then: Option<OsString>) -> OsString {
        let ours =
            LIBRARIES.iter().filter(|it| roles.contains(&it.role)).map(|it| self.0.join(it.name).into_os_string());
        ours.chain(then.filter(|more| !more.is_empty())).collect::<Vec<_>>().join(OsStr::new(":"))
    }

    /// A value for `LD_PRELOAD`.
    pub fn preload(&self) -> OsString {
        self.list(&[Role::Cuda, Role::StandIn], None)
    }

    /// The variables to set for a program. What the user has set already is kept.
    pub fn environment(&self, own_libs: bool) -> Vec<(OsString, OsString)> {
        let roles: &[Role] = if own_libs { &[Role::Cuda, Role::StandIn] } else { &[Role::Cuda] };
        let loader = [("LD_PRELOAD", roles), ("LD_AUDIT", &[Role::Auditor])];
        let loader = loader.map(|(name, roles)| (name, self.list(roles, env::var_os(name))));
        let clients = CLIENT_SETTINGS.iter().map(|&(name, value)| (name, value.into()));
        let clients = clients
            .chain([("TRITON_LIBCUDA_PATH", self.0.clone().into())])
            .filter(|(name, _)| env::var_os(name).is_none());
        loader.into_iter().chain(clients).map(|(name, value)| (name.into(), value)).collect()
    }
}
