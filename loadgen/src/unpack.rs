//! Reads MessagePack without building it up in memory, in the few kinds that a record needs.

use std::io::ErrorKind;

use rmp::Marker;
use rmp::decode::{ValueReadError, read_array_len, read_map_len};
use rmpv::ValueRef;
use rmpv::decode::read_value_ref_with_max_depth;

const MAX_DEPTH: usize = 40;

pub enum Stop {
    NeedsMore,
    Damaged,
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Text(&'a [u8]),
    Number(f64),
    /// Still encoded.
    Other(&'a [u8]),
}

fn stop(error: ValueReadError) -> Stop {
    match error {
        ValueReadError::TypeMismatch(_) => Stop::Damaged,
        _ => Stop::NeedsMore,
    }
}

pub fn array_length(data: &mut &[u8]) -> Result<u32, Stop> {
    read_array_len(data).map_err(stop)
}

pub fn map_length(data: &mut &[u8]) -> Result<u32, Stop> {
    read_map_len(data).map_err(stop)
}

impl<'a> Value<'a> {
    /// The three kinds that make up nearly all of a file skip the general decoder.
    #[inline]
    pub fn read(data: &mut &'a [u8]) -> Result<Self, Stop> {
        let (first, rest) = data.split_first().ok_or(Stop::NeedsMore)?;
        let (value, rest) = match Marker::from_u8(*first) {
            Marker::FixPos(number) => (Self::Number(number.into()), rest),
            Marker::FixStr(length) => {
                let (text, rest) = rest
                    .split_at_checked(length.into())
                    .ok_or(Stop::NeedsMore)?;
                (Self::Text(text), rest)
            }
            Marker::F64 => {
                let (bytes, rest) = rest.split_first_chunk().ok_or(Stop::NeedsMore)?;
                (Self::Number(f64::from_be_bytes(*bytes)), rest)
            }
            // No writer uses this byte, though the general decoder takes it for nil.
            Marker::Reserved => return Err(Stop::Damaged),
            _ => return Self::read_any(data),
        };
        *data = rest;
        Ok(value)
    }

    fn read_any(data: &mut &'a [u8]) -> Result<Self, Stop> {
        let whole = *data;
        let decoded = read_value_ref_with_max_depth(data, MAX_DEPTH);
        let encoded = &whole[..whole.len() - data.len()];
        match decoded {
            Ok(ValueRef::String(text)) => Ok(Self::Text(
                &encoded[encoded.len() - text.as_bytes().len()..],
            )),
            Ok(ValueRef::Binary(bytes)) => Ok(Self::Text(bytes)),
            Ok(ValueRef::Integer(whole)) => Ok(Self::Number(whole.as_f64().unwrap_or(f64::NAN))),
            Ok(ValueRef::F32(number)) => Ok(Self::Number(number.into())),
            Ok(_) => Ok(Self::Other(encoded)),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(Stop::NeedsMore),
            Err(_) => Err(Stop::Damaged),
        }
    }

    pub fn text(self) -> Option<&'a [u8]> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) if number.is_finite() => Some(number),
            _ => None,
        }
    }

    pub fn is_nil(self) -> bool {
        matches!(self, Self::Other(encoded) if encoded == [Marker::Null.to_u8()])
    }

    /// The entries of a map. Any other value has none.
    pub fn entries(self) -> Vec<(Self, Self)> {
        let Self::Other(mut data) = self else {
            return Vec::new();
        };
        let length = map_length(&mut data).unwrap_or(0);
        let entry = |_| Some((Self::read(&mut data).ok()?, Self::read(&mut data).ok()?));
        (0..length).map_while(entry).collect()
    }
}
