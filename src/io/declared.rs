//! What a pipeline file says of its input, beside what the input says of itself.

use crate::error::ensure;
use crate::{Element, Result, Shape};

/// What `[input]` says of the signal.
#[derive(Clone, Copy, Default)]
pub struct Declared {
    pub rate: Option<f64>,
    pub channels: Option<usize>,
    /// Whether a WAV file's two channels are the parts of one complex channel.
    pub is_iq: bool,
}

impl Declared {
    pub(super) const KEYS: [&str; 3] = ["rate", "channels", "iq"];

    pub fn shape(&self, element: Element) -> Shape {
        let element = if self.is_iq { Element::Complex } else { element };
        Shape::new(element).with_channels(self.channels.unwrap_or(1)).with_rate(self.rate)
    }

    /// The stream that a WAV file of this shape gives.
    pub fn pair_channels(&self, stored: Shape, name: &str) -> Result<Shape> {
        if !self.is_iq {
            return Ok(stored);
        }
        ensure!(
            stored.channels() == 2,
            Pipeline,
            "`iq = true` needs two channels, for I and Q, and {name} has {}: leave it out, or name another file",
            stored.channels()
        );
        Ok(Shape::new(Element::Complex).with_rate(stored.rate()))
    }

    /// Other formats than WAV say for themselves whether they are complex.
    pub fn check_iq(&self, stored: &Element, name: &str) -> Result<()> {
        ensure!(
            !self.is_iq || *stored == Element::Complex,
            Pipeline,
            "`iq = true` pairs the channels of a WAV file, and {name} holds real samples in another format: \
             leave it out, or give a complex --input-format, such as cs16 or cf32"
        );
        Ok(())
    }

    /// A header and `[input]` may both speak, but must agree.
    pub fn check_against(&self, header: &Shape, name: &str) -> Result<()> {
        let channels = header.channels();
        let rate = header.rate().map_or(String::new(), |rate| format!(" at {rate} Hz"));
        ensure!(
            self.channels.is_none_or(|declared| declared == channels)
                && self.rate.is_none_or(|declared| Some(declared) == header.rate()),
            Pipeline,
            "{name} has {channels} channels{rate}, and the pipeline's [input] says otherwise: correct it, or leave it out"
        );
        Ok(())
    }
}
