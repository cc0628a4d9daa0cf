//! A static buffer, a thread's own, and a value behind a lock.

include!("check.rs.in");

static SCALE: std::sync::Mutex<f64> = std::sync::Mutex::new(0.0);
static mut WORK: Vec<f64> = Vec::new();
thread_local!(static COPY: std::cell::RefCell<Vec<f64>> = vec![0.0; 12].into());

fn f(x: &mut [f64]) -> f64 {
    let work = unsafe { &mut *std::ptr::addr_of_mut!(WORK) };
    *SCALE.lock().unwrap() = x[0] * x[1];
    COPY.with_borrow_mut(|copy| copy.copy_from_slice(x));
    work.clear();
    COPY.with_borrow(|copy| work.extend(copy.iter().map(|v| v.sin() * *SCALE.lock().unwrap())));
    work.windows(2).map(|pair| pair[0] * pair[1]).sum()
}
