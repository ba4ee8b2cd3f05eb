//! What one step computes: the window functions that share a `PARTITION BY` and an `ORDER BY`.
//!
//! Columns are named by their places among the step's operands.

use crate::table::Type;
use crate::table::step::sort::SortKey;
use crate::table::window::Aggregation;

#[derive(Clone)]
pub struct Spec {
    /// A column that has a lag comes first.
    pub partition: Vec<usize>,
    pub order: Vec<SortKey>,
    /// The step's results are those of each call in turn. A plain sort has none.
    pub calls: Vec<Call>,
    pub operands: usize,
}

#[derive(Clone)]
pub enum Call {
    Ranking(Ranking),
    Pick(Pick),
    /// All those that share a frame.
    Aggregates(Framed),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    /// Of this many buckets.
    Ntile(usize),
}

/// The value in one row of the frame. `lag(x, 2)` is the second from the end of all the earlier rows.
#[derive(Clone, Copy)]
pub struct Pick {
    pub column: usize,
    pub ty: Type,
    /// For a frame that has no such row.
    pub default: Option<usize>,
    /// It counts from one.
    pub nth: usize,
    pub from_end: bool,
    pub skips_nulls: bool,
    pub extent: Extent,
}

#[derive(Clone)]
pub struct Framed {
    pub aggregation: Aggregation,
    pub operands: Vec<usize>,
    pub extent: Extent,
}

/// A frame's first and last position, both included, from the current row's. `None` is unbounded.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole(Unit, [Option<i64>; 2]),
    /// A `RANGE` of this column of floats, whose sums are rounded to this type.
    Real(usize, Type, [Option<f64>; 2]),
}

/// What a row's position is.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// Its number.
    Rows,
    /// The number of its group of peers, which are the rows that tie with it.
    Groups,
    /// Its value in the one key of the order.
    Range,
}

impl Spec {
    pub fn partition_keys(&self) -> Vec<SortKey> {
        self.partition.iter().copied().map(SortKey::ascending).collect()
    }
}

impl Ranking {
    pub fn ty(self) -> Type {
        if matches!(self, Self::PercentRank | Self::CumeDist) { Type::F64 } else { Type::I64 }
    }
}

impl Call {
    pub fn types(&self) -> Vec<Type> {
        match self {
            Self::Ranking(ranking) => vec![ranking.ty()],
            Self::Pick(pick) => vec![pick.ty],
            Self::Aggregates(framed) => framed.aggregation.types().collect(),
        }
    }

    pub fn extent(&self) -> Option<Extent> {
        match self {
            Self::Ranking(_) => None,
            Self::Pick(Pick { extent, .. }) | Self::Aggregates(Framed { extent, .. }) => Some(*extent),
        }
    }

    /// Whether a row's result is known once the row and its peers are.
    pub fn looks_back(&self) -> bool {
        match self {
            Self::Ranking(ranking) => matches!(ranking, Ranking::RowNumber | Ranking::Rank | Ranking::DenseRank),
            _ => matches!(self.extent(), Some(Extent::Whole(_, [None | Some(..=0), Some(..=0)]))),
        }
    }

    /// Whether it is known even before the later of those peers are.
    pub fn ignores_later_rows(&self) -> bool {
        self.looks_back() && matches!(self.extent(), None | Some(Extent::Whole(Unit::Rows, _)))
    }

    /// How far back in the order's values it looks, if that is bounded.
    pub fn reach(&self) -> Option<i64> {
        if let Extent::Whole(Unit::Range, [start, _]) = self.extent()? { start.map(|start| -start) } else { None }
    }
}
