//! The hosts that a secret may be sent to.

use switchboard_engine::{Error, Result, text};
use url::Url;

const HOSTS: usize = 50;

/// Hosts as they are stored: `api.example.com`, `*.example.com`, or either with a port. A pasted URL gives its host.
pub(super) fn normalize(typed: &[String]) -> Result<Vec<String>> {
    if typed.len() > HOSTS {
        return Err(Error::too_large(format!("a secret can be limited to {HOSTS} hosts")));
    }
    let normalize = |typed: &String| {
        let bare = typed.trim().split_once("://").map_or(typed.trim(), |(_, rest)| rest);
        let (wildcard, bare) = bare.strip_prefix("*.").map_or(("", bare), |rest| ("*.", rest));
        let url = Url::parse(&format!("https://{bare}")).ok();
        let host = url.as_ref().and_then(Url::host_str).filter(|host| !host.contains(['*', ',', ';']));
        let refuse =
            || Error::invalid(format!("{:?} is not a host, such as api.example.com", text::one_line(typed, 100)));
        // The parser drops a scheme's own port.
        let default = bare.split('/').next().is_some_and(|it| it.ends_with(":443")).then_some(443);
        let port = url.as_ref().and_then(Url::port).or(default).map(|port| format!(":{port}"));
        Ok(format!("{wildcard}{}{}", host.ok_or_else(refuse)?, port.unwrap_or_default()))
    };
    typed.iter().map(normalize).collect()
}

pub(super) fn allow(hosts: &[String], url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    let fits = |pattern: &str, it: &str| pattern.strip_prefix('*').map_or(pattern == it, |end| it.ends_with(end));
    hosts.is_empty() || hosts.iter().any(|pattern| fits(pattern, host) || fits(pattern, &with_port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_admits_its_hosts_and_no_look_alike() {
        let typed = [" https://API.one.test/v1 ", "*.two.test", "three.test:443"].map(String::from);
        let hosts = normalize(&typed).unwrap();
        assert_eq!(hosts, ["api.one.test", "*.two.test", "three.test:443"]);
        let allows = |host: &str| allow(&hosts, &format!("https://{host}").parse().unwrap());
        assert!(["api.one.test:8443", "a.b.two.test", "three.test"].into_iter().all(allows));
        let others = ["api.one.test.x.test", "api.one.test@x.test", "xtwo.test", "two.test", "three.test:444"];
        assert!(!others.into_iter().any(allows));
        assert!(["", "*", "a.test, b.test"].into_iter().all(|bad| normalize(&[bad.into()]).is_err()));
    }
}
