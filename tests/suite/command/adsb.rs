//! The ADS-B receiver in examples/, on a seeded signal.

use super::{Workdir, expect, without_adapters};

const RUN: &str = "run adsb.toml -i planes.cu8";
const CRC_POLYNOMIAL: u128 = 0x1fff409;
const PREAMBLE: [u8; 16] = [1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0];

#[derive(Clone, Copy)]
struct Frame {
    value: u128,
    bits: u32,
}

impl Frame {
    /// Appends the remainder of a long division.
    fn with_crc(payload: u128, bits: u32) -> Self {
        let mut remainder = payload << 24;
        while remainder >= 1 << 24 {
            remainder ^= CRC_POLYNOMIAL << (remainder.ilog2() - 24);
        }
        Self { value: payload << 24 | remainder, bits }
    }

    fn random(rng: &mut fastrand::Rng, downlink_format: u128) -> Self {
        let bits = if downlink_format < 16 { 56 } else { 112 };
        let rest = bits - 24 - 5;
        Self::with_crc(downlink_format << rest | rng.u128(..1 << rest), bits)
    }

    fn chips(self) -> impl Iterator<Item = u8> {
        let bits = (0..self.bits).rev().map(move |place| (self.value >> place & 1) as u8);
        PREAMBLE.into_iter().chain(bits.flat_map(|bit| [bit, 1 - bit]))
    }

    fn line(self) -> String {
        format!("{:30}\n", format!("*{:X};", self.value))
    }
}

/// A recording, and the lines that it should give.
struct Sky {
    rng: fastrand::Rng,
    samples: Vec<u8>,
    lines: String,
}

impl Sky {
    fn sample(&mut self, amplitude: f64, phase: f64) {
        for part in [phase.cos(), phase.sin()] {
            let noise = 4.0 * (self.rng.f64() - self.rng.f64());
            self.samples.push((127.5 + amplitude * part + noise).round() as u8);
        }
    }

    fn wait(&mut self, samples: usize) {
        (0..samples).for_each(|_| self.sample(0.0, 0.0));
    }

    /// The share `late` of each chip falls in the next sample. The carrier is up to 80 kHz off.
    fn send(&mut self, frame: Frame, late: f64) {
        let amplitude = 40.0 + 80.0 * self.rng.f64();
        let turn = 0.5 * self.rng.f64() - 0.25;
        let mut phase = 7.0 * self.rng.f64();
        let mut previous = 0.0;
        for chip in frame.chips().chain((late > 0.0).then_some(0)).map(f64::from) {
            self.sample(amplitude * ((1.0 - late) * chip + late * previous), phase);
            previous = chip;
            phase += turn;
        }
    }

    fn send_valid(&mut self, frame: Frame, late: f64) {
        self.send(frame, late);
        self.lines += &frame.line();
    }
}

/// Messages at every phase of the clock, among others that must not be reported. One lies at each end of the recording.
fn workdir_and_lines() -> (Workdir, String) {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut sky = Sky { rng: rng.fork(), samples: Vec::new(), lines: String::new() };
    sky.send_valid(Frame::random(&mut rng, 17), 0.0);
    for round in 0..40 {
        let late = f64::from(round) / 40.0;
        let frame = Frame::random(&mut rng, [11, 17, 18][round as usize % 3]);
        sky.wait(rng.usize(..300));
        sky.send_valid(frame, late);
        // Aircraft do repeat themselves.
        sky.send_valid(frame, 1.0 - late);
        sky.wait(rng.usize(..50));
        sky.send(Frame { value: frame.value ^ 1 << rng.u32(..frame.bits), ..frame }, late);
        sky.send(Frame::random(&mut rng, [4, 20][round as usize % 2]), late);
    }
    let start = sky.samples.len();
    sky.send_valid(Frame::random(&mut rng, 17), 0.3);
    // This one loses its first pulse.
    sky.samples[start..start + 4].fill(127);
    sky.wait(5000);
    sky.send_valid(Frame::random(&mut rng, 11), 0.0);

    let workdir = Workdir::new();
    workdir.write("adsb.toml", include_str!("../../../examples/adsb.toml"));
    workdir.write("adsb.wgsl", include_str!("../../../examples/adsb.wgsl")).write("planes.cu8", sky.samples);
    (workdir, sky.lines)
}

#[test]
fn the_tests_frames_have_the_crc_of_a_real_one() {
    let frame = Frame::with_crc(0x8D40621D58C382D690C8AC, 112);
    assert_eq!(frame.line(), "*8D40621D58C382D690C8AC2863A7;\n");
}

#[test]
fn with_no_driver_the_cpu_decodes_each_valid_message_once() {
    let (workdir, lines) = workdir_and_lines();
    for setup in ["--mode persistent", "--mode per-batch --batch 101"] {
        let output = without_adapters(workdir.command(&format!("{RUN} {setup}")));
        assert_eq!(expect(output, 0, &["cpu back end"]), lines, "{setup}");
    }
    workdir.succeeds(&format!("{RUN} --backend cpu -o messages=messages.u32"));
    let messages = workdir.read::<[u32; 5]>("messages.u32");
    let last_sample = workdir.read::<[u8; 2]>("planes.cu8").len() as u32 - 1;
    assert_eq!(messages.len(), lines.lines().count());
    // Pulses that lie wholly in their own samples can already be read a sample earlier, as all spill.
    assert_eq!(messages[messages.len() - 1][0], last_sample - 1);
}

#[test]
#[ignore = "needs an adapter"]
fn an_adapter_decodes_each_valid_message_once() {
    let (workdir, lines) = workdir_and_lines();
    for setup in ["--mode persistent", "--mode per-batch --batch 101 --switch-every 100", "--like h100"] {
        assert_eq!(workdir.succeeds(&format!("{RUN} --backend gpu --stats s.json {setup}")), lines, "{setup}");
    }
    assert!(workdir.json("s.json")["lanes"].as_u64().unwrap() > 1);
}
