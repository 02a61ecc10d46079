//! Delayed entries that come due while the leader changes.

use ringtide_tests::{Group, wait_until};

use super::STEADY;

#[test]
fn each_delayed_entry_is_appended_once_through_a_handover_and_a_crash() {
    const COUNT: usize = 600;
    let mut group = Group::start(3, &STEADY);
    let (first, mut client) = group.leader();
    let delay = |n: usize| format!("XDELAY s AFTER {} FIELDS n {n}", 2 * n);
    let names = client.pipeline((0..COUNT).map(delay));
    client.call("XDELAY s AFTER 3600000 ID far FIELDS n far");
    client.check("FAILOVER", "+OK");
    wait_until("another host leads", || group.leader().0 != first);
    let (second, mut client) = group.leader();
    let seen = client.call("XREAD BLOCK 0 STREAMS s 0");
    group.servers[second].kill();

    let (_, mut client) = group.leader();
    wait_until("all that is due is appended", || {
        client.call("XDELAYED s COUNT 0")[1].integer() == 1
    });
    let entries = client.call("XRANGE s - +");
    assert!(entries.items().starts_with(seen[0][1].items()));
    assert_eq!(entries.items().len(), COUNT);
    let time_ms = |text: &str| text[..13].parse::<u64>().unwrap();
    for (n, (entry, name)) in entries.items().iter().zip(names).enumerate() {
        assert_eq!(entry[1][1].text(), n.to_string());
        assert!(time_ms(entry[0].text()) >= time_ms(name.text()), "{entry}");
    }
    group.restart(second);
    group.assert_equal_data();
    let far = group.client(second).call("XDELAYED s");
    assert!(far.matches(r#"["waiting" :1 ..."far"..."#), "{far}");
}
