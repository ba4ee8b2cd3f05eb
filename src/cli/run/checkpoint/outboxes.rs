//! The outputs that go to brokers, whose messages are published only once a checkpoint has them.

use crate::Result;
use crate::error::ensure;
use crate::io::Remote;
use crate::io::broker::Unsent;

#[derive(Default)]
pub struct Outboxes {
    /// Each with the words that name it.
    remotes: Vec<(String, Remote)>,
    /// What an earlier run left, until the output is connected.
    resumed: Vec<(String, Unsent)>,
    /// How many messages the last checkpoint has.
    pub saved_messages: usize,
}

impl Outboxes {
    pub fn new(remotes: Vec<(String, Remote)>) -> Self {
        Self { remotes, ..Self::default() }
    }

    pub fn accept(&mut self, saved: Vec<(String, Unsent)>) -> Result<()> {
        for (role, unsent) in &saved {
            let is_named = self.remotes.iter().any(|(own, _)| own == role);
            ensure!(is_named, Snapshot, "in its run {role} went to a broker: give that address again");
            self.saved_messages += unsent.payloads.len();
        }
        self.resumed = saved;
        Ok(())
    }

    /// What the output with this role begins with.
    pub fn take_resumed(&mut self, role: &str) -> Unsent {
        let found = self.resumed.iter().position(|(own, _)| own == role);
        found.map_or_else(Unsent::none, |index| self.resumed.swap_remove(index).1)
    }

    pub fn held_bytes(&self) -> usize {
        self.remotes.iter().map(|(_, remote)| remote.outbox().held_bytes()).sum()
    }

    pub fn unsent_messages(&self) -> usize {
        self.remotes.iter().map(|(_, remote)| remote.outbox().unsent_messages()).sum()
    }

    /// Whether the last checkpoint has other messages than the brokers may lack.
    pub fn have_changed(&self) -> bool {
        self.unsent_messages() != self.saved_messages
    }

    /// For a checkpoint that is about to be saved.
    pub fn unsent(&mut self) -> Vec<(String, Unsent)> {
        let all: Vec<_> = self.remotes.iter().map(|(role, remote)| (role.clone(), remote.outbox().unsent())).collect();
        self.saved_messages = all.iter().map(|(_, unsent)| unsent.payloads.len()).sum();
        all
    }

    /// To be called when that checkpoint is on the disk.
    pub fn release(&self) -> Result<()> {
        self.remotes.iter().try_for_each(|(_, remote)| remote.checked(remote.outbox().release()))
    }

    pub fn settle(&self) -> Result<()> {
        self.remotes.iter().try_for_each(|(_, remote)| remote.checked(remote.outbox().settle()))
    }
}
