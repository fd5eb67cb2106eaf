mod config;
pub(crate) use config::VacuumConfig;
