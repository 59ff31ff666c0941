//! The clients of the benchmark's workloads, in a page.

use bench_workloads::{Client, Plain, Plan, Side, Task, Workload};
use lync::{net::every_frame, prelude::*};
use std::{ops::ControlFlow, time::Duration};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance)]
    fn now() -> f64;

    fn report(verdict: JsValue);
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

/// Plays the plan, calls the page's `report`, and then keeps the clients in until the server leaves.
#[wasm_bindgen]
pub fn start(plan: JsValue, ticket: &str) -> Result<(), JsError> {
    let plan: Plan = serde_wasm_bindgen::from_value(plan)?;
    let (mut clients, mut reported) = (plan.feature.with(Dial(plan, ticket))?, false);
    every_frame(move |_| {
        let Some(verdict) = clients.verdict(clock(), clock) else { return ControlFlow::Continue(()) };
        if !std::mem::replace(&mut reported, true) {
            report(serde_wasm_bindgen::to_value(&verdict).unwrap_throw());
        }
        if verdict.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    Ok(())
}
