use std::sync::Arc;

use super::{Users, describe_users, join_selectors, redacted};
use crate::command::TABLE;
use crate::config::ChannelDefault;
use crate::storage::tests::rig::Nowhere;
use crate::{Action, Config, Peer, Server, Setting, Time};

fn words(line: &str) -> Vec<&[u8]> {
    line.split(' ').map(str::as_bytes).collect()
}

/// What a new connection from `address` hears after `PING`, and whether it is then closed.
fn greeting(settings: &[(&str, &str)], address: &str) -> (String, bool) {
    let (mut config, now) = (Config::default(), Time::default());
    for (name, value) in settings {
        let setting = Setting::find(name.as_bytes()).unwrap();
        setting.parse(&mut config, value.as_bytes()).unwrap();
    }
    let users = crate::load_users(&config, &Nowhere::default()).unwrap();
    let (server, mut cores) = Server::new(config, Arc::new(Nowhere::default()), now, [7; 20]);
    server.admit(users);
    let core = &mut cores[0];
    core.begin_turn(now);
    let client = core.connect(Peer {
        address: address.to_owned(),
        local_address: String::new(),
        descriptor: 0,
        is_unix: false,
    });
    core.handle_input(client, b"PING\r\n");
    core.end_turn();
    let Some(Action::Send { bytes, .. }) = core.poll_action() else {
        panic!("no reply")
    };
    let heard = String::from_utf8(bytes.clone()).unwrap();
    core.begin_turn(now);
    core.handle_sent(client, bytes);
    core.end_turn();
    let mut actions = std::iter::from_fn(|| core.poll_action());
    let is_closed = actions.any(|action| matches!(action, Action::Close(_)));
    (heard, is_closed)
}

#[test]
fn protected_mode_turns_other_machines_away_until_there_is_a_password() {
    let (pong, no_auth) = ("+PONG\r\n", "-NOAUTH Authentication required.\r\n");
    for local in [
        "127.0.0.1:9",
        "127.8.8.8:9",
        "[::1]:9",
        "[::ffff:127.0.0.1]:9",
    ] {
        assert_eq!(greeting(&[], local), (pong.into(), false));
    }
    for remote in ["192.0.2.1:9", "[2001:db8::1]:9", "[fe80::1%2]:9"] {
        for settings in [&[][..], &[("user", "other on >secret")]] {
            let (heard, is_closed) = greeting(settings, remote);
            assert!(heard.starts_with("-DENIED ") && is_closed, "{heard}");
            assert_eq!(heard.lines().count(), 1);
        }
        for (setting, reply) in [
            (("protected-mode", "no"), pong),
            (("requirepass", "secret"), no_auth),
            (("user", "default on >secret"), no_auth),
        ] {
            assert_eq!(greeting(&[setting], remote), (reply.into(), false));
        }
    }
}

#[test]
fn a_users_description_makes_a_user_with_the_same_rights() {
    let rules = words(
        "+@all -@all +@read -@read +@write -@slow +@fast -@admin +get -get +config -config \
         +config|get -config|get +select -select +select|1 +hget ~a* %R~b* %W~b* ~* resetkeys \
         &a* &* resetchannels on off >a <a nopass reset clearselectors (+get\t~b*) (+@all\t&b)",
    );
    let requests = [
        "get a",
        "get b",
        "lpop b",
        "config get a",
        "select 1",
        "publish b a",
    ];
    let config = Config::default();
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..300 {
        let mut users = Users::new(TABLE.signatures(), &config);
        let user = users.edit(b"u", ChannelDefault::None);
        for _ in 0..random.usize(..16) {
            // A refused rule is part of the test: it must leave nothing behind.
            let rule = random.choice(&rules).unwrap();
            user.apply(rule, ChannelDefault::None).ok();
        }
        let (user, mut others) = (user.clone(), Users::new(TABLE.signatures(), &config));
        let line = String::from_utf8(user.describe()).unwrap();
        let twin = others.edit(b"u", ChannelDefault::All);
        for rule in join_selectors(&words(&line)[2..]).unwrap() {
            twin.apply(&rule, ChannelDefault::All).unwrap();
        }
        for args in requests.map(words) {
            let command = TABLE.resolve(&args).unwrap();
            let is_same = user.check(command, &args) == twin.check(command, &args);
            assert!(is_same, "{line}");
        }
        assert!(describe_users(&users, &config).is_ok(), "{line}");
    }
}

#[test]
fn passwords_are_redacted_wherever_a_request_can_hold_one() {
    for line in [
        "auth *",
        "AUTH * *",
        "hello 3 setname n auth * *",
        "HELLO 3 AUTH *",
        "acl setuser * * *",
        "config set timeout 0 RequirePass * maxclients 9",
        "config set user *",
        "acl dryrun u acl dryrun u auth *",
        "set auth requirepass",
        "acl",
    ] {
        let (sent, shown) = (line.replace('*', "x"), line.replace('*', "(redacted)"));
        assert_eq!(redacted(&words(&sent))[..], words(&shown), "{line}");
    }
}

#[test]
fn settings_print_without_their_passwords() {
    let mut config = Config::default();
    config.require_password("hunter2").unwrap();
    let user = Setting::find(b"user").unwrap();
    user.parse(&mut config, b"u on >hunter2").unwrap();
    assert!(!format!("{config:?}").contains("hunter2"));
}
