//! The ways in which a group's rows can be summed up.

use super::SketchKind;

/// Floats are added up as they are, and otherwise folded as their ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    Count,
    WholeSum,
    RealSum,
    Spread,
    Least,
    Greatest,
    /// These three take a rank and a value, and keep the value of one of the rows whose rank is not null.
    /// Among equal ranks, the row that came first wins.
    LeastRow,
    GreatestRow,
    /// The row that came last, whatever its rank.
    LastRow,
    /// Each distinct value, and how many rows have it.
    Values,
    Sketch(&'static SketchKind),
}

impl Fold {
    #[inline]
    pub fn picks_row(self) -> bool {
        matches!(self, Self::LeastRow | Self::GreatestRow | Self::LastRow)
    }

    /// Whether the host must see each distinct value. The kernel then groups by the operand, and counts.
    #[inline]
    pub fn needs_values(self) -> bool {
        matches!(self, Self::Values | Self::Sketch(_))
    }

    pub fn operands(self) -> usize {
        1 + usize::from(self.picks_row())
    }

    /// Stands for the fold in snapshots, so it never changes.
    pub fn tag(self) -> &'static str {
        match self {
            Self::Count => "c",
            Self::WholeSum => "w",
            Self::RealSum => "r",
            Self::Spread => "s",
            Self::Least => "l",
            Self::Greatest => "g",
            Self::LeastRow => "L",
            Self::GreatestRow => "G",
            Self::LastRow => "Z",
            Self::Values => "v",
            Self::Sketch(kind) => kind.tag,
        }
    }
}

/// How a summary becomes the value of an aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Finalizer {
    /// Zero for a group with no values, where the others give null.
    Count,
    /// The sum, the extreme, the value of the row that was picked, or what a sketch says.
    Value,
    Mean,
    Variance {
        sample: bool,
    },
}
