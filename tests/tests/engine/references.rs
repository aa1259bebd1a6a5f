//! `${name}` in an expression stands for a selector, or for another signal's expression.

use sigtag_tests::*;

/// The expression of the signal `s`, with its references filled in.
fn expanded(other: &str, expr: &str) -> String {
    let text = format!("signals:\n  other: {{expr: '{other}'}}\n  s: {{expr: '{expr}'}}");
    manifest(&text).signal("s").unwrap().query.as_ref().unwrap().text().to_owned()
}

fn mistakes(text: &str) -> Vec<String> {
    try_manifest(text).err().expect("mistakes").iter().map(ToString::to_string).collect()
}

#[test]
fn references_give_the_values_and_the_history_key_of_the_pasted_text() {
    let manifest = manifest(
        r#"
selectors:
  first_two: 'instance=~"tikv-[01]"'
signals:
  longer: {expr: 'max by (instance) (queue_length{${first_two}}) + 1'}
  referring: {expr: '2 * ${longer}'}
  pasted: {expr: '2 * (max by (instance) (queue_length{instance=~"tikv-[01]"}) + 1)'}
"#,
    );
    let mut rig = Rig::with(manifest.clone(), live());
    rig.stream(&scrapes(4, |node, _| node == 1));
    for name in ["referring", "pasted"] {
        let signal = rig.cluster().signals.get(name).unwrap();
        assert_eq!(["tikv-0", "tikv-1", "tikv-2"].map(|node| signal.value(node)), [Some(4.0), Some(1002.0), None]);
    }
    let key = |name| manifest.signal(name).unwrap().history_key();
    assert_eq!(key("referring"), key("pasted"));
}

#[test]
fn a_reference_gets_parentheses_only_where_an_operator_could_split_it() {
    assert_eq!(expanded("a + b", "2 * ${other}"), "2 * (a + b)");
    assert_eq!(expanded("-a", "${other} ^ 2"), "(-a) ^ 2");
    assert_eq!(expanded("(a + b)", "2 * ${other}"), "2 * (a + b)");
    assert_eq!(expanded("abs(a + b)", "2 * ${other}"), "2 * abs(a + b)");
}

#[test]
fn a_comment_does_not_swallow_what_follows_its_reference() {
    assert_eq!(expanded("a # note", "${other} / b"), "a # note\n / b");
}

#[test]
fn the_groups_of_label_replace_are_no_references() {
    for expr in [
        r#"label_replace(a, "host", "${1}x", "instance", "(.*):.*")"#,
        r#"label_replace(a, "host", "${other}x", "instance", "(?P<other>.*):.*")"#,
    ] {
        assert_eq!(expanded("a", expr), expr);
    }
}

#[test]
fn a_circle_and_an_unknown_name_are_refused_with_their_places() {
    let text = "\
selectors:
  busy: 'state=\"busy\"'
signals:
  a: {expr: '${b} + 1'}
  b:
    unit: count
    expr: ${a} + 1
  c: {expr: 'work{${bussy}}'}
  d: {expr: '${lines}'}
  lines: {records: {from: logs, take: count}}
";
    let expected = [
        "test.yaml:4: a: it refers to itself: a -> b -> a",
        "test.yaml:7: b: it refers to itself: b -> a -> b",
        "test.yaml:8: c: there is no selector or signal `bussy`; did you mean `busy`?",
        "test.yaml:9: d: `lines` has no PromQL that could stand in its place",
    ];
    assert_eq!(mistakes(text), expected);
}

#[test]
fn references_that_double_at_each_level_are_refused_before_they_fill_the_memory() {
    let levels: String = (0..60).map(|level| format!("  s{}: '${{s{level}}},${{s{level}}}'\n", level + 1)).collect();
    let text = format!("signals:\n  huge: {{expr: 'a{{${{s60}}}}'}}\nselectors:\n  s0: 'b=\"c\"'\n{levels}");
    let expected = "test.yaml:2: huge: with its references filled in, the expression is longer than 65536 bytes";
    assert_eq!(mistakes(&text), [expected]);
}
