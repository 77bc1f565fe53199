//! Texture and surface objects, and the references that came before them.

use super::{Api, Channels, Error, Handle, Result};
use crate::exec::image::{AddressMode, ChannelKind, Filter, Image, Level, Sampler, Shape};

pub(super) const ALIGNMENT: u64 = 512;
pub(super) const PITCH_ALIGNMENT: u64 = 32;
pub(super) const MAX_LINEAR_TEXELS: u64 = 1 << 28;

/// The memory behind a texture.
#[derive(Clone, Copy)]
pub enum Resource {
    Array(Handle),
    Mipmapped(Handle),
    Linear { address: u64, channels: Channels, bytes: u64 },
    Pitched { address: u64, channels: Channels, width: u64, height: u64, pitch: u64 },
}

/// How a texture is read, with CUDA's numbers for the modes.
#[derive(Clone, Copy, Default)]
pub struct Sampling {
    pub address: [u32; 3],
    pub filter: u32,
    pub normalized_read: bool,
    pub normalized_coordinates: bool,
    pub srgb: bool,
    pub border: [f32; 4],
    pub max_anisotropy: u32,
    pub mip_filter: u32,
    pub mip_bias: f32,
    pub mip_clamp: [f32; 2],
}

/// A part of an array, with the layout of `cudaResourceViewDesc`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct View {
    pub format: u32,
    pub extent: [u64; 3],
    pub levels: [u32; 2],
    pub layers: [u32; 2],
}

/// A texture, or without `sampling` a surface.
#[derive(Clone, Copy)]
pub struct Texture {
    pub resource: Resource,
    pub sampling: Option<Sampling>,
    pub view: Option<View>,
}

/// A reference as the driver API knows it, which is set up one property at a time.
#[derive(Clone)]
pub struct Reference {
    pub(super) library: Handle,
    name: String,
    pub resource: Option<Resource>,
    pub sampling: Sampling,
    pub channels: Channels,
}

impl Sampling {
    fn sampler(&self) -> Result<Sampler> {
        let modes = [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border];
        let mode = |number: u32| modes.get(number as usize).copied().ok_or(Error::InvalidValue);
        let filter =
            |number: u32| [Filter::Point, Filter::Linear].get(number as usize).copied().ok_or(Error::InvalidValue);
        Ok(Sampler {
            address: [mode(self.address[0])?, mode(self.address[1])?, mode(self.address[2])?],
            filter: filter(self.filter)?,
            normalized_coordinates: self.normalized_coordinates,
            normalized_read: self.normalized_read,
            srgb: self.srgb,
            border: self.border,
            mip_filter: filter(self.mip_filter)?,
            mip_bias: self.mip_bias,
            mip_min: self.mip_clamp[0],
            mip_max: self.mip_clamp[1],
        })
    }
}

impl View {
    fn apply(&self, image: &mut Image) -> Result {
        // Formats 1 to 24 are eight element types, each with 1, 2 and 4 channels.
        let types = [(1, 8), (0, 8), (1, 16), (0, 16), (1, 32), (0, 32), (2, 16), (2, 32)];
        if let Some(index) = self.format.checked_sub(1) {
            let &(kind, bits) = types.get(index as usize / 3).ok_or(Error::NotSupported)?;
            let bits = std::array::from_fn(|channel| if channel < 1 << (index % 3) { bits } else { 0 });
            let format = Channels { bits, kind }.format()?;
            Error::InvalidValue.unless(format.bytes() == image.format.bytes())?;
            image.format = format;
        }
        let levels = image.levels.get(self.levels[0] as usize..=self.levels[1] as usize).filter(|it| !it.is_empty());
        image.levels = levels.ok_or(Error::InvalidValue)?.to_vec();
        if let (Shape::LayeredRows | Shape::LayeredPlanes, [first, last]) = (image.shape, self.layers) {
            Error::InvalidValue.unless(first <= last && last < image.levels[0].extent[2])?;
            for level in &mut image.levels {
                level.address += u64::from(first) * level.slice_pitch;
                level.extent[2] = last - first + 1;
            }
        }
        Ok(())
    }
}

