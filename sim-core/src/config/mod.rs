//! GPU models: their keys, their files and their rules.
