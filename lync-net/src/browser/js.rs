//! The parts of the browser that Lync uses. `web-sys` has WebTransport only behind a compiler flag, which every game
//! would have to set.

use js_sys::{Array, Function, Object, Promise, Reflect, Uint8Array};
use std::time::Duration;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = WebTransport)]
    #[derive(Clone)]
    pub(crate) type Session;
    #[wasm_bindgen(constructor, catch, js_class = "WebTransport")]
    pub(crate) fn new(url: &str, options: &Object) -> Result<Session, JsValue>;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn ready(this: &Session) -> Promise;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn closed(this: &Session) -> Promise;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn datagrams(this: &Session) -> Duplex;
    #[wasm_bindgen(method, getter, js_name = incomingUnidirectionalStreams)]
    pub(crate) fn incoming_streams(this: &Session) -> Readable;
    #[wasm_bindgen(method, js_name = createBidirectionalStream)]
    pub(crate) fn create_stream(this: &Session) -> Promise;
    #[wasm_bindgen(method)]
    pub(crate) fn close(this: &Session);

    /// A bidirectional stream, or a session's datagrams.
    pub(crate) type Duplex;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn readable(this: &Duplex) -> Readable;
    #[wasm_bindgen(method, getter)]
    fn writable(this: &Duplex) -> Option<Writable>;
    #[wasm_bindgen(method, js_name = createWritable)]
    fn create_writable(this: &Duplex) -> Writable;
    #[wasm_bindgen(method, getter, js_name = maxDatagramSize)]
    pub(crate) fn max_datagram(this: &Duplex) -> usize;
    #[wasm_bindgen(method, setter, js_name = incomingHighWaterMark)]
    pub(crate) fn set_incoming_queue(this: &Duplex, datagrams: u32);

    pub(crate) type Readable;
    #[wasm_bindgen(method, js_name = getReader)]
    pub(crate) fn reader(this: &Readable) -> Reader;

    pub(crate) type Reader;
    #[wasm_bindgen(method)]
    fn read(this: &Reader) -> Promise;

    type Writable;
    #[wasm_bindgen(method, js_name = getWriter)]
    fn writer(this: &Writable) -> Writer;

    pub(crate) type Writer;
    #[wasm_bindgen(method)]
    pub(crate) fn write(this: &Writer, chunk: &Uint8Array) -> Promise;
    #[wasm_bindgen(method)]
    pub(crate) fn close(this: &Writer) -> Promise;

    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn milliseconds() -> f64;
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &Function, milliseconds: u32);
    #[wasm_bindgen(js_name = requestAnimationFrame)]
    fn request_animation_frame(callback: &Function);
}

impl Duplex {
    /// The standard has replaced the datagrams' `writable` with `createWritable`, and browsers have one or the other.
    pub(crate) fn writer(&self) -> Writer {
        self.writable().unwrap_or_else(|| self.create_writable()).writer()
    }
}

impl Reader {
    /// The next item, or `None` at the end.
    pub(crate) async fn next<T: JsCast>(&self) -> Result<Option<T>, JsValue> {
        let value = get(&JsFuture::from(self.read()).await?, "value");
        Ok((!value.is_undefined()).then(|| value.unchecked_into()))
    }
}

/// The options that pin these certificates, or with none trust the browser's authorities.
pub(crate) fn options(hashes: &[[u8; 32]]) -> Object {
    let pin =
        |hash: &[u8; 32]| object(&[("algorithm", "sha-256".into()), ("value", Uint8Array::from(&hash[..]).into())]);
    let pins = ("serverCertificateHashes", hashes.iter().map(pin).collect::<Array>().into());
    let options = [("congestionControl", "low-latency".into()), pins];
    object(if hashes.is_empty() { &options[..1] } else { &options })
}

fn object(properties: &[(&str, JsValue)]) -> Object {
    let object = Object::new();
    properties.iter().for_each(|(name, value)| _ = Reflect::set(&object, &(*name).into(), value));
    object
}

pub(crate) fn get(object: &JsValue, property: &str) -> JsValue {
    Reflect::get(object, &property.into()).unwrap_or(JsValue::UNDEFINED)
}

pub(crate) fn global(name: &str) -> JsValue {
    get(&js_sys::global(), name)
}

pub(crate) fn message(error: &JsValue) -> String {
    get(error, "message").as_string().unwrap_or_default()
}

pub(crate) fn now() -> Duration {
    Duration::from_micros((milliseconds() * 1000.0) as u64)
}

pub(crate) async fn sleep(time: Duration) {
    // A longer timer would go off at once.
    let milliseconds = time.as_millis().min(i32::MAX as u128) as u32;
    _ = JsFuture::from(Promise::new(&mut |wake, _| set_timeout(&wake, milliseconds))).await;
}

/// Waits until the browser is about to paint, which it does not do for a hidden page.
pub(crate) async fn animation_frame() {
    _ = JsFuture::from(Promise::new(&mut |wake, _| request_animation_frame(&wake))).await;
}
