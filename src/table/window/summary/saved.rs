//! A summary in a snapshot.

use super::{Fold, Large, Summary};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};

/// A summary begins with its count, or with one of these.
const EMPTY: u64 = 0;
const NUMBER: u64 = 1;
const TEXT: u64 = 2;
const LARGE: u64 = 3;

impl Summary {
    pub fn save(&self, encoder: &mut Encoder) {
        let mut write = |numbers: &[u64]| numbers.iter().for_each(|&number| encoder.number(number));
        match *self {
            Self::Empty => write(&[EMPTY]),
            Self::Count(count) => write(&[count]),
            Self::WholeSum { count, sum } => write(&[count, sum as u64, (sum >> 64) as u64]),
            Self::RealSum { count, sum, lost } => write(&[count, sum.to_bits(), lost.to_bits()]),
            Self::Spread { count, mean, squares } => write(&[count, mean.to_bits(), squares.to_bits()]),
            Self::Number(value) => write(&[NUMBER, value as u64]),
            Self::Text(ref text) => {
                write(&[TEXT]);
                encoder.values(text);
            }
            Self::Large(ref large) => {
                write(&[LARGE]);
                large.save(encoder);
            }
        }
    }

    pub fn load(fold: Fold, decoder: &mut Decoder) -> Result<Self> {
        let count = decoder.number()?;
        let mut real = || decoder.number().map(f64::from_bits);
        Ok(match fold {
            _ if count == EMPTY => Self::Empty,
            Fold::Count => Self::Count(count),
            Fold::WholeSum => {
                Self::WholeSum { count, sum: i128::from(decoder.number()?) | i128::from(decoder.number()?) << 64 }
            }
            Fold::RealSum => Self::RealSum { count, sum: real()?, lost: real()? },
            Fold::Spread => Self::Spread { count, mean: real()?, squares: real()? },
            Fold::Least | Fold::Greatest if count == NUMBER => Self::Number(decoder.number()? as i64),
            Fold::Least | Fold::Greatest => Self::Text(decoder.values()?.into()),
            Fold::LeastRow | Fold::GreatestRow | Fold::LastRow | Fold::Values | Fold::Sketch(_) => {
                Self::Large(Box::new(Large::load(fold, decoder)?))
            }
        })
    }
}
