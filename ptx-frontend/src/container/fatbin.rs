//! The fatbin: a header, then one entry of PTX or machine code for each architecture.

use std::borrow::Cow;
use std::io::Read;

use super::ContainerError::{Damaged, NoPtx, TooLarge};
use super::{Image, Result, cubin, number, text};
use crate::limits;

pub(super) const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();

const PTX: usize = 1;
const CUBIN: usize = 2;
const ZLIB: usize = 0x1000;
const LZ4: usize = 0x2000;
const ZSTD: usize = 0x8000;

/// The newest architecture whose instructions the simulator covers.
const NEWEST: u32 = 90;

struct Entry<'a> {
    kind: usize,
    target: u32,
    header: &'a [u8],
    payload: &'a [u8],
}

/// Cuts a record off the front of `bytes`, and returns its header and its payload.
fn cut<'a>(bytes: &mut &'a [u8], header_size: usize) -> Result<(&'a [u8], &'a [u8])> {
    let header = bytes.split_off(..header_size).ok_or(Damaged("a header is cut short"))?;
    Ok((header, bytes.split_off(..number::<8>(header, 8)?).ok_or(Damaged("an entry is cut short"))?))
}

/// The fatbins that stand one after another in a section of a program.
pub fn split(mut section: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        section = &section[section.iter().position(|&byte| byte != 0)?..];
        let whole = Some(section).filter(|bytes| bytes.starts_with(&MAGIC))?;
        cut(&mut section, number::<2>(whole, 6).ok()?).ok()?;
        Some(&whole[..whole.len() - section.len()])
    })
}

fn entries(mut fatbin: &[u8]) -> Result<Vec<Entry<'_>>> {
    let header_size = number::<2>(fatbin, 6)?;
    let (_, mut rest) = cut(&mut fatbin, header_size)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let header_size = number::<4>(rest, 4)?;
        let (header, payload) = cut(&mut rest, header_size)?;
        entries.push(Entry { kind: number::<2>(header, 0)?, target: number::<4>(header, 28)? as u32, header, payload });
    }
    Ok(entries)
}

/// PTX before machine code; then the newest architecture that is covered, or else the oldest.
fn best<'a, 'b>(entries: &'a [Entry<'b>]) -> Option<&'a Entry<'b>> {
    let usable = entries.iter().filter(|entry| matches!(entry.kind, PTX | CUBIN));
    usable.min_by_key(|entry| (entry.kind, entry.target > NEWEST, entry.target.abs_diff(NEWEST)))
}

pub(super) fn target(fatbin: &[u8]) -> Option<u32> {
    Some(best(&entries(fatbin).ok().filter(|_| fatbin.starts_with(&MAGIC))?)?.target)
}

pub(super) fn extract(fatbin: &[u8]) -> Result<Image> {
    let entries = entries(fatbin)?;
    let chosen = best(&entries).ok_or(NoPtx)?;
    if chosen.kind == CUBIN {
        return cubin::extract(&chosen.unpack()?);
    }
    // Register counts only refine the timing, so a cubin that cannot be read does not stop the program.
    let cubins = entries.iter().filter(|entry| entry.kind == CUBIN);
    let nearest = cubins.min_by_key(|entry| entry.target.abs_diff(chosen.target));
    let registers = nearest.and_then(|entry| cubin::registers(&entry.unpack().ok()?).ok()).unwrap_or_default();
    Ok(Image { units: vec![text(&chosen.unpack()?)], registers })
}

impl Entry<'_> {
    fn unpack(&self) -> Result<Cow<'_, [u8]>> {
        let flags = number::<8>(self.header, 40).unwrap_or(0);
        if flags & (ZLIB | LZ4 | ZSTD) == 0 {
            return Ok(Cow::Borrowed(self.payload));
        }
        let packed = self.payload.get(..number::<4>(self.header, 16)?).ok_or(Damaged("an entry is cut short"))?;
        let size = number::<8>(self.header, 56)?;
        if size > limits::IMAGE_BYTES {
            return Err(TooLarge);
        }
        let unpacked = if flags & ZSTD != 0 {
            unzstd(packed, size)
        } else if flags & LZ4 != 0 {
            // LZ4 cannot pack more than 255 to 1, so a false size is refused before it is allocated.
            (size / 256 <= packed.len()).then(|| lz4_flex::block::decompress(packed, size).ok()).flatten()
        } else {
            return Err(Damaged("its compression is neither LZ4 nor zstd; rebuild with -Xfatbin -compress=false"));
        };
        unpacked.map(Cow::Owned).ok_or(Damaged("an entry does not decompress"))
    }
}

fn unzstd(packed: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut unpacked = Vec::new();
    ruzstd::decoding::StreamingDecoder::new(packed).ok()?.take(size as u64).read_to_end(&mut unpacked).ok()?;
    Some(unpacked)
}
