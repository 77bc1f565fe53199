//! The cubin: an ELF file of machine code, from which only register counts and any embedded PTX are read.

use std::collections::BTreeMap;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolIndex};

use super::ContainerError::{Damaged, NoPtx, TooLarge};
use super::{Image, Result, number};
use crate::limits;

pub(super) const MAGIC: [u8; 4] = *b"\x7fELF";

/// The form of a `.nv.info` record that has a payload, whose size follows.
const SIZED: u8 = 4;
const REGISTER_COUNT: u8 = 0x2f;

fn open(cubin: &[u8]) -> Result<ElfFile64<'_, LittleEndian>> {
    ElfFile64::parse(cubin).map_err(|_| Damaged("a cubin is not a 64-bit ELF file"))
}

pub(super) fn extract(cubin: &[u8]) -> Result<Image> {
    let file = open(cubin)?;
    let (mut units, mut total) = (Vec::new(), 0);
    for section in
        file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".nv_debug_ptx_txt")))
    {
        let data = section.data().map_err(|_| Damaged("a section is cut short"))?;
        total += data.len();
        if total > cubin.len() {
            return Err(Damaged("sections overlap"));
        }
        // Each line ends in a NUL.
        units.push(String::from_utf8_lossy(data).replace('\0', "\n"));
    }
    if units.is_empty() {
        return Err(NoPtx);
    }
    Ok(Image { units, registers: registers(cubin).unwrap_or_default() })
}

pub(super) fn registers(cubin: &[u8]) -> Result<BTreeMap<String, u32>> {
    let file = open(cubin)?;
    let mut rest = file.section_by_name(".nv.info").and_then(|section| section.data().ok()).unwrap_or_default();
    let (mut counts, mut allowance) = (BTreeMap::new(), limits::expansion(cubin.len()));
    while let Some(&[form, attribute, low, high]) = rest.split_off(..4) {
        let size = if form == SIZED { u16::from_le_bytes([low, high]).into() } else { 0 };
        let payload = rest.split_off(..size).ok_or(Damaged("a kernel attribute is cut short"))?;
        if attribute == REGISTER_COUNT {
            let symbol = file.symbol_by_index(SymbolIndex(number::<4>(payload, 0)?));
            let name = symbol.and_then(|symbol| symbol.name()).map_err(|_| Damaged("a kernel has no name"))?;
            allowance = allowance.checked_sub(name.len()).ok_or(TooLarge)?;
            counts.insert(name.to_owned(), number::<4>(payload, 4)? as u32);
        }
    }
    Ok(counts)
}
