//! Small helpers around the operating system, which know nothing of experiments.

pub mod atomic_file;
pub mod cancel;
pub mod clock;
pub mod copied_file;
pub mod fault;
pub mod io;
pub mod stalls;
pub mod timestamps;
