//! What `#[schema]` implements, and the trait that makes a type an entry.

use crate::extension::{ClientExtension, ServerExtension};
use crate::{Client, ClientParts, Config, Reason, Server, ServerParts, Transport};
use lync_codec::{Describer, Description};
use std::ops::DerefMut;

/// Everything that a game's server and clients share. Implement it with `#[schema]`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a schema", note = "put `#[schema]` on the struct")]
pub trait Schema: 'static {
    /// The server, with a public field for each entry.
    type Server: SchemaServer<Schema = Self>;
    /// The client, with a public field for each entry.
    type Client: SchemaClient<Schema = Self>;

    /// The names of its entries, in order.
    const ENTRIES: &'static [&'static str] = &[];

    /// Describes each entry, in order, under its name.
    fn describe(describer: &mut Describer);

    /// All that the two sides must agree on, which the handshake compares.
    fn description() -> Description {
        Describer::run(Self::describe)
    }
}

/// A type that can be a field of a `#[schema]`.
///
/// An entry has a half for each side, and both are built from the same two kinds of part: sets, which carry state, and
/// pipes, which carry bytes. An entry can also contain other entries, which it lists as its
/// [`children`](ServerEntry::visit_children).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an entry of a schema",
    note = "write `Set<{Self}>` for many records or `Value<{Self}>` for one"
)]
pub trait Entry: 'static {
    /// The server's half.
    type Server: ServerEntry;
    /// The client's half.
    type Client: ClientEntry;

    /// What is wrong with the way this entry is written, which `#[schema]` turns into a compile error there.
    const MISTAKE: Option<&'static str> = None;

    /// Describes all that the halves must agree on.
    fn describe(describer: &mut Describer);

    /// Makes the server's half.
    fn server(config: &Config) -> Self::Server;

    /// Makes the client's half.
    fn client() -> Self::Client;
}

/// The server's half of an [`Entry`].
pub trait ServerEntry: Send + 'static {
    /// Calls `visit` with each set, pipe or other entry that this one holds: the same ones every time, in the order of
    /// [`ClientEntry::visit_children`]. Lync runs their hooks: `flushing` after this entry's own, and the others
    /// before.
    fn visit_children<'a>(&'a mut self, _visit: &mut dyn FnMut(&'a mut dyn ServerEntry)) {}

    /// Lists the entry's sets and pipes, which are those of its children unless it says otherwise. An entry that lists
    /// others here and not as children must hand each hook on to them.
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.visit_children(&mut |child| child.parts(parts));
    }

    /// Runs at the end of each `receive`, when the pipes hold what arrived.
    fn received(&mut self, _server: &mut Server) {}

    /// Runs at the start of each `flush`, in time to write and send.
    fn flushing(&mut self, _server: &mut Server) {}

    /// Runs in each `flush` once every audience is final, in time to send, if the entry's parts ask for it.
    #[doc(hidden)]
    fn audiences_settled(&mut self, _server: &mut Server) {}

    /// Runs at the end of each `flush`, before the tick advances, when the sets can tell what they published.
    fn flushed(&mut self, _server: &mut Server) {}

    /// Runs a hook of this entry and of all that it holds.
    #[doc(hidden)]
    fn run(&mut self, hook: Hook, server: &mut Server) {
        if hook == Hook::Flushing {
            self.flushing(server);
        }
        self.visit_children(&mut |child| child.run(hook, server));
        match hook {
            Hook::Received => self.received(server),
            Hook::Settled => self.audiences_settled(server),
            Hook::Flushed => self.flushed(server),
            Hook::Flushing | Hook::Leaving => {}
        }
    }
}

/// A point in a tick at which entries run.
#[derive(Clone, Copy, PartialEq)]
pub enum Hook {
    Received,
    Flushing,
    Settled,
    Flushed,
    Leaving,
}

/// The client's half of an [`Entry`].
pub trait ClientEntry: Send + 'static {
    /// As [`ServerEntry::visit_children`], and in the same order.
    fn visit_children<'a>(&'a mut self, _visit: &mut dyn FnMut(&'a mut dyn ClientEntry)) {}

    /// As [`ServerEntry::parts`].
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.visit_children(&mut |child| child.parts(parts));
    }

    /// Runs at the end of each `receive`, when the sets are up to date and the pipes hold what arrived.
    fn received(&mut self, _client: &mut Client) {}

    /// Runs at the start of each `flush`, in time to send.
    fn flushing(&mut self, _client: &mut Client) {}

    /// Runs when the game disconnects or drops a connected client, or connects it anew. An entry that holds writes
    /// back, so that they merge, sends them here: its reliable messages leave ahead of the goodbye.
    fn leaving(&mut self, _client: &mut Client) {}

    /// Runs a hook of this entry and of all that it holds.
    #[doc(hidden)]
    fn run(&mut self, hook: Hook, client: &mut Client) {
        match hook {
            Hook::Flushing => self.flushing(client),
            Hook::Leaving => self.leaving(client),
            Hook::Received | Hook::Settled | Hook::Flushed => {}
        }
        self.visit_children(&mut |child| child.run(hook, client));
        if hook == Hook::Received {
            self.received(client);
        }
    }
}

