//! The source files that PTX names.

use std::path::{Component, Path, PathBuf};

/// Parts of the paths of headers that come with a compiler.
const TOOLKIT_FOLDERS: [&str; 5] =
    ["/targets/x86_64-linux/include/", "/usr/local/cuda", "/usr/include/", "/lib/clang/", "/include/c++/"];

/// Whether a file belongs to the CUDA toolkit or the compiler, and not to the program.
pub(crate) fn is_toolkit(path: &str) -> bool {
    let has_runtime = |folder: &Path| folder.ends_with("include") && folder.join("cuda_runtime.h").exists();
    TOOLKIT_FOLDERS.iter().any(|folder| path.contains(folder)) || Path::new(path).ancestors().any(has_runtime)
}

/// An absolute path without `.` and `..`, so that one file has one name however it was included.
pub(super) fn normalise(path: &str) -> String {
    let mut clean = PathBuf::new();
    for component in std::path::absolute(path).unwrap_or_else(|_| path.into()).components() {
        match component {
            Component::ParentDir if !clean.is_symlink() => _ = clean.pop(),
            other => clean.push(other),
        }
    }
    clean.to_string_lossy().into_owned()
}

/// A path as seen from the working directory, if it lies below that.
pub(super) fn relative(path: &str) -> &str {
    let below = std::env::current_dir().ok().and_then(|here| Path::new(path).strip_prefix(here).ok());
    below.and_then(Path::to_str).filter(|rest| !rest.is_empty()).unwrap_or(path)
}

/// One line of a file, if that is at hand.
pub(super) fn line_text(path: &str, line: u32) -> Option<String> {
    let bytes = Path::new(path).is_file().then(|| std::fs::read(path).ok())??;
    let text = bytes.split(|&byte| byte == b'\n').nth(line.checked_sub(1)? as usize)?;
    Some(String::from_utf8_lossy(text).trim().replace(char::is_control, " "))
}
