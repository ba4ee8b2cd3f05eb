//! What a stage of a sequential pipeline takes from one slot to the next, in a form that no back end owns.

use super::Chain;
use crate::Element;

#[derive(Clone, Debug, PartialEq)]
pub struct Carried {
    pub state: Vec<u32>,
    /// As the kernel has it: a narrow sample takes a whole word.
    pub history: Vec<u32>,
    /// The records that the stage has had, if it needs to know; else 0.
    pub position: u64,
}

impl Carried {
    pub fn widen(samples: &[u8], element: &Element) -> Vec<u32> {
        match element {
            Element::U8 => samples.iter().map(|&sample| sample.into()).collect(),
            Element::I16 => samples.as_chunks().0.iter().map(|&sample| i16::from_ne_bytes(sample) as u32).collect(),
            _ => bytemuck::pod_collect_to_vec(samples),
        }
    }

    pub fn packed_history(&self, element: &Element) -> Vec<u8> {
        let bytes = element.bytes().min(4);
        self.history.iter().flat_map(|word| word.to_le_bytes().into_iter().take(bytes)).collect()
    }
}

impl Chain {
    /// What the stages start from if the stream begins at this position. Beyond 0, only for a chain that need not be sequential.
    pub fn starting_at(&self, position: u64) -> Vec<Carried> {
        let mut positions = vec![position];
        let carried = self.stages.iter().enumerate().map(|(index, stage)| {
            let position = positions[stage.paced_by(index)];
            let own = if stage.is_positioned() { position } else { 0 };
            positions.push(stage.plan.rate().map_or(0, |rate| rate.after(position).0));
            let history = vec![0; stage.plan.history * stage.input.record_words()];
            Carried { state: stage.plan.state.clone(), history, position: own }
        });
        carried.collect()
    }

    /// Whether anything but the host's merging outlasts a slot.
    pub fn carries_anything(&self) -> bool {
        self.stages.iter().any(|stage| !stage.plan.state.is_empty() || stage.plan.history > 0 || stage.is_positioned())
    }
}
