//! The twin's FFT, laid out so that the compiler turns all of it into vector code.
//!
//! A frame's points are rows of eight. The eight columns are transformed together, in place. Then each
//! row is transformed, again eight together, by transposing them. As in the WGSL, a real frame's even
//! and odd samples travel as the two parts of half as many points.

use std::array::from_fn;
use std::f32::consts::FRAC_1_SQRT_2;
use std::f64::consts::TAU;
use std::ops::{Add, Mul, Sub};

const WIDTH: usize = 8;

/// `exp(-2πik/n)`.
pub fn twiddle(k: usize, n: usize) -> [f32; 2] {
    let (sine, cosine) = (TAU * k as f64 / n as f64).sin_cos();
    [cosine as f32, -sine as f32]
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Row {
    re: [f32; WIDTH],
    im: [f32; WIDTH],
}

impl Row {
    #[inline(always)]
    fn of(point: impl Fn(usize) -> [f32; 2]) -> Self {
        let mut row = Self::default();
        for i in 0..WIDTH {
            [row.re[i], row.im[i]] = point(i);
        }
        row
    }

    #[inline(always)]
    fn times_minus_i(self) -> Self {
        Self { re: self.im, im: self.re.map(|x| -x) }
    }

    #[inline(always)]
    fn scaled(self, by: f32) -> Self {
        Self::of(|i| [self.re[i] * by, self.im[i] * by])
    }
}

impl Add for Row {
    type Output = Self;

    #[inline(always)]
    fn add(self, b: Self) -> Self {
        Self::of(|i| [self.re[i] + b.re[i], self.im[i] + b.im[i]])
    }
}

impl Sub for Row {
    type Output = Self;

    #[inline(always)]
    fn sub(self, b: Self) -> Self {
        Self::of(|i| [self.re[i] - b.re[i], self.im[i] - b.im[i]])
    }
}

impl Mul for Row {
    type Output = Self;

    #[inline(always)]
    fn mul(self, b: Self) -> Self {
        Self::of(|i| [self.re[i] * b.re[i] - self.im[i] * b.im[i], self.re[i] * b.im[i] + self.im[i] * b.re[i]])
    }
}

#[inline(always)]
fn dft_of_four([a, b, c, d]: [Row; 4]) -> [Row; 4] {
    let (even, odd) = ([a + c, a - c], [b + d, (b - d).times_minus_i()]);
    [even[0] + odd[0], even[1] + odd[1], even[0] - odd[0], even[1] - odd[1]]
}

#[inline(always)]
fn dft_of_eight(p: &[Row; 8]) -> [Row; 8] {
    let [x0, x2, x4, x6] = dft_of_four([p[0] + p[4], p[1] + p[5], p[2] + p[6], p[3] + p[7]]);
    let (d1, d3) = ((p[1] - p[5]).scaled(FRAC_1_SQRT_2), (p[3] - p[7]).scaled(FRAC_1_SQRT_2));
    let [x1, x3, x5, x7] =
        dft_of_four([p[0] - p[4], d1.times_minus_i() + d1, (p[2] - p[6]).times_minus_i(), d3.times_minus_i() - d3]);
    [x0, x1, x2, x3, x4, x5, x6, x7]
}

/// The power spectrum of frames of one size.
pub struct Fft {
    /// A weight for each real number of a frame.
    window: Vec<Row>,
    /// For each pass over the columns, the twiddles of each butterfly.
    passes: Vec<Vec<[[f32; 2]; 3]>>,
    /// For each bin of the columns' transform, the row that it ends up in and the twiddles to follow.
    crossing: Vec<(usize, Row)>,
    /// For real frames, the real and imaginary parts of each bin's twiddle.
    joining: Option<[Vec<f32>; 2]>,
}

/// Working memory, which grows to suit the largest frame.
#[derive(Default)]
pub struct Room {
    rows: Vec<Row>,
    bins: [Vec<f32>; 2],
}

impl Fft {
    /// The window of a real frame must be halved.
    pub fn new(window: &[f32], is_complex: bool) -> Self {
        let points = if is_complex { window.len() } else { window.len() / 2 };
        let rows = points / WIDTH;
        let weights = |n: usize| if is_complex { [window[n]; 2] } else { [window[2 * n], window[2 * n + 1]] };
        let lengths = std::iter::successors(Some(rows), |length| Some(length / 4)).take_while(|&length| length >= 4);
        let reversed = |k: usize| k.reverse_bits().unbounded_shr(usize::BITS - rows.ilog2());
        Self {
            window: (0..rows).map(|row| Row::of(|i| weights(row * WIDTH + i))).collect(),
            passes: lengths.map(|n| (0..n / 4).map(|k| from_fn(|j| twiddle((j + 1) * k, n))).collect()).collect(),
            crossing: (0..rows.max(WIDTH)).map(|k| (reversed(k), Row::of(|i| twiddle(i * k, points)))).collect(),
            joining: (!is_complex).then(|| from_fn(|part| (0..points).map(|k| twiddle(k, 2 * points)[part]).collect())),
        }
    }

    #[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
    pub fn power(&self, frame: &[f32], room: &mut Room, power: &mut [f32]) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has just been found to have these instructions.
            return unsafe { self.power_with_avx2(frame, room, power) };
        }
        self.compute(frame, room, power);
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn power_with_avx2(&self, frame: &[f32], room: &mut Room, power: &mut [f32]) {
        self.compute(frame, room, power);
    }

    #[inline(always)]
    fn compute(&self, frame: &[f32], Room { rows, bins: [re, im] }: &mut Room, power: &mut [f32]) {
        let points = self.window.len() * WIDTH;
        rows.resize(self.window.len(), Row::default());
        re.resize(points + WIDTH, 0.0);
        im.resize(points + WIDTH, 0.0);
        for ((row, x), w) in rows.iter_mut().zip(frame.as_chunks::<{ 2 * WIDTH }>().0).zip(&self.window) {
            *row = Row::of(|i| [x[2 * i] * w.re[i], x[2 * i + 1] * w.im[i]]);
        }
        self.transform_columns(rows);
        self.transform_rows(rows, re, im);
        match &self.joining {
            Some(twiddles) => join(twiddles, re, im, power),
            None => power.iter_mut().zip(re.iter().zip(im)).for_each(|(power, (re, im))| *power = re * re + *im * *im),
        }
    }

    /// Decimation in frequency, which leaves the bins in bit-reversed order.
    #[inline(always)]
    fn transform_columns(&self, rows: &mut [Row]) {
        for twiddles in &self.passes {
            let step = twiddles.len();
            for block in rows.chunks_exact_mut(4 * step) {
                let (low, high) = block.split_at_mut(2 * step);
                let ((a, b), (c, d)) = (low.split_at_mut(step), high.split_at_mut(step));
                for ((((a, b), c), d), &[w1, w2, w3]) in a.iter_mut().zip(b).zip(c).zip(d).zip(twiddles) {
                    let x = dft_of_four([*a, *b, *c, *d]);
                    (*a, *b, *c, *d) = (x[0], x[2] * Row::of(|_| w2), x[1] * Row::of(|_| w1), x[3] * Row::of(|_| w3));
                }
            }
        }
        if rows.len().ilog2() % 2 == 1 {
            for [a, b] in rows.as_chunks_mut().0 {
                (*a, *b) = (*a + *b, *a - *b);
            }
        }
    }

    /// With fewer than eight rows, each store runs over into what the next one writes.
    #[inline(always)]
    fn transform_rows(&self, rows: &[Row], re: &mut [f32], im: &mut [f32]) {
        let (mut turned, mut columns) = ([Row::default(); WIDTH], [Row::default(); WIDTH]);
        for (block, crossing) in self.crossing.as_chunks::<WIDTH>().0.iter().enumerate() {
            for (turned, (row, twiddles)) in turned.iter_mut().zip(crossing) {
                *turned = rows[*row] * *twiddles;
            }
            for (i, column) in columns.iter_mut().enumerate() {
                *column = Row::of(|k| [turned[k].re[i], turned[k].im[i]]);
            }
            for (k, bins) in dft_of_eight(&columns).iter().enumerate() {
                let at = k * rows.len() + block * WIDTH;
                re[at..at + WIDTH].copy_from_slice(&bins.re);
                im[at..at + WIDTH].copy_from_slice(&bins.im);
            }
        }
    }
}

/// Parts the spectra of a real frame's even and odd samples, and joins them.
#[inline(always)]
fn join([cosines, sines]: &[Vec<f32>; 2], re: &mut [f32], im: &mut [f32], power: &mut [f32]) {
    let points = cosines.len();
    (re[points], im[points]) = (re[0], im[0]);
    power[points] = 4.0 * (re[0] - im[0]).powi(2);
    let bins = re.iter().zip(&*im).zip(re[..=points].iter().rev().zip(im[..=points].iter().rev()));
    for ((power, ((a, b), (c, d))), (cosine, sine)) in power.iter_mut().zip(bins).zip(cosines.iter().zip(sines)) {
        let (odd_re, odd_im) = (b + d, c - a);
        let (re, im) = (a + c + (cosine * odd_re - sine * odd_im), b - d + (cosine * odd_im + sine * odd_re));
        *power = re * re + im * im;
    }
}
