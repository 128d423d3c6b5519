//! A received mail, the same whichever way it came.

use bytes::Bytes;
use mail_parser::{HeaderValue, MessageParser, MessagePart, MimeHeaders, PartType, decoders::html::html_to_text};
use sha2::{Digest, Sha256};

use crate::platform::{Event, File, Source};

/// An inline image below this size is a logo in a signature.
const LOGO_BYTES: usize = 20_000;
/// Ids that a reply names: the thread's first, and its latest.
const REFERENCES: usize = 20;

#[derive(Default)]
pub(super) struct Mail {
    /// Names in lower case, and values as they were written, from the top down.
    headers: Vec<(String, String)>,
    /// Only if there is exactly one, so that it is the one that the receiver checked.
    pub(super) from: Option<String>,
    pub(super) to: Vec<String>,
    pub(super) cc: Vec<String>,
    pub(super) subject: String,
    pub(super) id: Option<String>,
    /// Oldest first.
    pub(super) references: Vec<String>,
    pub(super) text: String,
    pub(super) files: Vec<File>,
    pub(super) proof: Proof,
    pub(super) is_bounce: bool,
}

/// Who says whether a mail is from the domain in its `From`.
#[derive(Default)]
pub(super) enum Proof {
    /// The provider that received it, in the topmost `Authentication-Results`.
    #[default]
    Results,
    /// SendGrid, in this field.
    SendGrid(String),
    /// This server, which has checked its signatures.
    Checked(bool),
}

impl Mail {
    /// Reads a whole mail, or only its headers. What cannot be read has no sender.
    pub(super) fn parse(raw: &[u8]) -> Self {
        let Some(message) = MessageParser::default().parse(raw) else { return Self::default() };
        let raw_value = |range: std::ops::Range<usize>| {
            String::from_utf8_lossy(raw.get(range).unwrap_or_default()).trim().to_owned()
        };
        let headers = message
            .headers()
            .iter()
            .map(|it| (it.name().to_ascii_lowercase(), raw_value(it.offset_start as usize..it.offset_end as usize)));
        let addresses = |list: Option<&mail_parser::Address<'_>>| -> Vec<String> {
            list.iter().flat_map(|list| list.iter()).filter_map(|it| plain_address(it.address()?)).collect()
        };
        let mut references = ids(message.references());
        references
            .extend(ids(message.in_reply_to()).into_iter().filter(|id| !references.contains(id)).collect::<Vec<_>>());
        references
            .drain(references.len().min(1)..references.len().saturating_sub(REFERENCES).max(references.len().min(1)));

        let mut mail = Self {
            headers: headers.collect(),
            to: addresses(message.to()),
            cc: addresses(message.cc()),
            subject: switchboard_engine::text::one_line(message.subject().unwrap_or_default(), 500),
            id: message.message_id().filter(|id| is_plain(id)).map(Into::into),
            references,
            text: message.text_bodies().filter_map(text_of).collect::<Vec<_>>().join("\n"),
            files: message.attachments().filter_map(file_of).collect(),
            ..Self::default()
        };
        let is_single =
            mail.headers("from").count() == 1 && message.from().is_some_and(|from| from.iter().count() == 1);
        mail.from = addresses(message.from()).pop().filter(|_| is_single);
        let is_bounce =
            mail.headers("return-path").next().is_some_and(|path| path.trim_matches(['<', '>', ' ']).is_empty());
        Self { is_bounce, ..mail }
    }

    pub(super) fn with_proof(self, proof: Proof) -> Self {
        Self { proof, ..self }
    }

    /// For a provider that gives the parts apart.
    pub(super) fn set_body(&mut self, text: Option<&str>, html: Option<&str>) {
        self.text =
            text.filter(|text| !text.trim().is_empty()).map_or_else(|| from_html(html.unwrap_or_default()), Into::into);
    }

    pub(super) fn headers(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(move |(its, _)| its == name).map(|(_, value)| value.as_str())
    }

    /// Whether a program sent it. Answering one is how mail loops begin.
    pub(super) fn is_automatic(&self) -> bool {
        let first_word = |value: &str| value.split([';', ' ', '(']).next().unwrap_or_default().to_ascii_lowercase();
        self.is_bounce
            || self.headers("auto-submitted").any(|value| first_word(value) != "no")
            || self
                .headers("precedence")
                .any(|value| matches!(&*first_word(value), "bulk" | "junk" | "list" | "auto_reply"))
            || ["list-id", "x-autoreply", "x-autorespond"].into_iter().any(|name| self.headers(name).next().is_some())
    }

    /// The event that keeps `payload`, from which this mail was read.
    pub(super) fn into_event(self, payload: Vec<u8>) -> Option<Event> {
        let from = self.from?;
        let id = self.id.as_ref().map_or(&payload[..], String::as_bytes);
        Some(Event::new(format!("{from}:{}", digest(id)), from, payload))
    }
}

pub(super) fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

/// The address in lower case, if it can go into a header or an SMTP command as it is.
pub(super) fn plain_address(address: &str) -> Option<String> {
    let (name, domain) = address.split_once('@')?;
    let is_valid = is_plain(address) && !address.contains([',', ';', '"', '(', ')', '\\']) && !domain.contains('@');
    (is_valid && !name.is_empty() && !domain.is_empty()).then(|| address.to_ascii_lowercase())
}

pub(super) fn domain_of(address: &str) -> &str {
    address.rsplit('@').next().unwrap_or_default()
}

fn is_plain(word: &str) -> bool {
    (1..=500).contains(&word.len()) && word.bytes().all(|it| it.is_ascii_graphic() && !b"<>".contains(&it))
}

fn ids(header: &HeaderValue<'_>) -> Vec<String> {
    header.as_text_list().unwrap_or_default().iter().filter(|id| is_plain(id)).map(ToString::to_string).collect()
}

fn text_of(part: &MessagePart<'_>) -> Option<String> {
    match &part.body {
        PartType::Text(text) => Some(text.to_string()),
        PartType::Html(html) => Some(from_html(html)),
        _ => None,
    }
}

/// The parser breaks lines only at `<br>` and `</p>`, and would run the words of other blocks together.
fn from_html(html: &str) -> String {
    let blocks = ["<div", "</div>", "</li>", "</tr>", "</h1>", "</h2>", "</h3>", "<blockquote", "<hr"];
    let html =
        blocks.iter().fold(html.replace("</td>", " </td>"), |html, tag| html.replace(tag, &format!("<br>{tag}")));
    html_to_text(&html).lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

fn file_of(part: &MessagePart<'_>) -> Option<File> {
    let media_type = part.content_type().map(|it| format!("{}/{}", it.ctype(), it.subtype().unwrap_or_default()));
    let is_inline = part.content_id().is_some() && !part.content_disposition().is_some_and(|it| it.is_attachment());
    let name = part.attachment_name().unwrap_or("an attachment").into();
    let file = File { name, source: Source::Here(Bytes::copy_from_slice(part.contents())), is_speech: false };
    is_meant(&media_type.unwrap_or_default(), is_inline, part.contents().len()).then_some(file)
}

/// Whether a person attached this, and not their mail program.
pub(super) fn is_meant(media_type: &str, is_inline: bool, bytes: usize) -> bool {
    !(media_type.ends_with("-signature") || is_inline && media_type.starts_with("image/") && bytes < LOGO_BYTES)
}
