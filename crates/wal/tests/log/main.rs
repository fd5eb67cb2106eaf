//! The log from outside, one file for each behaviour.

mod bypass;
mod checkpoints;
mod commits;
mod damage;
mod failures;
mod mapping;
mod namespace;
mod outside;
mod pipelined;
mod power_cuts;
mod read_back;
mod reservations;
mod salvage;
mod support;
mod vandal;
mod version_1;
