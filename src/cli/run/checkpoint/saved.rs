//! What a checkpoint holds, and its bytes.

use crate::Result;
use crate::cli::run::totals::Totals;
use crate::engine::stored::{Decoder, Encoder, Format};
use crate::io::broker::{Place, Unsent};

/// Format 2 adds what a run with a broker needs, and format 3 the places in further brokers' streams. A run writes the
/// earliest that will do.
const FORMAT: Format = Format { tag: *b"CKPT", name: "checkpoint", version: 3 };

/// What one file was like.
#[derive(Clone, Default, PartialEq)]
pub struct Fingerprint {
    /// The words for its part in the run.
    pub role: String,
    pub format: String,
    pub size: u64,
    /// The offset up to which `checksum` covers it.
    pub covered: u64,
    pub checksum: u32,
}

/// Where a run stood.
#[derive(Default)]
pub struct Position {
    pub is_finished: bool,
    pub totals: Totals,
    /// Where a table's reader was. A signal's records tell that.
    pub bookmark: Vec<u64>,
    /// The snapshot of the engine, or of the stream of rows. A finished run has none, but if it read a list of
    /// files, this is its whole checkpoint from the end of the last one.
    pub state: Vec<u8>,
}

pub struct Saved {
    /// The checksum of the pipeline's text.
    pub pipeline: u32,
    pub inputs: Vec<Fingerprint>,
    pub outputs: Vec<Fingerprint>,
    pub position: Position,
    /// Where the run stood in the stream of each source that is a broker.
    pub places: Vec<Place>,
    /// What each output's broker may lack, with the words that name the output.
    pub outboxes: Vec<(String, Unsent)>,
}

impl Saved {
    pub fn to_bytes(&self) -> Vec<u8> {
        let version = match self.places.len() {
            0 if self.outboxes.is_empty() => 1,
            0 | 1 => 2,
            _ => 3,
        };
        let mut encoder = Encoder::new(Format { version, ..FORMAT });
        encoder.number(self.pipeline.into());
        for fingerprints in [&self.inputs, &self.outputs] {
            encoder.number(fingerprints.len() as u64);
            for Fingerprint { role, format, size, covered, checksum } in fingerprints {
                [role, format].into_iter().for_each(|text| encoder.text(text));
                [*size, *covered, (*checksum).into()].into_iter().for_each(|number| encoder.number(number));
            }
        }
        let Position { is_finished, totals, bookmark, state } = &self.position;
        encoder.number((*is_finished).into());
        encoder.values(&totals.to_numbers());
        encoder.values(bookmark);
        encoder.values(state);
        if version > 1 {
            self.encode_brokers(&mut encoder);
        }
        if version > 2 {
            encoder.number(self.places.len() as u64 - 1);
            self.places[1..].iter().for_each(|place| encode_place(place, &mut encoder));
        }
        encoder.seal()
    }

    fn encode_brokers(&self, encoder: &mut Encoder) {
        encode_place(self.places.first().unwrap_or(&Place::default()), encoder);
        encoder.number(self.outboxes.len() as u64);
        for (role, Unsent { series, first, payloads }) in &self.outboxes {
            encoder.text(role);
            [*series, *first, payloads.len() as u64].into_iter().for_each(|number| encoder.number(number));
            payloads.iter().for_each(|payload| encoder.values(payload));
        }
    }

    fn decode_brokers(&mut self, decoder: &mut Decoder) -> Result<()> {
        self.places.extend(Some(decode_place(decoder)?).filter(|place| place.next > 0));
        for _ in 0..decoder.number()? {
            let role = decoder.text()?;
            let series = decoder.number()?;
            let first = decoder.number()?;
            let payloads = (0..decoder.number()?).map(|_| Ok(decoder.values::<u8>()?.into())).collect::<Result<_>>()?;
            self.outboxes.push((role, Unsent { series, first, payloads }));
        }
        Ok(())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut decoder = Decoder::open(FORMAT, bytes)?;
        let pipeline = decoder.number()? as u32;
        let inputs = fingerprints(&mut decoder)?;
        let outputs = fingerprints(&mut decoder)?;
        let is_finished = decoder.number()? != 0;
        let totals = decoder.values()?.try_into().map_err(|_| decoder.damaged("its counters are not all there"))?;
        let totals = Totals::from_numbers(totals);
        let bookmark = decoder.values()?;
        let state = decoder.values()?;
        let position = Position { is_finished, totals, bookmark, state };
        let mut saved = Self { pipeline, inputs, outputs, position, places: Vec::new(), outboxes: Vec::new() };
        if decoder.format.version > 1 {
            saved.decode_brokers(&mut decoder)?;
        }
        if decoder.format.version > 2 {
            for _ in 0..decoder.number()? {
                saved.places.push(decode_place(&mut decoder)?);
            }
        }
        decoder.finish().map(|()| saved)
    }
}

fn encode_place(Place { stream, time, next, left }: &Place, encoder: &mut Encoder) {
    encoder.text(stream);
    [*time, *next, *left].into_iter().for_each(|number| encoder.number(number));
}

fn decode_place(decoder: &mut Decoder) -> Result<Place> {
    Ok(Place { stream: decoder.text()?, time: decoder.number()?, next: decoder.number()?, left: decoder.number()? })
}

fn fingerprints(decoder: &mut Decoder) -> Result<Vec<Fingerprint>> {
    let count = decoder.number()?;
    let fingerprint = |_| {
        let role = decoder.text()?;
        let format = decoder.text()?;
        Ok(Fingerprint {
            role,
            format,
            size: decoder.number()?,
            covered: decoder.number()?,
            checksum: decoder.number()? as u32,
        })
    };
    (0..count).map(fingerprint).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The run had read three messages, and was stopped while the broker would take only the first of three windows.
    #[test]
    fn a_checkpoint_of_the_second_format_opens_whole() {
        let bytes = include_bytes!("../../../../tests/fixtures/checkpoint-format-2/broker");
        let saved = Saved::from_bytes(bytes).unwrap();
        let [place] = &saved.places[..] else { panic!("the run had one input") };
        assert_eq!((&*place.stream, place.next, place.left), ("in in the stream IN", 4, 0));
        let [(role, unsent)] = &saved.outboxes[..] else { panic!("the run had one output") };
        assert_eq!((&**role, unsent.first, unsent.payloads.len()), ("the output", 1, 3));
        for (payload, total) in unsent.payloads.iter().zip([1, 2, 4]) {
            assert_eq!(serde_json::from_slice::<serde_json::Value>(payload).unwrap()["total"], total);
        }
        let counts = crate::table::Snapshot::from_bytes(&saved.position.state).unwrap().counts();
        assert_eq!((counts.rows_in, counts.rows_out, saved.position.totals.records_in), (4, 3, 4));
        assert!(saved.to_bytes() == bytes);
    }

    /// The run had read three messages of one subject and one of another.
    #[test]
    fn a_checkpoint_of_the_third_format_has_a_place_for_each_broker() {
        let bytes = include_bytes!("../../../../tests/fixtures/checkpoint-format-3/brokers");
        let saved = Saved::from_bytes(bytes).unwrap();
        let places: Vec<_> = saved.places.iter().map(|place| (&*place.stream, place.next)).collect();
        assert_eq!(places, [("in in the stream IN", 4), ("more in the stream MORE", 2)]);
        assert_eq!(saved.position.totals.records_in, 4);
        assert!(saved.to_bytes() == bytes);
    }
}
