//! The commands beside `run`.

#[cfg(target_os = "linux")]
pub mod air;
#[cfg(target_os = "linux")]
pub mod aodv;
pub mod doctor;
pub mod install;
pub mod reencode;
pub mod restore;
pub mod schemes;
