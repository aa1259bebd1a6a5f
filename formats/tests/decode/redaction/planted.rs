//! Nothing planted at random in a text survives redaction.

use fastrand::Rng;
use sigtag_formats::redact::{TextKind, sql};
use sigtag_proto::{Alert, BACKOFF_TYPES, Labels, Payload, PlanOperator, Record, Source};

use super::{MARKED, Plant, assert_gone, declared, excerpt, letters, operator_info, payload, redacted};

/// A string's content, with the characters that confuse a careless reader.
fn awkward(random: &mut Rng, mark: &str) -> String {
    let pieces =
        ["'", "\"", "\\", " ", ", ", ")", "`", "--", "/*", "*/", "#", ";", "é", "' for key 'k' ", "=", "]", "}", "a"];
    let mut noise = || (0..random.usize(..3)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    [noise(), mark.into(), noise(), mark.into(), noise()].concat()
}

fn literal(random: &mut Rng, backslashes_escape: bool) -> Plant {
    let (word, digits) = (letters(random), random.u32(10_000..99_999).to_string());
    let content = awkward(random, &word);
    let content = if backslashes_escape { content.replace('\\', "\\\\") } else { content };
    let (written, mark) = match random.u8(..9) {
        0 => (format!("'{}'", content.replace('\'', "''")), word),
        1 => (format!("\"{}\"", content.replace('"', "\"\"")), word),
        2 if backslashes_escape => (format!("_binary'{}'", content.replace('\'', "\\'")), word),
        3 => (format!("1 /* {word}'s */"), word),
        4 => (format!("0x{digits}AB"), digits),
        5 => (format!("X'{digits}0'"), digits),
        6 => (format!("-1.{digits}e+{digits}"), digits),
        7 => (format!("1 -- {word}\n"), word),
        _ => (digits.clone(), digits),
    };
    Plant { written, mark }
}

/// What must go wherever it stands.
fn sensitive(random: &mut Rng) -> Plant {
    let (word, digits) = (letters(random), random.u32(1000..9999).to_string());
    let by_word = [
        format!("{word}.x+y@example.com"),
        format!("<me@{word}.example>"),
        format!("password={word} {word}"),
        format!("\"api_key\": \"{word}\""),
        format!("Authorization: Bearer {word}"),
        format!("secret-access-key={word}"),
        format!("--password {word}"),
        format!("s3://{word}:{word}/@{word}@bucket/x"),
        format!("https://host/x?sig={word}&a=b"),
        format!("root:{word}=@tcp(db:4000)/shop"),
        format!("eyJhbGciOiJIUzI1NiJ9.{word}.{word}"),
        format!("ghp_{word}{word}"),
        format!("-----BEGIN PRIVATE KEY----- {word}"),
        format!("4f1c9a07be52{word}"),
    ];
    let by_digits = [
        format!("+1 (415) 555-{digits}"),
        format!("1380013{digits}"),
        format!("415.555.{digits}"),
        format!("+44 20 7946 {digits}"),
        format!("555-{digits}"),
        format!("4111 1111 1111 {digits}"),
        format!("7480000000000000625F72800000{digits}"),
    ];
    let all = by_word.into_iter().map(|text| (text, &word)).chain(by_digits.into_iter().map(|text| (text, &digits)));
    let (written, mark) = random.choice(all.collect::<Vec<_>>()).unwrap();
    Plant { written, mark: mark.clone() }
}

#[test]
fn no_planted_literal_survives_in_sql_however_it_is_cut() {
    let mut random = Rng::with_seed(1);
    for _ in 0..20_000 {
        let backslashes_escape = random.bool();
        let [a, b, c] = [(); 3].map(|()| literal(&mut random, backslashes_escape));
        let mut statement = format!("update t set a = {} where b in ({}, f({}))", a.written, b.written, c.written);
        if random.bool() {
            statement.truncate(statement.floor_char_boundary(random.usize(..statement.len())));
            statement.push_str("(len:9)");
        }
        if random.bool() {
            statement.push_str(&format!(" [arguments: ({})]", awkward(&mut random, &a.mark)));
        }
        let outputs = [sql(&statement), excerpt("m", &[("sql", &statement)])];
        assert_gone(&[&a, &b, &c], &statement, outputs);
    }
}

#[test]
fn no_planted_value_survives_in_an_error_or_a_plan() {
    let errors = [
        "[kv:1062]Duplicate entry '§' for key 't.name'",
        "[types:1292]Truncated incorrect DOUBLE value: '§'",
        "[types:1690]BIGINT value is out of range in '(§ + 1)'",
        "[parser:1064]You have an error in your SQL syntax; line 1 column 8 near \"§\" ",
        "[kv:9007]Write conflict, txnStartTS=1, key={tableID=47, indexID=1, indexValues={§, }} primary={§}",
        "Write conflict, key={tableID=4, tableName=shop.t, handle=§}, originalKey=§",
        "[table:1526]Table has no partition for value §",
        "KeyIsLocked(primary_lock: § lock_version: 5 key: §)",
        "Error 1366: Incorrect string value: '§' for column 'a' at row 1",
        "exec failed, args: [§]",
    ];
    let infos = [
        "eq(shop.orders.a, \"§\")",
        "table:t, index:i(a), range:[\"§\",\"§\"]",
        "concat(§, Column#1)->Column#2",
        "handle:§",
    ];
    let mut random = Rng::with_seed(2);
    for _ in 0..20_000 {
        let mark = letters(&mut random);
        let plant = Plant { written: awkward(&mut random, &mark), mark };
        let error = random.choice([&errors[..], &MARKED].concat()).unwrap().replace('§', &plant.written);
        assert_gone(
            &[&plant],
            &error,
            excerpt(&error, &[("err", &error), ("start_key", &plant.written), ("other", &plant.written)]),
        );
        let info = random.choice(infos).unwrap().replace('§', &plant.written);
        assert_gone(&[&plant], &info, operator_info(&info));
    }
}

#[test]
fn no_planted_secret_address_or_phone_number_survives_in_any_field() {
    let mut random = Rng::with_seed(3);
    for _ in 0..3000 {
        let plant = sensitive(&mut random);
        let before = random.choice(["", "failed for ", "to: ", "(", "retry 3, "]).unwrap();
        let planted =
            format!("{before}{}{}", plant.written, random.choice(["", ".", ") again", ", giving up"]).unwrap());
        let anywhere = || planted.clone();
        let step = PlanOperator {
            operator: anywhere().into(),
            task: anywhere().into(),
            info: anywhere(),
            ..PlanOperator::default()
        };
        let everywhere = Record {
            name: anywhere().into(),
            subject: anywhere().into(),
            variant: anywhere().into(),
            peer: anywhere().into(),
            numbers: [(anywhere(), 1.0)].into_iter().collect(),
            labels: Labels::new([("db", &*planted), (BACKOFF_TYPES, &planted), (&planted, "1")]),
            plan: vec![step],
            excerpt: anywhere(),
            ..declared()
        };
        let prose = redacted(everywhere.clone(), TextKind::Prose);
        let statement = format!("select '{planted}' /* {planted} */");
        let mut query = redacted(Record { excerpt: statement, ..everywhere }, TextKind::Sql);
        // A hash may hold any four digits by chance.
        for digest in [&mut query.subject, &mut query.variant] {
            assert_eq!(std::mem::take(digest).len(), 32);
        }
        let others = [
            Record::event("backup", anywhere()).into(),
            Payload::Alert(Alert { name: "down".into(), ended_at: None, detail: anywhere() }),
            Record { excerpt: format!("select \"{}\"", planted.replace('"', "\"\"")), ..declared() }.into(),
            Record { subject: anywhere().into(), ..Record::new(Source::Logs) }.into(),
        ];
        let others = others.map(|other| payload(other, TextKind::Sql));
        let line = excerpt(&planted, &[("err", &planted), ("addr", &planted), ("note", &planted), (&planted, "1")]);
        assert_gone(&[&plant], &planted, (query, prose, others, line));
    }
}
