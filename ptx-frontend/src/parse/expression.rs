//! Literals and constant expressions, evaluated in 64 bits by the rules of the PTX ISA's "Constant Expressions".

use std::cmp::Ordering;

use super::lexer::Kind;
use super::{Parser, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Constant {
    Signed(i64),
    Unsigned(u64),
    /// The bits of a `0f` literal, which must stay exact.
    Single(u32),
    Double(f64),
}

use Constant::{Double, Signed, Single, Unsigned};

/// Binary operators and their precedence. A longer spelling stands before its prefix.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1), ("&&", 2), ("==", 6), ("!=", 6), ("<=", 7), (">=", 7), ("<<", 8), (">>", 8), ("|", 3),
    ("^", 4), ("&", 5), ("<", 7), (">", 7), ("+", 9), ("-", 9), ("*", 10), ("/", 10), ("%", 10),
];

impl Constant {
    pub fn integer(self) -> Option<u64> {
        match self {
            Signed(value) => Some(value as u64),
            Unsigned(value) => Some(value),
            Single(_) | Double(_) => None,
        }
    }

    pub fn real(self) -> f64 {
        match self {
            Signed(value) => value as f64,
            Unsigned(value) => value as f64,
            Single(bits) => f32::from_bits(bits).into(),
            Double(value) => value,
        }
    }
}

fn literal(text: &str) -> Option<Constant> {
    let integer = |digits: &str, radix| {
        let bare = digits.strip_suffix(['U', 'u']);
        let value = u64::from_str_radix(bare.unwrap_or(digits), radix).ok()?;
        Some(i64::try_from(value).ok().filter(|_| bare.is_none()).map_or(Unsigned(value), Signed))
    };
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => integer(&text[2..], 16),
        [b'0', b'b' | b'B', ..] => integer(&text[2..], 2),
        [b'0', b'f' | b'F', digits @ ..] if digits.len() == 8 => u32::from_str_radix(&text[2..], 16).ok().map(Single),
        [b'0', b'd' | b'D', digits @ ..] if digits.len() == 16 => {
            u64::from_str_radix(&text[2..], 16).ok().map(|bits| Double(f64::from_bits(bits)))
        }
        bytes if bytes.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => text.parse().ok().map(Double),
        [b'0', ..] => integer(text, 8),
        _ => integer(text, 10),
    }
}

fn compare(operator: &str, order: Option<Ordering>) -> Option<Constant> {
    let holds = match operator {
        "==" => order == Some(Ordering::Equal),
        "!=" => order != Some(Ordering::Equal),
        "<" => order.is_some_and(Ordering::is_lt),
        "<=" => order.is_some_and(Ordering::is_le),
        ">" => order.is_some_and(Ordering::is_gt),
        ">=" => order.is_some_and(Ordering::is_ge),
        _ => return None,
    };
    Some(Signed(holds.into()))
}

/// `None` for a division by zero, or an integer operator on a floating-point value.
fn apply(operator: &str, left: Constant, right: Constant) -> Option<Constant> {
    let (Some(a), Some(b)) = (left.integer(), right.integer()) else {
        let (a, b) = (left.real(), right.real());
        return match operator {
            "+" => Some(Double(a + b)),
            "-" => Some(Double(a - b)),
            "*" => Some(Double(a * b)),
            "/" => Some(Double(a / b)),
            _ => compare(operator, a.partial_cmp(&b)),
        };
    };
    let signed = matches!((left, right), (Signed(_), Signed(_)));
    let usual = |bits: u64| if signed { Signed(bits as i64) } else { Unsigned(bits) };
    let shift = b as u32;
    Some(match (operator, left) {
        ("/" | "%", _) if b == 0 => return None,
        ("+", _) => usual(a.wrapping_add(b)),
        ("-", _) => usual(a.wrapping_sub(b)),
        ("*", _) => usual(a.wrapping_mul(b)),
        ("/", _) if signed => Signed((a as i64).wrapping_div(b as i64)),
        ("/", _) => Unsigned(a / b),
        ("%", _) => Signed((a % b) as i64),
        ("&", _) => usual(a & b),
        ("|", _) => usual(a | b),
        ("^", _) => usual(a ^ b),
        ("<<", Signed(a)) => Signed(a.unbounded_shl(shift)),
        (">>", Signed(a)) => Signed(a.unbounded_shr(shift)),
        ("<<", _) => Unsigned(a.unbounded_shl(shift)),
        (">>", _) => Unsigned(a.unbounded_shr(shift)),
        ("&&", _) => Signed((a != 0 && b != 0).into()),
        ("||", _) => Signed((a != 0 || b != 0).into()),
        _ => return compare(operator, Some(if signed { (a as i64).cmp(&(b as i64)) } else { a.cmp(&b) })),
    })
}

