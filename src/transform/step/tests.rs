use super::*;
use crate::error::Fault;
use crate::value::samples::shell;
use crate::value::shell::display;

fn steps_with_key(actions: &[&str], key: &str) -> Result<Steps> {
    let entries: String =
        actions.iter().map(|action| format!("[[transform]]\n{action}\n")).collect();
    let specs = TransformSpec::parse(&entries, key)?;
    Steps::new(&specs.iter().collect::<Vec<_>>(), &Stop::default())
}

fn apply(actions: &[&str], record: &str) -> Result<(Vec<u8>, u32), Fault> {
    let mut out = b"before".to_vec();
    let mut steps = steps_with_key(actions, "key").unwrap();
    match steps.apply(Doc::new(&shell(record).bytes), &mut out) {
        Ok(masked) => Ok((out.split_off(6), masked)),
        Err(Refusal::Record(fault) | Refusal::Thrown { fault, .. }) => {
            assert_eq!(out, b"before");
            Err(fault)
        }
        Err(Refusal::Run(error)) => panic!("{error}"),
    }
}

#[track_caller]
fn assert_gives(actions: &[&str], record: &str, expected: &str) {
    let (out, _) = apply(actions, record).unwrap();
    assert!(out == shell(expected).bytes, "{actions:?}: {}", display(Doc::new(&out).as_value()));
}

fn digest(value: &str) -> String {
    let (out, _) = apply(&["mask = { v = 'hash' }"], &format!("{{v: {value}}}")).unwrap();
    Doc::new(&out).get("v").unwrap().as_str().unwrap().to_owned()
}

#[test]
fn ignore_and_include_descend_through_arrays() {
    let record = "{_id: 1, a: [{b: 1, c: 2}, 3, [{b: 4}]], d: 5, 'a.b': 6}";
    assert_gives(&[], record, record);
    assert_gives(&["ignore = ['a.b', 'd', 'x.y']"], record, "{_id: 1, a: [{c: 2}, 3, [{}]]}");
    assert_gives(&["include = ['a.c', 'd.e', 'd']"], record, "{_id: 1, a: [{c: 2}, [{}]], d: 5}");
    assert_gives(&["ignore = ['_id']", "include = ['d']"], record, "{d: 5}");
}

#[test]
fn a_renamed_field_keeps_its_place() {
    let record = "{a: 1, b: [{c: 2, d: 3}, 4], e: 5}";
    let expected = "{e: 1, f: [{g: 2, d: 3}, 4], a: 5}";
    assert_gives(
        &["rename = { a = 'e', e = 'a', b = 'f', 'b.c' = 'b.g', x = 'y' }"],
        record,
        expected,
    );
}

#[test]
fn a_rename_can_move_a_field_to_another_parent() {
    for (rename, record, expected) in [
        ("a.b = 'c'", "{a: {b: 1, d: 2}}", "{a: {d: 2}, c: 1}"),
        ("a = 'a.b.c'", "{a: 1, z: 2}", "{z: 2, a: {b: {c: 1}}}"),
        ("l.a = 'l.n.a'", "{l: [{a: 1, n: {m: 2}}, {}]}", "{l: [{n: {m: 2, a: 1}}, {}]}"),
        ("a.b = 'c'", "{a: 1, c: 2}", "{a: 1, c: 2}"),
    ] {
        assert_gives(&[&format!("rename = {{ {rename} }}")], record, expected);
    }
}

#[test]
fn a_rename_that_would_lose_a_value_fails_the_record() {
    for (rename, record, field) in [
        ("a = 'b'", "{a: 1, b: 2}", "a"),
        ("a = 'b'", "{b: null, a: 1}", "a"),
        ("a = 'c', b = 'c'", "{a: 1, b: 2}", "b"),
        ("l.a = 'l.b'", "{l: [{a: 1}, {a: 1, b: 2}]}", "l.a"),
        ("a.b = 'c'", "{a: {b: 1}, c: 2}", "a.b"),
        ("l.a = 'b'", "{l: [{a: 1}]}", "l.a"),
        ("a = 'l.a'", "{a: 1, l: []}", "a"),
        ("a = 'b.a'", "{a: 1, b: 2}", "b"),
    ] {
        let fault = apply(&[&format!("rename = {{ {rename} }}")], record).unwrap_err();
        assert_eq!(fault.field, field, "{rename}");
    }
    assert_gives(&["rename = { a = 'c', b = 'c' }"], "{b: 1}", "{c: 1}");
}

