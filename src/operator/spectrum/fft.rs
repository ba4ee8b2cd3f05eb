//! The twin's FFT, all of it in vectors.
//!
//! A frame's points are rows of eight. The eight columns are transformed together, in place. Then each
//! row is transformed, again eight together, by transposing them. As in the WGSL, a real frame's even
//! and odd samples travel as the two parts of half as many points.

use std::array::from_fn;
use std::f32::consts::FRAC_1_SQRT_2;
use std::f64::consts::TAU;

use super::vector::{Vector, WIDTH, Work, dispatch};

/// `exp(-2πik/n)`.
pub fn twiddle(k: usize, n: usize) -> [f32; 2] {
    let (sine, cosine) = (TAU * k as f64 / n as f64).sin_cos();
    [cosine as f32, -sine as f32]
}

/// Eight complex points in memory.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Row {
    re: [f32; WIDTH],
    im: [f32; WIDTH],
}

impl Row {
    fn of(point: impl Fn(usize) -> [f32; 2]) -> Self {
        Self { re: from_fn(|i| point(i)[0]), im: from_fn(|i| point(i)[1]) }
    }

    #[inline(always)]
    fn load<V: Vector>(&self) -> Points<V> {
        Points(V::load(&self.re), V::load(&self.im))
    }

    #[inline(always)]
    fn store<V: Vector>(&mut self, Points(re, im): Points<V>) {
        re.store(&mut self.re);
        im.store(&mut self.im);
    }
}

/// The same in registers: real parts, imaginary parts.
#[derive(Clone, Copy)]
struct Points<V>(V, V);

impl<V: Vector> Points<V> {
    #[inline(always)]
    fn splat([re, im]: [f32; 2]) -> Self {
        Self(V::load(&[re; WIDTH]), V::load(&[im; WIDTH]))
    }

    #[inline(always)]
    fn times(self, b: Self) -> Self {
        Self(self.0.mul_sub(b.0, self.1.mul(b.1)), self.0.mul_add(b.1, self.1.mul(b.0)))
    }

    /// The sum and the difference.
    #[inline(always)]
    fn butterfly(self, b: Self) -> [Self; 2] {
        [Self(self.0.add(b.0), self.1.add(b.1)), Self(self.0.sub(b.0), self.1.sub(b.1))]
    }

    /// The same with `b` times −i.
    #[inline(always)]
    fn turned_butterfly(self, b: Self) -> [Self; 2] {
        [Self(self.0.add(b.1), self.1.sub(b.0)), Self(self.0.sub(b.1), self.1.add(b.0))]
    }
}

#[inline(always)]
fn dft_of_four<V: Vector>([a, b, c, d]: [Points<V>; 4]) -> [Points<V>; 4] {
    let (even, odd) = (a.butterfly(c), b.butterfly(d));
    let ([x0, x2], [x1, x3]) = (even[0].butterfly(odd[0]), even[1].turned_butterfly(odd[1]));
    [x0, x1, x2, x3]
}

#[inline(always)]
fn dft_of_eight<V: Vector>(p: [Points<V>; 8]) -> [Points<V>; 8] {
    let (even, odd) = (dft_of_four([p[0], p[2], p[4], p[6]]), dft_of_four([p[1], p[3], p[5], p[7]]));
    let eighth = Points::splat([FRAC_1_SQRT_2, -FRAC_1_SQRT_2]);
    let ([x0, x4], [x1, x5]) = (even[0].butterfly(odd[0]), even[1].butterfly(odd[1].times(eighth)));
    let ([x2, x6], [x3, x7]) = (even[2].turned_butterfly(odd[2]), even[3].turned_butterfly(odd[3].times(eighth)));
    [x0, x1, x2, x3, x4, x5, x6, x7]
}

/// The power spectrum of frames of one size.
pub struct Fft {
    /// A weight for each real number of a frame.
    window: Vec<Row>,
    /// For each pass over the columns but the last, the twiddles of each butterfly.
    passes: Vec<Vec<[[f32; 2]; 3]>>,
    /// For each bin of the columns' transform, the row that it ends up in, and the twiddles to follow.
    order: Vec<usize>,
    crossing: Vec<Row>,
    /// For real frames, the real and imaginary parts of each bin's twiddle.
    joining: Option<[Vec<f32>; 2]>,
}

/// Working memory.
#[derive(Default)]
pub struct Room {
    rows: Vec<Row>,
    bins: [Vec<f32>; 2],
}

/// The rows that the last pass over the columns takes together, which needs no twiddles.
fn last_radix(rows: usize) -> usize {
    rows.min(4 << (rows.ilog2() % 2))
}

impl Fft {
    /// The window of a real frame must be halved.
    pub fn new(window: &[f32], is_complex: bool) -> Self {
        let points = if is_complex { window.len() } else { window.len() / 2 };
        let rows = points / WIDTH;
        let weights = |n: usize| if is_complex { [window[n]; 2] } else { [window[2 * n], window[2 * n + 1]] };
        let lengths = std::iter::successors(Some(rows), |n| Some(n / 4)).take_while(|&n| n > last_radix(rows));
        let reversed = |k: usize| k.reverse_bits().unbounded_shr(usize::BITS - rows.ilog2());
        Self {
            window: (0..rows).map(|row| Row::of(|i| weights(row * WIDTH + i))).collect(),
            passes: lengths.map(|n| (0..n / 4).map(|k| from_fn(|j| twiddle((j + 1) * k, n))).collect()).collect(),
            order: (0..rows.max(WIDTH)).map(reversed).collect(),
            crossing: (0..rows.max(WIDTH)).map(|k| Row::of(|i| twiddle(i * k, points))).collect(),
            joining: (!is_complex).then(|| from_fn(|part| (0..points).map(|k| twiddle(k, 2 * points)[part]).collect())),
        }
    }

