//! Logs on standard error, without known secrets.

use std::{
    backtrace::Backtrace,
    fmt,
    io::{self, IsTerminal, Write},
};

use serde_json::{Map, Value, json};
use switchboard_engine::{Error, Result, scrub};
use switchboard_workspace::Settings;
use tracing::{Event, Subscriber};
use tracing_subscriber::{
    Layer,
    filter::{LevelFilter, Targets},
    fmt::{
        FmtContext, FormatEvent, FormatFields, FormattedFields,
        format::{JsonFields, Writer},
        time::{FormatTime, SystemTime},
    },
    layer::SubscriberExt,
    registry::LookupSpan,
    util::SubscriberInitExt,
};

/// Libraries stay at warnings, since their finer levels print requests.
pub(crate) fn start(settings: &Settings, default: LevelFilter) -> Result<()> {
    let level = settings.parse("LOG_LEVEL")?.unwrap_or(default);
    let filter = Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("switchboard", level);
    // It logs each failed connection as fatal, and names no app. The app's own warning has the cause.
    let filter = filter.with_target("rmcp::transport::worker", LevelFilter::OFF);
    let lines = tracing_subscriber::fmt::layer();
    let lines = match settings.get("LOG_FORMAT").map(str::to_ascii_lowercase).as_deref() {
        None | Some("text") => {
            lines.with_target(false).with_ansi(io::stderr().is_terminal()).with_writer(|| ScrubbedText).boxed()
        }
        Some("json") => lines.fmt_fields(JsonFields::new()).event_format(ScrubbedJson).with_writer(io::stderr).boxed(),
        Some(other) => return Err(Error::invalid(format!("LOG_FORMAT cannot be {other:?}: it is text or json"))),
    };
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}\n{}", Backtrace::capture())));
    Ok(tracing_subscriber::registry().with(lines).with(filter).try_init()?)
}

/// The logger writes each entry whole, so no secret is split.
struct ScrubbedText;

impl Write for ScrubbedText {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(scrub::text(&String::from_utf8_lossy(entry)).as_bytes()).map(|()| entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// One flat object a line, with the fields of the spans around it. Values are scrubbed before they are encoded, so a
/// line stays JSON whatever a secret looks like.
struct ScrubbedJson;

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for ScrubbedJson {
    fn format_event(&self, cx: &FmtContext<'_, S, JsonFields>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let (mut time, mut own) = (String::new(), String::new());
        SystemTime.format_time(&mut Writer::new(&mut time))?;
        cx.format_fields(Writer::new(&mut own), event)?;
        let spans = cx.event_scope().into_iter().flat_map(|scope| scope.from_root());
        let inherited =
            spans.filter_map(|span| span.extensions().get::<FormattedFields<JsonFields>>().map(|it| it.fields.clone()));

        let mut line = json!({"time": time, "level": event.metadata().level().as_str().to_ascii_lowercase()});
        for fields in inherited.chain([own]) {
            for (name, value) in serde_json::from_str::<Map<String, Value>>(&fields).unwrap_or_default() {
                line[name] = value;
            }
        }
        scrub::json(&mut line);
        writeln!(out, "{line}")
    }
}
