//! A list of byte strings.

use std::ops::Range;

/// Byte strings, one after another. If they came from a dictionary, those that are equal may share an entry.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "timely", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Texts {
    /// The entries, and where each ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// Each text's entry. Without these, each text is the entry in its own place. Entries may be equal, or unused.
    codes: Option<Vec<u32>>,
}

impl Texts {
    #[inline]
    pub fn len(&self) -> usize {
        self.codes.as_ref().map_or(self.ends.len(), Vec::len)
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        self.entry(self.code(index))
    }

    /// Each text's entry, if texts share them.
    pub fn codes(&self) -> Option<&[u32]> {
        self.codes.as_deref()
    }

    pub fn entry_count(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn entry(&self, code: usize) -> &[u8] {
        &self.bytes[self.start(code)..self.ends[code]]
    }

    #[inline]
    fn code(&self, index: usize) -> usize {
        self.codes.as_ref().map_or(index, |codes| codes[index] as usize)
    }

    #[inline]
    fn start(&self, code: usize) -> usize {
        code.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    /// A text of under 16 bytes as two words: its bytes, zeros, and its length. The last few may have none.
    #[inline]
    pub fn short(&self, index: usize) -> Option<[u64; 2]> {
        const MASKS: [u128; 16] = {
            let mut masks = [0; 16];
            let mut length = 0;
            while length < masks.len() {
                (masks[length], length) = (!(u128::MAX << (8 * length)), length + 1);
            }
            masks
        };
        let code = self.code(index);
        let start = self.start(code);
        let length = self.ends[code] - start;
        let bytes = MASKS.get(length)? & u128::from_le_bytes(*self.bytes.get(start..)?.first_chunk()?);
        Some([bytes as u64, (bytes >> 64) as u64 | (length as u64) << 56])
    }

    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        if let Some(codes) = &mut self.codes {
            codes.push(self.ends.len() as u32);
        }
        self.bytes.extend_from_slice(text);
        self.ends.push(self.bytes.len());
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The bytes of all texts. If they share entries, it supposes that each entry is used equally often.
    pub(super) fn total_bytes(&self) -> usize {
        let shared = |codes: &[u32]| (self.bytes.len() / self.ends.len().max(1)).saturating_mul(codes.len());
        self.codes().map_or(self.bytes.len(), shared)
    }

    pub fn truncate(&mut self, len: usize) {
        if let Some(codes) = self.codes.as_mut().filter(|_| len > 0) {
            return codes.truncate(len);
        }
        self.codes = None;
        self.ends.truncate(len);
        self.bytes.truncate(self.ends.last().copied().unwrap_or(0));
    }
}

/// Appending many at once.
impl Texts {
    /// Appends copies of a text until there are `len`.
    pub fn resize(&mut self, len: usize, text: &[u8]) {
        let count = len.saturating_sub(self.len());
        self.extend_coded(&Self::from_iter([text]), std::iter::repeat_n(0, count));
    }

    /// Appends the texts that lie in `bytes`, from `start` to each end in turn.
    pub fn extend_joined(&mut self, bytes: &[u8], start: usize, ends: impl Iterator<Item = usize>) {
        let first = self.ends.len();
        let held = self.bytes.len();
        self.ends.extend(ends.map(|end| end - start + held));
        let added = self.start(self.ends.len()) - held;
        self.bytes.extend_from_slice(&bytes[start..][..added]);
        if let Some(codes) = &mut self.codes {
            codes.extend(first as u32..self.ends.len() as u32);
        }
    }

    pub fn extend_from(&mut self, other: &Self, indices: Range<usize>) {
        if other.codes.is_some() {
            return indices.for_each(|index| self.push(other.get(index)));
        }
        self.extend_joined(&other.bytes, other.start(indices.start), other.ends[indices].iter().copied());
    }

    /// Appends the entries of `dictionary` that have these codes. The same dictionary twice in a row is kept once.
    pub fn extend_coded(&mut self, dictionary: &Self, codes: impl Iterator<Item = u32>) {
        let mut all = self.codes.take().unwrap_or_else(|| (0..self.ends.len() as u32).collect());
        if !self.has_last_entries(dictionary) {
            self.extend_joined(&dictionary.bytes, 0, dictionary.ends.iter().copied());
        }
        let first = (self.ends.len() - dictionary.ends.len()) as u32;
        all.extend(codes.map(|code| first + code));
        self.codes = Some(all);
    }

    fn has_last_entries(&self, other: &Self) -> bool {
        let Some(first) = self.ends.len().checked_sub(other.ends.len()) else { return false };
        let start = self.start(first);
        self.bytes[start..] == other.bytes
            && self.ends[first..].iter().zip(&other.ends).all(|(own, other)| own - start == *other)
    }
}

impl PartialEq for Texts {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<Text: AsRef<[u8]>> FromIterator<Text> for Texts {
    fn from_iter<I: IntoIterator<Item = Text>>(texts: I) -> Self {
        let mut all = Self::default();
        texts.into_iter().for_each(|text| all.push(text.as_ref()));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_read_the_same_however_they_were_appended() {
        // The first two have the same bytes, cut in other places.
        let dictionaries = [["ab", "c", ""], ["a", "bc", ""], ["", "long enough not to be short", "c"]];
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut texts = Texts::default();
            let mut expected = Vec::<&str>::new();
            for _ in 0..12 {
                let words = rng.choice(dictionaries).unwrap();
                let codes: Vec<u32> = (0..rng.usize(..5)).map(|_| rng.u32(..3)).collect();
                match rng.u8(..5) {
                    0 => {
                        texts.push(words[1].as_bytes());
                        expected.push(words[1]);
                    }
                    1 => {
                        texts.extend_from(&Texts::from_iter(words), 1..3);
                        expected.extend(&words[1..]);
                    }
                    2 => {
                        expected.truncate(rng.usize(..=expected.len()));
                        texts.truncate(expected.len());
                    }
                    _ => {
                        texts.extend_coded(&Texts::from_iter(words), codes.iter().copied());
                        expected.extend(codes.iter().map(|&code| words[code as usize]));
                    }
                }
                assert!(texts.iter().eq(expected.iter().map(|text| text.as_bytes())), "seed {seed}");
            }
        }
    }

    #[test]
    fn a_dictionary_that_comes_again_is_kept_once() {
        let mut texts = Texts::from_iter(["x"]);
        for _ in 0..3 {
            texts.extend_coded(&Texts::from_iter(["a", "b"]), [1, 1, 0].into_iter());
        }
        assert_eq!((texts.len(), texts.entry_count()), (10, 3));
    }
}
