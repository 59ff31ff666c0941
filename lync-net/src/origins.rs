//! Which web pages may connect.

use crate::{Address, NetError};
use std::sync::Arc;

/// The allowed origins, written as browsers send them, or `None` for all.
#[derive(Clone, Default)]
pub(crate) struct Origins(Option<Arc<[String]>>);

impl Origins {
    pub(crate) fn new(allowed: Option<Vec<String>>) -> Result<Self, NetError> {
        let read = |text: &String| {
            origin(text).ok_or_else(|| {
                NetError::Options(format!(
                    "{text:?} in `origins` is not an origin; write the page's `location.origin`, which is a scheme, a \
                     host and any port, with no path or wildcard, as in `https://example.com` or `http://localhost:8080`"
                ))
            })
        };
        allowed.map(|allowed| allowed.iter().map(read).collect()).transpose().map(Self)
    }

    pub(crate) fn allows_any(&self) -> bool {
        self.0.as_ref().is_none_or(|allowed| !allowed.is_empty())
    }

    pub(crate) fn allows(&self, origin: Option<&[u8]>) -> bool {
        self.0.as_ref().is_none_or(|allowed| allowed.iter().any(|text| Some(text.as_bytes()) == origin))
    }
}

/// A path or a wildcard is refused, since it would seem to say more than a browser's origin can.
fn origin(text: &str) -> Option<String> {
    let text = text.trim();
    let (scheme, authority) = text.strip_suffix('/').unwrap_or(text).split_once("://")?;
    let scheme = scheme.to_ascii_lowercase();
    let usual_port = match scheme.as_str() {
        "http" => ":80",
        "https" => ":443",
        _ => return None,
    };
    let has_port = |(_, port): &(&str, &str)| !port.ends_with(']');
    let (host, port) = authority.rsplit_once(':').filter(has_port).unwrap_or((authority, &usual_port[1..]));
    let host = host.split('.').map(in_ascii).collect::<Option<Vec<_>>>()?.join(".");
    let address = format!("{host}:{port}").parse::<Address>().ok()?.to_string();
    Some(format!("{scheme}://{}", address.strip_suffix(usual_port).unwrap_or(&address)))
}

/// One label of a host name. Marks and compatibility forms are refused, since it takes Unicode's tables to tell what a
/// browser makes of them.
fn in_ascii(label: &str) -> Option<String> {
    if label.is_ascii() {
        return Some(label.to_owned());
    }
    let label: String = label.chars().flat_map(char::to_lowercase).collect();
    let is_plain = |c: char| c == '-' || c.is_alphanumeric() && !matches!(c, '\u{f900}'..='\u{ffff}');
    label.chars().all(is_plain).then(|| punycode::encode(&label).ok())?.map(|code| format!("xn--{code}"))
}

#[cfg(test)]
mod tests {
    use super::origin;

    #[test]
    fn an_origin_is_taken_as_a_browser_would_send_it() {
        for (text, sent) in [
            (" HTTPS://Game.Example/\n", "https://game.example"),
            ("https://game.example:443", "https://game.example"),
            ("https://game.example:80", "https://game.example:80"),
            ("http://localhost:8080/", "http://localhost:8080"),
            ("http://127.0.0.1:80", "http://127.0.0.1"),
            ("http://[0:0::1]", "http://[::1]"),
            ("http://[::1]:8443", "http://[::1]:8443"),
            ("https://Bücher.example:8443", "https://xn--bcher-kva.example:8443"),
            ("https://xn--bcher-kva.example", "https://xn--bcher-kva.example"),
        ] {
            assert_eq!(origin(text).as_deref(), Some(sent));
        }
        for text in ["ftp://a", "https://", "https://u@a", "https://a?b", "https://a:65536", "https://bu\u{308}cher.a"]
        {
            assert_eq!(origin(text), None, "{text}");
        }
    }
}
