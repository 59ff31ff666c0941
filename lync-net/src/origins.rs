//! Which web pages may connect.

use crate::NetError;
use std::sync::Arc;
use url::Url;

/// The allowed origins, written as browsers send them, or `None` for all.
#[derive(Clone, Default)]
pub(crate) struct Origins(Option<Arc<[String]>>);

impl Origins {
    pub(crate) fn new(allowed: Option<Vec<String>>) -> Result<Self, NetError> {
        allowed.map(|allowed| allowed.iter().map(|text| origin(text)).collect()).transpose().map(Self)
    }

    pub(crate) fn allows_any(&self) -> bool {
        self.0.as_ref().is_none_or(|allowed| !allowed.is_empty())
    }

    pub(crate) fn allows(&self, origin: Option<&[u8]>) -> bool {
        self.0.as_ref().is_none_or(|allowed| allowed.iter().any(|text| Some(text.as_bytes()) == origin))
    }
}

/// A path or a wildcard is refused, since it would seem to say more than a browser's origin can.
fn origin(text: &str) -> Result<String, NetError> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && !text.contains('*'));
    let origin = url.map(|url| (url.origin().ascii_serialization(), url));
    origin.filter(|(origin, url)| url.as_str() == format!("{origin}/")).map(|(origin, _)| origin).ok_or_else(|| {
        NetError::Options(format!(
            "{text:?} in `origins` is not an origin; write a scheme, a host and any port, with no path or wildcard, \
             as in `https://example.com` or `http://localhost:8080`"
        ))
    })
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
            assert_eq!(origin(text).unwrap(), sent);
        }
        for text in ["ftp://a", "https://", "https://u@a", "https://a?b", "https://a:65536", "https://*.a"] {
            assert!(origin(text).is_err(), "{text}");
        }
    }
}
