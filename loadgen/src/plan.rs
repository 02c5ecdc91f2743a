//! What the runner sends. Scenarios are parsed and validated there, so these are resolved values.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub auth_url: String,
    /// Set-up goes through another proxy, so that the measured one starts cold.
    pub setup_auth_url: String,
    pub user: String,
    pub key: String,
    pub containers: Vec<String>,
    pub setup_concurrency: NonZeroUsize,
    pub policy: Option<String>,
    pub delete_after_s: Option<u64>,
    pub classes: Vec<SizeClass>,
    pub users: usize,
    pub seed: u64,
    pub timeout_s: f64,
    pub threads: NonZeroUsize,
    pub records: PathBuf,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SizeClass {
    pub name: String,
    pub size_min: u64,
    pub size_max: u64,
    /// How many objects to preload, and the class's weight in the draw.
    pub initial_files: u32,
    /// Weights of CREATE, READ, UPDATE and DELETE.
    pub crud_profile: [f64; 4],
}

/// `{}` only asks for the status.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub users: Option<usize>,
}
