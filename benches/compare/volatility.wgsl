// The volatility that an option's price implies, by Newton's method on the formula of Black and Scholes. It has what
// heavy maps have: polynomials, divisions, roots and exponentials, and a loop whose length depends on the sample.

const RATE = 0.03;

// The normal distribution and its density. The approximation is 26.2.17 of Abramowitz and Stegun.
fn normal(x: f32) -> vec2f {
    let t = 1.0 / (1.0 + 0.2316419 * abs(x));
    let density = 0.39894228 * exp(-0.5 * x * x);
    let tail = density * t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
    return vec2f(select(1.0 - tail, tail, x < 0.0), density);
}

// A call's price at a spot price of 1, and how fast that rises with the volatility.
fn price(strike: f32, years: f32, volatility: f32) -> vec2f {
    let spread = volatility * sqrt(years);
    let high = (RATE * years - log(strike)) / spread + 0.5 * spread;
    let exercised = normal(high);
    return vec2f(exercised.x - strike * exp(-RATE * years) * normal(high - spread).x, exercised.y * sqrt(years));
}

// A sample from 0 to 1 stands for one option, and for the volatility that is to be found again.
fn map(x: f32) -> f32 {
    let strike = 0.85 + 0.3 * fract(x * 64.0);
    let years = 0.5 + 2.0 * fract(x * 4096.0);
    let quoted = price(strike, years, 0.15 + 0.6 * x).x;
    var volatility = 1.0;
    for (var i = 0u; i < 20u; i++) {
        let tried = price(strike, years, volatility);
        let correction = (tried.x - quoted) / tried.y;
        volatility = clamp(volatility - correction, 0.1, 2.0);
        if abs(correction) < 1e-4 {
            break;
        }
    }
    return volatility;
}
