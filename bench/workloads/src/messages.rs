//! Packets and queries.

use std::marker::PhantomData;

use anyhow::{Result, ensure};
use lync::prelude::*;
use lync::{ClientReceiver, ClientSender, ServerReceiver, ServerSender, Travel};

use crate::{Plan, ROUNDS, Shape, Workload};

/// A packet that names its place in the script. The server answers with what the script has after it.
#[derive(Codec, Debug, PartialEq)]
pub struct Call {
    #[lync(varint)]
    serial: u32,
    bits: u64,
    #[lync(len(0..=16))]
    text: String,
}

impl Plan {
    fn call(self, serial: usize, answer: bool) -> Call {
        let bits = self.draw(serial, answer.into());
        Call { serial: serial as u32, bits, text: ["", "gg", "¡vamos!", "左へ"][bits as usize % 4].into() }
    }

    fn answer(self, call: &Call) -> Result<Call> {
        ensure!(*call == self.call(call.serial as usize, false), "the server got {call:?}");
        Ok(self.call(call.serial as usize, true))
    }

    pub(crate) fn bytes(self, stream: usize) -> Vec<u8> {
        let words = (0..self.size.div_ceil(8)).flat_map(|index| self.draw(stream, index).to_le_bytes());
        words.take(self.size).collect()
    }
}

