//! ggrs with rollback, or in its lockstep mode, in which it predicts nothing and saves no state.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bench_driver::lockstep::{self, Buttons, HZ, Machine, Record, State, WINDOW};
use bench_driver::{Job, Lane, Port, Scenario, Seat};
use ggrs::{
    GgrsRequest, Message, NonBlockingSocket, P2PSession, PlayerType, PredictRepeatLast, SessionBuilder, SessionState,
};

fn main() -> Result<()> {
    Job::serve(|job| match job {
        Job::InMemory(scenario) => lockstep::run::<Player>(&scenario),
        _ => bail!("ggrs plays lockstep matches only"),
    })
}

struct Game;

impl ggrs::Config for Game {
    type Input = Buttons;
    type InputPredictor = PredictRepeatLast;
    type State = State;
    type Address = u32;
}

/// Serialises as ggrs's own UDP socket does, but into a buffer that it keeps.
struct Socket {
    port: Rc<RefCell<Port>>,
    buffer: Vec<u8>,
}

impl NonBlockingSocket<u32> for Socket {
    fn send_to(&mut self, message: &Message, address: &u32) {
        self.buffer.clear();
        bincode::serialize_into(&mut self.buffer, message).expect("a message can be serialised");
        self.port.borrow_mut().outbox.push(Seat(*address), Lane::Lossy(0), &self.buffer);
    }

    fn receive_all_messages(&mut self) -> Vec<(u32, Message)> {
        let inbox = &mut self.port.borrow_mut().inbox;
        let read = |bytes| bincode::deserialize(bytes).expect("the link changes no packet");
        let messages = inbox.iter().map(|packet| (packet.seat.0, read(packet.bytes))).collect();
        inbox.clear();
        messages
    }
}

struct Player {
    session: P2PSession<Game>,
    state: State,
    /// The latest states by their ticks' remainders, since ggrs does not hand out the confirmed one.
    recent: [State; 2 * WINDOW as usize],
    seat: Seat,
    port: Rc<RefCell<Port>>,
}

impl Machine for Player {
    fn new(scenario: &Scenario, seat: Seat) -> Result<Self> {
        let mut builder = SessionBuilder::new()
            .with_num_players(scenario.clients as usize)?
            .with_fps(HZ as usize)?
            .with_max_prediction_window(if scenario.guesses { WINDOW as usize } else { 0 })
            .with_input_delay(lockstep::delay(scenario) as usize)
            // It goes by the wall clock, and a busy machine must not look like a silent peer.
            .with_disconnect_timeout(Duration::from_secs(600));
        for other in scenario.seats() {
            let kind = if other == seat { PlayerType::Local } else { PlayerType::Remote(other.0) };
            builder = builder.add_player(kind, other.index())?;
        }
        let port = Rc::<RefCell<Port>>::default();
        let session = builder.start_p2p_session(Socket { port: port.clone(), buffer: Vec::new() })?;
        Ok(Self { session, state: State::default(), recent: [State::default(); _], seat, port })
    }

    fn frame(&mut self, record: &mut Record, port: &mut Port) -> Result<()> {
        mem::swap(&mut *self.port.borrow_mut(), port);
        if self.session.current_state() == SessionState::Running {
            self.session.add_local_input(self.seat.index(), record.input(self.session.current_frame() as usize))?;
            for request in self.session.advance_frame()? {
                match request {
                    GgrsRequest::SaveGameState { cell, frame } => cell.save(frame, Some(self.state), None),
                    GgrsRequest::LoadGameState { cell, .. } => {
                        self.state = cell.load().context("no state was saved")?
                    }
                    GgrsRequest::AdvanceFrame { inputs } => {
                        self.state = self.state.after(inputs.into_iter().map(|(input, _)| input));
                        self.recent[self.state.ticks as usize % self.recent.len()] = self.state;
                    }
                }
            }
            record.ticks = self.state.ticks as usize;
        } else {
            self.session.poll_remote_clients();
        }
        mem::swap(&mut *self.port.borrow_mut(), port);
        Ok(())
    }

    fn confirmed(&self) -> State {
        let ticks = (self.session.confirmed_frame() + 1).min(self.session.current_frame());
        self.recent[ticks as usize % self.recent.len()]
    }
}
