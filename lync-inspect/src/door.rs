//! Who may ask, and the files of the page.

use crate::answers::{self, Question, Refusal};
use hyper::{Method, Response, StatusCode, http::request::Parts};
use std::sync::mpsc::SyncSender;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 7] = [
    ("", "text/html; charset=utf-8", include_str!("../page/index.html")),
    ("page.css", "text/css; charset=utf-8", include_str!("../page/page.css")),
    ("page.js", SCRIPT, include_str!("../page/page.js")),
    ("client.js", SCRIPT, include_str!("../page/client.js")),
    ("common.js", SCRIPT, include_str!("../page/common.js")),
    ("plot.js", SCRIPT, include_str!("../page/plot.js")),
    ("schema.js", SCRIPT, include_str!("../page/schema.js")),
];

/// Even if a player's text did become markup, the browser would run none of it and send nothing elsewhere.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub(crate) struct Door {
    pub token: String,
    pub ask: SyncSender<Question>,
}

impl Door {
    pub async fn respond(&self, request: &Parts) -> Response<String> {
        let (status, kind, body) = match self.answer(request).await {
            Ok((kind, body)) => (StatusCode::OK, kind, body),
            Err(Refusal(status, why)) => (status, "text/plain; charset=utf-8", why),
        };
        Response::builder()
            .status(status)
            .header("Content-Type", kind)
            .header("Content-Security-Policy", POLICY)
            .header("Cache-Control", "no-store")
            .header("Cross-Origin-Resource-Policy", "same-origin")
            .header("Referrer-Policy", "same-origin")
            .header("X-Content-Type-Options", "nosniff")
            .body(body)
            .expect("the headers are ASCII")
    }

    async fn answer(&self, request: &Parts) -> Result<(&'static str, String), Refusal> {
        let header = |name| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let forbidden = |why: &str| Err(Refusal(StatusCode::FORBIDDEN, why.into()));
        // A site can point its own name at 127.0.0.1, but its requests then carry that name. The port is free, as a
        // tunnel may change it.
        let host = header("Host").unwrap_or_default();
        let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
        if !["127.0.0.1", "localhost", "[::1]"].iter().any(|local| local.eq_ignore_ascii_case(name)) {
            return forbidden("The inspector answers only as 127.0.0.1 or localhost.");
        }
        if header("Origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            return forbidden("The inspector answers only its own page.");
        }

        let (path, query) = (request.uri.path(), request.uri.query().unwrap_or_default());
        let mut steps = path.splitn(3, '/').skip(1);
        if !constant_time_eq::constant_time_eq(steps.next().unwrap_or_default().as_bytes(), self.token.as_bytes()) {
            return forbidden(
                "The token is missing or wrong. Open the whole address that the server printed; it is new at each start.",
            );
        }
        match (&request.method, steps.next()) {
            // The address was copied without its last slash, under which the page's files would not be found.
            (&Method::GET, None) => {
                let token = &self.token;
                Ok((FILES[0].1, format!(r#"<!doctype html><meta http-equiv="refresh" content="0; url=/{token}/">"#)))
            }
            (method, name) => match FILES.iter().find(|file| Some(file.0) == name && method == Method::GET) {
                Some(&(_, kind, text)) => Ok((kind, text.into())),
                None => {
                    let answer = answers::answer(&self.ask, method, name.unwrap_or_default(), query).await?;
                    Ok(("application/json", answer))
                }
            },
        }
    }
}
