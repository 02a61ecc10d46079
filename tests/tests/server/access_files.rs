//! Users from an ACL file, and from flags.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use ringtide_tests::{Launch, THREAD_COUNTS};
use tempfile::TempDir;

struct AclFile {
    home: TempDir,
    path: PathBuf,
}

impl AclFile {
    fn new(text: &str) -> Self {
        let home = TempDir::new().unwrap();
        let path = home.path().join("users.acl");
        fs::write(&path, text).unwrap();
        Self { home, path }
    }

    fn launch(&self, threads: usize) -> Launch {
        Launch::ringtide(threads).flags(&["--aclfile", self.path.to_str().unwrap()])
    }
}

#[test]
fn saved_users_come_back_after_a_restart() {
    let file = AclFile::new("# Comment\n\nuser a on >p ~* +@all -@hash +hget -eval -debug\r\n");
    let mut server = file.launch(2).start();
    let mut client = server.client();
    client.check("ACL SETUSER b on >q %R~x* &y +get (~z +set)", "+OK");
    client.check("ACL SAVE", "+OK");
    let users = client.call("ACL LIST");
    let lines: Vec<_> = users.items().iter().map(|line| line.text()).collect();
    let saved = fs::read_to_string(&file.path).unwrap();
    assert_eq!(saved, lines.join("\n") + "\n");
    assert!(saved.contains("+@all -@hash +hget -eval -debug"));
    let mode = fs::metadata(&file.path).unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0);
    assert_eq!(fs::read_dir(file.home.path()).unwrap().count(), 1);
    server.restart();
    let mut client = server.client();
    assert_eq!(client.call("ACL LIST"), users);
    client.check("AUTH b q", "+OK");
    client.check("SET z 1", "+OK");
    client.check("GET z", "-NOPERM ...");
}

#[test]
fn a_load_changes_the_users_that_stay_and_closes_the_others() {
    for threads in THREAD_COUNTS {
        let file = AclFile::new("user a on >p +@all\nuser b on >p +@all\n");
        let server = file.launch(threads).start();
        let [mut admin, mut stays, mut goes] = [(); 3].map(|()| server.client());
        stays.check("AUTH a p", "+OK");
        goes.check("AUTH b p", "+OK");
        fs::write(&file.path, "user c on >p +@all\nuser a on +echo\n").unwrap();
        admin.check("ACL LOAD", "+OK");
        stays.check("PING", "-NOPERM ...");
        stays.check("ECHO a", r#""a""#);
        goes.expect_close();
        admin.check("ACL USERS", r#"["a" "c" "default"]"#);
    }
}

#[test]
fn a_bad_file_names_its_line_and_changes_nothing() {
    let file = AclFile::new("user a on >p\n");
    let server = file.launch(2).start();
    let mut client = server.client();
    let users = client.call("ACL LIST");
    for (line, complaint) in [
        ("user c +nope", ":2: Error in applying operation '+nope'"),
        ("hunter2", ":2 should start with user keyword"),
        ("user c (+get", ":2: Unmatched parenthesis"),
        (
            "user c on hunter2",
            ":2: Error in rule 2, which is not shown",
        ),
        ("user c >hunter2 allkey5", "'allkey5': Syntax error"),
        ("user c on allkey", "'allkey': Syntax error"),
        ("user c db=0,1", "'db=0,1': A user cannot be limited"),
        ("user c <hunter2", ": The password you are trying"),
        ("user b", "Duplicate user 'b' found on line 2"),
    ] {
        fs::write(&file.path, format!("user b on\n{line}\n")).unwrap();
        let (status, output) = file.launch(1).refusal();
        assert_eq!(status.code(), Some(1));
        for text in [client.call("ACL LOAD").to_string(), output] {
            assert!(text.contains(complaint), "{text}");
            assert!(!text.contains("hunter2"), "{text}");
        }
        assert_eq!(client.call("ACL LIST"), users);
    }
    fs::remove_file(&file.path).unwrap();
    client.check("ACL LOAD", "-ERR Error loading ACLs, opening file ...");
    assert!(file.launch(1).refusal().1.contains("No such file"));
}

#[test]
fn a_save_that_fails_says_so_and_leaves_nothing_behind() {
    let file = AclFile::new("user a\n");
    let server = file.launch(1).start();
    let mut client = server.client();
    client.check("ACL SETUSER a '(~x) +get)'", "+OK");
    client.check("ACL SAVE", "-ERR The rules of user 'a' would not read...");
    assert_eq!(fs::read_to_string(&file.path).unwrap(), "user a\n");
    client.check("ACL SETUSER a reset", "+OK");
    fs::remove_file(&file.path).unwrap();
    fs::create_dir(&file.path).unwrap();
    client.check("ACL SAVE", "-ERR There was an error trying to save...");
    assert_eq!(fs::read_dir(file.home.path()).unwrap().count(), 1);
}

#[test]
fn requirepass_holds_unless_the_file_defines_the_default_user() {
    let file = AclFile::new("user a on >p\n");
    let server = file.launch(2).flags(&["--requirepass", "first"]).start();
    let mut client = server.client();
    client.check("PING", "-NOAUTH ...");
    client.check("AUTH first", "+OK");
    client.check("ACL LOAD", "+OK");
    server.client().check("PING", "-NOAUTH ...");
    fs::write(&file.path, "user default on >second\n").unwrap();
    client.check("ACL LOAD", "+OK");
    client.check("AUTH first", "-WRONGPASS ...");
    client.check("AUTH second", "+OK");
}

#[test]
fn each_user_flag_defines_a_user() {
    let flags = [
        ["--user", "a on >p +@all -get"],
        ["--user", "default off"],
        ["--acl-pubsub-default", "allchannels"],
    ];
    let server = Launch::ringtide(2).flags(flags.as_flattened()).start();
    let mut client = server.client();
    client.check("PING", "-NOAUTH ...");
    client.check("AUTH a p", "+OK");
    client.check("PUBLISH news hello", ":0");
    client.check("GET k", "-NOPERM User a ...");
}

#[test]
fn bad_user_flags_stop_the_start_without_showing_a_password() {
    let file = AclFile::new("");
    for (launch, user, complaint) in [
        (Launch::ringtide(1), "b >hunter2 +nope", "'+nope'"),
        (Launch::ringtide(1), "a >hunter2", "Duplicate user 'a'"),
        (file.launch(1), "b >hunter2", "not by both"),
    ] {
        let (status, output) = launch.flags(&["--user", "a", "--user", user]).refusal();
        assert_eq!(status.code(), Some(1));
        assert!(output.contains(complaint), "{output}");
        assert!(!output.contains("hunter2"), "{output}");
    }
}
