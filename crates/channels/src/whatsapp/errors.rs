//! The Cloud API's errors, which come as the answer to a send or later in a receipt.

use std::time::Duration;

use serde_json::Value;

use crate::platform::{Failure, http::Answer};

pub(super) fn is_window_closed(error: &Value) -> bool {
    error["code"] == 131_047
}

pub(super) fn describe(error: &Value) -> String {
    let detail = if is_window_closed(error) {
        "over 24 hours have passed since they last wrote; send it again once they have, or set WHATSAPP_TEMPLATE"
    } else {
        let details = [&error["error_data"]["details"], &error["message"], &error["title"]];
        details.into_iter().find_map(Value::as_str).unwrap_or("it gave no reason")
    };
    format!("WhatsApp error {}: {detail}", error["code"])
}

/// Throttles come as a 400, with no time to wait.
pub(super) fn failure(answer: &Answer) -> Failure {
    let error = &answer.body["error"];
    let throttle = |seconds, is_global| Failure::Throttled {
        wait: answer.retry_after.unwrap_or(Duration::from_secs(seconds)),
        is_global,
    };
    match error["code"].as_u64() {
        Some(4 | 80_007) => throttle(60, true),
        Some(130_429) => throttle(2, true),
        Some(131_056) => throttle(6, false),
        Some(190) => Failure::Unavailable("WhatsApp refused the token; check WHATSAPP_ACCESS_TOKEN".into()),
        Some(_) if answer.status.is_client_error() => Failure::Refused(describe(error)),
        _ => answer.failure("WhatsApp", &error["message"]),
    }
}
