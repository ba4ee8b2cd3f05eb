//! Remembers the codes of a slot's short texts, which it finds with no branch on their length and no call.

/// Room for a column of sensors or symbols, within a core's cache.
const MOST_PLACES: usize = 4096;
/// With this many rows for each place, clearing the places costs little.
const ROWS_A_PLACE: usize = 2;
/// No text has this length.
const FREE: [u64; 2] = [u64::MAX; 2];

/// A hash table of texts as [`Texts::short`](crate::table::Texts::short) gives them. Each can be in one of two places.
pub struct ShortTexts {
    places: Vec<([u64; 2], i64)>,
}

impl ShortTexts {
    pub fn new(rows: usize) -> Self {
        Self { places: vec![(FREE, 0); (rows / ROWS_A_PLACE).clamp(2, MOST_PLACES).next_power_of_two()] }
    }

    /// `find` gives the code of a text that is not remembered.
    #[inline(always)]
    pub fn code(&mut self, text: [u64; 2], find: impl FnOnce() -> i64) -> i64 {
        let [low, high] = text;
        let product = u128::from(low ^ 0x243f_6a88_85a3_08d3) * u128::from(high ^ 0x9e37_79b9_7f4a_7c15);
        let hash = (product >> 64) as u64 ^ product as u64;
        let mask = self.places.len() - 1;
        let first = (hash >> (64 - MOST_PLACES.ilog2())) as usize & mask;
        let second = (hash >> (64 - 2 * MOST_PLACES.ilog2())) as usize & mask;
        let is_at = |place: usize| (self.places[place].0[0] ^ low) | (self.places[place].0[1] ^ high) == 0;
        let place = std::hint::select_unpredictable(is_at(first), first, second);
        if is_at(place) {
            return self.places[place].1;
        }
        let place = if self.places[first].0 == FREE { first } else { second };
        self.places[place] = (text, find());
        self.places[place].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_text_gets_its_own_code_and_few_are_looked_up_twice() {
        for (rows, texts, most_look_ups) in [(20_000, 1000, 1500), (20_000, 15_000, 20_000), (3, 2, 3)] {
            let mut rng = fastrand::Rng::with_seed(texts);
            let mut known = ShortTexts::new(rows);
            let mut look_ups = 0;
            for _ in 0..rows {
                let number = rng.u64(..texts);
                let text = u128::from_le_bytes(*format!("sensor-{number:<9}").as_bytes().first_chunk().unwrap());
                let find = || {
                    look_ups += 1;
                    number as i64
                };
                assert_eq!(known.code([text as u64, (text >> 64) as u64], find), number as i64);
            }
            assert!(look_ups <= most_look_ups, "{look_ups} for {texts} texts");
        }
    }
}
