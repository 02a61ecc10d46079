//! Random writes of every kind.

use fastrand::Rng;

/// Their replies and effects do not depend on the clock. A line that comes twice is twice as likely.
const TIMELESS: &str = "
    SET <string> <value>
    SET <string> <value> PXAT <future>
    SET <string> <small> KEEPTTL
    MSET <string> <value> <string> <value> <string> <value>
    APPEND <string> <value>
    SETRANGE <string> 2<small> <value>
    MSETEX 2 <string> <value> <string> <value> PXAT <future>
    INCRBY <string> <small>
    INCRBYFLOAT <string> 0.1
    GETDEL <string>
    GETEX <string> PERSIST
    RPUSH <list> <value> <value> <value> <value>
    LPUSH <list> <value> <value> <value> <value>
    LPOP <list> <small>
    RPOP <list>
    LSET <list> <small> <value>
    LINSERT <list> AFTER <small> <value>
    LREM <list> -1 <small>
    LTRIM <list> 1 -2
    LMOVE <list> <list> LEFT RIGHT
    LMPOP 2 <list> <list> RIGHT COUNT 2
    XADD <stream> <new> f <value>
    XADD <stream> <new> f <value>
    XADD <stream> <new> f <small> g <value>
    XADD <stream> MAXLEN ~ 20 <new> f <value>
    XDEL <stream> <id> <id>
    HSET <hash> <value> <value> <small> <value>
    HSETEX <hash> PXAT <future> FIELDS 1 <small> <value>
    HINCRBY <hash> <small> 7
    HGETEX <hash> PERSIST FIELDS 1 <small>
    HDEL <hash> <small>
    SADD <set> <value> <value> <small>
    SMOVE <set> <set> <small>
    ZADD <zset> <small> <value> 0.<small> <value> -inf <small>
    ZINCRBY <zset> 1.5 <small>
    ZMPOP 2 <zset> <zset> MAX
    ZREM <zset> <small>
    PEXPIREAT <key> <future>
    PERSIST <key>
    <move>";

/// These undo much, and so come seldom.
const MOVES: &str = "
    RENAME <string> <string>
    RENAME <list> <list>
    RENAME <stream> <stream>
    COPY <list> <list> REPLACE
    COPY <stream> <stream> REPLACE
    COPY <stream> <stream> DB <other> REPLACE
    COPY <key> <string> DB <other> REPLACE
    RENAME <hash> <hash>
    COPY <zset> <zset> REPLACE
    SDIFFSTORE <set> <set> <set>
    ZUNIONSTORE <zset> 2 <zset> <set>
    ZREMRANGEBYSCORE <zset> 1 3
    MOVE <key> <other>
    RESTORE <list> 0 <payload> REPLACE
    SWAPDB <own> <other>
    SORT <list> ALPHA LIMIT 0 9 GET '#' GET string* STORE <list>
    DEL <key> <key>
    PEXPIREAT <key> 1
    XTRIM <stream> MAXLEN 0
    XSETID <stream> <new> ENTRIESADDED 5000";

const TIMED: &str = "
    SET <string> <value> EX 5000
    EXPIRE <key> 7000
    XADD <stream> <new> f <value>
    XADD <stream> <new> f <small>
    XADD <stream> <new> f <small>
    XADD once IDMP <consumer> <small> * f <value>
    XADD once IDMPAUTO <consumer> MAXLEN 20 * f <small>
    XCFGSET once IDMP-DURATION 900<small> IDMP-MAXSIZE 1<small>
    XGROUP CREATE <stream> <group> 0 MKSTREAM
    XGROUP SETID <stream> <group> <id> ENTRIESREAD <small>
    XGROUP CREATECONSUMER <stream> <group> <consumer>
    XREADGROUP GROUP <group> <consumer> COUNT 9 STREAMS <stream> >
    XREADGROUP GROUP <group> <consumer> STREAMS <stream> <stream> > >
    XREADGROUP GROUP <group> <consumer> COUNT 1 NOACK STREAMS <stream> >
    XREADGROUP GROUP <group> <consumer> COUNT 2 STREAMS <stream> 0
    XREADGROUP GROUP <group> <consumer> COUNT 2 CLAIM 0 STREAMS <stream> >
    XACK <stream> <group> <id> <id>
    XACKDEL <stream> <group> ACKED IDS 2 <id> <id>
    XDELEX <stream> DELREF IDS 1 <id>
    XNACK <stream> <group> FAIL IDS 2 <id> <id>
    XNACK <stream> <group> FATAL IDS 1 <id> FORCE
    XCLAIM <stream> <group> <consumer> 0 <id> <id> IDLE 5000 RETRYCOUNT <small> FORCE
    XAUTOCLAIM <stream> <group> <consumer> 0 <id> COUNT 2
    <cleanup>";

