//! The windows that were open when a live run was stopped with no checkpoint to keep them.

use serde_json::json;

use crate::table::{OpenWindows, Value};

#[derive(Default)]
pub struct CutShort {
    pub windows: Vec<OpenWindows>,
    /// Whether they gave results, as they stood.
    pub are_written: bool,
}

impl CutShort {
    /// One for each stage.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let fate = if self.are_written { "written with the rows so far" } else { "left out" };
        self.windows.iter().map(move |OpenWindows { stage, count, first, last }| {
            let span = |[start, end]: &[Value; 2]| format!("[{start}, {end})");
            let which = match count {
                1 if first[0] == Value::Null => "the window over the whole input was".into(),
                1 => format!("the window {} was", span(first)),
                _ => format!("{count} windows, from {} to {}, were", span(first), span(last)),
            };
            format!(
                "in stage {}, {which} cut short and {fate}. With --checkpoint DIR, open windows go on after a restart",
                stage + 1
            )
        })
    }

    pub fn stats(&self) -> serde_json::Value {
        let bound = |value: Value| match value {
            Value::Null => serde_json::Value::Null,
            Value::I64(row) => row.into(),
            time => time.to_string().into(),
        };
        let window = |[start, end]: [Value; 2]| json!({ "window_start": bound(start), "window_end": bound(end) });
        let entry = |open: &OpenWindows| {
            json!({
                "stage": open.stage + 1,
                "windows": open.count,
                "first": window(open.first),
                "last": window(open.last),
                "written": self.are_written,
            })
        };
        self.windows.iter().map(entry).collect()
    }
}
