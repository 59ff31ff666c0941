//! One more entry, outside the schema, that a server or client runs after the schema's own.
//!
//! A room does its work in one, so the game's server and client keep their types and their `receive` and `flush`.

use crate::{Client, ClientEntry, Server, ServerEntry, ServerEvent};
use smallvec::SmallVec;
use std::any::Any;

/// The server's half of an extension. It answers [`ServerEvent::Requested`] in the game's place.
pub trait ServerExtension: ServerEntry + Any {}

/// The client's half of an extension.
pub trait ClientExtension: ClientEntry + Any {}

/// Writes the calls that a server and a client have in common.
macro_rules! calls {
    ($core:ident, $entry:ident, $extension:ident) => {
        #[doc(hidden)]
        impl $core {
            /// Calls `run` with `entries` followed by the extension, if there is one.
            #[inline]
            pub fn run_entries<R>(
                &mut self,
                entries: &mut [&mut dyn $entry],
                run: impl FnOnce(&mut Self, &mut [&mut dyn $entry]) -> R,
            ) -> R {
                let Some(mut extension) = self.extension.take() else { return run(self, entries) };
                let mut all: SmallVec<[&mut dyn $entry; 32]> = SmallVec::new();
                for entry in entries {
                    all.push(&mut **entry);
                }
                all.push(&mut *extension);
                let result = run(self, &mut all);
                drop(all);
                self.extension = Some(extension);
                result
            }

            /// The extension, if it is an `E` and is not running.
            pub fn extension<E: $extension>(&self) -> Option<&E> {
                (self.extension.as_deref()? as &dyn Any).downcast_ref()
            }

            /// Calls `change` with the extension, if it is an `E` and is not running.
            pub fn with_extension<E: $extension, R>(
                &mut self,
                change: impl FnOnce(&mut E, &mut Self) -> R,
            ) -> Option<R> {
                let mut extension = self.extension.take()?;
                let result = (&mut *extension as &mut dyn Any).downcast_mut().map(|found| change(found, self));
                self.extension = Some(extension);
                result
            }
        }
    };
}

calls!(Server, ServerEntry, ServerExtension);
calls!(Client, ClientEntry, ClientExtension);

impl Server {
    /// Takes the extension's copy of the events since the last call. The game's own are left for it.
    #[doc(hidden)]
    pub fn extension_events(&mut self) -> Vec<ServerEvent> {
        self.events.take_for_extension()
    }
}