impl Parser<'_> {
    pub(super) fn constant(&mut self) -> Result<Constant> {
        let condition = self.binary(0)?;
        if !self.eat(b'?') {
            return Ok(condition);
        }
        let chosen = self.nested(Self::constant)?;
        self.expect(b':')?;
        let otherwise = self.nested(Self::constant)?;
        Ok(if condition.real() != 0.0 { chosen } else { otherwise })
    }

    pub(super) fn integer(&mut self) -> Result<i64> {
        let start = self.token.start;
        let value = self.constant()?.integer();
        value.map(|bits| bits as i64).ok_or_else(|| self.error_at(start, "expected an integer"))
    }

    /// The `+ 8` or `- 8` after a name, or 0 if there is none.
    pub(super) fn offset(&mut self) -> Result<i64> {
        if self.eat(b'+') || self.at(b'-') { self.integer() } else { Ok(0) }
    }

    /// A plain number that fits 32 bits, as directives take.
    pub(super) fn count(&mut self) -> Result<u32> {
        let value = (self.token.kind == Kind::Number).then(|| literal(self.spelling())?.integer()).flatten();
        let count = value.and_then(|value| value.try_into().ok()).ok_or_else(|| self.unexpected("a 32-bit count"))?;
        self.advance();
        Ok(count)
    }

    fn binary(&mut self, above: u8) -> Result<Constant> {
        let mut left = self.unary()?;
        while matches!(self.token.kind, Kind::Mark(mark) if !matches!(mark, b',' | b';' | b']')) {
            let start = self.token.start;
            let next = OPERATORS.iter().find(|(spelling, _)| self.text[start..].starts_with(spelling));
            let Some(&(operator, precedence)) = next.filter(|&&(_, precedence)| precedence > above) else { break };
            self.seek(start + operator.len());
            let right = self.nested(|parser| parser.binary(precedence))?;
            left = apply(operator, left, right)
                .ok_or_else(|| self.error_at(start, format!("`{operator}` is not defined for these values")))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Constant> {
        let start = self.token.start;
        let operator = match self.token.kind {
            Kind::Number => {
                let value = literal(self.spelling()).ok_or_else(|| self.unexpected("a 64-bit number"))?;
                self.advance();
                return Ok(value);
            }
            Kind::Word if self.spelling() == "WARP_SZ" => return self.name().map(|_| Signed(32)),
            Kind::Mark(b'(') if self.following() == Kind::Directive => {
                self.advance();
                let cast = self.advance();
                self.expect(b')')?;
                cast
            }
            Kind::Mark(b'(') => {
                self.advance();
                let value = self.nested(Self::constant)?;
                return self.expect(b')').map(|()| value);
            }
            Kind::Mark(b'+' | b'-' | b'!' | b'~') => self.advance(),
            _ => return Err(self.unexpected("a value")),
        };
        let value = self.nested(Self::unary)?;
        Ok(match (operator, value, value.integer()) {
            ("+", ..) => value,
            ("-", Signed(value), _) => Signed(value.wrapping_neg()),
            ("-", Unsigned(value), _) => Unsigned(value.wrapping_neg()),
            ("-", Single(bits), _) => Single(bits ^ 1 << 31),
            ("-", Double(value), _) => Double(-value),
            ("!", _, Some(bits)) => Signed((bits == 0).into()),
            ("~", _, Some(bits)) => Unsigned(!bits),
            (".s64", _, Some(bits)) => Signed(bits as i64),
            (".u64", _, Some(bits)) => Unsigned(bits),
            _ => return Err(self.error_at(start, format!("`{operator}` is not defined for this value"))),
        })
    }
}
