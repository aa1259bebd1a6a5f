//! CSV as people save it.

use jiff::tz::TimeZone;
use sigtag_formats::decode::Options;
use sigtag_proto::Collected;

use crate::{causes, file, lines};

fn clean(text: impl AsRef<[u8]>) -> Vec<String> {
    let shown = String::from_utf8_lossy(text.as_ref()).into_owned();
    let read = file(text).unwrap_or_else(|rejection| panic!("{shown}: {rejection}"));
    assert_eq!(causes(&read), [""; 0], "{shown}");
    lines(&read)
}

pub const SPELLINGS: [&str; 11] = [
    "timestamp,instance,metric,value\n1779357600,a,value,1234.5\n1779357600,b,value,0.25\n1779357660,a,value,2\n",
    "\u{feff}VALUE, Host, Time Stamp\r\n2, a, 2026-05-21 10:01\r\n\r\n,,\r\n0.25, \"b\", 2026-05-21 10:00\r\n1234.5, a, 2026-05-21 10:00",
    "Time,a,b\n2026-05-21 10:00:00,1234.5,0.25\n2026-05-21 10:01:00,2,\n",
    "sep=;\n\"Time\";\"a\";\"b\"\n21.05.2026 10:00;1.234,5;0,25\n21.05.2026 10:01;2;null\n",
    "Load by node\nDate,2026-05-22\n\nTime (UTC)\ta\tb\n5/21/26 10:00 AM\t1,234.5\t0.25\n5/21/26 10:01 AM\t2\t-\n",
    "Exported,today\nDate,Time,a,b,\n21/05/2026,10:00,\"1234,5\",\"0,25\",\n21/05/2026,10:01,2,,\n",
    ",a,b\n2026-05-21T10:00:00Z,1234.5,0.25\n,a,b\n2026-05-21T10:01:00Z,2.000,\n",
    "Time,a,b\r46163.41666667,1234.5,0.25\r46163.41736111,2,\r",
    "Time,a,b\n1779357600000,1.2345 K,250 ms\n1779357660000,2 s,\n",
    "time,\"value{instance=\"\"a\"\"}\",\"{instance=\"\"b\"\"}\"\n1779357600,1234.5,0.25\n1779357660,2\n",
    ",timestamp,instance,value\n0,1779357600,a,1234.5\n1,1779357600,b,0.25\n# a remark\n2,1779357660,a,2\n",
];

