//! The tokio runtime on which background work runs.

use crate::NetError;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

/// The `given` runtime, or else Lync's own, which starts on first use and is shared by the whole process.
/// `lync-rooms` runs its relayed connections on it too.
pub fn handle(given: Option<Handle>) -> Result<Handle, NetError> {
    static OWN: Mutex<Option<Runtime>> = Mutex::new(None);
    if let Some(handle) = given {
        return Ok(handle);
    }
    let mut own = OWN.lock();
    let runtime = match own.take() {
        Some(runtime) => runtime,
        None => Builder::new_multi_thread().thread_name("lync-net").enable_all().build().map_err(NetError::Threads)?,
    };
    Ok(own.insert(runtime).handle().clone())
}
