//! Exports traces over OTLP/HTTP. The SDK reads only the process's environment, so what `.env` may hold is passed to it.

use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{BatchSpanProcessor, Sampler, SpanData, SpanExporter, SpanProcessor},
};
use percent_encoding::percent_decode_str;
use switchboard_engine::{Error, Result, scrub, telemetry, web};
use switchboard_workspace::Settings;

/// Turns tracing on, if the settings name a collector.
pub(crate) fn start(settings: &Settings) -> Result<()> {
    let is = |name, word: &str| settings.get(name).is_some_and(|value| value.eq_ignore_ascii_case(word));
    if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
        return Ok(());
    }
    let Some((name, endpoint)) = exporter_setting(settings, "ENDPOINT") else { return Ok(()) };
    if web::url(endpoint).is_none() {
        return Err(Error::invalid(format!("{name} must be a whole address, such as http://collector:4318")));
    }
    let endpoint =
        if name.contains("TRACES") { endpoint.into() } else { format!("{}/v1/traces", endpoint.trim_end_matches('/')) };
    if let Some((name, _)) = exporter_setting(settings, "PROTOCOL").filter(|(_, it)| *it != "http/protobuf") {
        return Err(Error::invalid(format!("{name} must be http/protobuf, which a collector takes on port 4318")));
    }
    let headers = exporter_setting(settings, "HEADERS").map(|(name, list)| pairs(&name, list)).transpose()?;
    let headers = headers.unwrap_or_default();
    let credentials = headers.iter().filter(|(_, value)| value.len() >= 16);
    scrub::conceal(credentials.map(|(_, value)| ("OTEL_EXPORTER_OTLP_HEADERS", *value)));

    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary);
    let headers = headers.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    let exporter = exporter.with_endpoint(endpoint).with_headers(headers).build();
    let exporter = exporter.map_err(|error| Error::invalid(format!("the OTEL_ settings cannot be used: {error}")))?;
    let (resource, sampler) = (resource(settings)?, sampler(settings)?);
    let mut processor = BatchSpanProcessor::builder(Logged(exporter)).build();
    processor.set_resource(&resource);
    telemetry::start_tracing(processor, sampler);
    Ok(())
}

/// The name and the value of the setting for traces, or else of the one for every signal.
fn exporter_setting<'a>(settings: &'a Settings, ending: &str) -> Option<(String, &'a str)> {
    let names = ["TRACES_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{ending}"));
    names.into_iter().find_map(|name| settings.get(&name).map(|value| (name, value)))
}

/// Values are still percent-encoded.
fn pairs<'a>(name: &str, list: &'a str) -> Result<Vec<(&'a str, &'a str)>> {
    let items = list.split(',').filter(|item| !item.trim().is_empty());
    let pairs = items.map(|item| item.split_once('=').map(|(key, value)| (key.trim(), value.trim())));
    pairs.collect::<Option<_>>().ok_or_else(|| Error::invalid(format!("{name} must look like key=value,key=value")))
}

fn resource(settings: &Settings) -> Result<Resource> {
    let name = "OTEL_RESOURCE_ATTRIBUTES";
    let decoded = |value| percent_decode_str(value).decode_utf8_lossy().into_owned();
    let given = pairs(name, settings.get(name).unwrap_or_default())?;
    let resource = Resource::builder()
        .with_service_name("switchboard")
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attributes(given.into_iter().map(|(key, value)| KeyValue::new(key.to_owned(), decoded(value))))
        .with_attributes(settings.get("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name.to_owned())));
    Ok(resource.build())
}

fn sampler(settings: &Settings) -> Result<Sampler> {
    let name = settings.get("OTEL_TRACES_SAMPLER").unwrap_or("parentbased_always_on").to_ascii_lowercase();
    let own = name.strip_prefix("parentbased_");
    let sampler = match own.unwrap_or(&name) {
        "always_on" => Sampler::AlwaysOn,
        "always_off" => Sampler::AlwaysOff,
        "traceidratio" => match settings.parse("OTEL_TRACES_SAMPLER_ARG")?.unwrap_or(1.0) {
            ratio @ 0.0..=1.0 => Sampler::TraceIdRatioBased(ratio),
            _ => return Err(Error::invalid("OTEL_TRACES_SAMPLER_ARG must be from 0 to 1")),
        },
        _ => {
            return Err(Error::invalid(
                "OTEL_TRACES_SAMPLER must be always_on, always_off or traceidratio, with or without parentbased_",
            ));
        }
    };
    Ok(if own.is_some() { Sampler::ParentBased(Box::new(sampler)) } else { sampler })
}

/// Says when spans are lost, which the SDK does not.
#[derive(Debug)]
struct Logged(opentelemetry_otlp::SpanExporter);

impl SpanExporter for Logged {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let spans = batch.len();
        self.0.export(batch).await.inspect_err(|error| tracing::warn!(spans, %error, "cannot export traces"))
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}
