//! The memory budget, and large allocations.

use std::sync::LazyLock;

use bytemuck::Zeroable;

use super::Run;
use crate::{Error, Result};

static MACHINE_MEMORY: LazyLock<u64> = LazyLock::new(|| {
    let Ok(mut system) = sysinfo::System::new() else { return u64::MAX };
    system.refresh_memory();
    let total = Some(system.total_memory()).filter(|&bytes| bytes > 0).unwrap_or(u64::MAX);
    system.cgroup_limits().map_or(total, |container| container.total_memory.min(total))
});

impl Run {
    /// The most that the call may allocate, in bytes.
    pub fn memory_limit(&self) -> u64 {
        self.memory_limit.unwrap_or_else(|| *MACHINE_MEMORY)
    }

    /// Refuses work that needs more than the limit. `bytes` is a float so that it cannot overflow.
    pub fn reserve(&self, bytes: f64, purpose: &str, way_out: &str) -> Result<()> {
        let limit = self.memory_limit() as f64;
        if bytes <= limit {
            return Ok(());
        }
        let or_raise = if self.memory_limit.is_some() { ", or raise memory_limit" } else { "" };
        Err(Error::OutOfMemory(format!(
            "{purpose} needs {}, but the memory limit is {}; {way_out}{or_raise}",
            readable(bytes),
            readable(limit),
        )))
    }
}

fn readable(bytes: f64) -> String {
    const UNITS: [&str; 6] = ["bytes", "kB", "MB", "GB", "TB", "PB"];
    match ((bytes.log10() / 3.0) as usize).min(UNITS.len() - 1) {
        0 => format!("{bytes:.0} bytes"),
        power => format!("{:.1} {}", bytes / 1000f64.powi(power as i32), UNITS[power]),
    }
}

/// Zeros whose pages are not yet touched, so that the threads that fill them share the faults.
pub fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let mut values = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| {
        let size = readable(len as f64 * size_of::<T>() as f64);
        Error::OutOfMemory(format!("the system refused {size}; use fewer rows or free some memory"))
    })?;
    prefer_huge_pages(&mut values);
    Ok(values)
}

/// Zeros to add to. A fresh page that is read before it is written faults twice, and the second
/// fault interrupts every thread, so each page is written here.
pub fn written_zeros<T: Zeroable + Copy>(len: usize) -> Vec<T> {
    let mut values = bytemuck::allocation::zeroed_vec::<T>(len);
    prefer_huge_pages(&mut values);
    for value in values.iter_mut().step_by(4096 / size_of::<T>()) {
        *value = std::hint::black_box(T::zeroed());
    }
    values
}

/// Hands freed memory back to the system. Otherwise glibc keeps some for every thread that has
/// ever run, and a process that streams a table grows with each pass.
pub fn release_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this touches only memory that is free, and may be called from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(values: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = values.as_mut_ptr().cast::<u8>();
    let skip = start.align_offset(HUGE_PAGE);
    let len = size_of_val(values).saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range lies inside `values`, and this advice never changes its contents.
        unsafe { libc::madvise(start.add(skip).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &mut [T]) {}