impl Api<'_> {
    fn image(&mut self, texture: &Texture) -> Result<Image> {
        let sampler = texture.sampling.unwrap_or_default().sampler()?;
        let linear = |shape, address: u64, channels: Channels, [width, height]: [u64; 2], row_pitch: u64| {
            let known = self.runtime.memory.allocation(address).is_some();
            let small = width <= MAX_LINEAR_TEXELS && height <= MAX_LINEAR_TEXELS && row_pitch <= u32::MAX.into();
            Error::InvalidValue
                .unless(known && small && address.is_multiple_of(ALIGNMENT) && texture.sampling.is_some())?;
            let level = Level { address, extent: [width as u32, height as u32, 1], row_pitch, slice_pitch: 0 };
            Ok(Image { format: channels.format()?, shape, levels: vec![level], sampler })
        };
        let mut image = match texture.resource {
            Resource::Array(array) | Resource::Mipmapped(array) => {
                let array = self.state.arrays.get(array)?;
                Image { format: array.format, shape: array.shape, levels: array.levels.clone(), sampler }
            }
            Resource::Linear { address, channels, bytes } => {
                linear(Shape::Buffer, address, channels, [bytes / channels.bytes()?, 1], 0)?
            }
            Resource::Pitched { address, channels, width, height, pitch } => {
                let row = width.saturating_mul(channels.bytes()?);
                Error::InvalidValue
                    .unless(pitch.is_multiple_of(PITCH_ALIGNMENT) && (1..=pitch).contains(&row) && height > 0)?;
                linear(Shape::Plane, address, channels, [width, height], pitch)?
            }
        };
        texture.view.map_or(Ok(()), |view| view.apply(&mut image))?;
        let is_float = image.format.kind == ChannelKind::Float;
        let scalable = !is_float && image.format.bits < 32;
        // The driver API reads as floats by default, and ignores that where it cannot apply.
        Error::InvalidNormalization.unless(!sampler.normalized_read || scalable || self.dialect.driver)?;
        image.sampler.normalized_read &= scalable;
        let gives_floats = is_float || image.sampler.normalized_read;
        Error::InvalidFilter.unless(sampler.filter == Filter::Point || gives_floats)?;
        Ok(image)
    }

    pub fn create_texture(&mut self, texture: Texture) -> Result<u64> {
        self.context()?;
        let image = self.image(&texture)?;
        let context = self.context_mut()?;
        let object = context.env.images.insert(image);
        context.textures.insert(object, texture);
        Ok(object)
    }

    pub fn texture(&mut self, object: u64) -> Result<Texture> {
        self.context_mut()?.textures.get(&object).copied().ok_or(Error::InvalidValue)
    }

    pub fn destroy_texture(&mut self, object: u64) -> Result {
        let context = self.context()?;
        // Hardware accepts an object that does not exist.
        if self.context_mut()?.textures.remove(&object).is_none() {
            return Ok(());
        }
        // Programs destroy a texture right after the launch that uses it, and hardware lets them.
        self.drain(context);
        self.state.contexts.get(context).map(|context| _ = context.env.images.remove(object))
    }

    /// Binds the reference whose variable is at `variable`, or unbinds it. Queued kernels keep the old binding.
    ///
    /// Linear memory may start anywhere: the texture then starts earlier, by the bytes that are returned.
    pub fn bind(&mut self, variable: u64, mut texture: Option<Texture>) -> Result<u64> {
        let handle = self.context()?;
        let mut offset = 0;
        match texture.as_mut().map(|texture| &mut texture.resource) {
            Some(Resource::Linear { address, bytes, channels }) => {
                // The default size is the largest number, and means "all that there is".
                let room = self.runtime.memory.allocation(*address).ok_or(Error::InvalidValue)?.end() - *address;
                offset = *address % ALIGNMENT;
                *bytes = ((*bytes).min(room) + offset).min(MAX_LINEAR_TEXELS * channels.bytes()?);
                *address -= offset;
            }
            Some(Resource::Pitched { address, .. }) => {
                offset = *address % ALIGNMENT;
                *address -= offset;
            }
            _ => {}
        }
        let image = texture.map(|texture| self.image(&texture)).transpose()?;
        self.drain(handle);
        let context = self.state.contexts.get_mut(handle)?;
        if let Some((old, _)) = context.bindings.remove(&variable) {
            context.env.images.remove(old);
        }
        let object = image.map(|image| context.env.images.insert(image));
        context.bindings.extend(object.map(|object| (variable, (object, offset))));
        self.store(variable, 8, |bytes| bytes.copy_from_slice(&object.unwrap_or(0).to_le_bytes()));
        Ok(offset)
    }

    /// What `bind` returned for a reference that is bound.
    pub fn binding_offset(&mut self, variable: u64) -> Result<u64> {
        self.context_mut()?.bindings.get(&variable).map(|&(_, offset)| offset).ok_or(Error::InvalidTextureBinding)
    }

    /// The one handle of a module's texture or surface reference.
    pub fn find_reference(&mut self, library: Handle, name: &str) -> Result<Handle> {
        self.variable(library, name)?;
        if let Some(&known) = self.state.references.select(|it| it.library == library && it.name == name).first() {
            return Ok(known);
        }
        let (handle, channels) = (self.new_handle(), Channels { bits: [32, 0, 0, 0], kind: 2 });
        let sampling = Sampling { normalized_read: true, ..Sampling::default() };
        Ok(self
            .state
            .references
            .insert(handle, Reference { library, name: name.into(), resource: None, sampling, channels }))
    }

    pub fn reference(&self, handle: Handle) -> Result<&Reference> {
        self.state.references.get(handle)
    }

    /// Changes a reference, and binds it anew if it has memory.
    pub fn edit_reference(&mut self, handle: Handle, edit: impl FnOnce(&mut Reference)) -> Result<u64> {
        let reference = self.state.references.get_mut(handle)?;
        edit(reference);
        if let Some(Resource::Linear { channels, .. }) = &mut reference.resource {
            *channels = reference.channels;
        }
        let Reference { library, name, resource, sampling, .. } = reference.clone();
        let (variable, _) = self.variable(library, &name)?;
        match self.bind(variable, resource.map(|resource| Texture { resource, sampling: Some(sampling), view: None })) {
            // A later call may yet make the filter and the format agree.
            Err(Error::InvalidFilter) => self.bind(variable, None),
            outcome => outcome,
        }
    }
}
