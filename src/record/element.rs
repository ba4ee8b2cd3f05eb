//! The type of one sample, described well enough to compare with a WGSL type.

use std::fmt;
use std::sync::Arc;

use super::Record;

/// The type of one sample.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Element {
    /// `u8`; WGSL sees it as `u32`.
    U8,
    /// `i16`; WGSL sees it as `i32`.
    I16,
    /// `i32`.
    I32,
    /// `u32`.
    U32,
    /// `f32`.
    F32,
    /// [`Complex`](crate::Complex); WGSL sees it as `vec2f`.
    Complex,
    /// An array, a struct or any other [`Record`].
    Composite(Composite),
}

/// The layout of a [`Record`] that is not a plain number.
#[derive(Clone, Debug, PartialEq)]
pub struct Composite {
    name: &'static str,
    bytes: usize,
    align: usize,
    pub(crate) form: Arc<Form>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Form {
    Opaque,
    Array(Element, usize),
    /// Each field's name, offset and type.
    Struct(Vec<(&'static str, usize, Element)>),
}

/// The number types that Rust and WGSL share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scalar {
    I32,
    U32,
    F32,
}

/// One number inside a sample, and the path (such as `.position[1]`) that leads to it.
#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    pub path: String,
    pub offset: usize,
    pub scalar: Scalar,
}

impl Element {
    /// The size of one sample in a batch.
    pub fn bytes(&self) -> usize {
        match self {
            Self::U8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::Complex => 8,
            Self::Composite(composite) => composite.bytes,
        }
    }

    /// The size of one sample inside the kernel, where `u8` and `i16` fill a word.
    pub(crate) fn words(&self) -> usize {
        self.bytes().div_ceil(4)
    }

    pub(crate) fn align(&self) -> usize {
        match self {
            Self::Composite(composite) => composite.align,
            number => number.bytes().min(4),
        }
    }

    /// The WGSL type of a plain real number.
    pub(crate) fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::U8 | Self::U32 => Some(Scalar::U32),
            Self::I16 | Self::I32 => Some(Scalar::I32),
            Self::F32 => Some(Scalar::F32),
            Self::Complex | Self::Composite(_) => None,
        }
    }

    /// The numbers whose type WGSL has to match. Narrow fields are packed, so any type may hold them.
    pub(crate) fn leaves(&self) -> Vec<Leaf> {
        let nested = |element: &Element, path: String, offset: usize| {
            let leaves = if element.bytes() < 4 { Vec::new() } else { element.leaves() };
            leaves.into_iter().map(move |leaf| Leaf {
                path: path.clone() + &leaf.path,
                offset: offset + leaf.offset,
                ..leaf
            })
        };
        match self {
            Self::Complex => nested(&Self::F32, ".re".into(), 0).chain(nested(&Self::F32, ".im".into(), 4)).collect(),
            Self::Composite(composite) => match &*composite.form {
                Form::Opaque => Vec::new(),
                Form::Array(item, count) => {
                    (0..*count).flat_map(|i| nested(item, format!("[{i}]"), i * item.bytes())).collect()
                }
                Form::Struct(fields) => fields
                    .iter()
                    .filter(|(name, ..)| !name.starts_with('_') && !name.starts_with("pad"))
                    .flat_map(|(name, offset, field)| nested(field, format!(".{name}"), *offset))
                    .collect(),
            },
            number => {
                number.scalar().map(|scalar| Leaf { path: String::new(), offset: 0, scalar }).into_iter().collect()
            }
        }
    }

    pub(super) fn composite<T>(form: Form) -> Self {
        let name = std::any::type_name::<T>();
        let name = if name.contains(['<', '[']) { name } else { name.rsplit("::").next().unwrap_or(name) };
        Self::Composite(Composite { name, bytes: size_of::<T>(), align: align_of::<T>(), form: Arc::new(form) })
    }

    pub(super) fn opaque<T>() -> Self {
        Self::composite::<T>(Form::Opaque)
    }

    #[doc(hidden)]
    pub fn __struct<T>(fields: Vec<(&'static str, usize, Element)>) -> Self {
        Self::composite::<T>(Form::Struct(fields))
    }

    #[doc(hidden)]
    pub fn __field<T, Field: Record>(_: fn(T) -> Field) -> Self {
        Field::element()
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::U8 => "u8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::F32 => "f32",
            Self::Complex => "cf32",
            Self::Composite(composite) => composite.name,
        })
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::F32 => "f32",
        })
    }
}
