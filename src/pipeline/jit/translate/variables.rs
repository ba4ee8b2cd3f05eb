//! Variables, and reads and writes through pointers.

use std::rc::Rc;

use naga::{Handle, LocalVariable};

use super::memory::{MOST_IN_REGISTERS, Place, Region, Root};
use super::{Finding, Key, Operand, Outcome, Translator};
use crate::pipeline::jit::emit::{Number, Register};
use crate::pipeline::jit::types::Type;

pub struct Variable {
    key: Key,
    ty: Type,
    /// How many calls lie around its declaration.
    pub calls: usize,
    /// None for a global variable, and for a function's result.
    pub local: Option<Handle<LocalVariable>>,
    storage: Storage,
}

#[derive(Clone)]
enum Storage {
    Registers(Rc<[Register]>),
    Region(Region),
    /// Nothing writes it, so it is its first value.
    Unchanged(Place),
}

impl Translator<'_> {
    /// Gives a new variable its first value, or else zeros.
    pub(super) fn declare(
        &mut self,
        key: Key,
        ty: Type,
        local: Option<Handle<LocalVariable>>,
        first: Option<Operand>,
    ) -> Outcome<Place> {
        let first = first.unwrap_or_else(|| Operand::Place(Place::whole(Root::Zeros, ty.clone())));
        let storage = self.storage(key, &ty, first)?;
        self.variables.push(Variable { key, ty: ty.clone(), calls: self.calls, local, storage });
        Ok(Place::whole(Root::Variable(self.variables.len() - 1), ty))
    }

    fn storage(&mut self, key: Key, ty: &Type, first: Operand) -> Outcome<Storage> {
        let is_varying = self.knows(Finding::Varying(key)) || self.varies(&first);
        if ty.numbers() <= MOST_IN_REGISTERS && !self.knows(Finding::Indexed(key)) {
            let numbers = self.numbers(&first)?;
            return Ok(Storage::Registers(
                numbers.iter().map(|&number| self.emit.register(number, is_varying)).collect(),
            ));
        }
        if !self.knows(Finding::Written(key)) {
            return self.placed(first, ty.clone()).map(Storage::Unchanged);
        }
        let region = self.allocate(ty.numbers(), is_varying)?;
        self.write_region(region, &Place::whole(Root::Region(region), ty.clone()), &first, None)?;
        Ok(Storage::Region(region))
    }

    /// If this is news, the variable moves. It loses its value, but the rest of the translation can find out more.
    fn note_of_variable(&mut self, index: usize, finding: fn(Key) -> Finding) -> Outcome {
        let key = self.variables[index].key;
        if self.note(finding(key)) {
            let ty = self.variables[index].ty.clone();
            let zeros = Operand::Place(Place::whole(Root::Zeros, ty.clone()));
            self.variables[index].storage = self.storage(key, &ty, zeros)?;
        }
        Ok(())
    }

    /// Item `index` of a place, or its last item if there is no such one.
    pub(super) fn index(&mut self, place: &Place, index: Number) -> Outcome<Place> {
        let Type::Items { item, count, .. } = &place.ty else { unreachable!("naga has checked the index") };
        if let Root::Variable(variable) = place.root {
            self.note_of_variable(variable, Finding::Indexed)?;
        }
        let emit = &self.emit;
        let unsigned = emit.bitcast(index, naga::Scalar { kind: naga::ScalarKind::Uint, ..index.scalar });
        let mut shift = emit.convert(emit.min(unsigned, unsigned.alike((count - 1) as f64)), naga::Scalar::U32);
        if item.numbers() > 1 {
            shift = emit.multiply(shift, Number::u32(item.numbers() as u32));
        }
        let shift = place.shift.map_or(shift, |earlier| emit.add(earlier, shift));
        Ok(Place { shift: Some(shift), ty: (**item).clone(), ..*place })
    }

    pub(super) fn varies(&self, value: &Operand) -> bool {
        let place = match value {
            Operand::Numbers(numbers) => return numbers.iter().any(|number| number.is_varying()),
            Operand::Place(place) => place,
        };
        let root_varies = match place.root {
            Root::Variable(index) => match &self.variables[index].storage {
                Storage::Registers(registers) => matches!(registers[..], [Register::Varying(..), ..]),
                Storage::Region(region) => region.is_varying,
                Storage::Unchanged(first) => self.varies(&Operand::Place(first.clone())),
            },
            Root::Region(region) => region.is_varying,
            Root::Zeros => false,
        };
        root_varies || place.shift.is_some_and(Number::is_varying)
    }

    /// The numbers of a value, or those that a pointer leads to.
    pub(super) fn numbers(&mut self, value: &Operand) -> Outcome<Rc<[Number]>> {
        match value {
            Operand::Numbers(numbers) => Ok(numbers.clone()),
            Operand::Place(place) => {
                self.spend(place.ty.numbers())?;
                Ok(self.read(place).into())
            }
        }
    }

    fn read(&self, place: &Place) -> Vec<Number> {
        let index = match place.root {
            Root::Zeros => return place.ty.scalars().into_iter().map(|scalar| Number::constant(scalar, 0)).collect(),
            Root::Region(region) => return self.read_region(region, place),
            Root::Variable(index) => index,
        };
        match &self.variables[index].storage {
            Storage::Registers(registers) => {
                registers[place.start..][..place.ty.numbers()].iter().map(|&register| self.emit.get(register)).collect()
            }
            Storage::Region(region) => self.read_region(*region, place),
            Storage::Unchanged(first) => {
                let shift = place.shift.into_iter().chain(first.shift).reduce(|a, b| self.emit.add(a, b));
                self.read(&Place { root: first.root, start: first.start + place.start, shift, ty: place.ty.clone() })
            }
        }
    }

    /// What a pointer leads to now. Later stores leave it as it is.
    pub(super) fn load(&mut self, place: Place) -> Outcome<Operand> {
        if place.ty.numbers() <= MOST_IN_REGISTERS {
            return self.numbers(&Operand::Place(place)).map(Operand::Numbers);
        }
        let ty = place.ty.clone();
        self.put_together(&[Operand::Place(place)], ty).map(Operand::Place)
    }

    pub(super) fn store(&mut self, place: &Place, value: &Operand) -> Outcome {
        let Root::Variable(index) = place.root else { unreachable!("only a variable has a pointer") };
        let mask = self.mask_for(&self.variables[index]);
        if mask.is_some() || self.varies(value) || place.shift.is_some_and(Number::is_varying) {
            self.note_of_variable(index, Finding::Varying)?;
        }
        if !matches!(self.variables[index].storage, Storage::Registers(_)) {
            self.note_of_variable(index, Finding::Written)?;
        }
        match self.variables[index].storage.clone() {
            Storage::Registers(registers) => {
                for (&register, &number) in registers[place.start..].iter().zip(&*self.numbers(value)?) {
                    let kept = |mask| self.emit.select(mask, number, self.emit.get(register));
                    self.emit.set(register, mask.map_or(number, kept));
                }
                Ok(())
            }
            Storage::Region(region) => self.write_region(region, place, value, mask),
            Storage::Unchanged(_) => unreachable!("it is known to be written"),
        }
    }
}
