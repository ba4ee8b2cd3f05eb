//! One value, as summaries keep and compare it.

use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::table::program::{Data, VALID, Vector};

/// An integer, the rank of a float, or a text. It is never null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scalar<T = Box<[u8]>> {
    Int(i64),
    Text(T),
}

pub type ScalarRef<'a> = Scalar<&'a [u8]>;

/// A saved scalar begins with one of these.
const NULL: u64 = 0;
const INT: u64 = 1;
const TEXT: u64 = 2;

impl<'a> ScalarRef<'a> {
    #[inline]
    pub fn at(values: &'a Vector, row: usize) -> Option<Self> {
        (values.state(row) == VALID).then(|| match &values.data {
            Data::Text(texts) => Self::Text(texts.get(row)),
            _ => Self::Int(values.ints()[row]),
        })
    }

    #[inline]
    pub fn owned(self) -> Scalar {
        match self {
            Self::Int(value) => Scalar::Int(value),
            Self::Text(text) => Scalar::Text(text.into()),
        }
    }
}

impl Scalar {
    #[inline]
    pub fn borrowed(&self) -> ScalarRef<'_> {
        match self {
            Self::Int(value) => Scalar::Int(*value),
            Self::Text(text) => Scalar::Text(text),
        }
    }

    #[inline]
    pub fn int(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    #[inline]
    pub fn text_bytes(&self) -> usize {
        if let Self::Text(text) = self { text.len() } else { 0 }
    }

    /// Appends this value, or a null.
    pub fn push(value: Option<&Self>, results: &mut Vector) {
        match (value, &mut results.data) {
            (Some(Self::Int(value)), Data::Int(list)) => list.push(*value),
            (Some(Self::Text(text)), Data::Text(texts)) => texts.push(text),
            _ => results.push_null(),
        }
    }

    pub fn save(value: Option<&Self>, encoder: &mut Encoder) {
        match value {
            None => encoder.number(NULL),
            Some(Self::Int(value)) => {
                encoder.number(INT);
                encoder.number(*value as u64);
            }
            Some(Self::Text(text)) => {
                encoder.number(TEXT);
                encoder.values(text);
            }
        }
    }

    pub fn load(decoder: &mut Decoder) -> Result<Option<Self>> {
        match decoder.number()? {
            NULL => Ok(None),
            INT => Ok(Some(Self::Int(decoder.number()? as i64))),
            TEXT => Ok(Some(Self::Text(decoder.values()?.into()))),
            _ => Err(decoder.damaged("a value in it has no type")),
        }
    }
}
