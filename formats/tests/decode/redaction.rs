//! What redaction keeps and removes, by example.

mod planted;

use fastrand::Rng;
use sigtag_formats::redact::{self, MAX_EXCERPT, MAX_LABELS, MAX_NUMBERS, MAX_STATEMENT, TextKind, sql};
use sigtag_proto::{BACKOFF_TYPES, Labels, Level, LogLine, Payload, PlanOperator, Record, Source};
use sigtag_tidb::vocabulary;

fn text(message: &str) -> String {
    vocabulary().message(message).text
}

fn template(message: &str) -> u64 {
    vocabulary().message(message).template()
}

fn payload(payload: Payload, text_kind: TextKind) -> Payload {
    redact::payload(payload, text_kind, vocabulary())
}

fn excerpt(message: &str, fields: &[(&str, &str)]) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let fields: String = fields.iter().map(|(key, value)| format!("[{}={}] ", quoted(key), quoted(value))).collect();
    let line = LogLine { at: 0, level: Level::Error, message: message.into(), fields: fields.into() };
    vocabulary().log_line(vocabulary().message(message), &line)
}

fn declared() -> Record {
    Record::new(Source::declared("statement"))
}

fn redacted(record: Record, text_kind: TextKind) -> Record {
    let Payload::Record(record) = payload(record.into(), text_kind) else { unreachable!() };
    *record
}

fn operator_info(info: &str) -> String {
    let step = PlanOperator { info: info.into(), ..PlanOperator::default() };
    let query = Record { excerpt: "select lower(a) from orders".into(), plan: vec![step], ..declared() };
    redacted(query, TextKind::Sql).plan.remove(0).info
}

