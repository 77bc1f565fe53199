//! Instructions give the bits that an H100 gave.