/// The server that `#[schema]` generates. It dereferences to [`Server`], which has the calls that no entry owns.
pub trait SchemaServer: DerefMut<Target = Server> + Send + Sized + 'static {
    /// The schema that it serves.
    type Schema: Schema<Server = Self>;

    /// Makes each entry from `core.config()`, and keeps `core`.
    #[doc(hidden)]
    fn assemble(core: Server) -> Self;

    /// Calls `run` with the core and the entries, in order.
    #[doc(hidden)]
    fn split<R>(&mut self, run: impl FnOnce(&mut Server, &mut [&mut dyn ServerEntry]) -> R) -> R;

    /// A server with no transport yet.
    ///
    /// # Panics
    /// If a setting is outside its limits; [`Config::check`] tells without panicking.
    fn new(config: Config) -> Self {
        Self::extended(config, Self::Schema::description(), None)
    }

    /// A server that runs `extension` after the schema's entries. `description` covers both.
    #[doc(hidden)]
    fn extended(config: Config, description: Description, extension: Option<Box<dyn ServerExtension>>) -> Self {
        let mut core = Server::new(config, description, Self::Schema::ENTRIES);
        if extension.is_some() {
            core.events.add_extension();
        }
        core.extension = extension;
        let mut server = Self::assemble(core);
        server.split(Server::adopt);
        server
    }

    /// Takes in what has arrived. Call it at the start of each tick.
    fn receive(&mut self) {
        self.split(Server::receive_into);
    }

    /// Sends what has changed, and advances the tick. Call it at the end of each tick.
    fn flush(&mut self) {
        self.split(Server::flush_from);
    }

    /// Flushes one last time, with no budget and nothing left to loss, then says goodbye to every client and turns
    /// new ones away.
    fn shut_down(&mut self) {
        self.split(Server::shut_down_with);
    }

    /// For tests of Lync itself: checks the structures that a flush works on, and names an invariant that does not
    /// hold. It looks at every record and every subscription, so it is slow.
    #[doc(hidden)]
    fn check_invariants(&mut self) -> Result<(), String> {
        self.split(Server::check_with)
    }
}

/// The client that `#[schema]` generates. It dereferences to [`Client`], which has the calls that no entry owns.
pub trait SchemaClient: DerefMut<Target = Client> + Send + Sized + 'static {
    /// The schema that it speaks.
    type Schema: Schema<Client = Self>;

    /// Makes each entry, and keeps `core`.
    #[doc(hidden)]
    fn assemble(core: Client) -> Self;

    /// Calls `run` with the core and the entries, in order.
    #[doc(hidden)]
    fn split<R>(&mut self, run: impl FnOnce(&mut Client, &mut [&mut dyn ClientEntry]) -> R) -> R;

    /// A client that is not connected yet.
    fn new() -> Self {
        Self::extended(Self::Schema::description(), None)
    }

    /// A client that runs `extension` after the schema's entries. `description` covers both.
    #[doc(hidden)]
    fn extended(description: Description, extension: Option<Box<dyn ClientExtension>>) -> Self {
        let mut core = Client::new(description);
        core.extension = extension;
        let mut client = Self::assemble(core);
        client.split(Client::adopt);
        client
    }

    /// Takes in what has arrived. Call it at the start of each tick or frame.
    fn receive(&mut self) {
        self.split(Client::receive_into);
    }

    /// Sends acknowledgements and messages. Call it at the end of each tick or frame.
    fn flush(&mut self) {
        self.split(Client::flush_from);
    }

    /// Leaves the server, after its reliable messages and all that it has written to objects. Dropping the client does
    /// the same.
    fn disconnect(&mut self) {
        self.disconnect_with(Reason::Quit);
    }

    /// As [`disconnect`](Self::disconnect), with the reason that this client's game is given.
    fn disconnect_with(&mut self, reason: Reason) {
        self.split(|client, entries| client.leave_with(entries, reason));
    }

    /// As [`Client::attach`], leaving any earlier connection as [`disconnect`](Self::disconnect) does.
    fn attach(&mut self, transport: impl Transport + 'static) {
        self.disconnect();
        Client::attach(self, transport);
    }
}

/// A generated client or its core. The former has entries, which may have writes for the connection that it leaves.
pub trait AnyClient {
    /// Calls the client's `attach`.
    fn attach_transport(&mut self, transport: impl Transport + 'static);
}

impl AnyClient for Client {
    fn attach_transport(&mut self, transport: impl Transport + 'static) {
        self.attach(transport);
    }
}

impl<C: SchemaClient> AnyClient for C {
    fn attach_transport(&mut self, transport: impl Transport + 'static) {
        self.attach(transport);
    }
}