#[track_caller]
fn assert_all(redact: fn(&str) -> String, cases: &[(&str, &str)]) {
    let wrong: Vec<_> = cases
        .iter()
        .map(|&(input, expected)| (redact(input), expected))
        .filter(|(got, expected)| got != expected)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn sql_keeps_its_shape_and_names() {
    assert_all(
        sql,
        &[
            (
                "select a1 from `t 2`.orders_20240101 where b = 'it''s' and c=-1.5e+3",
                "select a1 from `t 2`.orders_20240101 where b = ? and c=-?",
            ),
            ("insert into t values (1, \"a\", x'4F', 0xAB, _utf8mb4'b', .5), (2)", "insert into t values (?, …), (?)"),
            (
                "select /* me */ 1 -- it's\nfrom t # x\nwhere a = ? [arguments: (\"x\", 2)];",
                "select ? from t where a = ?",
            ),
            (
                "update t set password = 'x', a = 'c:\\\\' where b = 'cut sho(len:5000)",
                "update t set password = ?, a = ? where b = ? …",
            ),
            ("select * from t where a = ‘it’s’ and b = 'x'", "select * from t where a = ? …"),
            ("select “kit”, a from t", "select ? …"),
            ("select ʼkitʼ", "select ? …"),
            ("select ‹kit ›› 'kit› from t where a = ‹5›", "select ? from t where a = ?"),
            ("select a$b$ from t where a = $1 or b = $q$kit$q$", "select a$b$ from t where a = $1 or b = ? …"),
            ("select 'a\\', 'b' from t", "select ? …"),
            ("create user 'u'@'%' identified by 'p' require ssl", "create user ?@? identified by ? require ssl"),
            ("select @@version,\t\u{1b}名字 from t", "select @@version, 名字 from t"),
        ],
    );
}

#[test]
fn messages_keep_ids_durations_and_names() {
    let unchanged = [
        "[TIME_COP_PROCESS] resp_time:1.2s txnStartTS:416617006551793665 region_id:12345678 store_addr:10.0.0.1:20160",
        "can't connect to http://main-pd-0.main-pd-peer.prod.svc:2379/pd/api/v1/members after 4.830411669s",
        "total_keys: 9943616 at 2024-07-29 22:43:49.212 +08:00, 2514229289 bytes",
    ];
    assert_all(text, &unchanged.map(|message| (message, message)));
    assert_all(
        text,
        &[
            (
                "[kv:1062]Duplicate entry 'O'Brien' for key 'users.name'",
                "[kv:1062]Duplicate entry ? for key `users.name`",
            ),
            ("Table 'shop.orders' doesn't exist", "Table `shop.orders` doesn't exist"),
            ("Incorrect value: 'x' for column 'age' at row 1", "Incorrect value: ? for column `age` at row 1"),
            (
                "Write conflict, key={tableID=47, indexID=1, indexValues={a, }} primary={}, reason=Optimistic",
                "Write conflict, key={tableID=47, indexID=1, indexValues=?, reason=Optimistic",
            ),
            ("sink mysql://root:p@ss@db:3306/?tls=1 failed", "sink mysql://?@db:3306/ failed"),
            ("failed: delete from t where a = 5", "failed: delete from t where a = ?"),
            ("n\u{202e}o\u{7}\r\nleader", "no leader"),
        ],
    );
}

#[test]
fn errors_keep_their_codes_stores_sizes_and_addresses() {
    let unchanged = [
        "[tikv:9005]Region is unavailable",
        "[PD:tso:ErrGenerateTimestamp]generate timestamp failed",
        "Error 1205 (HY000): Lock wait timeout exceeded",
        "No space left on device (os error 28)",
        "entry too large, the max entry size is 6291456, the size of data is 7340032",
        "Transaction is too large, size: 104857601",
        "store 1204417 has 1.5GiB of 2147483648 bytes, 95% used",
        "transfer leader: store 1001 to 1004",
        "dial tcp [fd00::1]:20160: connect: connection refused",
        "dial tcp: lookup main-tikv-2.main-tikv-peer.acme.svc on 10.96.0.10:53: no such host",
        "Get \"http://10.0.0.7:10080/status\": context deadline exceeded",
        "Some(RpcFailure(RpcStatus { code: 14-UNAVAILABLE, message: \"failed to connect\", details: [] }))",
        "called `Result::unwrap()` on an `Err` value: Other(\"Corruption: block checksum mismatch in 000123.sst\")",
        "runtime error: index out of range [912] with length 900",
        "member 7b1c00aa22334455 lost its lease at term 9",
    ];
    assert_all(text, &unchanged.map(|message| (message, message)));
    assert_all(
        text,
        &[
            (
                r#"id:7010 start_key:"t\200a" end_key:"t\"b" peer: id:7012 store_id:4, addr: 10.0.0.2:20160"#,
                "id:? start_key:? end_key:? peer: id:7012 store_id:4, addr: 10.0.0.2:20160",
            ),
            ("key 7480000000000000625F72 is not in region 88104, store 4", "key ? is not in region 88104, store 4"),
            ("key: [116, 128, 0], region_id: 1234", "key: ?, region_id: 1234"),
            (
                "[server:1045]Access denied for user 'admin'@'10.0.0.9' (using password: YES)",
                "[server:1045]Access denied for user '?'@'10.0.0.9' (using password: ?",
            ),
            (
                "[planner:1054]Unknown column 'tutor' in 'field list'\nmain.run\n\t/src/main.go:17",
                "[planner:1054]Unknown column ? in 'field list'",
            ),
            (
                "sql: update carts set n = 5 where store_id = 12, err: [tikv:9005]Region is unavailable",
                "sql: update carts set n = ? where store_id = ?, err: [tikv:9005]Region is unavailable",
            ),
        ],
    );
}

#[test]
fn stores_statuses_and_places_in_the_source_stay_and_values_like_them_go() {
    let unchanged = [
        "loadStore from PD failed, id: 1204, err: context deadline exceeded",
        r#"store_id:1204 address:"tikv-1:20160" is down"#,
        r#"store_id:1204 address:"[fd00::17]:20160" is down"#,
        r#"duplicated store address: id:1204 address:"10.0.1.7:20160" , already registered by id:77 address:"10.0.1.7:20160""#,
        "exit status 137, HTTP 503, status code: 502",
        "unexpected response HTTP/1.1 429",
        "server returned 502 Bad Gateway",
        "[db/column_family.cc:900] [default] Stopping writes",
        "panicked at src/store/peer_storage.rs:1204:17",
    ];
    assert_all(text, &unchanged.map(|message| (message, message)));
    assert_all(
        text,
        &[
            ("insert failed, id: 5566", "insert failed, id: ?"),
            (r#"id:5566 address:"12 Okafor Road" is bad"#, "id:? address:? is bad"),
            ("order_id:5566 addr:10.0.1.7:20160", "order_id:? addr:10.0.1.7:20160"),
            (r#"address:"okafor:12" is bad"#, "address:? is bad"),
            (r#"address:"a:2000" open" is bad"#, "address:? is bad"),
            (r#"bad string "tikv-1:20160" found"#, "bad string ? found"),
            ("http 415-555-0100", "http ?"),
            ("no order 503 found", "no order ? found"),
            ("no file okafor_5566.go:1", "no file ?:?"),
            ("Unknown column 'Zhang' in 'where clause'", "Unknown column ? in 'where clause'"),
            ("Unknown column `open` in 'having clause'", "Unknown column ? in 'having clause'"),
            ("Unknown column 'Zhang'", "Unknown column ?"),
        ],
    );
}

#[test]
fn a_word_or_number_that_nothing_speaks_for_goes() {
    assert_all(
        text,
        &[
            ("panic: no account for Ingrid Okafor", "panic: no account for ?"),
            ("no account for IngridTable, 张伟 or ingrid-pending", "no account for ? or ?"),
            ("order 774411 of 1990-04-17 failed for +33 6 12 34 56 78", "order ? of ? failed for +?"),
            ("order_id=4711 amount 129.95", "order_id=? amount ?"),
        ],
    );
    assert_eq!(
        excerpt("failed", &[("order_id", "4711"), ("salary", "4711"), ("store_id", "4")]),
        "failed [store_id=4]"
    );
}

#[test]
fn a_name_goes_even_if_it_is_a_known_word() {
    let names = "Mark|Will Long|Grant Okafor|Dev Okafor|Okafor Field|MaxPage|mark.page|james|Lo\u{308}we";
    for name in names.split('|') {
        assert_eq!(text(&format!("no partition for {name}, giving up")), "no partition for ?, giving up", "{name}");
    }
    let unchanged = ["will mark store 4 as down, max-days=30", "Out Of Memory Quota", "Unknown Table"];
    assert_all(text, &unchanged.map(|message| (message, message)));
}

#[test]
fn a_number_stays_only_where_it_is_a_measurement() {
    let unchanged = [
        "expected 4096, but got 512",
        "got 1024, expect 82920",
        "12 replicas on stores [1001, 4, 5]",
        "fault(11)",
        "total-backoff-times: 27",
    ];
    assert_all(text, &unchanged.map(|message| (message, message)));
    assert_all(
        text,
        &[
            ("invalid age: 4711", "invalid ?: ?"),
            ("unsupported type: 4711, 42 is invalid", "unsupported type: ? is invalid"),
            ("expect a string, got 4711", "expect a string, got ?"),
            ("extra bytes: [116, 17, 95] or 6608FFE3", "extra bytes: ? or ?"),
            ("not written by TiDB: [116, 128, 215]", "not written by TiDB: ?"),
            ("attributes of `pending`@`%` not found", "attributes of ?@`%` not found"),
        ],
    );
    let fields = [("default", "4711"), ("handleInIndex", "4711"), ("lock_num", "4711"), ("key_count", "4711")];
    assert_eq!(excerpt("failed", &fields), "failed [lock_num=4711] [key_count=4711]");
}

#[test]
fn a_detail_loses_the_values_of_the_errors_and_statements_that_it_quotes() {
    assert_all(
        |detail| vocabulary().note(detail),
        &[
            ("Zebra saw [ddl:8200]no rule for Okafor on store 4711", "Zebra saw [ddl:8200]no rule for ? on store 4711"),
            ("Zebra saw ERROR 1105 (HY000): no rule for 4711", "Zebra saw ERROR 1105 (HY000): no rule for ?"),
            ("Zebra sync, err=no rule for Okafor at 10.0.0.1:4000", "Zebra sync, err=no rule for ? at 10.0.0.1:4000"),
            ("Zebra import failed: no rule for Okafor", "Zebra import failed: no rule for ?"),
            ("Zebra stopped: cannot decode Okafor", "Zebra stopped: cannot decode ?"),
            (
                "Zebra ran select /* Okafor */ tutor from t where a = 4711",
                "Zebra ran select ? tutor from t where a = ?",
            ),
            ("Zebra ran call refund(4711) -- Okafor", "Zebra ran call refund(?) ?"),
            ("Zebra ran update t x set pay = 4711", "Zebra ran update t x set pay = ?"),
            ("\x1b[32mZebra\x1b[0m is done", "Zebra is done"),
        ],
    );
    let typed = ["Zebra disk near full, error rate 12%: ask Mark", "Zebra deploy failed: Ingrid retries at 14"];
    assert_all(|detail| vocabulary().note(detail), &typed.map(|detail| (detail, detail)));
}

/// Errors with a `§` for their value.
const MARKED: [&str; 20] = [
    "can't convert § to string",
    "cannot found partition for column value §",
    "[CDC:ErrUnauthorized]user § unauthorized, error: EOF",
    "invalid hexadecimal format §",
    "convert to MySQL enum failed: item § is not in enum [§ b]",
    "item § is not in Set [a §]",
    "[types:1690]constant § overflows tinyint",
    "[table:1526]Table has no partition for value §",
    "[json:3140]Invalid JSON text: §",
    "[kv:1062]Duplicate entry '§' for key 't.name'",
    "[types:1366]Incorrect int value: '§' for column 'a' at row 1",
    "[parser:1064]line 1 column 8 near \"§\" ",
    "Write conflict, key={tableID=4, handle=§}, originalKey=§, reason=Optimistic",
    "cannot convert §(type string) to bool",
    "failed on ‹§›, giving up",
    "failed on ‘§’, giving up",
    "failed on “§”, giving up",
    "failed on 「§」, giving up",
    "failed on '§', giving up",
    "failed on \"§\", giving up",
];

#[test]
fn a_marked_value_goes_even_if_it_is_made_of_known_words() {
    let values = [
        "pending",
        "store 4711 pending",
        "a, pending",
        "a' pending 'b",
        "a\npending",
        "it’s pending",
        "x is not in pending",
    ];
    for (error, value) in MARKED.iter().flat_map(|error| values.map(|value| (error, value))) {
        let error = error.replace('§', value);
        let plant = Plant { written: value.into(), mark: "pending".into() };
        assert_gone(&[&plant], &error, (text(&error), vocabulary().note(&error)));
    }
}

#[test]
fn a_long_statement_leaves_room_for_the_error_and_the_store() {
    let statement = format!("select {}1", "column_a, ".repeat(99));
    let line =
        excerpt("failed", &[("sql", &statement), ("store_id", "4"), ("err", "[tikv:9005]Region is unavailable")]);
    assert!(line.starts_with("failed [err=[tikv:9005]Region is unavailable] [store_id=4] [sql=select"), "{line}");
}

#[test]
fn an_event_keeps_the_words_of_whoever_sent_it() {
    let event = |detail: &str| redacted(Record::event("deploy", detail.into()), TextKind::Prose).excerpt;
    assert_eq!(event("Ingrid rolls out zebra-checkout 2.14, 第二批"), "Ingrid rolls out zebra-checkout 2.14, 第二批");
    assert_eq!(event("import failed: item Ingrid is not in Set [a]"), "import failed: item ? is not in Set ?");
}

#[test]
fn a_log_line_keeps_the_fields_that_are_known_to_be_safe() {
    let fields = [
        ("cost_time", "60.02s"),
        ("region_id", "123456789"),
        ("process_max_addr", "tikv-1:20160"),
        ("mem_max", "2514229289 Bytes (2.34 GB)"),
        ("key sample", "12"),
        ("user", "root"),
        ("nickname", "kit"),
        ("table_name", "orders"),
        ("sql", "update t set b = b + 1"),
    ];
    let expected = "expensive_query [cost_time=60.02s] [region_id=123456789] [process_max_addr=tikv-1:20160] \
        [table_name=orders] [sql=update t set b = b + ?] [mem_max=2514229289 Bytes]";
    assert_eq!(excerpt("expensive_query", &fields), expected);
}

#[test]
fn operator_info_keeps_tables_indexes_and_columns() {
    assert_all(
        operator_info,
        &[
            (
                "table:o, index:idx_a(a, b), range:[\"x\" 5,+inf], keep order:false",
                "table:o, index:idx_a(a, b), range:[?,+inf], keep order:false",
            ),
            (
                "gt(shop.orders.at, 2024-11-09 10:04:30), eq(Column#3, www.example.com)",
                "gt(shop.orders.at, ?), eq(Column#3, ?)",
            ),
            ("field(lower(Column#1), kit, 5)->Column#8", "?(lower(Column#1), ?, ?)->Column#8"),
            ("eq(shop.orders.a, ‹lower›)", "eq(shop.orders.a, ?)"),
            ("table:orders, handle:42", "table:orders, handle:?"),
        ],
    );
}

#[test]
fn one_format_string_has_one_template() {
    assert_eq!(template("peer 12 at 10.0.0.1:80 lost 'a'"), template("peer 7 at db-3:20160 lost 'b c'"));
    assert_ne!(template("peer 12 lost"), template("peer 12 found"));
}

#[test]
fn huge_text_is_capped() {
    assert!(text(&"é ".repeat(1 << 20)).len() <= MAX_EXCERPT);
    assert!(sql(&"select a, ".repeat(1 << 18)).len() <= MAX_STATEMENT);
    assert!(excerpt("m", &[("err", "x y z"); 999]).len() <= MAX_EXCERPT);
}

#[test]
fn any_jumble_of_signs_and_labels_is_read_to_its_end() {
    let pieces: Vec<_> =
        "'|\"|`|\\|‹|›|’|“|é|µs|…|[|]|{|(|:|=| |, |.|-|@|//|\n|1|0x|key|table|err|item |select 1|near |id"
            .split('|')
            .collect();
    let mut random = Rng::with_seed(4);
    for _ in 0..20_000 {
        let jumble: String = (0..random.usize(..12)).map(|_| random.choice(&pieces).copied().unwrap()).collect();
        let jumble = format!("{jumble} zq{}", random.choice(&pieces).unwrap());
        let is_named = jumble.contains("table") || jumble.contains('`') || jumble.contains("//");
        assert!(is_named || !text(&jumble).contains("zq"), "{jumble}");
        assert!(vocabulary().note(&jumble).len() <= MAX_EXCERPT && sql(&jumble).len() <= MAX_STATEMENT);
    }
}

#[test]
fn a_declared_record_keeps_its_identifiers_and_is_bounded_in_every_field() {
    let plain = Record {
        name: "lock_wait".into(),
        subject: "orders".into(),
        peer: "db-2:5432".into(),
        numbers: [("wait_time", 2.5)].into_iter().collect(),
        labels: Labels::new([("db", "shop"), ("failed", "1"), (BACKOFF_TYPES, "txnLock,regionMiss")]),
        excerpt: "still waiting after 2.5s".into(),
        ..declared()
    };
    assert_eq!(redacted(Record { name: "LockWait".into(), ..plain.clone() }, TextKind::Prose), plain);

    let (long, mut random) = ("ab ".repeat(9999), Rng::with_seed(1));
    let huge = Record {
        name: long.as_str().into(),
        subject: long.as_str().into(),
        variant: long.as_str().into(),
        peer: long.as_str().into(),
        numbers: (0..999).map(|_| (letters(&mut random), 1.0)).collect(),
        labels: Labels::new((0..999).map(|_| (letters(&mut random), &long))),
        plan: vec![PlanOperator { info: long.clone(), ..PlanOperator::default() }; 999],
        excerpt: long,
        ..declared()
    };
    for &text_kind in TextKind::ALL {
        let record = redacted(huge.clone(), text_kind);
        assert_eq!((record.numbers.iter().count(), record.labels.iter().count()), (MAX_NUMBERS, MAX_LABELS));
        assert!([&record.name, &record.subject, &record.variant, &record.peer].iter().all(|text| text.len() <= 64));
        assert!(record.labels.size() < 999 && record.plan.len() == 64 && record.excerpt.len() <= MAX_STATEMENT);
    }
}

/// Something to plant, and the part of it that must not come out.
struct Plant {
    written: String,
    mark: String,
}

#[track_caller]
fn assert_gone(plants: &[&Plant], input: &str, output: impl std::fmt::Debug) {
    let output = format!("{output:?}");
    assert!(plants.iter().all(|plant| !output.contains(&plant.mark)), "{input}\nbecame\n{output}");
}

fn letters(random: &mut Rng) -> String {
    (0..7).map(|_| random.lowercase()).collect()
}

#[test]
fn secrets_on_command_lines_and_encoded_addresses_go() {
    for leak in ["mysql -u root -pZq1x", "br --s3.secret-access-key Zq1x", "to Zq1x%40example.com", "密码：Zq1x"] {
        assert!(!text(leak).contains("Zq1x") && !excerpt(leak, &[("error", leak)]).contains("Zq1x"), "{leak}");
    }
}
