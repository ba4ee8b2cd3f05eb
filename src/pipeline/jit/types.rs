//! WGSL's types as the translator sees them: so many numbers in a row, with no padding.

use std::ops::Range;
use std::sync::Arc;

use naga::{ArraySize, Scalar, TypeInner};

#[derive(Clone)]
pub enum Type {
    Scalar(Scalar),
    /// A vector, a matrix or an array, with how many items and how many numbers it has.
    Items {
        item: Arc<Type>,
        count: usize,
        numbers: usize,
    },
    Struct {
        members: Arc<[Type]>,
        numbers: usize,
    },
}

impl Type {
    /// `earlier` has the module's types that come before this one. What is not made of numbers has none.
    pub fn new(inner: &TypeInner, earlier: &[Type]) -> Self {
        match *inner {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => Self::Scalar(scalar),
            TypeInner::Vector { size, scalar } => Self::Scalar(scalar).times(size as usize),
            TypeInner::Matrix { columns, rows, scalar } => {
                Self::Scalar(scalar).times(rows as usize).times(columns as usize)
            }
            TypeInner::Array { base, size: ArraySize::Constant(count), .. } => {
                earlier[base.index()].clone().times(count.get() as usize)
            }
            TypeInner::Struct { ref members, .. } => {
                let members: Arc<[_]> = members.iter().map(|member| earlier[member.ty.index()].clone()).collect();
                Self::Struct { numbers: members.iter().map(Self::numbers).sum(), members }
            }
            _ => Self::Struct { members: [].into(), numbers: 0 },
        }
    }

    fn times(self, count: usize) -> Self {
        Self::Items { numbers: count * self.numbers(), item: Arc::new(self), count }
    }

    pub fn numbers(&self) -> usize {
        match *self {
            Self::Scalar(_) => 1,
            Self::Items { numbers, .. } | Self::Struct { numbers, .. } => numbers,
        }
    }

    /// Which numbers a member or an item has, and its type. An index beyond the last item gives that one.
    pub fn part(&self, index: usize) -> (Range<usize>, Self) {
        let (start, part) = match self {
            Self::Scalar(_) => (0, self),
            Self::Items { item, count, .. } => (index.min(count - 1) * item.numbers(), &**item),
            Self::Struct { members, .. } => (members[..index].iter().map(Self::numbers).sum(), &members[index]),
        };
        (start..start + part.numbers(), part.clone())
    }

    /// The type of each number.
    pub fn scalars(&self) -> Vec<Scalar> {
        match self {
            Self::Scalar(scalar) => vec![*scalar],
            Self::Items { item, count, .. } => item.scalars().repeat(*count),
            Self::Struct { members, .. } => members.iter().flat_map(Self::scalars).collect(),
        }
    }
}
