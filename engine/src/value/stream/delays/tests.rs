use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

#[test]
fn a_made_up_name_has_one_spelling() {
    let id = DelayId::new(1500, 7);
    assert_eq!(parse_made_up_name(&made_up_name(id)), Some(id));
    for name in ["1500", "1500:", ":7", "+1500:7", "1500:07", "1500-7"] {
        assert_eq!(parse_made_up_name(name.as_bytes()), None, "{name}");
    }
}

/// Given names look like made-up ones here, so that the two kinds collide.
#[test]
fn each_name_finds_its_own_entry_and_entries_keep_their_order() {
    let (mut delays, mut random) = (Delays::default(), Rng::with_seed(1));
    let mut model = BTreeMap::<Name, (DelayId, String)>::new();
    for step in 0..5000 {
        let near = DelayId::new(random.u64(..4), random.u64(..step + 50));
        let name = random.bool().then(|| made_up_name(near));
        if let Some(name) = &name {
            let old = model.remove(name).map(|it| it.0);
            assert_eq!(delays.find(name), old);
            delays.remove(old.as_slice());
        }
        if random.u8(..4) > 0 {
            let id = delays.next_id(random.u64(..4), name.is_some()).unwrap();
            let value = step.to_string();
            delays.add(id, name.as_deref(), &[b"step", value.as_bytes()]);
            let taken = model.insert(name.unwrap_or_else(|| made_up_name(id)), (id, value));
            assert_eq!(taken, None);
        }
    }
    let mut wanted = Vec::from_iter(model);
    wanted.sort_by_key(|(_, (id, _))| *id);
    let found = delays.run().iter().map(Delayed::of).map(|it| {
        let value = String::from_utf8(it.fields(&mut Items::new())[1].to_vec());
        (it.name(), (it.id, value.unwrap()))
    });
    assert_eq!(Vec::from_iter(found), wanted);
}
