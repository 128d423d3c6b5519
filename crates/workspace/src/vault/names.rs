//! What a secret's name says about it.

use switchboard_engine::scrub;
use url::Url;

use crate::Settings;

/// Settings that the server itself reads, or that steer a process, by how their names start.
const SERVERS_OWN: &str = "AGENT_ ANTHROPIC_ OPENAI_ GEMINI_ GOOGLE_GEMINI_ OLLAMA_ SLACK_ TELEGRAM_ WHATSAPP_ RESEND_ \
    SENDGRID_ EMAIL_ SMTP_URL IMAP_URL OIDC_ A2A_SECRET SECRETS_ENCRYPTION_KEY SETUP_TOKEN TASK_SECRET DATABASE_URL \
    METRICS_TOKEN LD_ NODE_OPTIONS";
/// Words that end the name of a setting which is no secret.
const PLAIN: &str = "MODEL TIMEOUT WINDOW BASE_URL API_URL OPENAI_API HOST PORT ENV REGION LEVEL ADDRESS DOMAINS IDS";
const CREDENTIAL: &str = "KEY TOKEN SECRET PASSWORD PASS PIN";

/// A shorter value, such as `true` or `8080`, turns up everywhere, and hiding it would garble results.
const SHORTEST: usize = 8;
const SHORTEST_CREDENTIAL: usize = 4;

pub(crate) fn is_servers_own(name: &str) -> bool {
    SERVERS_OWN.split_whitespace().any(|start| name.starts_with(start))
}

/// Whether a saved value is hidden wherever it turns up.
pub(super) fn is_scrubbed(name: &str, value: &str) -> bool {
    !ends_with(name, PLAIN) && value.len() >= if ends_with(name, CREDENTIAL) { SHORTEST_CREDENTIAL } else { SHORTEST }
}

pub(super) fn conceal_saved<'a>(secrets: impl Iterator<Item = (&'a str, &'a str)>) {
    conceal(secrets, is_scrubbed);
}

/// Most of an environment is no secret, so only what is named like a credential is hidden.
pub(super) fn conceal_environment(settings: &Settings) {
    conceal(settings.all(), |name, value| value.len() >= SHORTEST && ends_with(name, CREDENTIAL));
}

fn conceal<'a>(values: impl Iterator<Item = (&'a str, &'a str)>, is_secret: fn(&str, &str) -> bool) {
    let mut hidden = Vec::new();
    for (name, value) in values {
        hidden.extend(is_secret(name, value).then(|| (name, value.to_owned())));
        // A short password in a URL is often a common word, such as the user's name.
        let password = Url::parse(value).ok().and_then(|url| url.password().map(str::to_owned));
        hidden.extend(password.map(|it| (name, if it.len() > SHORTEST { it } else { format!(":{it}@") })));
    }
    scrub::conceal(hidden.iter().map(|(name, value)| (*name, value.as_str())));
}

fn ends_with(name: &str, words: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let name = name.strip_suffix("_PREVIOUS").unwrap_or(&name);
    let ends = |word| {
        name.strip_suffix(word).is_some_and(|start| words == CREDENTIAL || start.is_empty() || start.ends_with('_'))
    };
    words.split_whitespace().any(ends)
}
