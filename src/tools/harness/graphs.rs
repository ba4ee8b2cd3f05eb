//! Graphs as workloads. The harness sends what crosses the rings, which is all the sources in one stream, and gets
//! back all the outputs in one.

use crate::{Element, Graph};

/// This many steps of all the sources. `samples` makes so many bytes of one type.
pub fn interleaved(graph: &Graph, steps: usize, mut samples: impl FnMut(&Element, usize) -> Vec<u8>) -> Vec<u8> {
    let sources = graph.sources().zip(graph.step_records());
    let streams = sources.map(|((_, shape), records)| samples(shape.element(), steps * records * shape.record_bytes()));
    let streams: Vec<_> = streams.collect();
    let streams: Vec<_> = streams.iter().map(Vec::as_slice).collect();
    graph.interleaver().interleave(&streams).expect("no source is ahead of another").to_vec()
}

/// Whether each output `agrees` with what is expected of it. Where slots begin and end makes no difference.
pub fn outputs_agree(
    graph: &Graph,
    result: &[u8],
    expected: &[u8],
    agrees: impl Fn(&Element, &[u8], &[u8]) -> bool,
) -> bool {
    let (Some(result), Some(expected)) = (split(graph, result), split(graph, expected)) else { return false };
    graph.outputs().enumerate().all(|(output, (_, shape))| agrees(shape.element(), &result[output], &expected[output]))
}

fn split(graph: &Graph, results: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut outputs = vec![Vec::new(); graph.outputs().len()];
    let keep = |output: usize, bytes: &[u8]| {
        outputs[output].extend_from_slice(bytes);
        Ok(())
    };
    graph.splitter(&graph.interleaver()).split(results, keep).ok()?;
    Some(outputs)
}

#[cfg(test)]
mod tests {
    use crate::Options;
    use crate::io::Format;
    use crate::tools::harness::payloads::Payloads;
    use crate::tools::harness::workload::Workload;

    #[test]
    fn each_output_is_held_to_its_own_type_and_size() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("p.toml");
        let text = "source = [{ name = 'a', rate = 2 }, { name = 'b', rate = 1 }]
            stage = [{ name = 'faint', from = 'a', op = 'fir', taps = [1e-6] }, { from = 'b', op = 'fir', taps = [1] }]";
        std::fs::write(&path, text).unwrap();
        let workload = Workload::named(path.to_str().unwrap(), &[], &[], Format::F32).unwrap().remove(0);
        assert_eq!(workload.stored_record_bytes, 12);
        let payloads = Payloads::new(&workload, 4 * 12, &Options::new()).unwrap();
        // There are four words of counts, eight samples of the first output, and four of the second.
        let right: Vec<f32> = bytemuck::pod_collect_to_vec(&workload.pipeline.evaluate(payloads.batch(0)).unwrap());
        assert!(right.len() == 16 && right[4..].iter().all(|&sample| sample != 0.0), "{right:?}");
        let passes = |word: usize, factor: f32| {
            let mut result = right.clone();
            result[word] *= factor;
            payloads.check(0, bytemuck::cast_slice(&result)).unwrap()
        };
        assert!(passes(4, 1.0001) && passes(15, 1.0001));
        assert!(!passes(4, 2.0) && !passes(15, 2.0) && !passes(0, 2.0));
    }
}