    pub fn power(&self, frame: &[f32], room: &mut Room, power: &mut [f32]) {
        dispatch(Transform { fft: self, frame, room, power });
    }

    /// Decimation in frequency, which leaves the bins in bit-reversed order.
    #[inline(always)]
    fn transform_columns<V: Vector>(&self, rows: &mut [Row]) {
        for twiddles in &self.passes {
            let step = twiddles.len();
            for block in rows.chunks_exact_mut(4 * step) {
                let (low, high) = block.split_at_mut(2 * step);
                let ((a, b), (c, d)) = (low.split_at_mut(step), high.split_at_mut(step));
                for ((((a, b), c), d), w) in a.iter_mut().zip(b).zip(c).zip(d).zip(twiddles) {
                    let x = dft_of_four::<V>([a.load(), b.load(), c.load(), d.load()]);
                    a.store(x[0]);
                    b.store(x[2].times(Points::splat(w[1])));
                    c.store(x[1].times(Points::splat(w[0])));
                    d.store(x[3].times(Points::splat(w[2])));
                }
            }
        }
        match last_radix(rows.len()) {
            8 => last_pass::<V, 8>(rows),
            4 => last_pass::<V, 4>(rows),
            _ => last_pass::<V, 2>(rows),
        }
    }

    /// Eight bins of each eighth of the spectrum. With fewer than eight rows, the later ones are repeats.
    #[inline(always)]
    fn transform_rows<V: Vector>(&self, rows: &[Row], first: usize) -> [Points<V>; WIDTH] {
        let (order, crossing) = (&self.order[first..][..WIDTH], &self.crossing[first..][..WIDTH]);
        let mut points = [Points::<V>::splat([0.0; 2]); WIDTH];
        let (mut re, mut im) = ([points[0].0; WIDTH], [points[0].1; WIDTH]);
        for k in 0..WIDTH {
            Points(re[k], im[k]) = rows[order[k]].load().times(crossing[k].load());
        }
        let (re, im) = (V::transpose(re), V::transpose(im));
        for k in 0..WIDTH {
            points[k] = Points(re[k], im[k]);
        }
        dft_of_eight(points)
    }
}

#[inline(always)]
fn last_pass<V: Vector, const N: usize>(rows: &mut [Row]) {
    for rows in rows.as_chunks_mut::<N>().0 {
        let mut p = [rows[0].load::<V>(); 8];
        for k in 1..N {
            p[k] = rows[k].load();
        }
        let bins: &[_] = match N {
            8 => &dft_of_eight(p),
            4 => &dft_of_four([p[0], p[1], p[2], p[3]]),
            _ => &p[0].butterfly(p[1]),
        };
        for (k, &bin) in bins.iter().enumerate() {
            rows[k.reverse_bits() >> (usize::BITS - N.ilog2())].store(bin);
        }
    }
}

struct Transform<'a> {
    fft: &'a Fft,
    frame: &'a [f32],
    room: &'a mut Room,
    power: &'a mut [f32],
}

#[inline(always)]
fn store_at(values: &mut [f32], at: usize, vector: impl Vector) {
    vector.store(&mut values[at..at + WIDTH].as_chunks_mut().0[0]);
}

impl Work for Transform<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        let Self { fft, frame, room: Room { rows, bins: [re, im] }, power } = self;
        let count = fft.window.len();
        rows.resize(count, Row::default());
        re.resize((count + 1) * WIDTH, 0.0);
        im.resize((count + 1) * WIDTH, 0.0);
        for ((row, [low, high]), weights) in rows.iter_mut().zip(frame.as_chunks().0.as_chunks().0).zip(&fft.window) {
            let ([re, im], weights) = (V::load(low).unzip(V::load(high)), weights.load());
            row.store(Points(re.mul(weights.0), im.mul(weights.1)));
        }
        fft.transform_columns::<V>(rows);
        // With fewer than eight rows, each store runs over into what the next one writes.
        let is_direct = fft.joining.is_none() && count >= WIDTH;
        for first in (0..count).step_by(WIDTH) {
            let bins = fft.transform_rows::<V>(rows, first);
            if is_direct {
                for (k, z) in bins.iter().enumerate() {
                    store_at(power, k * count + first, z.0.mul_add(z.0, z.1.mul(z.1)));
                }
            } else {
                for (k, z) in bins.iter().enumerate() {
                    store_at(re, k * count + first, z.0);
                    store_at(im, k * count + first, z.1);
                }
            }
        }
        match &fft.joining {
            Some(twiddles) => join(twiddles, re, im, power),
            None if is_direct => {}
            None => power.iter_mut().zip(re.iter().zip(&*im)).for_each(|(power, (re, im))| *power = re * re + im * im),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_arrays_agree_with_the_processors_vectors() {
        for (size, is_complex) in (4..12).flat_map(|bits| [(1 << bits, false), (1 << bits, true)]) {
            let (fft, room) = (Fft::new(&vec![1.0; size], is_complex), &mut Room::default());
            let frame: Vec<f32> = (0..size << usize::from(is_complex)).map(|i| (i * i % 17) as f32 - 8.0).collect();
            let [mut best, mut plain] = from_fn(|_| vec![0.0; if is_complex { size } else { size / 2 + 1 }]);
            fft.power(&frame, room, &mut best);
            Transform { fft: &fft, frame: &frame, room, power: &mut plain }.run::<[f32; WIDTH]>();
            let bound = 1e-5 * best.iter().copied().fold(0.0, f32::max);
            assert!(best.iter().zip(&plain).all(|(a, b)| (a - b).abs() < bound), "{size}, complex: {is_complex}");
        }
    }
}
