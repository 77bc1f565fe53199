//! The CUDA libraries that the command carries.

use std::ffi::OsString;

pub struct Libraries(OsString);

pub fn unpack() -> anyhow::Result<Libraries> {
    anyhow::bail!("this build carries no CUDA libraries")
}

impl Libraries {
    pub fn preload(&self) -> OsString {
        self.0.clone()
    }

    pub fn environment(&self, _own_libs: bool) -> Vec<(OsString, OsString)> {
        vec![("LD_PRELOAD".into(), self.preload())]
    }
}