#[derive(Codec, PartialEq)]
pub struct Pose(#[lync(len(0..=900))] Vec<u8>);

#[derive(Codec, PartialEq)]
pub struct File(#[lync(len(0..=1_000_000))] Vec<u8>);

#[schema]
pub struct Post {
    sure_up: ToServer<Call>,
    sure_down: ToClients<Call>,
    lossy_up: ToServer<Call, Unreliable>,
    lossy_down: ToClients<Call, Unreliable>,
    pose_up: ToServer<Pose, Newest>,
    pose_down: ToClients<Pose, Newest>,
    file_up: ToServer<File>,
    file_down: ToClients<File>,
    receipts: ToClients<()>,
    questions: AskServer<Call, Call>,
}

/// Picks the entries that travel in this way.
pub trait Lane: Travel + Sized + 'static {
    /// How many packets in a hundred may be lost.
    const LOSS: usize;

    fn server(server: &mut PostServer) -> (&mut ServerReceiver<Call, Self>, &mut ServerSender<Call, Self>);
    fn client(client: &mut PostClient) -> (&mut ClientSender<Call, Self>, &mut ClientReceiver<Call, Self>);
}

macro_rules! lanes {
    ($($way:ty: $up:ident, $down:ident, $loss:literal;)*) => {$(
        impl Lane for $way {
            const LOSS: usize = $loss;

            fn server(server: &mut PostServer) -> (&mut ServerReceiver<Call, Self>, &mut ServerSender<Call, Self>) {
                (&mut server.$up, &mut server.$down)
            }

            fn client(client: &mut PostClient) -> (&mut ClientSender<Call, Self>, &mut ClientReceiver<Call, Self>) {
                (&mut client.$up, &mut client.$down)
            }
        }
    )*};
}

lanes! {
    Reliable: sure_up, sure_down, 0;
    Unreliable: lossy_up, lossy_down, 1;
}

/// Each client sends small packets in each frame, and the server answers each one.
pub struct Echoes<L> {
    plan: Plan,
    answered: Vec<bool>,
    missing: usize,
    lane: PhantomData<L>,
}

impl<L: Lane> Workload for Echoes<L> {
    type Game = Post;

    const SHAPE: Shape = Shape::steady((20, "packets a frame"), "packet and answer");

    fn new(plan: Plan, _: usize) -> Self {
        Self { plan, answered: vec![false; plan.size * ROUNDS], missing: plan.size * ROUNDS, lane: PhantomData }
    }

    fn units(plan: Plan) -> usize {
        plan.size * ROUNDS * plan.clients
    }

    fn serve(&mut self, server: &mut PostServer, _: usize) -> Result<()> {
        let (up, down) = L::server(server);
        up.messages().try_for_each(|call| Ok(down.send(call.client, &self.plan.answer(&call.message)?)?))
    }

    fn play(&mut self, client: &mut PostClient, round: usize) -> Result<bool> {
        let ((up, down), size) = (L::client(client), self.plan.size);
        if round < ROUNDS {
            (round * size..(round + 1) * size).try_for_each(|serial| up.send(&self.plan.call(serial, false)))?;
        }
        for FromServer { message, .. } in down.messages() {
            let serial = message.serial as usize;
            ensure!(message == self.plan.call(serial, true), "a client got {message:?}");
            ensure!(!std::mem::replace(&mut self.answered[serial], true), "a client got {message:?} twice");
            self.missing -= 1;
        }
        Ok(self.missing * 100 <= self.answered.len() * L::LOSS)
    }
}

/// Each client sends a newest packet in each frame, and the server sends it back.
pub struct Latest {
    poses: Vec<Pose>,
    is_back: bool,
}

fn echo(server: &mut PostServer, script: &[Pose]) -> Result<()> {
    server.pose_up.messages().try_for_each(|FromClient { client, message, .. }| {
        ensure!(script.contains(&message), "the server got a packet that is not in the script");
        Ok(server.pose_down.send(client, &message)?)
    })
}

impl Workload for Latest {
    type Game = Post;

    const SHAPE: Shape = Shape::steady((90, "bytes"), "packet and answer");

    fn new(plan: Plan, _: usize) -> Self {
        Self { poses: (0..ROUNDS).map(|round| Pose(plan.bytes(round))).collect(), is_back: false }
    }

    fn units(plan: Plan) -> usize {
        ROUNDS * plan.clients
    }

    fn serve(&mut self, server: &mut PostServer, _: usize) -> Result<()> {
        echo(server, &self.poses)
    }

    fn play(&mut self, client: &mut PostClient, round: usize) -> Result<bool> {
        self.poses.get(round).map(|pose| client.pose_up.send(pose)).transpose()?;
        self.is_back |= client.pose_down.messages().any(|pose| Some(&pose.message) == self.poses.last());
        Ok(self.is_back)
    }
}

/// Large reliable packets, all sent at once, to a client or `UP` from it.
pub struct Transfer<const UP: bool> {
    files: Vec<File>,
    arrived: usize,
}

const FILES: usize = 4;

impl<const UP: bool> Transfer<UP> {
    fn check(&mut self, file: &File) -> Result<()> {
        ensure!(self.files.get(self.arrived) == Some(file), "file {} is not the script's", self.arrived);
        self.arrived += 1;
        Ok(())
    }
}

impl<const UP: bool> Workload for Transfer<UP> {
    type Game = Post;

    const SHAPE: Shape =
        Shape { clients: Some(1), waits: Some((FILES, "packet")), ..Shape::steady((100_000, "bytes"), "kB") };

    fn new(plan: Plan, _: usize) -> Self {
        Self { files: (0..FILES).map(|number| File(plan.bytes(number))).collect(), arrived: 0 }
    }

    fn units(plan: Plan) -> usize {
        plan.size * FILES / 1000
    }

    fn serve(&mut self, server: &mut PostServer, round: usize) -> Result<()> {
        if !UP && round == 0 {
            self.files.iter().try_for_each(|file| server.file_down.send(To::All, file))?;
        }
        for FromClient { client, message, .. } in server.file_up.messages() {
            self.check(&message)?;
            server.receipts.send(client, &())?;
        }
        Ok(())
    }

    fn play(&mut self, client: &mut PostClient, round: usize) -> Result<bool> {
        if UP && round == 0 {
            self.files.iter().try_for_each(|file| client.file_up.send(file))?;
        }
        client.file_down.messages().try_for_each(|file| self.check(&file.message))?;
        self.arrived += client.receipts.messages().count();
        Ok(self.arrived == FILES)
    }
}

/// Round trips of newest packets, one after another, while a large packet is on its way to each client.
pub struct Crowded {
    file: File,
    pings: Vec<Pose>,
    back: usize,
}

const PINGS: usize = 10;

impl Workload for Crowded {
    type Game = Post;

    const SHAPE: Shape =
        Shape { waits: Some((PINGS, "round trip")), ..Shape::steady((100_000, "bytes each"), "round trip") };

    fn new(plan: Plan, _: usize) -> Self {
        let pings = (0..PINGS).map(|number| Pose(Plan { size: 8, ..plan }.bytes(number))).collect();
        Self { file: File(plan.bytes(0)), pings, back: 0 }
    }

    fn units(plan: Plan) -> usize {
        PINGS * plan.clients
    }

    fn serve(&mut self, server: &mut PostServer, round: usize) -> Result<()> {
        if round == 0 {
            server.file_down.send(To::All, &self.file)?;
        }
        echo(server, &self.pings)
    }

    fn play(&mut self, client: &mut PostClient, round: usize) -> Result<bool> {
        let is_back = client.pose_down.messages().any(|ping| Some(&ping.message) == self.pings.get(self.back));
        self.back += usize::from(is_back);
        if let Some(ping) = self.pings.get(self.back).filter(|_| is_back || round == 0) {
            client.pose_up.send(ping)?;
        }
        Ok(self.back == PINGS)
    }
}

/// Each client asks a wave of queries, and the next when it has all the replies.
pub struct Queries {
    plan: Plan,
    asked: usize,
    open: Vec<(usize, Pending<Call>)>,
}

const WAVES: usize = 20;

impl Workload for Queries {
    type Game = Post;

    const SHAPE: Shape = Shape { waits: Some((WAVES, "round trip")), ..Shape::steady((50, "at once"), "query") };

    fn new(plan: Plan, _: usize) -> Self {
        Self { plan, asked: 0, open: Vec::new() }
    }

    fn units(plan: Plan) -> usize {
        plan.size * WAVES * plan.clients
    }

    fn serve(&mut self, server: &mut PostServer, _: usize) -> Result<()> {
        server
            .questions
            .queries()
            .try_for_each(|query| Ok(query.responder.answer(&self.plan.answer(&query.request)?)?))
    }

    fn play(&mut self, client: &mut PostClient, _: usize) -> Result<bool> {
        while let Some((serial, pending)) = self.open.last_mut()
            && let Some(reply) = pending.try_take().transpose()?
        {
            ensure!(reply == self.plan.call(*serial, true), "query {serial} got {reply:?}");
            self.open.pop();
        }
        if self.open.is_empty() && self.asked < self.plan.size * WAVES {
            for serial in self.asked..self.asked + self.plan.size {
                self.open.push((serial, client.questions.ask(&self.plan.call(serial, false))?));
            }
            self.asked += self.plan.size;
        }
        Ok(self.open.is_empty())
    }
}