const CLEANUPS: &str = "
    XGROUP DESTROY <stream> <group>
    XGROUP DELCONSUMER <stream> <group> <consumer>
    XTRIM <stream> MAXLEN 9 ACKED
    XTRIM <stream> MAXLEN 9 DELREF";

pub struct History {
    random: Rng,
    database: usize,
    /// The database that `COPY`, `MOVE` and `SWAPDB` write to.
    other_database: usize,
    last_id: u64,
}

impl History {
    pub fn new(seed: u64, [database, other_database]: [usize; 2]) -> Self {
        Self {
            random: Rng::with_seed(seed),
            database,
            other_database,
            last_id: 0,
        }
    }

    /// One command or one transaction, which does the same on any server at any time.
    pub fn timeless_step(&mut self) -> Vec<String> {
        self.step(&[TIMELESS, TIMELESS, MOVES])
    }

    /// One command or one transaction.
    pub fn any_step(&mut self) -> Vec<String> {
        self.step(&[TIMELESS, TIMED])
    }

    fn step(&mut self, tables: &[&str]) -> Vec<String> {
        let command = |history: &mut Self| match history.random.usize(..150 * tables.len()) {
            0 => "FLUSHDB".to_owned(),
            number => history.line_of(tables[number % tables.len()]),
        };
        if self.random.u8(..4) > 0 {
            return vec![command(self)];
        }
        let mut step = vec!["MULTI".to_owned()];
        step.extend((0..self.random.u8(2..6)).map(|_| command(self)));
        step.push("EXEC".to_owned());
        step
    }

    fn line_of(&mut self, table: &str) -> String {
        let lines: Vec<_> = table.trim().lines().collect();
        let mut line = self.random.choice(lines).unwrap().trim().to_owned();
        while let Some(start) = line.find('<') {
            let end = start + line[start..].find('>').unwrap();
            let word = self.word(&line[start + 1..end]);
            line.replace_range(start..=end, &word);
        }
        line
    }

    fn word(&mut self, kind: &str) -> String {
        let random = &mut self.random;
        match kind {
            "move" => self.line_of(MOVES),
            "cleanup" => self.line_of(CLEANUPS),
            "key" => self.line_of("<string>\n<list>\n<stream>\n<hash>\n<set>\n<zset>"),
            "string" => format!("string{}", random.u8(..5)),
            "list" | "stream" | "consumer" => format!("{kind}{}", random.u8(..3)),
            "group" | "hash" | "set" | "zset" => format!("{kind}{}", random.u8(..2)),
            "other" => self.other_database.to_string(),
            "own" => self.database.to_string(),
            // A list of two items, without a checksum.
            "payload" => "'\x01\x02\x01a\x012\x0E\0\0\0\0\0\0\0\0\0'".to_owned(),
            "small" => random.u8(..5).to_string(),
            "future" => random.u64(5_000_000_000_000..6_000_000_000_000).to_string(),
            "value" => match random.u8(..8) {
                0 => text(random, 2500),
                1 => "''".to_owned(),
                2..5 => text(random, 12),
                _ => "<small>".to_owned(),
            },
            "id" => self.last_id.saturating_sub(random.u64(..20)).to_string(),
            "new" => {
                self.last_id += 1;
                self.last_id.to_string()
            }
            _ => panic!("no word is a <{kind}>"),
        }
    }
}

/// Letters and digits that no encoding shrinks much.
pub fn text(random: &mut Rng, len: usize) -> String {
    (0..len).map(|_| random.alphanumeric()).collect()
}
