use super::{Config, Setting};

/// What the setting shows after taking `value`, or the reason for refusing it.
fn outcome(name: &str, value: &str) -> String {
    let setting = Setting::find(name.as_bytes()).unwrap();
    let mut config = Config::default();
    match setting.parse(&mut config, value.as_bytes()) {
        Ok(()) => setting.show(&config),
        Err(error) => {
            assert_eq!(setting.show(&config), setting.show(&Config::default()));
            error.to_string()
        }
    }
}

#[test]
fn every_default_reads_back_under_every_name_in_any_case() {
    // Without a command to rename, this one has nothing to say.
    for setting in Setting::all().filter(|it| it.name != "rename-command") {
        let shown = setting.show(&Config::default());
        for name in setting.names() {
            assert_eq!(outcome(&name.to_uppercase(), &shown), shown, "{name}");
        }
    }
}

#[test]
fn integers_must_be_canonical_and_in_range() {
    for text in ["", "x", "1k", "01", "+1", " 1", "-0", "9223372036854775808"] {
        let reason = "argument couldn't be parsed into an integer";
        assert_eq!(outcome("timeout", text), reason, "{text:?}");
    }
    let reason = "argument must be between 0 and 65535 inclusive";
    assert_eq!(outcome("port", "65536"), reason);
    assert_eq!(outcome("slowlog-log-slower-than", "-1"), "-1");
}

#[test]
fn memory_values_take_decimal_and_binary_units() {
    let not_memory = "argument must be a memory value";
    let too_large = "argument must be between 0 and 9223372036854775807 inclusive";
    for (text, expected) in [
        ("2k", "2000"),
        ("2kb", "2048"),
        ("1G", "1000000000"),
        ("3Mb", "3145728"),
        ("01b", "1"),
        ("-2", not_memory),
        ("1.5k", not_memory),
        ("1tb", not_memory),
        ("18446744073709551616", too_large),
        ("99999999999gb", too_large),
    ] {
        assert_eq!(outcome("stream-node-max-bytes", text), expected, "{text}");
    }
}

#[test]
fn event_classes_are_shown_in_the_order_of_redis() {
    for (text, expected) in [
        ("VITScnomEKdatexzhsl$", "$lshzxetdanocKEmSTIV"),
        ("g$lshzxetdamnocKE", "AKEm"),
        ("Eg$lshzxetd", "g$lshzxetdE"),
    ] {
        assert_eq!(outcome("notify-keyspace-events", text), expected);
    }
    assert!(outcome("notify-keyspace-events", "KQ").starts_with("Invalid event class"));
}

#[test]
fn output_limits_change_the_named_classes_or_nothing() {
    let name = "client-output-buffer-limit";
    assert_eq!(
        outcome(name, "REPLICA 1k 1kb 1 pubsub 1 2 3"),
        "normal 0 0 0 slave 1000 1024 1 pubsub 1 2 3"
    );
    assert!(outcome(name, "normal 1 1").starts_with("Wrong number"));
    assert!(outcome(name, "normal 1 1 1 master 1 1 1").starts_with("Invalid client class"));
    assert!(outcome(name, "normal 1 1 -1").starts_with("Error in hard"));
}

#[test]
fn bind_takes_up_to_sixteen_addresses() {
    assert_eq!(outcome("bind", "*  -::*"), "* -::*");
    assert!(outcome("bind", &"::1 ".repeat(17)).starts_with("Too many"));
}

#[test]
fn values_that_would_have_no_effect_are_refused() {
    assert!(outcome("appendfsync", "often").contains("everysec, always, no"));
    assert!(outcome("databases", "65537").contains("between 1 and 65536"));
}
