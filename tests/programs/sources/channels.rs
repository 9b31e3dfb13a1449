//! A chain of threads joined by channels, then threads that take turns, then a panic.
use std::cell::Cell;
use std::sync::{mpsc, Barrier, Condvar, Mutex, RwLock};
use std::thread;

const THREADS: u64 = 16;

thread_local!(static TURNS_TAKEN: Cell<u64> = Cell::new(0));

fn chain() -> u64 {
    let (first, mut last) = mpsc::sync_channel::<u64>(2);
    for stage in 0..THREADS {
        let (sink, next) = mpsc::sync_channel(2);
        let source = std::mem::replace(&mut last, next);
        thread::spawn(move || source.iter().try_for_each(|item| sink.send(item + stage)));
    }
    thread::spawn(move || (0..2000).try_for_each(|item| first.send(item)));
    last.iter().sum()
}

fn take_turns() -> u64 {
    let (turn, changed) = (&Mutex::new(0), &Condvar::new());
    let (total, start) = (&RwLock::new(0), &Barrier::new(THREADS as usize));
    thread::scope(|scope| {
        for place in 0..THREADS {
            scope.spawn(move || {
                start.wait();
                for _ in 0..100 {
                    let held = turn.lock().unwrap();
                    *changed.wait_while(held, |now| *now % THREADS != place).unwrap() += 1;
                    changed.notify_all();
                    TURNS_TAKEN.with(|taken| taken.set(taken.get() + 1));
                }
                *total.write().unwrap() += place * TURNS_TAKEN.with(Cell::get);
            });
        }
    });
    let result = *total.read().unwrap();
    result
}

fn main() {
    println!("chain {} turns {}", chain(), take_turns());
    println!("panic caught {}", thread::spawn(|| panic!("expected")).join().is_err());
}
