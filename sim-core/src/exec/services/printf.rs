//! Device `printf`. As with a GPU, the host's C library formats each conversion.

use std::ffi::{CString, c_char, c_int};

use crate::exec::{Context, Trap};

/// A GPU formats this many arguments, and prints any further conversion as it was written.
const MOST_ARGUMENTS: u64 = 32;

/// The most bytes that one string or one conversion gives.
const LONGEST: usize = 1 << 20;

/// The C string at a generic address, or its first `limit` bytes.
pub(super) fn read_string(cx: &mut Context, lane: usize, address: u64, limit: usize) -> Result<Vec<u8>, Trap> {
    let (mut text, mut byte) = (Vec::new(), [0]);
    while text.len() < limit.min(LONGEST) {
        cx.read(None, lane, address.wrapping_add(text.len() as u64), &mut byte)?;
        if byte == [0] {
            break;
        }
        text.extend(byte);
    }
    Ok(text)
}

/// The packed arguments of a call, each at its natural alignment.
struct Arguments {
    next: u64,
    taken: u64,
}

impl Arguments {
    fn take(&mut self, cx: &mut Context, lane: usize, bytes: u64) -> Result<u64, Trap> {
        let (address, mut word) = (self.next.wrapping_add(bytes - 1) & !(bytes - 1), [0; 8]);
        cx.read(None, lane, address, &mut word[..bytes as usize])?;
        (self.next, self.taken) = (address + bytes, self.taken + 1);
        Ok(u64::from_le_bytes(word))
    }
}

/// One conversion, such as `%-8.3lld`.
struct Conversion<'a> {
    flags: &'a [u8],
    width: &'a [u8],
    precision: Option<&'a [u8]>,
    size: &'a [u8],
    letter: u8,
}

impl<'a> Conversion<'a> {
    /// Reads what follows a percent sign, and gives the rest of the format too.
    fn parse(mut text: &'a [u8]) -> Option<(Conversion<'a>, &'a [u8])> {
        fn span<'a>(text: &mut &'a [u8], set: &[u8]) -> &'a [u8] {
            let taken;
            (taken, *text) = text.split_at(text.iter().take_while(|byte| set.contains(byte)).count());
            taken
        }
        let (flags, width) = (span(&mut text, b"-+ #0"), span(&mut text, b"0123456789*"));
        let precision = (!span(&mut text, b".").is_empty()).then(|| span(&mut text, b"0123456789*"));
        let size = span(&mut text, b"hlzjt");
        let (&letter, rest) = text.split_first().filter(|(letter, _)| b"diouxXcpseEfFgGaA".contains(letter))?;
        Some((Conversion { flags, width, precision, size, letter }, rest))
    }

    fn format(&self, cx: &mut Context, lane: usize, arguments: &mut Arguments) -> Result<Vec<u8>, Trap> {
        let mut number = |digits: &[u8]| -> Result<c_int, Trap> {
            let written =
                digits.iter().fold(0i32, |sum, digit| sum.saturating_mul(10).saturating_add((digit & 15).into()));
            let value = if digits == b"*" { arguments.take(cx, lane, 4)? as i32 } else { written };
            Ok(value.clamp(-(LONGEST as i32), LONGEST as i32))
        };
        let (width, precision) = (number(self.width)?, self.precision.map_or(Ok(-1), &mut number)?);
        let is_integer = b"diouxX".contains(&self.letter);
        let is_int = self.letter == b'c' || is_integer && matches!(self.size, b"" | b"h" | b"hh");
        let value = arguments.take(cx, lane, if is_int { 4 } else { 8 })?;
        let size = if !is_integer {
            &[]
        } else if is_int {
            self.size
        } else {
            b"ll"
        };
        let pattern = [b"%", self.flags, b"*.*", size, &[self.letter, 0]].concat();
        let text = match self.letter {
            b's' if value != 0 => CString::new(read_string(cx, lane, value, precision as usize)?).unwrap_or_default(),
            _ => c"(null)".to_owned(),
        };
        let print = |buffer: &mut [u8]| {
            let (out, room, pattern) =
                (buffer.as_mut_ptr().cast::<c_char>(), buffer.len(), pattern.as_ptr().cast::<c_char>());
            // SAFETY: the pattern is one conversion that ends in a NUL, and each arm passes the types that it names.
            unsafe {
                match self.letter {
                    b's' => libc::snprintf(out, room, pattern, width, precision, text.as_ptr()),
                    _ if is_int => libc::snprintf(out, room, pattern, width, precision, value as c_int),
                    letter if is_integer || letter == b'p' => {
                        libc::snprintf(out, room, pattern, width, precision, value)
                    }
                    _ => libc::snprintf(out, room, pattern, width, precision, f64::from_bits(value)),
                }
            }
        };
        let mut buffer = vec![0; print(&mut []).max(0) as usize + 1];
        print(&mut buffer);
        buffer.pop();
        Ok(buffer)
    }
}

/// Returns the number of arguments that the format used, or -1 if there is no format.
pub(super) fn vprintf(cx: &mut Context, lane: usize, format: u64, packed: u64) -> Result<u64, Trap> {
    if format == 0 {
        return Ok(u64::MAX);
    }
    let format = read_string(cx, lane, format, LONGEST)?;
    let (mut rest, mut text, mut arguments) = (&format[..], Vec::new(), Arguments { next: packed, taken: 0 });
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        let converts = byte == b'%' && packed != 0 && arguments.taken < MOST_ARGUMENTS;
        if let Some((conversion, after)) = converts.then(|| Conversion::parse(rest)).flatten() {
            text.extend(conversion.format(cx, lane, &mut arguments)?);
            rest = after;
        } else {
            text.push(byte);
            rest = rest.strip_prefix(b"%").filter(|_| byte == b'%').unwrap_or(rest);
        }
    }
    cx.device().services.printed.push(&text);
    Ok(arguments.taken)
}
