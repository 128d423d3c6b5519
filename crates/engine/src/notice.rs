//! Everything that the server itself says to a person, as Markdown.

use serde_json::{Value, json};

use crate::{Answer, Decider, Question, fold::journal::Entry, text};

pub(crate) const STOPPED: &str = "Stopped.";
pub(crate) const NO_ANSWER: &str = "The model ended its turn without an answer.";
pub(crate) const CUT_OFF: &str = "The answer was cut off at the model's limit on output.";
pub(crate) const DECLINED: &str = "The model declined to go on.";
pub(crate) const IN_LINE: &str =
    "An earlier request in this conversation is waiting for someone else's decision. Yours will be answered after it.";

pub(crate) fn question(question: &Question, is_reminder: bool) -> String {
    let Question { tool, input, .. } = question;
    let preview =
        question.preview.as_ref().map(|it| json!({"change": it.title, "after": it.after, "before": it.before}));
    let (opening, input) =
        (if is_reminder { "Reminder: " } else { "" }, code_block(preview.as_ref().unwrap_or(input), 6_000));
    match (&question.doubt, question.decider) {
        (None, Decider::Requester) => {
            format!("{opening}`{tool}` needs your approval:\n{input}\nReply **approve** or **deny**.")
        }
        (None, Decider::Admin) => format!(
            "{opening}`{tool}` is waiting for an admin's approval:\n{input}\nAn admin can reply **approve** or **deny**."
        ),
        (Some((_, earlier)), _) => {
            let again = if *earlier == question.input { ".".into() } else { format!(", with:\n{input}") };
            format!(
                "{opening}I can't tell whether this `{tool}` took effect:\n{}\nThe agent wants to call it again{again}\n\
                 Reply **it happened** if the first one did, **run it** to make the new call, or **skip**.",
                code_block(earlier, 3_000)
            )
        }
    }
}

/// The question belongs to no thread of the chat that it is sent to, so an answer there must name it.
pub(crate) fn from_mcp_client(question: &str) -> String {
    format!(
        "This comes from one of your MCP clients. To answer, use a button, reply to this very message, or open the console.\n\n{question}"
    )
}

/// What the person must hear about a call at the end of a turn, whatever the model said.
pub(crate) fn about(entry: &Entry<'_>) -> Option<String> {
    let tool = &entry.call.name;
    if entry.is_in_doubt() {
        let input = code_block(&entry.call.input, 600);
        let expiry =
            (entry.resolution == Some(Answer::Expired)).then_some("Nobody answered in time, so it was not repeated. ");
        let expiry = expiry.unwrap_or_default();
        return Some(format!(
            "The outcome of `{tool}` is unknown. {expiry}Check whether it happened before you ask again:\n{input}"
        ));
    }
    match entry.approval? {
        Answer::Rejected => Some(format!("`{tool}` was denied, so it did not run.")),
        Answer::Expired => Some(format!("The approval for `{tool}` expired, so it did not run.")),
        _ => None,
    }
}

pub(crate) fn remote_question(app: &str, question: &str) -> String {
    format!("{app} is waiting for a decision. {}", text::shorten(question, 8_000))
}

pub(crate) fn failed(error: &str) -> String {
    format!("I couldn't finish this: {error}")
}

pub(crate) fn tripped(reason: &str) -> String {
    format!("This run was stopped: {reason}")
}

/// An input that cannot end its fence, and that says when it is not whole.
fn code_block(input: &Value, bytes: usize) -> String {
    let json = input.to_string().replace('`', "\\u0060");
    let warning =
        if json.len() > bytes { "\nThis is only the start of the input; the web app shows all of it." } else { "" };
    format!("```\n{}\n```{warning}", text::shorten(&json, bytes))
}
