//! The names and sonames of the libraries. The command's build script makes a small library for each soname, whose
//! exports pass their [`code`] on.

/// The stem of a library's file name, and its exports: those of all its versions together.
pub const LIBRARIES: [(&str, &str); 2] =
    [("libcublas", include_str!("../exports/cublas.txt")), ("libcurand", include_str!("../exports/curand.txt"))];

/// Each soname's ending and its version: 10000 times the major plus 100 times the minor. Unversioned imports bind to
/// the first.
const VERSIONS: [(&str, u32); 16] = [
    (".4", 40000),
    (".5.0", 50000),
    (".5.5", 50500),
    (".6.0", 60000),
    (".6.5", 60500),
    (".7.0", 70000),
    (".7.5", 70500),
    (".8.0", 80000),
    (".9.0", 90000),
    (".9.1", 90100),
    (".9.2", 90200),
    (".10.0", 100000),
    (".10", 100300),
    (".11", 111100),
    (".12", 120400),
    (".13", 130000),
];

/// The endings and versions that a library has. Without an ending, it is that of CUDA 12.
pub fn versions(stem: &str) -> Vec<(&'static str, u32)> {
    let (last, plain) = if stem == "libcurand" { (100300, 100300) } else { (u32::MAX, 120400) };
    VERSIONS.into_iter().filter(|&(_, version)| version <= last).chain([("", plain)]).collect()
}

pub fn names() -> impl Iterator<Item = &'static str> {
    LIBRARIES.iter().flat_map(|(_, exports)| exports.lines())
}

/// Identifies an export by its place in [`names`] and its library's version.
pub const fn code(index: usize, version: u32) -> u32 {
    version << 12 | index as u32
}

pub const fn decode(code: u32) -> (usize, u32) {
    (code as usize & 0xfff, code >> 12)
}
