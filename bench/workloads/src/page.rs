//! The clients of the benchmark's workloads, in a page.

use crate::{Client, News, Plain, Plan, Side, Task, Workload};
use lync::{net::every_frame, prelude::*};
use std::{ops::ControlFlow, time::Duration};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance)]
    fn now() -> f64;

    /// A stream's controller.
    pub type Listener;

    #[wasm_bindgen(method)]
    fn enqueue(this: &Listener, news: JsValue);
}

fn clock() -> Duration {
    Duration::from_secs_f64(now() / 1000.0)
}

struct Dial<'a>(Plan, &'a str);

impl Task for Dial<'_> {
    type Outcome = Result<Side, JsError>;

    fn run<W: Workload>(self) -> Self::Outcome {
        let clients = Side::clients::<W, _>(self.0, || {
            let mut client = Client::<W>::new();
            client.connect(self.1)?;
            Ok(Plain(client))
        });
        clients.map_err(|error| JsError::new(&error.to_string()))
    }
}

/// Plays the plan, and tells the page the clients' news until one of them fails, as they all do when the server leaves.
#[wasm_bindgen]
pub fn start(plan: JsValue, ticket: &str, listener: Listener) -> Result<(), JsError> {
    let plan: Plan = serde_wasm_bindgen::from_value(plan)?;
    let mut clients = plan.feature.with(Dial(plan, ticket))?;
    every_frame(move |_| {
        let news = clients.tick(clock(), clock).unwrap_or_else(|error| Some(error.into()));
        news.iter().for_each(|news| listener.enqueue(serde_wasm_bindgen::to_value(news).unwrap_throw()));
        if let Some(News::Failed(_)) = news { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    Ok(())
}
