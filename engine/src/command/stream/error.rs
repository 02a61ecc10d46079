//! The error replies of the stream commands. The texts are those of Redis.

use crate::command::Error;

macro_rules! errors {
    ($($name:ident = $text:literal;)*) => {
        $(pub const $name: Error = Error::fixed($text);)*
    };
}

// IDs.
errors! {
    INVALID_ID = "ERR Invalid stream ID specified as stream command argument";
    INVALID_START = "ERR invalid start ID for the interval";
    INVALID_END = "ERR invalid end ID for the interval";
    ID_IS_ZERO = "ERR The ID specified in XADD must be greater than 0-0";
    ID_TOO_SMALL = "ERR The ID specified in XADD is equal or smaller than the target stream top item";
    IDS_EXHAUSTED = "ERR The stream has exhausted the last possible ID, unable to add more items";
}

// Trimming.
errors! {
    TWO_TRIM_RULES = "ERR syntax error, MAXLEN and MINID options at the same time are not compatible";
    NEGATIVE_MAXLEN = "ERR The MAXLEN argument must be >= 0.";
    NEGATIVE_LIMIT = "ERR The LIMIT argument must be >= 0.";
    LIMIT_WITHOUT_RULE = "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy";
    LIMIT_WITHOUT_TILDE = "ERR syntax error, LIMIT cannot be used without the special ~ option";
    NO_TRIM_RULE = "ERR syntax error, XTRIM must be called with a trimming strategy";
}

// Policies, which Redis lacks.
errors! {
    NO_AFTER = "ERR a retry policy needs AFTER";
    HALF_A_LIMIT = "ERR MAXDELIVERIES and either DEADLETTER or DISCARD must be given together";
    LETTERS_AND_DISCARD = "ERR DEADLETTER and DISCARD exclude each other";
    BACKOFF_FACTOR = "ERR the factor of BACKOFF must be a number of at least 1";
    BACKOFF_LIMIT = "ERR the longest wait of BACKOFF must be an integer of at least AFTER";
    REDRIVE_COUNT = "ERR COUNT must be a positive integer";
    ORDER_HAS_PASSED_OVER = "ERR the group has yet to read entries behind its last delivered one: read those first, after XORDER NONE if they are held back";
    ORDER_FORBIDS_FORCE = "ERR FORCE cannot make an entry pending in a group with XORDER";
    ORDER_FORBIDS_LASTID = "ERR LASTID cannot move a group that has XORDER or entries behind its last delivered one: use XGROUP SETID";
    SEARCH_GOES_ON = "TRYAGAIN the ordered group has passed over a long run of entries that are held back: read again, or with BLOCK";
    OWN_DEAD_LETTERS = "ERR DEADLETTER must name another key than the stream";
}

// Delayed entries, which Redis lacks.
errors! {
    DELAY_SYNTAX = "ERR syntax error, XDELAY takes AFTER or AT, then perhaps ID, and then FIELDS before the fields";
    AFTER_OR_AT = "ERR XDELAY needs either AFTER or AT";
    DELAY_TOO_LONG = "ERR AFTER reaches beyond the last possible time";
    EMPTY_DELAY_NAME = "ERR the name after ID must not be empty";
    BAD_DELAY_CURSOR = "ERR FROM must be a time in Unix milliseconds, or the next of an earlier reply";
}

// Idempotency.
errors! {
    IDMP_TWICE = "ERR syntax error, IDMP/IDMPAUTO specified multiple times";
    IDMP_WITH_ID = "ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs";
    IDMP_EMPTY_PRODUCER = "ERR syntax error, IDMP requires a non-empty producer ID";
    IDMP_EMPTY_MESSAGE = "ERR syntax error, IDMP requires a non-empty idempotent ID";
    IDMPAUTO_EMPTY_PRODUCER = "ERR syntax error, IDMPAUTO requires a non-empty producer ID";
    NO_PARAMETER = "ERR At least one parameter must be specified";
    DURATION_TWICE = "ERR IDMP-DURATION specified multiple times";
    DURATION_RANGE = "ERR IDMP-DURATION must be between 1 and 86400 seconds";
    MAXSIZE_TWICE = "ERR IDMP-MAXSIZE specified multiple times";
    MAXSIZE_RANGE = "ERR IDMP-MAXSIZE must be between 1 and 10000 entries";
    EMPTY_PRODUCER = "ERR producer ID must be non-empty";
    EMPTY_MESSAGE = "ERR idempotent ID must be non-empty";
    NO_SUCH_ENTRY = "ERR No such message in stream";
    MESSAGE_TAKEN = "ERR IID already exists for this producer with a different stream ID";
}

