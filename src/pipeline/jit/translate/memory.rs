//! Values that lie in memory. That is on the heap, so that no array can overflow a thread's stack.
//!
//! Every number has a cell of one size. A varying one has a cell for each sample, side by side.

use std::collections::HashMap;
use std::mem::offset_of;
use std::rc::Rc;

use naga::Scalar;

use super::{Operand, Outcome, Translator};
use crate::pipeline::jit::Refusal;
use crate::pipeline::jit::context::Context;
use crate::pipeline::jit::emit::{Address, Label, Number};
use crate::pipeline::jit::types::Type;

/// A value with more numbers than this is never kept in registers.
pub const MOST_IN_REGISTERS: usize = 32;

/// What one thread needs to run a stage's code.
pub struct Memory {
    pub bytes: usize,
    /// The bytes of each constant, and where they have to lie.
    pub constants: HashMap<Vec<u8>, usize>,
    /// An integer as large as a cell.
    cell: Scalar,
    most_bytes: usize,
}

impl Memory {
    pub(super) fn new(cell: Scalar, most_bytes: usize) -> Self {
        Self { bytes: 0, constants: HashMap::new(), cell, most_bytes }
    }
}

#[derive(Clone, Copy)]
pub struct Region {
    at: usize,
    pub is_varying: bool,
}

#[derive(Clone, Copy)]
pub enum Root {
    /// By its index in the translator.
    Variable(usize),
    Region(Region),
    /// As many zeros as are wanted, which take no memory.
    Zeros,
}

/// A value within a root. It always lies wholly inside that, because each index that leads to it was clamped.
#[derive(Clone)]
pub struct Place {
    pub root: Root,
    /// The numbers before it: this many, and as many more as `shift` says when the code runs.
    pub start: usize,
    pub shift: Option<Number>,
    pub ty: Type,
}

impl Place {
    pub fn whole(root: Root, ty: Type) -> Self {
        Self { root, start: 0, shift: None, ty }
    }

    pub fn part(&self, index: usize) -> Self {
        let (numbers, ty) = self.ty.part(index);
        Self { start: self.start + numbers.start, ty, ..*self }
    }
}

