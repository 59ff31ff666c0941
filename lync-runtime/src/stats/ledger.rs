//! The counts for each client, which the packer adds to as it writes.

use crate::Tick;
use crate::ids::Seat;
use crate::parts::{Section, Sections};
use crate::sim::Link;
use crate::slab::Index;

/// One client's counts. Every flush adds to them, so they are kept to one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Account {
    pub since: Tick,
    /// What the client had been sent before the counting began.
    pub sent_before: u64,
    pub received: u64,
    pub datagrams: u64,
    pub lost: u64,
    pub budget_bytes: u64,
    pub peak_budget_bytes: u32,
    /// In ticks.
    pub longest_wait: u32,
    pub flushes_behind: u64,
}

pub(crate) struct Ledger {
    sections: Sections,
    /// The number of sets and pipes.
    section_count: usize,
    /// The seat that is being served.
    serving: usize,
    accounts: Vec<Account>,
    /// By seat, then by section.
    bits: Vec<u64>,
    /// By section, the same for all who have left.
    pub bits_of_departed: Vec<u64>,
    pub bytes_to_departed: u64,
    /// By section, the bytes of messages from clients.
    pub message_bytes: Vec<u64>,
    pub received: u64,
    /// By seat.
    pub impairments: Vec<Option<Link>>,
}

impl Ledger {
    pub fn new(sections: Sections, impairments: Vec<Option<Link>>) -> Self {
        let section_count = sections.number(Section::Time) as usize;
        Self {
            sections,
            section_count,
            serving: 0,
            accounts: Vec::new(),
            bits: Vec::new(),
            bits_of_departed: vec![0; section_count],
            bytes_to_departed: 0,
            message_bytes: vec![0; section_count],
            received: 0,
            impairments,
        }
    }

    pub fn open(&mut self, seat: Seat, since: Tick, sent_before: u64) {
        let seats = self.accounts.len().max(seat.get() + 1);
        self.accounts.resize(seats, Account::default());
        self.bits.resize(seats * self.section_count, 0);
        self.impairments.resize(self.impairments.len().max(seats), None);
        self.accounts[seat.get()] = Account { since, sent_before, ..Account::default() };
    }

    pub fn close(&mut self, seat: Seat, sent: u64) {
        self.bytes_to_departed += sent - self.accounts[seat.get()].sent_before;
        self.impairments[seat.get()] = None;
        let row = &mut self.bits[seat.get() * self.section_count..][..self.section_count];
        for (sum, bits) in self.bits_of_departed.iter_mut().zip(row) {
            *sum += std::mem::take(bits);
        }
    }

    pub fn of(&self, seat: Seat) -> (&Account, &[u64]) {
        (&self.accounts[seat.get()], &self.bits[seat.get() * self.section_count..][..self.section_count])
    }

    /// Chooses the client that later counts are charged to.
    #[inline]
    pub fn turn_to(&mut self, seat: Seat) {
        self.serving = seat.get();
    }

    /// The account of the client that is being served.
    #[inline]
    pub fn account(&mut self) -> &mut Account {
        &mut self.accounts[self.serving]
    }

    #[inline]
    pub fn charge(&mut self, section: Section, bits: usize) {
        self.bits[self.serving * self.section_count + self.sections.number(section) as usize] += bits as u64;
    }

    #[inline]
    pub fn spend_budget(&mut self, bytes: usize) {
        let account = self.account();
        account.budget_bytes += bytes as u64;
        account.peak_budget_bytes = account.peak_budget_bytes.max(bytes as u32);
    }

    pub fn fall_behind(&mut self, ticks: u64) {
        let account = self.account();
        account.flushes_behind += 1;
        account.longest_wait = account.longest_wait.max(ticks.try_into().unwrap_or(u32::MAX));
    }

    #[inline]
    pub fn receive(&mut self, seat: Option<Seat>, bytes: usize) {
        self.received += bytes as u64;
        if let Some(seat) = seat {
            self.accounts[seat.get()].received += bytes as u64;
        }
    }

    /// Counts a client's message. The pipe may not exist, since the caller checks that afterwards.
    pub fn receive_message(&mut self, pipe: usize, bytes: usize) {
        let section = pipe.saturating_add(self.sections.number(Section::Pipe(0)) as usize);
        if let Some(total) = self.message_bytes.get_mut(section) {
            *total += bytes as u64;
        }
    }
}
