//! Who may ask, and the files of the page.

use crate::answers::{self, Question, Refusal};
use std::sync::{Arc, mpsc::SyncSender};
use tiny_http::{Header, Method, Request, Response};

/// The most requests that are handled at once. Past it the next waits for one of them to end.
const MAX_HANDLERS: usize = 32;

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
    /// Handles requests until the listener is unblocked.
    pub fn keep(self, http: &tiny_http::Server) {
        let door = Arc::new(self);
        for request in http.incoming_requests() {
            // Each has a thread, since it waits for the game's flush, and for as long as its peer is slow.
            if Arc::strong_count(&door) > MAX_HANDLERS {
                door.handle(request);
            } else {
                let door = door.clone();
                _ = std::thread::Builder::new().spawn(move || door.handle(request));
            }
        }
    }

    fn handle(&self, request: Request) {
        let (status, kind, body) = match self.answer(&request) {
            Ok((kind, body)) => (200, kind, body),
            Err(Refusal(status, why)) => (status, "text/plain; charset=utf-8", why),
        };
        let mut response = Response::from_string(body).with_status_code(status).with_chunked_threshold(usize::MAX);
        for (name, value) in [
            ("Content-Type", kind),
            ("Content-Security-Policy", POLICY),
            ("Cache-Control", "no-store"),
            ("Cross-Origin-Resource-Policy", "same-origin"),
            ("Referrer-Policy", "same-origin"),
            ("X-Content-Type-Options", "nosniff"),
        ] {
            response.add_header(Header::from_bytes(name, value).expect("it is ASCII"));
        }
        // A tab that was closed meanwhile needs no answer.
        _ = request.respond(response);
    }

    fn answer(&self, request: &Request) -> Result<(&'static str, String), Refusal> {
        let header = |name| request.headers().iter().find(|header| header.field.equiv(name)).map(|h| h.value.as_str());
        // A site can point its own name at 127.0.0.1, but its requests then carry that name. The port is free, as a
        // tunnel may change it.
        let host = header("Host").unwrap_or_default();
        let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
        if !["127.0.0.1", "localhost", "[::1]"].iter().any(|local| local.eq_ignore_ascii_case(name)) {
            return Err(Refusal(403, "The inspector answers only as 127.0.0.1 or localhost.".into()));
        }
        if header("Origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Err(Refusal(403, "The inspector answers only its own page.".into()));
        }

        let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
        let mut steps = path.splitn(3, '/').skip(1);
        if !constant_time_eq::constant_time_eq(steps.next().unwrap_or_default().as_bytes(), self.token.as_bytes()) {
            let advice = "The token is missing or wrong. Open the whole address that the server printed; it is new at \
                          each start.";
            return Err(Refusal(403, advice.into()));
        }
        match (request.method(), steps.next()) {
            // The address was copied without its last slash, under which the page's files would not be found.
            (Method::Get, None) => {
                Ok((FILES[0].1, format!(r#"<!doctype html><meta http-equiv="refresh" content="0; url={path}/">"#)))
            }
            (method, name) => match FILES.iter().find(|file| Some(file.0) == name && *method == Method::Get) {
                Some(&(_, kind, text)) => Ok((kind, text.into())),
                None => Ok(("application/json", answers::answer(&self.ask, method, name.unwrap_or_default(), query)?)),
            },
        }
    }
}