#[test]
fn every_spelling_of_one_table_gives_the_same_samples() {
    let expected = ["value{instance=a} 1234.5 +0", "value{instance=a} 2 +60", "value{instance=b} 0.25 +0"];
    for text in SPELLINGS {
        assert_eq!(clean(text), expected, "{text}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{}", SPELLINGS[4]).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(clean(utf16), expected);
}

#[test]
fn beside_an_instance_column_the_other_columns_are_metrics() {
    assert_eq!(clean("time,pod,cpu,memory\n1779357600,a,1,2\n"), ["cpu{instance=a} 1 +0", "memory{instance=a} 2 +0"]);
}

#[test]
fn row_ids_split_no_series_and_a_series_may_be_called_server() {
    let long = file("id,time,store,value\n1,60,4,1\n2,60,5,1\n3,120,4,1\n4,180,4,1\n").unwrap();
    assert_eq!(long.series.iter().map(|labels| labels.get("store")).collect::<Vec<_>>(), [Some("4"), Some("5")]);
    assert_eq!(
        clean("#,time,client,server\n1,1779357600,1.5,2.5\n"),
        ["value{instance=client} 1.5 +0", "value{instance=server} 2.5 +0"]
    );
}

#[test]
fn a_later_row_settles_an_earlier_doubt() {
    assert_eq!(
        clean("time;a\n1779357600;1,250\n1779357660;0,5\n"),
        ["value{instance=a} 0.5 +60", "value{instance=a} 1.25 +0"]
    );
    assert_eq!(
        clean("time;a\n1779357600;1,250\n1779357660;0.5\n"),
        ["value{instance=a} 0.5 +60", "value{instance=a} 1250 +0"]
    );
    assert_eq!(clean("time,value\n12/05/2026 10:00,1\n21/05/2026 10:00,2\n"), ["value{} 1 -777600", "value{} 2 +0"]);
}

#[test]
fn a_doubt_that_no_row_settles_names_the_line_the_value_and_the_fix() {
    let cause = file("title\ntime,a\n\n01/02/2026 10:00,1\n01/03/2026 10:00,2\n").unwrap_err().cause;
    assert!(cause.starts_with("line 4, column 1: \"01/02/2026 10:00\"") && cause.ends_with("YYYY-MM-DD"), "{cause}");
    let cause = file("time;a\r\n1779357600;7\r\n1779357660;1.250\r\n").unwrap_err().cause;
    assert!(cause.starts_with("line 3, column 2: \"1.250\": it could be 1.25 or 1250; save"), "{cause}");
}

#[test]
fn a_table_without_one_readable_time_says_so() {
    assert!(file("time,a\n2026-05-21 10:00 CST,1\n").unwrap_err().cause.starts_with("line 2, column 1"));
    assert!(file("time,a\n").unwrap_err().cause.contains("under the header"));
}

#[test]
fn a_bad_cell_costs_only_itself() {
    let read = file("time,a,b\n1779357600,oops,1\nsoon,2,3\n1779357660,4,5,6\n1779357720,7,8\n").unwrap();
    assert_eq!(lines(&read), ["value{instance=a} 7 +120", "value{instance=b} 1 +0", "value{instance=b} 8 +120"]);
    let places: Vec<_> = causes(&read).iter().map(|cause| cause.split(':').next().unwrap()).collect();
    assert_eq!(places, ["line 2, column 2", "line 3, column 1", "line 4, column 4"]);
}

#[test]
fn a_huge_number_among_day_serials_is_a_bad_time() {
    let read = file("time,a\n46163.5,1\n4616161616163.4,2\n").unwrap();
    assert!(read.samples.len() == 1 && causes(&read)[0].starts_with("line 3, column 1"));
}

#[test]
fn a_quoted_cell_may_span_lines() {
    assert_eq!(clean("time,value,note\n1779357600,1,\"two\nlines\"\n"), ["value{} 1 +0"]);
}

#[test]
fn an_open_quote_costs_only_its_row() {
    let read = file("time,instance,value\n1779357600,a,1\n1779357660,\"a,2\n1779357720,a,3\n1779357780,a,4\n").unwrap();
    assert_eq!(lines(&read), ["value{instance=a} 1 +0", "value{instance=a} 3 +120", "value{instance=a} 4 +180"]);
    assert!(matches!(causes(&read)[..], [cause] if cause.starts_with("line 3")), "{:?}", causes(&read));
}

#[test]
fn the_hour_that_repeats_when_summer_time_ends_keeps_its_order() {
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    let rows = ["01:40", "02:00", "02:20", "02:40", "02:00", "02:20", "02:40", "03:00"]
        .map(|clock| format!("2026-10-25 {clock},1\n"));
    let mut sink = Collected::default();
    sigtag_tidb::decoder(Options { zone, ..sigtag_tidb::options() })
        .file(format!("time,a\n{}", rows.concat()).as_bytes(), &mut sink)
        .unwrap();
    assert_eq!(sink.samples.windows(2).map(|pair| pair[1].1 - pair[0].1).collect::<Vec<_>>(), [1_200_000; 7]);
}

#[test]
fn series_that_would_merge_are_refused() {
    for (text, cause) in [
        ("Time,cpu,cpu\n1779357600,1,2\n", "column 3 has the heading of an earlier one"),
        ("Time,a\n1779357600,1\n\nTime,b\n1779357600,2\n", "another table begins"),
    ] {
        let rejection = file(text).unwrap_err();
        assert!(rejection.cause.contains(cause), "{rejection}");
    }
}

#[test]
fn remarks_label_nothing_and_rows_that_no_column_keeps_apart_are_named() {
    assert_eq!(clean("time,instance,value,Remarks\n1779357600,a,1,checked\n"), ["value{instance=a} 1 +0"]);
    let read = file("time,value\n1779357600,1\n1779357660,2\n1779357600,1\n1779357660,3\n1779357660,4\n").unwrap();
    assert!(matches!(causes(&read)[..], [cause] if cause.starts_with("line 5") && cause.contains("`instance` column")));
}
