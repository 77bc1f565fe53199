//! The sizes past which input is refused. Below them, time and memory grow in proportion to the input.

/// The bytes of one PTX text or cubin, after decompression.
pub const IMAGE_BYTES: usize = 512 << 20;

/// The depth of nested blocks, expressions and initialisers, and the number of an array's dimensions.
pub const NESTING: usize = 128;

/// The bytes of one variable.
pub const VARIABLE_BYTES: u64 = 1 << 40;

/// The bytes that a text's shorthands may stand for: padded initialisers, `name<N>` variables and branch tables.
pub const fn expansion(text_bytes: usize) -> usize {
    (1 << 20) + 16 * text_bytes
}
