//! The `warpsim` command.