impl Translator<'_> {
    fn stride(&self, is_varying: bool) -> usize {
        usize::from(self.memory.cell.width) * if is_varying { self.emit.samples() } else { 1 }
    }

    pub(super) fn allocate(&mut self, numbers: usize, is_varying: bool) -> Outcome<Region> {
        let at = self.memory.bytes;
        self.memory.bytes += (numbers * self.stride(is_varying)).next_multiple_of(16);
        if self.memory.bytes > self.memory.most_bytes { Err(Refusal::TooLarge) } else { Ok(Region { at, is_varying }) }
    }

    /// The address of a place in a region, and the offset from it of each of the place's numbers.
    fn locate(&self, region: Region, place: &Place) -> (Address, impl Fn(usize, Scalar) -> usize + use<>) {
        let base = self.given(offset_of!(Context, memory), Scalar::U64);
        let stride = self.stride(region.is_varying);
        let cell_bytes = self.memory.cell.width;
        let spacing = if region.is_varying { cell_bytes.into() } else { 0 };
        let address = self.emit.address(base, place.shift.unwrap_or(Number::u32(0)), stride, spacing);
        let start = place.start;
        (address, move |index, scalar| {
            assert!(scalar.width <= cell_bytes, "a number fits its cell");
            region.at + (start + index) * stride
        })
    }

    pub(super) fn read_region(&self, region: Region, place: &Place) -> Vec<Number> {
        let (address, offset) = self.locate(region, place);
        let scalars = place.ty.scalars().into_iter().enumerate();
        scalars.map(|(index, scalar)| self.emit.load(&address, offset(index, scalar), scalar)).collect()
    }

    /// With a mask, only those samples' numbers change.
    pub(super) fn write_region(
        &mut self,
        region: Region,
        place: &Place,
        value: &Operand,
        mask: Option<Number>,
    ) -> Outcome {
        let numbers = match value {
            Operand::Place(source) if source.ty.numbers() > MOST_IN_REGISTERS => {
                return self.copy(source, region, place, mask);
            }
            _ => self.numbers(value)?,
        };
        assert!(numbers.len() == place.ty.numbers(), "a value fits its place");
        let (address, offset) = self.locate(region, place);
        for (index, &number) in numbers.iter().enumerate() {
            let offset = offset(index, number.scalar);
            let kept = |mask| self.emit.select(mask, number, self.emit.load(&address, offset, number.scalar));
            self.emit.store(&address, offset, mask.map_or(number, kept));
            self.spend(1)?;
        }
        Ok(())
    }

    /// Copies a large value in a loop, cell by cell.
    fn copy(&mut self, source: &Place, region: Region, target: &Place, mask: Option<Number>) -> Outcome {
        let count = target.ty.numbers();
        assert!(count == source.ty.numbers(), "a value fits its place");
        self.take_steps(count as u64 / 4);
        let counter = self.emit.register(Number::u32(0), false);
        let mut done = Label::default();
        let head = self.emit.begin_loop();
        let index = self.emit.get(counter);
        let [from, to] = [source, target].map(|place| Place {
            shift: Some(place.shift.map_or(index, |shift| self.emit.add(shift, index))),
            ty: Type::Scalar(self.memory.cell),
            ..*place
        });
        self.write_region(region, &to, &Operand::Place(from), mask)?;
        let next = self.emit.add(index, Number::u32(1));
        self.emit.set(counter, next);
        self.emit.jump_unless(self.emit.less(next, Number::u32(count as u32)), &mut done);
        self.emit.repeat(head);
        self.emit.place(done);
        Ok(())
    }

    /// Puts a value where it can be indexed, unless it lies in such a place already.
    pub(super) fn placed(&mut self, value: Operand, ty: Type) -> Outcome<Place> {
        let numbers = match &value {
            Operand::Place(place) => return Ok(place.clone()),
            Operand::Numbers(numbers) => numbers,
        };
        assert!(numbers.len() == ty.numbers(), "a value fits its type");
        let Some(bytes) = self.constant_bytes(numbers) else { return self.put_together(&[value], ty) };
        self.spend(numbers.len())?;
        let at = match self.memory.constants.get(&bytes) {
            Some(&at) => at,
            None => self.allocate(numbers.len(), false)?.at,
        };
        self.memory.constants.insert(bytes, at);
        Ok(Place::whole(Root::Region(Region { at, is_varying: false }), ty))
    }

    fn constant_bytes(&self, numbers: &Rc<[Number]>) -> Option<Vec<u8>> {
        let cell_bytes = usize::from(self.memory.cell.width);
        let mut bytes = vec![0; numbers.len() * cell_bytes];
        for (cell, number) in bytes.chunks_mut(cell_bytes).zip(&**numbers) {
            let bits = number.bits()?;
            match number.scalar {
                Scalar::BOOL => cell.fill((bits as u8).wrapping_neg()),
                Scalar { width: 4, .. } => cell[..4].copy_from_slice(&(bits as u32).to_ne_bytes()),
                _ => cell.copy_from_slice(&bits.to_ne_bytes()),
            }
        }
        Some(bytes)
    }

    /// Copies values end to end into a region of their own.
    pub(super) fn put_together(&mut self, parts: &[Operand], ty: Type) -> Outcome<Place> {
        let region = self.allocate(ty.numbers(), parts.iter().any(|part| self.varies(part)))?;
        let whole = Place::whole(Root::Region(region), ty);
        for (index, part) in parts.iter().enumerate() {
            let place = if parts.len() == 1 { whole.clone() } else { whole.part(index) };
            self.write_region(region, &place, part, None)?;
        }
        Ok(whole)
    }
}
