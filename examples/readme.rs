//! Smooths a stream on the GPU, and changes mode in the middle of it.

use ringmill::operator::{Fir, Map};
use ringmill::{Engine, Mode, Pipeline};

fn main() -> ringmill::Result<()> {
    let square = Map::new::<f32>("fn map(x: f32) -> f32 { return x * x; }").twin(|x: f32| x * x);
    let pipeline = Pipeline::<f32, f32>::builder().stage(square).stage(Fir::new([0.5, 0.5])).build()?;
    let (mut producer, mut consumer) = Engine::open(&pipeline)?.split();
    producer.push(&[1.0, 3.0])?;
    producer.control().set_mode(Mode::PerBatch)?;
    producer.push(&[5.0])?;
    producer.finish();
    while let Some(result) = consumer.pull()? {
        println!("{result:?}"); // [0.5, 5.0], then [17.0]
    }
    Ok(())
}
