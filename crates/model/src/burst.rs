//! Joins the text deltas that arrive together, in Anthropic's format. The busier the server, the more of them do, and
//! the decoder's cost is by the frame.

use std::borrow::Cow;

use rig_core::wire::WireFrame;
use serde::{Deserialize, Serialize};

/// A frame that is nothing but more text for a block.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct TextFrame<'a> {
    r#type: &'a str,
    index: u64,
    #[serde(borrow)]
    delta: Delta<'a>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Delta<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    text: Cow<'a, str>,
}

impl<'a> TextFrame<'a> {
    fn parse(frame: &'a str) -> Option<Self> {
        let frame = serde_json::from_str::<Self>(frame).ok();
        frame.filter(|it| (it.r#type, it.delta.r#type) == ("content_block_delta", "text_delta"))
    }

    fn encode(self) -> WireFrame {
        WireFrame::Text(serde_json::to_string(&self).expect("a frame is JSON"))
    }
}

/// Every other frame keeps its place and its bytes.
pub(crate) fn join_text(frames: Vec<WireFrame>) -> Vec<WireFrame> {
    if frames.len() < 2 {
        return frames;
    }
    let (mut joined, mut open) = (Vec::new(), None::<TextFrame>);
    for frame in &frames {
        let text = if let WireFrame::Text(json) = frame { TextFrame::parse(json) } else { None };
        match (&mut open, text) {
            (Some(open), Some(next)) if open.index == next.index => open.delta.text.to_mut().push_str(&next.delta.text),
            (_, text) => {
                let other = text.is_none().then(|| frame.clone());
                joined.extend(std::mem::replace(&mut open, text).map(TextFrame::encode).into_iter().chain(other));
            }
        }
    }
    joined.extend(open.map(TextFrame::encode));
    joined
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Each character of text with its block, and each other frame whole.
    fn meaning(frames: &[WireFrame]) -> Vec<String> {
        let parts = frames.iter().map(|frame| {
            let json: Value = serde_json::from_str(&frame.as_str()).unwrap();
            match json["delta"]["text"].as_str().filter(|_| json["extra"].is_null()) {
                Some(text) => text.chars().map(|it| format!("{}{it}", json["index"])).collect(),
                None => vec![frame.as_str().into_owned()],
            }
        });
        parts.flatten().collect()
    }

    #[test]
    fn joining_changes_no_text_no_block_and_no_other_frame() {
        let mut random = fastrand::Rng::with_seed(5);
        let frames: Vec<_> = std::iter::repeat_with(|| {
            let (index, text) = (random.u8(..8) / 7, ["a", "\"\\\n", "é😀", ""][random.usize(..4)]);
            let mut frame =
                json!({"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}});
            match random.u8(..12) {
                0 => frame["delta"] = json!({"type": "input_json_delta", "partial_json": text}),
                1 => frame["extra"] = true.into(),
                2 => frame = json!({"type": "ping"}),
                _ => {}
            }
            WireFrame::Text(format!("{frame:#}  "))
        })
        .take(2_000)
        .collect();
        let joined = join_text(frames.clone());
        assert_eq!(meaning(&joined), meaning(&frames));
        assert!(joined.len() < frames.len() * 2 / 3);
    }
}
