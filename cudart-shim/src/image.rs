//! The forms in which programs hand over device code, each taken apart into fatbins, cubins and PTX texts.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use ptx_frontend::container;
use sim_core::runtime::cuda::{Error, Result};

use crate::ffi::Ptr;
use crate::loader::{Header, LITTLE};

const WRAPPER_MAGIC: u32 = 0x4662_43b1;
/// The wrapper of separately compiled code, which also lists the fatbin of each object.
const LINKED_WRAPPER: u32 = 2;
/// Up to CUDA 4.0, a struct of pointers to PTX text and cubins.
const OLD_MAGIC: u32 = 0x1ee5_5a01;
/// What the linker here makes: this, the whole length, then each input behind its length. Lengths have 8 bytes.
const BUNDLE_MAGIC: u32 = u32::from_le_bytes(*b"\x7fWSL");

#[derive(Clone, Copy)]
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    fatbin: Ptr<u8>,
    objects: Ptr<Ptr<u8>>,
}

/// A fatbin, a cubin or a text, of which only the start is known.
fn sized(image: Ptr<u8>) -> Result<&'static [u8]> {
    image.bytes(container::length(|index| image.at(index).get().unwrap_or(0)))
}

/// The containers that a pointer to code stands for. They live as long as the program keeps them.
pub fn at(code: Ptr<u8>) -> Result<Vec<&'static [u8]>> {
    // A short text may end before four bytes do.
    let starts_with =
        |magic: u32| magic.to_le_bytes().into_iter().enumerate().all(|(at, byte)| code.at(at).get() == Ok(byte));
    if starts_with(WRAPPER_MAGIC) {
        let wrapper = code.cast::<Wrapper>().get()?;
        if wrapper.version != LINKED_WRAPPER || wrapper.objects.is_null() {
            return Ok(vec![sized(wrapper.fatbin)?]);
        }
        return (0..)
            .map_while(|index| wrapper.objects.at(index).get().ok().filter(|it| !it.is_null()))
            .map(sized)
            .collect();
    }
    if starts_with(OLD_MAGIC) {
        // The seventh word points to pairs of a profile's name and its PTX.
        let pairs = code.cast::<Ptr<[Ptr<u8>; 2]>>().at(6).get()?;
        let texts =
            (0..).map_while(|index| pairs.at(index).get().ok().and_then(|[name, ptx]| Some((name.text().ok()?, ptx))));
        return texts.max_by_key(|&(profile, _)| profile).map(|(_, ptx)| sized(ptx)).into_iter().collect();
    }
    if starts_with(BUNDLE_MAGIC) {
        return unbundle(code.bytes(code.at(4).cast::<u64>().get()? as usize)?).ok_or(Error::InvalidImage);
    }
    Ok(vec![sized(code)?])
}

pub fn read(path: Ptr<u8>) -> Result<Vec<u8>> {
    std::fs::read(OsStr::from_bytes(path.text()?.to_bytes())).map_err(|_| Error::FileNotFound)
}

/// The containers in the bytes of a file.
pub fn split(bytes: &[u8]) -> Vec<Vec<u8>> {
    unbundle(bytes).unwrap_or(vec![bytes]).into_iter().map(<[u8]>::to_vec).collect()
}

pub fn bundle(inputs: &[Vec<u8>]) -> Vec<u8> {
    let body: Vec<u8> = inputs
        .iter()
        .flat_map(|input| (input.len() as u64).to_le_bytes().into_iter().chain(input.iter().copied()))
        .collect();
    [&BUNDLE_MAGIC.to_le_bytes()[..], &(12 + body.len() as u64).to_le_bytes(), &body].concat()
}

fn unbundle(bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let (mut rest, mut inputs) = (bytes.strip_prefix(&BUNDLE_MAGIC.to_le_bytes())?.get(8..)?, Vec::new());
    while let Some((length, after)) = rest.split_first_chunk() {
        let (input, next) = after.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        inputs.push(input);
        rest = next;
    }
    Some(inputs)
}

/// The relocatable fatbins of an object file, or of an archive of them.
pub fn in_objects(bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
    let objects = match ArchiveFile::parse(bytes) {
        Ok(archive) => archive.members().map(|member| member.ok()?.data(bytes).ok()).collect::<Option<_>>()?,
        Err(_) => vec![bytes],
    };
    let mut fatbins = Vec::new();
    for object in objects {
        let sections = Header::parse(object).ok()?.sections(LITTLE, object).ok()?;
        if let Some((_, section)) = sections.section_by_name(LITTLE, b"__nv_relfatbin") {
            fatbins.extend(container::split_fatbins(section.data(LITTLE, object).ok()?).map(<[u8]>::to_vec));
        }
    }
    Some(fatbins)
}
