//! channels THREADS: the other threads send numbered messages through one bounded channel to main.

use std::sync::mpsc::{sync_channel, Receiver};
use std::time::{Duration, Instant};
use std::{env, thread};

const CAPACITY: usize = 16;
const MESSAGES_PER_CLOCK_CHECK: u64 = 64;

fn time_messages(inbox: &Receiver<(usize, u64)>, expected: &mut [u64], window: Duration) -> f64 {
    let start = Instant::now();
    let mut count = 0;
    while start.elapsed() < window {
        for _ in 0..MESSAGES_PER_CLOCK_CHECK {
            let (sender, number) = inbox.recv().unwrap();
            assert_eq!(number, expected[sender], "wrong result: out of order");
            expected[sender] += 1;
        }
        count += MESSAGES_PER_CLOCK_CHECK;
    }
    start.elapsed().as_nanos() as f64 / count as f64
}

fn main() {
    let threads = env::args().nth(1).and_then(|text| text.parse().ok());
    let threads: usize = threads.filter(|&n| n >= 2).expect("THREADS must be 2 or more");
    let milliseconds = env::var("WORKLOAD_MS").map_or(Ok(200), |text| text.parse());
    let window = Duration::from_millis(milliseconds.expect("WORKLOAD_MS must be a number"));

    let (outbox, inbox) = sync_channel(CAPACITY);
    let senders: Vec<_> = (0..threads - 1)
        .map(|sender| {
            let outbox = outbox.clone();
            thread::spawn(move || (0..).try_for_each(|number| outbox.send((sender, number))))
        })
        .collect();
    let mut expected = vec![0; senders.len()];
    time_messages(&inbox, &mut expected, window / 4);
    let cost = time_messages(&inbox, &mut expected, window);
    drop(inbox);
    for sender in senders {
        sender.join().unwrap().unwrap_err();
    }
    println!("time: {:.2} ns per message", cost);
}
