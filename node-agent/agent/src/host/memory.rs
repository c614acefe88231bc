//! Keeps an idle agent small. glibc would keep what a trial's queues took for as long as it lives.
#![allow(unsafe_code)]

/// Left to itself, glibc raises this threshold whenever a large buffer is freed.
pub fn keep_little() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and locks what it changes.
    unsafe {
        nix::libc::mallopt(nix::libc::M_TRIM_THRESHOLD, 128 << 10);
    }
}

pub fn give_back() {
    #[cfg(target_env = "gnu")]
    // SAFETY: likewise.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}

/// Unmaps the program's and its libraries' code and constants. What an idle agent needs comes back
/// from the page cache, and the air, the benchmarks and the schemes do not.
pub fn unmap_code() {
    #[cfg(target_env = "gnu")]
    {
        use nix::libc::{self, PF_W, PT_LOAD, c_int, c_void, dl_phdr_info};

        unsafe extern "C" fn unmap(object: *mut dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
            // SAFETY: the loader passes one loaded object with its program headers. A segment
            // that is not writable equals its file, so no page that is dropped holds a change.
            unsafe {
                let (object, page) = (&*object, libc::sysconf(libc::_SC_PAGESIZE) as usize);
                let segments =
                    std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
                for segment in
                    segments.iter().filter(|s| s.p_type == PT_LOAD && s.p_flags & PF_W == 0)
                {
                    let start = (object.dlpi_addr + segment.p_vaddr) as usize;
                    let end = (start + segment.p_filesz as usize) / page * page;
                    let start = start.next_multiple_of(page);
                    libc::madvise(start as _, end.saturating_sub(start), libc::MADV_DONTNEED);
                }
            }
            0
        }
        // SAFETY: `unmap` ignores the last argument.
        unsafe { libc::dl_iterate_phdr(Some(unmap), std::ptr::null_mut()) };
    }
}
