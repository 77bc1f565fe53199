//! The copies and memsets that device code queues.

use super::super::{Copy, Direction, Error, Fill, Handle, Operation, Result, Side};
use super::{Call, DeviceFunction, MOST_WORDS};

/// The words of `cudaMemcpy3DParms`, up to its kind.
const BOX_WORDS: usize = 19;

impl Call<'_, '_, '_> {
    pub(super) fn transfer(&mut self, function: DeviceFunction, words: [u64; MOST_WORDS]) -> Result {
        let copy = |to, from, extent| Operation::Copy(Copy { from, to, extent, direction: Direction::DeviceToDevice });
        let fill = |address, pitch, rows, value: u64, extent| {
            Operation::Fill(Fill { address, pitch, rows, extent, value: value as u32, element: 1 })
        };
        let (operation, stream) = match (function, words) {
            (DeviceFunction::Copy, [to, from, bytes, _, stream, ..]) => {
                (Operation::Copy(Copy::bytes(to, from, bytes, Direction::DeviceToDevice)), stream)
            }
            (DeviceFunction::Copy2D, [to, to_pitch, from, from_pitch, width, height, _, stream, ..]) => {
                let (to, from) = (Side::rows(to, to_pitch, height), Side::rows(from, from_pitch, height));
                (copy(to, from, [width, height, 1]), stream)
            }
            (DeviceFunction::Copy3D, [parameters, stream, ..]) => {
                let mut fields = [[0; 8]; BOX_WORDS];
                self.read(parameters, fields.as_flattened_mut())?;
                let fields = fields.map(u64::from_le_bytes);
                (copy(side(&fields[8..])?, side(&fields)?, [fields[16], fields[17], fields[18]]), stream)
            }
            (DeviceFunction::Fill, [to, value, bytes, stream, ..]) => {
                (fill(to, bytes, 1, value, [bytes, 1, 1]), stream)
            }
            (DeviceFunction::Fill2D, [to, pitch, value, width, height, stream, ..]) => {
                (fill(to, pitch, height, value, [width, height, 1]), stream)
            }
            (_, [to, pitch, _, rows, value, width, height, depth, stream, _]) => {
                (fill(to, pitch, rows, value, [width, height, depth]), stream)
            }
        };
        let work = self.api.prepare(Handle::NULL, self.context, operation)?;
        self.queue(stream, work, None)
    }
}

/// One end of a box: an array, which kernels cannot copy, a position and a pitched pointer.
fn side(fields: &[u64]) -> Result<Side> {
    let [0, x, y, z, address, pitch, _, rows, ..] = *fields else { return Err(Error::InvalidValue) };
    Ok(Side { origin: [x, y, z], ..Side::rows(address, pitch, rows) })
}
