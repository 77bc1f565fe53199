//! Quantities that are written with a unit, such as `16KiB` or `700MHz`, and compute capabilities.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Units with their sizes, smallest first.
type Units = &'static [(&'static str, u64)];

fn parse(text: &str, units: Units) -> Result<u64, String> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let refusal = || {
        let names: Vec<_> = units.iter().map(|(name, _)| *name).collect();
        format!("`{text}` is not a number followed by one of {}", names.join(", "))
    };
    let number: f64 = number.trim().parse().map_err(|_| refusal())?;
    // A bare number counts bytes. A bare `700` for a clock or a time would be anyone's guess.
    let bare = unit.is_empty() && (units[0].0 == "B" || number == 0.0);
    let (_, size) = units.iter().find(|(name, _)| bare || name.eq_ignore_ascii_case(unit)).ok_or_else(refusal)?;
    let value = (number * *size as f64).round();
    if !(0.0..=2f64.powi(53)).contains(&value) {
        return Err(format!("`{text}` is negative or too large"));
    }
    Ok(value as u64)
}

fn show(value: u64, units: Units, out: &mut fmt::Formatter) -> fmt::Result {
    let fits = |(_, size): &&(&str, u64)| value >= *size && value.is_multiple_of(*size);
    let (name, size) = units.iter().rev().find(fits).unwrap_or(&units[0]);
    write!(out, "{}{name}", value / size)
}

/// Reads and writes a type as the text of its `FromStr` and `Display`. A bare number is read as its digits.
macro_rules! as_text {
    ($name:ident, $format:literal) => {
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match serde_json::Value::deserialize(deserializer)? {
                    serde_json::Value::String(text) => text.parse(),
                    other => other.to_string().parse(),
                }
                .map_err(de::Error::custom)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": ["string", "number"], "format": $format })
            }
        }
    };
}

macro_rules! quantity {
    ($doc:literal, $name:ident, $format:literal, $units:expr) => {
        #[doc = $doc]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub u64);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                parse(text, $units).map($name)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                show(self.0, $units, out)
            }
        }

        as_text!($name, $format);
    };
}

const K: u64 = 1000;
quantity!(
    "A size.",
    Bytes,
    "size",
    &[("B", 1), ("KiB", 1 << 10), ("MiB", 1 << 20), ("GiB", 1 << 30), ("TiB", 1 << 40)]
);
quantity!("A frequency.", Hertz, "frequency", &[("Hz", 1), ("kHz", K), ("MHz", K * K), ("GHz", K * K * K)]);
quantity!("A time.", Nanoseconds, "time", &[("ns", 1), ("us", K), ("ms", K * K)]);
quantity!("A data rate.", BytesPerSecond, "rate", &[("B/s", 1), ("MB/s", K * K), ("GB/s", K * K * K)]);

impl Hertz {
    /// The cycles of this clock that `time` takes, rounded up.
    pub fn cycles(self, time: Nanoseconds) -> u64 {
        (u128::from(self.0) * u128::from(time.0)).div_ceil(1_000_000_000) as u64
    }

    /// The time that `cycles` of this clock take.
    pub fn seconds(self, cycles: u64) -> f64 {
        cycles as f64 / self.0 as f64
    }
}

/// A compute capability, such as 7.5.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Capability {
    pub major: u32,
    pub minor: u32,
}

impl FromStr for Capability {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (major, minor) = text.trim().split_once('.').unwrap_or((text.trim(), "0"));
        match (major.parse(), minor.parse()) {
            (Ok(major @ 1..=19), Ok(minor @ 0..=9)) => Ok(Capability { major, minor }),
            _ => Err(format!("`{text}` is not a compute capability such as 7.5")),
        }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.major, self.minor)
    }
}

as_text!(Capability, "capability");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_read_in_any_unit_and_print_in_the_largest_exact_one() {
        assert_eq!(" 1.5 gib".parse::<Bytes>().unwrap().to_string(), "1536MiB");
        assert_eq!("4096".parse(), Ok(Bytes(4096)));
        assert_eq!("3500.5MHz".parse::<Hertz>().unwrap().to_string(), "3500500kHz");
        assert_eq!(Bytes(0).to_string(), "0B");
        assert_eq!(Hertz(700_000_000).cycles("2us".parse().unwrap()), 1400);
    }

    #[test]
    fn ambiguous_quantities_are_refused() {
        assert!("16KB".parse::<Bytes>().unwrap_err().contains("KiB"));
        assert!("700".parse::<Hertz>().unwrap_err().contains("MHz"));
        assert!("-1KiB".parse::<Bytes>().is_err());
    }
}
