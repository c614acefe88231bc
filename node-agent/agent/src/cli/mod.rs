//! The commands beside `run`.

#[cfg(target_os = "linux")]
pub mod air;
pub mod reencode;
pub mod schemes;
