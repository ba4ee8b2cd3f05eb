//! The one word that describes a slot, on its way in and on its way out.

use crate::limits::MAX_SLOT_RECORDS;

/// A slot's length and marks. The top byte holds a tag in a doorbell, and a fault in a result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Descriptor(pub u32);

/// Why a slot has no result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The driver cut a loop short.
    LoopLimit,
    /// The device does not put consecutive threads in a subgroup.
    Subgroups,
    /// This stage returned a count that its plan rules out.
    BadCount(usize),
    /// The CPU back end stopped this stage's compiled WGSL, which went on and on.
    Endless(usize),
}

impl Fault {
    /// What compiled WGSL returns in place of a count when it has been stopped.
    pub const ENDLESS_COUNT: usize = usize::MAX - 1;
    const FIRST_ENDLESS_CODE: u32 = 128;

    /// What it means that a stage's twin returned this count, which its plan rules out.
    pub fn of_count(stage: usize, count: usize) -> Self {
        if count == Self::ENDLESS_COUNT { Self::Endless(stage) } else { Self::BadCount(stage) }
    }
}

impl Descriptor {
    pub const COUNT_MASK: u32 = MAX_SLOT_RECORDS as u32;
    pub const ENDS_BATCH: u32 = 1 << 22;
    pub const ENDS_STREAM: u32 = 1 << 23;
    pub const TOP_SHIFT: u32 = 24;

    #[inline]
    pub fn new(records: usize, ends_batch: bool, ends_stream: bool) -> Self {
        assert!(records <= MAX_SLOT_RECORDS);
        Self(records as u32 | (u32::from(ends_batch) * Self::ENDS_BATCH) | (u32::from(ends_stream) * Self::ENDS_STREAM))
    }

    /// The descriptor at the start of an input area.
    #[inline]
    pub fn of_input(area: &[u8]) -> Self {
        Self(bytemuck::pod_read_unaligned(&area[..4]))
    }

    #[inline]
    pub fn records(self) -> usize {
        (self.0 & Self::COUNT_MASK) as usize
    }

    #[inline]
    pub fn ends_batch(self) -> bool {
        self.0 & Self::ENDS_BATCH != 0
    }

    #[inline]
    pub fn ends_stream(self) -> bool {
        self.0 & Self::ENDS_STREAM != 0
    }

    /// The doorbell's copy. Its tag lets the kernel trust it even if the line was read in pieces.
    #[inline]
    pub fn hint(self, cursor: u32) -> u32 {
        self.0 | cursor << Self::TOP_SHIFT
    }

    /// What [`Descriptor::hint`] was given, if that was for this cursor.
    #[inline]
    pub fn from_hint(hint: u32, cursor: u32) -> Option<Self> {
        (hint >> Self::TOP_SHIFT == cursor & 0xff).then_some(Self(hint & ((1 << Self::TOP_SHIFT) - 1)))
    }

    #[inline]
    pub fn fault(self) -> Option<Fault> {
        match self.0 >> Self::TOP_SHIFT {
            0 => None,
            1 => Some(Fault::LoopLimit),
            2 => Some(Fault::Subgroups),
            code @ Fault::FIRST_ENDLESS_CODE.. => Some(Fault::Endless((code - Fault::FIRST_ENDLESS_CODE) as usize)),
            code => Some(Fault::BadCount(code as usize - 3)),
        }
    }
}

impl From<Fault> for Descriptor {
    fn from(fault: Fault) -> Self {
        let code = match fault {
            Fault::LoopLimit => 1,
            Fault::Subgroups => 2,
            Fault::BadCount(stage) => stage as u32 + 3,
            Fault::Endless(stage) => stage as u32 + Fault::FIRST_ENDLESS_CODE,
        };
        Self(code << Self::TOP_SHIFT)
    }
}
