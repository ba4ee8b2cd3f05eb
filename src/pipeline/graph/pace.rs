//! How a stream's length follows the input's, which tells whether two branches can be joined, and what has to wait.

use crate::operator::{Plan, Rate, greatest_common_divisor};

/// After `n` records of its origin, a stream has had from `n × ratio − behind` to `n × ratio + ahead`.
#[derive(Clone)]
pub struct Pace {
    /// The nearest node upstream whose count depends on the data. With none, it is the graph's input.
    origin: Option<usize>,
    /// The ratio's prime factors, each with its exponent, so that no chain of rates can overflow it.
    factors: Vec<(usize, i32)>,
    ratio: f64,
    behind: f64,
    ahead: f64,
    /// The stream has exactly what these changes make of that node's count, or of the input's.
    exact: (Option<usize>, Vec<Change>),
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Fixed(Rate),
    /// The count is rounded down until the stream ends, and then up.
    Groups(Rate),
}

impl Pace {
    fn at(origin: Option<usize>) -> Self {
        Self { origin, factors: Vec::new(), ratio: 1.0, behind: 0.0, ahead: 0.0, exact: (origin, Vec::new()) }
    }

    pub fn of_source(step_records: usize) -> Self {
        Self::at(None).after_rate(Rate { up: step_records, down: 1, offset: 0 })
    }

    /// The pace of `node`, which reads this stream and has that plan.
    pub fn after(&self, plan: &Plan, node: usize) -> Self {
        match (plan.rate(), plan.groups) {
            (Some(rate), _) => self.after_rate(rate),
            (None, Some(rate)) => self.after_groups(rate),
            (None, None) => Self::at(Some(node)),
        }
    }

    fn after_rate(&self, rate: Rate) -> Self {
        let mut pace = self.scaled(rate);
        append(&mut pace.exact.1, rate);
        pace
    }

    fn after_groups(&self, rate: Rate) -> Self {
        let mut pace = self.scaled(rate);
        pace.behind += 1.0;
        pace.exact.1.push(Change::Groups(rate));
        pace
    }

    fn scaled(&self, rate: Rate) -> Self {
        let factor = rate.up as f64 / rate.down as f64;
        let mut pace = self.clone();
        pace.multiply(rate.up, 1);
        pace.multiply(rate.down, -1);
        pace.ratio *= factor;
        pace.behind = (self.behind + rate.offset as f64) * factor;
        // A count is rounded up.
        pace.ahead = self.ahead * factor + f64::from(u8::from(rate.down > 1));
        pace
    }

    fn multiply(&mut self, mut number: usize, exponent: i32) {
        let mut prime = 2;
        while number > 1 {
            if prime * prime > number {
                prime = number;
            }
            if !number.is_multiple_of(prime) {
                prime += 1;
                continue;
            }
            number /= prime;
            match self.factors.binary_search_by_key(&prime, |factor| factor.0) {
                Ok(place) => self.factors[place].1 += exponent,
                Err(place) => self.factors.insert(place, (prime, exponent)),
            }
        }
        self.factors.retain(|factor| factor.1 != 0);
    }

    /// Its records for each of the other's, unless that depends on the data.
    pub fn ratio_to(&self, other: &Self) -> Option<f64> {
        (self.origin == other.origin).then(|| self.ratio / other.ratio)
    }

    pub fn has_rate_of(&self, other: &Self) -> bool {
        self.origin == other.origin && self.factors == other.factors
    }

    /// The pace of `node`, which zips streams of one rate. Unless they are in step, also how far each can be ahead.
    pub fn zipped(inputs: &[&Self], node: usize) -> (Self, Option<Vec<usize>>) {
        let first = inputs[0];
        if inputs.iter().all(|input| input.exact == first.exact) {
            return (first.clone(), None);
        }
        let behind = inputs.iter().map(|input| input.behind).fold(0.0, f64::max);
        let ahead = inputs.iter().map(|input| input.ahead).fold(f64::MAX, f64::min);
        // One more allows for rounding.
        let queues = inputs.iter().map(|input| ((input.ahead + behind) as usize).saturating_add(1)).collect();
        (Self { behind, ahead, exact: (Some(node), Vec::new()), ..first.clone() }, Some(queues))
    }
}

/// Two rates become one where that gives the same counts, so that branches which are in step look alike.
fn append(changes: &mut Vec<Change>, mut rate: Rate) {
    if let Some(&Change::Fixed(last)) = changes.last()
        && rate.offset == 0
        && (last.down == 1 || rate.up == 1)
        && let Some((up, down)) = last.up.checked_mul(rate.up).zip(last.down.checked_mul(rate.down))
    {
        changes.pop();
        rate = Rate { up, down, offset: last.offset };
    }
    let divisor = greatest_common_divisor(rate.up as u64, rate.down as u64) as usize;
    let rate = Rate { up: rate.up / divisor, down: rate.down / divisor, ..rate };
    changes.extend((rate != Rate::ONE_FOR_ONE).then_some(Change::Fixed(rate)));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(rates: &[Rate], records: u64) -> u64 {
        rates.iter().fold(records, |records, rate| rate.after(records).0)
    }

    fn pace(rates: &[Rate]) -> Pace {
        rates.iter().fold(Pace::of_source(1), |pace, &rate| pace.after_rate(rate))
    }

    #[test]
    fn branches_of_one_rate_are_in_step_or_differ_by_no_more_than_their_queues() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut seen = [0; 2];
        for _ in 0..20_000 {
            let branches = [(); 2].map(|()| {
                let stages = rng.usize(..4);
                let rate = |_| Rate { up: rng.usize(1..5), down: rng.usize(1..5), offset: rng.usize(..9) / 6 * 7 };
                (0..stages).map(rate).collect::<Vec<_>>()
            });
            let [first, second] = [pace(&branches[0]), pace(&branches[1])];
            assert_eq!(first.has_rate_of(&second), (first.ratio / second.ratio - 1.0).abs() < 1e-9);
            if !first.has_rate_of(&second) {
                continue;
            }
            let queues = Pace::zipped(&[&first, &second], 1).1;
            seen[usize::from(queues.is_some())] += 1;
            let queues = queues.unwrap_or(vec![0, 0]);
            for records in 0..200 {
                let [a, b] = [count(&branches[0], records), count(&branches[1], records)];
                assert!(a <= b + queues[0] as u64 && b <= a + queues[1] as u64, "{branches:?} at {records}");
            }
        }
        assert!(seen[0] > 100 && seen[1] > 100, "{seen:?}");
    }

    #[test]
    fn two_decimations_are_in_step_with_one_by_their_product() {
        let down = |down| Rate { up: 1, down, offset: 0 };
        assert!(Pace::zipped(&[&pace(&[down(2), down(3)]), &pace(&[down(6)])], 1).1.is_none());
    }
}