// XSETID.
errors! {
    NEGATIVE_ENTRIES_ADDED = "ERR entries_added must be positive";
    BELOW_GIVEN_DELETED = "ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id";
    BELOW_DELETED = "ERR The ID specified in XSETID is smaller than current max_deleted_entry_id";
    BELOW_TOP = "ERR The ID specified in XSETID is smaller than the target stream top item";
    BELOW_LENGTH = "ERR The entries_added specified in XSETID is smaller than the target stream length";
}

// XDELEX, XACKDEL and XNACK.
errors! {
    BAD_ID_COUNT = "ERR Number of IDs must be a positive integer";
    TOO_FEW_IDS = "ERR The `numids` parameter must match the number of arguments";
    NO_IDS = "ERR IDS option is required";
    NACK_MODE = "ERR mode must be SILENT, FAIL, or FATAL";
    NACK_BAD_ID_COUNT = "ERR numids must be a positive integer";
    NACK_TOO_FEW_IDS = "ERR number of IDs doesn't match numids";
    NACK_NO_IDS = "ERR syntax error, expected IDS keyword";
    NACK_NEGATIVE_COUNT = "ERR Invalid RETRYCOUNT value, must be >= 0";
}

// XREAD and XREADGROUP.
errors! {
    TIMEOUT_NOT_AN_INTEGER = "ERR timeout is not an integer or out of range";
    TIMEOUT_NEGATIVE = "ERR timeout is negative";
    TIMEOUT_RANGE = "ERR timeout is out of range";
    IDLE_NOT_AN_INTEGER = "ERR min-idle-time is not an integer or out of range";
    IDLE_NEGATIVE = "ERR min-idle-time must be a positive integer";
    MISSING_GROUP = "ERR Missing GROUP option for XREADGROUP";
    UNBALANCED_XREAD = "ERR Unbalanced 'xread' list of streams: for each stream key an ID, '+', or '$' must be specified.";
    UNBALANCED_XREADGROUP = "ERR Unbalanced 'xreadgroup' list of streams: for each stream key an ID or '>' must be specified.";
    NEW_WITHOUT_GROUP = "ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.";
}

// Groups.
errors! {
    BUSY_GROUP = "BUSYGROUP Consumer Group name already exists";
    GROUP_NEEDS_KEY = "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically.";
    NEGATIVE_ENTRIES_READ = "ERR value for ENTRIESREAD must be positive or -1";
    CLAIM_IDLE = "ERR Invalid min-idle-time argument for XCLAIM";
    AUTOCLAIM_IDLE = "ERR Invalid min-idle-time argument for XAUTOCLAIM";
    AUTOCLAIM_COUNT = "ERR COUNT must be > 0";
}

pub fn needs_group(option: &str) -> Error {
    Error::new(format!(
        "ERR The {option} option is only supported by XREADGROUP. You called XREAD instead."
    ))
}

pub fn meaningless_in_group(id: char) -> Error {
    Error::new(format!(
        "ERR The {id} ID is meaningless in the context of XREADGROUP: you want to read the \
         history of this consumer by specifying a proper ID, or use the > ID to get new messages. \
         The {id} ID would just return an empty result set."
    ))
}

pub fn claim_option_value(option: &str) -> Error {
    Error::new(format!("ERR Invalid {option} option argument for XCLAIM"))
}

pub fn unknown_option(command: &str, option: &[u8]) -> Error {
    Error::join(&[
        b"ERR Unrecognized ",
        command.as_bytes(),
        b" option '",
        option,
        b"'",
    ])
}

pub fn no_group(key: &[u8], group: &[u8]) -> Error {
    Error::join(&[
        b"NOGROUP No such consumer group '",
        group,
        b"' for key name '",
        key,
        b"'",
    ])
}

pub fn no_key_or_group(key: &[u8], group: &[u8]) -> Error {
    Error::join(&[
        b"NOGROUP No such key '",
        key,
        b"' or consumer group '",
        group,
        b"'",
    ])
}

pub fn no_group_to_read(key: &[u8], group: &[u8]) -> Error {
    Error::join(&[
        no_key_or_group(key, group).text(),
        b" in XREADGROUP with GROUP option",
    ])
}
