//! The options of a run that reads from a broker or writes to one.

use std::num::NonZeroUsize;

#[derive(clap::Args)]
#[command(next_help_heading = "Brokers")]
pub struct BrokerArgs {
    /// Begin after the messages that the stream has now, unless a checkpoint says where
    #[arg(long)]
    pub skip_backlog: bool,
    /// The most rows or records in a message that is published [default: one row, or the records that fit]
    #[arg(long, value_name = "N")]
    pub message_records: Option<NonZeroUsize>,
}