#[test]
fn transforms_apply_in_order_even_when_they_share_a_pass() {
    let (rename, record) = ("rename = { a = 'b' }", "{a: 1, c: 3}");
    assert_gives(&[rename, "ignore = ['c']"], record, "{b: 1}");
    assert_gives(&[rename, "ignore = ['b']"], record, "{c: 3}");
    assert_gives(&[rename, "ignore = ['a']", "rename = { b = 'd' }"], record, "{d: 1, c: 3}");
    assert_gives(&["ignore = ['b']", rename], "{a: 1, b: 2}", "{b: 1}");
}

#[test]
fn aggregate_gathers_all_but_the_id_and_what_is_skipped() {
    assert_gives(
        &["aggregate = { into = 'doc', skip = ['a', 'b.c'] }"],
        "{_id: 1, doc: 2, a: 3, b: {c: 4, d: 5}}",
        "{_id: 1, a: 3, b: {c: 4}, doc: {doc: 2, b: {d: 5}}}",
    );
}

#[test]
fn every_expression_of_a_set_sees_the_record_as_it_came() {
    assert_gives(
        &["[transform.set]\nb = 'this.a'\na = 'this.b * 2;'\nn.m = '{ k: id(this) } // note'\n\
           l.x = 'true'\ngone = 'this.absent'"],
        "{_id: 7, a: NumberLong(1), b: 2, gone: 0, l: [{}, 1]}",
        "{_id: 7, a: 4, b: NumberLong(1), l: [{x: true}, 1], n: {m: {k: 7}}}",
    );
}

#[test]
fn a_failing_expression_is_named_by_its_field() {
    let fault = apply(&["set = { city = 'this.address.city' }"], "{}").unwrap_err();
    assert!(fault.what.contains("`city`, line 1: TypeError"), "{}", fault.what);
    let error = steps_with_key(&["set = { a = '1 +' }"], "").err().unwrap();
    assert!(error.exit_code() == 2 && error.at.unwrap().contains(":2"));
}

#[test]
fn a_set_cannot_grow_a_record_past_the_limit() {
    let set = r#"set = { l.a = '"x".repeat(1 << 24)' }"#;
    for record in ["{l: [{}, {}, {}, {}]}", "{l: [{}, {}, {}, {}, {}]}"] {
        assert!(apply(&[set], record).unwrap_err().what.contains("64 MiB"));
    }
}

#[test]
fn a_strings_digest_is_its_hmac_under_the_key() {
    assert_eq!(
        digest("'The quick brown fox jumps over the lazy dog'"),
        "f7bc83f430538424b13298e6aa6fb143ef4d59a14946175997479dbc2d1a3cd8"
    );
}

#[test]
fn digests_are_equal_just_when_the_values_are() {
    let groups: [&[&str]; 13] = [
        &[
            "1500",
            "NumberLong(1500)",
            "Double(1500)",
            "NumberDecimal('1500.00')",
            "NumberDecimal('1.5E+3')",
        ],
        &["15"],
        &["-15"],
        &["1.5", "NumberDecimal('1.50')"],
        &["0.015", "NumberDecimal('15E-3')"],
        &["0.15"],
        &["1.5e-9", "NumberDecimal('0.0000000015')"],
        &["0", "-0.0", "NumberDecimal('0E-9')"],
        &["'15'"],
        &["ISODate(15)"],
        &["{a: 1, b: [2]}", "{a: NumberLong(1), b: [Double(2)]}"],
        &["{a: {}, b: 1}"],
        &["{a: {b: 1}}"],
    ];
    let mut seen = Vec::new();
    for group in groups {
        let first = digest(group[0]);
        assert!(
            group.iter().all(|value| digest(value) == first) && !seen.contains(&first),
            "{group:?}"
        );
        seen.push(first);
    }
}

#[test]
fn masks_leave_null_and_nothing_else() {
    let mask = "mask = { l.e = 'email', ids = 'hash', gone = 'redact', n = 'hash', o = 'hash' }";
    let record = "{l: [{e: 'a'}], 'l.e': 'a', ids: ['a', null], gone: [1], n: null, o: {k: 'a'}}";
    let (a, o) = (digest("'a'"), digest("{k: 'a'}"));
    let email = format!("'{a}@example.invalid'");
    let expected = format!(
        "{{l: [{{e: {email}}}], 'l.e': {email}, ids: ['{a}', null], gone: null, n: null, o: '{o}'}}"
    );
    assert_gives(&[mask], record, &expected);
    assert_eq!(apply(&[mask], record).unwrap().1, 5);
}

#[test]
fn a_path_is_found_through_arrays() {
    let record = shell("{a: [1, [{b: null}]], 'c.d': 1}");
    let found = ["a", "a.b", "c.d", "a.c", "b", "a.b.c"]
        .map(|path| has_path(Doc::new(&record.bytes), path));
    assert_eq!(found, [true, true, true, false, false, false]);
}
