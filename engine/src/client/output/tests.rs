//! Replies and messages leave in order, whichever way they come.

use super::*;

struct Letters(u8);

impl StreamedReply for Letters {
    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        out.push(b'x');
        self.0 -= 1;
        self.0 == 0
    }
}

#[test]
fn replies_leave_in_request_order_however_they_arrive() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut output, mut wanted, mut sent) = (Output::default(), Vec::new(), Vec::new());
    let mut open: Vec<(u64, u8, u8)> = Vec::new();
    for step in 0..20_000 {
        let (byte, slices) = (random.u8(..), random.u8(..8).saturating_sub(5));
        match random.u8(if step < 19_000 { 0..5 } else { 2..5 }) {
            0 => {
                output.tail().push(byte);
                wanted.push(byte);
            }
            1 if open.len() < 20 => {
                if random.bool() {
                    output.begin_input();
                }
                let ticket = match random.u8(..4) {
                    0 => output.reserve(1),
                    _ => output.reserve_for_run(1),
                };
                open.push((ticket, byte, slices));
                wanted.push(byte);
                wanted.extend(std::iter::repeat_n(b'x', slices.into()));
            }
            2 if !open.is_empty() => {
                let (ticket, byte, slices) = open.swap_remove(random.usize(..open.len()));
                let rest =
                    (slices > 0).then(|| Box::new(Letters(slices)) as Box<dyn StreamedReply>);
                output.complete(ticket, &[byte], rest);
            }
            3 => assert!(output.write_slice(&mut BlockCache::default())),
            _ => {
                if let Some(bytes) = output.start_send(|_| true) {
                    sent.extend_from_slice(&bytes);
                    output.end_send(bytes);
                }
            }
        }
    }
    assert!(output.is_drained());
    assert_eq!(sent, wanted);
}

#[test]
fn shared_and_own_bytes_leave_in_order_and_never_pass_a_gate() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut output, page) = (Output::default(), crate::client::OpenPage::default());
    let (mut wanted, mut sent, mut gates, mut committed) = (vec![], vec![], vec![], 0);
    for step in 0..1200 {
        let most = [10, 5000, 400_000][random.usize(..3)];
        let bytes = vec![step as u8; random.usize(1..most)];
        match random.u8(if step < 600 { 0..7 } else { 4..7 }) {
            0 => {
                output.tail().extend_from_slice(&bytes);
                wanted.extend_from_slice(&bytes);
            }
            1 | 2 => {
                output.push_shared(&page.append(&bytes));
                wanted.extend_from_slice(&bytes);
            }
            3 => {
                gates.push(wanted.len());
                output.gate(output.offset(), Commit::Batch(gates.len() as u64));
            }
            4 => committed = gates.len().min(committed + 1),
            _ => {
                let latest = Commit::Batch(committed as u64);
                if let Some(bytes) = output.start_send(|it| latest.implies(it)) {
                    sent.extend_from_slice(&bytes);
                    output.end_send(bytes);
                }
            }
        }
        assert!(gates.get(committed).is_none_or(|&gate| sent.len() <= gate));
        assert_eq!(output.unsent_bytes(), wanted.len() - sent.len());
    }
    assert!(sent == wanted && page.whole().is_none());
}

#[test]
fn a_gate_holds_what_follows_it_until_its_batch_is_committed() {
    let mut output = Output::default();
    output.tail().push(1);
    output.gate(output.offset(), Commit::Batch(7));
    output.tail().push(2);
    let first = output
        .start_send(|it| Commit::Batch(6).implies(it))
        .unwrap();
    assert_eq!(first, [1]);
    output.end_send(first);
    assert_eq!(output.start_send(|it| Commit::Batch(6).implies(it)), None);
    assert_eq!(
        output.start_send(|it| Commit::Batch(7).implies(it)),
        Some(vec![2])
    );
}

#[test]
fn replies_to_one_input_leave_together_and_wait_for_no_later_input() {
    let mut output = Output::default();
    output.begin_input();
    output.tail().push(b'a');
    let first = output.reserve_for_run(1);
    output.tail().push(b'c');
    let second = output.reserve_for_run(1);
    output.begin_input();
    output.reserve_for_run(1);
    assert_eq!(output.start_send(|_| true), None);
    output.complete(first, b"b", None);
    assert_eq!(output.start_send(|_| true), None);
    output.complete(second, b"d", None);
    assert_eq!(output.start_send(|_| true).unwrap(), b"abcd");
}

#[test]
fn no_reply_waits_for_a_request_that_may_take_long() {
    let mut output = Output::default();
    output.begin_input();
    output.tail().push(b'a');
    output.reserve(1);
    output.reserve_for_run(1);
    assert_eq!(output.start_send(|_| true).unwrap(), b"a");
}
