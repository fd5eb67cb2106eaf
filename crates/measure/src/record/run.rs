//! One repeat of a point, and how it ended.

use serde::{Deserialize, Serialize};

use crate::RunResult;
use crate::problems::RunError;

/// One repeat of a point.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// Counted from 1.
    pub repeat: u64,
    /// What its random choices came from.
    pub seed: u64,
    /// What it measured, or why it failed.
    pub result: RunResult,
}

/// How a point ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// Every repeat was measured.
    #[default]
    Ok,
    /// The platform cannot run it.
    Unsupported,
    /// A device filled up.
    DiskFull,
    /// A repeat failed.
    Failed,
}

impl Status {
    /// As the `status` column spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Unsupported => "unsupported",
            Self::DiskFull => "disk-full",
            Self::Failed => "failed",
        }
    }
}

impl Run {
    pub fn status(&self) -> Status {
        match &self.result {
            Ok(_) => Status::Ok,
            Err(RunError::DiskFull(_)) => Status::DiskFull,
            Err(_) => Status::Failed,
        }
    }
}

/// The seed of a repeat, mixed from the two with SplitMix64.
/// Every point gets the same seeds, so leaving points out changes
/// no other, and variants are compared on the same random choices.
pub fn seed_of(seed: u64, repeat: u64) -> u64 {
    let mut bits = seed.wrapping_add(repeat.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    // Spreadsheets and JavaScript keep 15 digits.
    (bits ^ (bits >> 31)) >> 16
}
