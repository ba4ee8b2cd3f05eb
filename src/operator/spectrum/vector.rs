//! Eight numbers at a time, for the twin's FFT. Left to itself, the compiler finds vector code that takes
//! three times as long.

use std::array::from_fn;

pub const WIDTH: usize = 8;

pub trait Vector: Copy {
    fn load(values: &[f32; WIDTH]) -> Self;
    fn store(self, values: &mut [f32; WIDTH]);
    fn add(self, b: Self) -> Self;
    fn sub(self, b: Self) -> Self;
    fn mul(self, b: Self) -> Self;
    /// `self × b + c`.
    fn mul_add(self, b: Self, c: Self) -> Self;
    /// `self × b − c`.
    fn mul_sub(self, b: Self, c: Self) -> Self;
    /// The even and the odd values of the two together.
    fn unzip(self, b: Self) -> [Self; 2];
    fn transpose(rows: [Self; WIDTH]) -> [Self; WIDTH];
}

/// Work that can be done with any kind of vector. All of `run` must be inlined.
pub trait Work {
    fn run<V: Vector>(self);
}

/// Does the work with the best vectors that this processor has.
pub fn dispatch(work: impl Work) {
    #[cfg(target_arch = "x86_64")]
    let Some(work) = avx::try_run(work) else { return };
    work.run::<[f32; WIDTH]>();
}

impl Vector for [f32; WIDTH] {
    #[inline(always)]
    fn load(values: &Self) -> Self {
        *values
    }

    #[inline(always)]
    fn store(self, values: &mut Self) {
        *values = self;
    }

    #[inline(always)]
    fn add(self, b: Self) -> Self {
        from_fn(|i| self[i] + b[i])
    }

    #[inline(always)]
    fn sub(self, b: Self) -> Self {
        from_fn(|i| self[i] - b[i])
    }

    #[inline(always)]
    fn mul(self, b: Self) -> Self {
        from_fn(|i| self[i] * b[i])
    }

    #[inline(always)]
    fn mul_add(self, b: Self, c: Self) -> Self {
        self.mul(b).add(c)
    }

    #[inline(always)]
    fn mul_sub(self, b: Self, c: Self) -> Self {
        self.mul(b).sub(c)
    }

    #[inline(always)]
    fn unzip(self, b: Self) -> [Self; 2] {
        from_fn(|parity| from_fn(|i| [self, b].as_flattened()[2 * i + parity]))
    }

    #[inline(always)]
    fn transpose(rows: [Self; WIDTH]) -> [Self; WIDTH] {
        from_fn(|i| from_fn(|k| rows[k][i]))
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code)]
mod avx {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{Vector, WIDTH, Work};

    /// Private, so that only `try_run` can put it to use.
    #[derive(Clone, Copy)]
    struct Avx(__m256);

    /// Gives the work back if the processor lacks the instructions.
    pub fn try_run<W: Work>(work: W) -> Option<W> {
        #[target_feature(enable = "avx2,fma")]
        fn run(work: impl Work) {
            work.run::<Avx>();
        }
        if !(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")) {
            return Some(work);
        }
        // SAFETY: the processor has just been found to have these instructions.
        unsafe { run(work) };
        None
    }

    macro_rules! instructions {
        ($($name:ident($($operand:ident),+) = $instruction:ident;)+) => {$(
            #[inline(always)]
            fn $name(self, $($operand: Self),+) -> Self {
                // SAFETY: an `Avx` exists only where `try_run` has found AVX2 and FMA.
                Self(unsafe { $instruction(self.0, $($operand.0),+) })
            }
        )+};
    }

    impl Vector for Avx {
        instructions! {
            add(b) = _mm256_add_ps;
            sub(b) = _mm256_sub_ps;
            mul(b) = _mm256_mul_ps;
            mul_add(b, c) = _mm256_fmadd_ps;
            mul_sub(b, c) = _mm256_fmsub_ps;
        }

        #[inline(always)]
        fn load(values: &[f32; WIDTH]) -> Self {
            Self(cast(*values))
        }

        #[inline(always)]
        fn store(self, values: &mut [f32; WIDTH]) {
            *values = cast(self.0);
        }

        #[inline(always)]
        fn unzip(self, b: Self) -> [Self; 2] {
            // SAFETY: an `Avx` exists only where `try_run` has found AVX2 and FMA.
            unsafe { unzip_halves(pair_halves([self.0, b.0])) }
        }

        #[inline(always)]
        fn transpose(mut rows: [Self; WIDTH]) -> [Self; WIDTH] {
            // SAFETY: an `Avx` exists only where `try_run` has found AVX2 and FMA.
            unsafe {
                for i in 0..4 {
                    let [low, high] = pair_halves([rows[i].0, rows[i + 4].0]);
                    (rows[i], rows[i + 4]) = (Self(low), Self(high));
                }
                // Unzipping twice transposes the four-by-four block in each half.
                for [a, b, c, d] in rows.as_chunks_mut().0 {
                    let (front, back) = (unzip_halves([a.0, b.0]), unzip_halves([c.0, d.0]));
                    [*a, *c] = unzip_halves([front[0].0, back[0].0]);
                    [*b, *d] = unzip_halves([front[1].0, back[1].0]);
                }
            }
            rows
        }
    }

    /// The two low halves, and the two high ones.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn pair_halves([a, b]: [__m256; 2]) -> [__m256; 2] {
        [_mm256_permute2f128_ps::<0x20>(a, b), _mm256_permute2f128_ps::<0x31>(a, b)]
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn unzip_halves([a, b]: [__m256; 2]) -> [Avx; 2] {
        [Avx(_mm256_shuffle_ps::<0x88>(a, b)), Avx(_mm256_shuffle_ps::<0xdd>(a, b))]
    }
}
