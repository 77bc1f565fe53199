//! Textures and surfaces.

mod descriptor;

pub(crate) use descriptor::{AddressMode, ChannelKind, Filter, Format, Image, Images, Level, Sampler, Shape};
