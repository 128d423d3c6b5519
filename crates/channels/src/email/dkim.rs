//! Checks a mail's signatures here. A mailbox's server may add no verdict of its own, and then any in the mail is the
//! sender's.

use std::net::SocketAddr;

use mail_auth::{
    AuthenticatedMessage, DkimResult, DmarcResult, MessageAuthenticator, SpfOutput,
    common::crypto::Algorithm,
    dkim::Signature,
    dmarc::verify::DmarcParameters,
    hickory_resolver::config::{NameServerConfig, ResolverConfig, ResolverOpts},
};
use switchboard_engine::{Error, Result};

use super::{DNS_SERVER, verdict};
use crate::platform::{Attempt, Failure};

/// Signatures that are tried, since each costs a look-up.
const SIGNATURES: usize = 8;

pub(super) struct Verifier(MessageAuthenticator);

impl Verifier {
    /// It asks `server`, or else the system's resolver.
    pub(super) fn new(server: Option<&str>) -> Result<Self> {
        let made = match server {
            None => MessageAuthenticator::new_system_conf(),
            Some(server) => {
                let address = server.parse().or_else(|_| server.parse().map(|ip| SocketAddr::new(ip, 53)));
                let address = address.map_err(|_| Error::invalid(format!("{DNS_SERVER} must be IP or IP:PORT")))?;
                let mut server = NameServerConfig::udp_and_tcp(address.ip());
                server.connections.iter_mut().for_each(|connection| connection.port = address.port());
                MessageAuthenticator::new(ResolverConfig::from_name_servers(vec![server]), ResolverOpts::default())
            }
        };
        made.map(Self).map_err(|error| Error::invalid(format!("checking DKIM needs DNS; set {DNS_SERVER}: {error}")))
    }

    /// Whether the mail has a good signature that is aligned with `domain`, its `From`'s. It fails while DNS cannot say.
    pub(super) async fn is_signed_by(&self, domain: &str, raw: &[u8]) -> Attempt<bool> {
        let Some(mut mail) = AuthenticatedMessage::parse(raw) else { return Ok(false) };
        mail.dkim_headers.retain(|signature| is_sound(&signature.header, &mail.headers));
        mail.dkim_headers.truncate(SIGNATURES);
        if mail.dkim_headers.is_empty() {
            return Ok(false);
        }
        let signatures = self.0.verify_dkim(&mail).await;
        let signers = |fits: fn(&DkimResult) -> bool| {
            signatures
                .iter()
                .filter(move |it| fits(it.result()))
                .filter_map(|it| Some(it.signature()?.d.to_lowercase()))
        };
        let passed = || signers(|result| *result == DkimResult::Pass);
        if passed().any(|signer| signer == domain) {
            return Ok(true);
        }

        // The domain's DMARC record says which of its relatives may sign for it. With none, only a parent may.
        let no_spf = SpfOutput::new(String::new());
        let dmarc = self.0.verify_dmarc(DmarcParameters::new(&mail, &signatures, "", &no_spf)).await;
        let is_aligned = |signer: String| dmarc.dmarc_record().is_none() && verdict::is_aligned(&signer, domain);
        let unanswered =
            || Err(Failure::Unavailable(format!("DNS gave no answer about {domain}, to check its mail by")));
        match dmarc.dkim_result() {
            DmarcResult::Pass => Ok(true),
            DmarcResult::TempError(_) => unanswered(),
            _ if passed().any(is_aligned) => Ok(true),
            _ if signers(|result| matches!(result, DkimResult::TempError(_))).any(is_aligned) => unanswered(),
            _ => Ok(false),
        }
    }
}

/// Whoever has a signed mail can add a header that the signature leaves out, or a second of one that it covers. Some
/// large senders sign no recipients at all; a signature that covers any must cover them all.
fn is_sound(signature: &Signature, headers: &[(&[u8], &[u8])]) -> bool {
    let signed = |name: &str| signature.h.iter().filter(|its| its.eq_ignore_ascii_case(name)).count();
    let covers = |name: &str| {
        headers.iter().filter(|(its, _)| its.trim_ascii().eq_ignore_ascii_case(name.as_bytes())).count() <= signed(name)
    };
    let covers_recipients = signed("to") + signed("cc") == 0 || covers("to") && covers("cc");
    signature.a != Algorithm::RsaSha1 && covers("from") && covers("subject") && covers_recipients
}
