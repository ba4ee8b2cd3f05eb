//! The built-in functions and products that mix the components of vectors and matrices. A matrix is a row of columns.

use naga::MathFunction;

use super::Translator;
use super::expressions::componentwise;
use crate::pipeline::jit::emit::Number;
use crate::pipeline::jit::types::Type;

/// The numbers in a column, if the type is a matrix.
fn height(ty: &Type) -> Option<usize> {
    if let Type::Items { item, .. } = ty { Some(item.numbers()).filter(|&height| height > 1) } else { None }
}

fn rows(matrix: &[Number], height: usize) -> Vec<Vec<Number>> {
    (0..height).map(|row| matrix[row..].iter().step_by(height).copied().collect()).collect()
}

impl Translator<'_> {
    /// None if the product is taken component by component.
    pub(super) fn matrix_product(&self, a: &[Number], b: &[Number], types: &[Type; 2]) -> Option<Vec<Number>> {
        let heights = types.each_ref().map(height);
        if heights == [None; 2] || a.len() == 1 || b.len() == 1 {
            return None;
        }
        // A vector is one row on the left, and one column on the right.
        let rows = rows(a, heights[0].unwrap_or(1));
        Some(b.chunks(rows[0].len()).flat_map(|column| rows.iter().map(|row| self.dot(row, column))).collect())
    }

    /// None for any other function. `ty` is the first argument's type.
    pub(super) fn geometric(
        &self,
        function: MathFunction,
        [a, b, c, _]: [&[Number]; 4],
        ty: &Type,
    ) -> Option<Vec<Number>> {
        let emit = &self.emit;
        let zero = a[0].alike(0.0);
        let one = a[0].alike(1.0);
        Some(match function {
            MathFunction::Dot => vec![self.dot(a, b)],
            MathFunction::Length => vec![self.length(a)],
            MathFunction::Distance => vec![self.length(&componentwise([a, b], |[a, b]| emit.subtract(a, b)))],
            MathFunction::Normalize => componentwise([a, &[self.length(a)]], |[a, length]| emit.divide(a, length)),
            MathFunction::Cross => {
                let component =
                    |(i, j): (usize, usize)| emit.subtract(emit.multiply(a[i], b[j]), emit.multiply(a[j], b[i]));
                [(1, 2), (2, 0), (0, 1)].map(component).into()
            }
            MathFunction::FaceForward => {
                let faces = emit.less(self.dot(b, c), zero);
                componentwise([a], |[a]| emit.select(faces, a, emit.negate(a)))
            }
            MathFunction::Reflect => {
                let along = self.dot(a, b);
                let twice = emit.add(along, along);
                componentwise([a, b], |[a, normal]| emit.subtract(a, emit.multiply(twice, normal)))
            }
            MathFunction::Refract => {
                let ratio = c[0];
                let along = self.dot(a, b);
                let across = emit.subtract(one, emit.multiply(along, along));
                let square = emit.subtract(one, emit.multiply(emit.multiply(ratio, ratio), across));
                let bend = emit.add(emit.multiply(ratio, along), emit.sqrt(square));
                let is_reflected = emit.less(square, zero);
                componentwise([a, b], |[a, normal]| {
                    emit.select(is_reflected, zero, emit.subtract(emit.multiply(ratio, a), emit.multiply(bend, normal)))
                })
            }
            MathFunction::Transpose => rows(a, height(ty)?).concat(),
            MathFunction::Determinant => vec![self.determinant(a, height(ty)?)],
            _ => return None,
        })
    }

    fn dot(&self, a: &[Number], b: &[Number]) -> Number {
        let products = componentwise([a, b], |[a, b]| self.emit.multiply(a, b));
        products[1..].iter().fold(products[0], |sum, &product| self.emit.add(sum, product))
    }

    fn length(&self, vector: &[Number]) -> Number {
        if let [only] = *vector { self.emit.abs(only) } else { self.emit.sqrt(self.dot(vector, vector)) }
    }

    /// By the minors of the first column.
    fn determinant(&self, matrix: &[Number], size: usize) -> Number {
        if size == 1 {
            return matrix[0];
        }
        let term = |row: usize| {
            let others = matrix[size..].iter().enumerate().filter(|(index, _)| index % size != row);
            let minor: Vec<_> = others.map(|(_, &number)| number).collect();
            self.emit.multiply(matrix[row], self.determinant(&minor, size - 1))
        };
        (1..size).fold(term(0), |sum, row| {
            if row % 2 == 0 { self.emit.add(sum, term(row)) } else { self.emit.subtract(sum, term(row)) }
        })
    }
}
