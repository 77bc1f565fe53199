//! Coverage and bug checks.
