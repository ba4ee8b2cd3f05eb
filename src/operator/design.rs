//! Filters designed as a sinc under a Kaiser window.

use std::f64::consts::PI;

/// The modified Bessel function I₀. Its series has converged by then for any window's argument.
fn bessel(x: f64) -> f64 {
    (1..32).rev().fold(1.0, |rest, k| 1.0 + rest * (x / f64::from(2 * k)).powi(2))
}

/// `2 × half + 1` taps with a gain of 1 at zero frequency and of ½ at `cutoff`, a share of the rate.
pub fn low_pass(half: usize, cutoff: f64, beta: f64) -> Vec<f64> {
    let tap = |i: usize| {
        let t = i as f64 - half as f64;
        let sinc = if i == half { 2.0 * cutoff } else { (2.0 * PI * cutoff * t).sin() / (PI * t) };
        sinc * bessel(beta * (1.0 - (t / half.max(1) as f64).powi(2)).sqrt())
    };
    let taps: Vec<f64> = (0..=2 * half).map(tap).collect();
    let gain: f64 = taps.iter().sum();
    taps.iter().map(|tap| tap / gain).collect()
}
