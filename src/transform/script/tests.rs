use std::cell::RefCell;
use std::time::{Duration, Instant};

use proptest::prelude::*;

use std::sync::Arc;

use super::*;
use crate::error::{Error, ErrorKind};
use crate::value::OwnedDoc;
use crate::value::samples::{any_value, raw, seeded, shell};
use crate::value::shell::display;
use crate::value::{Kind, OwnedValue, build};

fn compile(code: &str, stop: &Stop) -> Result<Script> {
    let spec = ScriptSpec {
        name: "test".into(),
        collections: None,
        id_postfix: None,
        code: code.into(),
        place: "job.toml:7".into(),
        outputs: Vec::new(),
        has_other_outputs: false,
    };
    let lookup: Lookup = Arc::new(|collection, id| match collection {
        "echo" => Ok(Some(OwnedDoc::of("_id", id))),
        "down" => Err(Error::failed("the server is down")),
        "slow" => {
            std::thread::sleep(budget::MAX_TIME + Duration::from_millis(100));
            Ok(None)
        }
        _ => Ok(None),
    });
    Script::new(&spec, lookup, stop)
}

fn script(code: &str) -> Script {
    compile(code, &Stop::default()).unwrap()
}

fn run(script: &mut Script, document: &[u8]) -> Result<Vec<(String, Vec<u8>)>, Refusal> {
    let mut records = Vec::new();
    let outcome = script.run(Doc::new(document), &mut |output, record| {
        records.push((output.to_owned(), record.bytes().to_vec()));
    });
    assert!(outcome.is_ok() || records.is_empty());
    outcome.map(|()| records)
}

#[track_caller]
fn assert_gives(code: &str, document: &str, expected: &str) {
    let record = &run(&mut script(code), &shell(document).bytes).unwrap()[0].1;
    assert!(*record == shell(expected).bytes, "{code}: {}", display(Doc::new(record).as_value()));
}

#[track_caller]
fn assert_values(document: &str, cases: &[(&str, &str)]) {
    for (expression, expected) in cases {
        let code = format!("loadTo('x', {{ v: {expression} }})");
        assert_gives(&code, document, &format!("{{v: {expected}}}"));
    }
}

/// The code must fail as `named`, and leave the engine fit for the next document.
#[track_caller]
fn assert_faults(code: &str, named: &str) {
    let mut script = script(&format!("loadToA({{}}); if (!this.bad) return;\n{code}"));
    match run(&mut script, &shell("{bad: true}").bytes) {
        Err(Refusal::Record(fault) | Refusal::Thrown { fault, .. }) => {
            assert!(fault.what.contains(named), "{code}: {}", fault.what)
        }
        other => panic!("{code}: {:?}", other.map(|records| records.len())),
    }
    assert_eq!(run(&mut script, Doc::EMPTY.bytes()).unwrap().len(), 1);
}

const ODD_VALUES: &str = r#"{
    int: 5, long: NumberLong(5), double: Double(5), zero: NumberLong(0), minus: -0.0, nan: NaN,
    wide: NumberLong(5000000000), wideDouble: Double(5000000000), huge: 1e300,
    big: NumberLong("9100000000000000123"), least: NumberLong("-9223372036854775808"),
    decimal: NumberDecimal("123456789012345678.000000001"), far: ISODate(9000000000000000001),
    old: ISODate("-000250-01-01"), regex: /a\/b/i, dialect: BSONRegExp("(?P<a>b)", "x"),
    blob: BinData(128, "AQID"), legacy: BinData(2, "AQID"), min: MinKey(), max: MaxKey(),
    stamp: Timestamp(1, 2), code: Code("f", {a: 1}), symbol: BSONSymbol(""), none: {$undefined: true},
    order: {z: 1, "2": 2, "1": 3}, __proto__: {a: 1}, constructor: 1, "é": "\u0000🚀", "": []
}"#;

#[test]
fn values_keep_their_bytes_wherever_they_are_moved() {
    for code in [
        "loadTo('x', this)",
        "loadTo('x', { ...this, order: { ...this.order } })",
        "loadTo('x', Object.fromEntries(Object.entries(this).map(([k, v]) => [k, [v].pop()])))",
        "loadTo('x', new Map(Object.entries(this)))",
        "loadTo('x', load('echo', this)._id)",
    ] {
        assert_gives(code, ODD_VALUES, ODD_VALUES);
    }
}

#[test]
fn equal_numbers_keep_their_own_types_and_computed_ones_get_the_narrowest() {
    assert_values(
        ODD_VALUES,
        &[
            ("[this.double, this.int, this.long, 5]", "[Double(5), 5, NumberLong(5), 5]"),
            ("[this.long, this.double].sort().filter(n => n)", "[NumberLong(5), Double(5)]"),
            ("(({ long: n }) => n ?? 0)(this)", "NumberLong(5)"),
            ("[this.long * 1, this.double + 1, this.int / 2, ++this.long]", "[5, 6, 2.5, 6]"),
            (
                "[2 ** 40, 2 ** 60, this.big + 1n]",
                "[NumberLong(1099511627776), 1.152921504606847e18, NumberLong('9100000000000000124')]",
            ),
        ],
    );
}

#[test]
fn bytes_that_javascript_cannot_hold_still_pass() {
    let (mut text, mut array, mut document) = (Vec::new(), Vec::new(), Vec::new());
    build::string(&mut text, b"caf\xe9 \xed\xb2\x80 \xf0\x9f\x92\xa9");
    let (text, one) = (Value { kind: Kind::String, bytes: &text }, OwnedValue::from(1));
    build::document(&mut array, |out| ["7", "7"].map(|name| build::field(out, name, text)));
    build::document(&mut document, |out| {
        build::field(out, "twice", one.value());
        build::field(out, b"\xe9", Value { kind: Kind::Array, bytes: &array });
        build::field(out, "twice", text);
    });
    let records = run(&mut script("loadToA(this); loadToB({ v: this.twice })"), &document).unwrap();
    assert_eq!(records[0].1, document);
    assert_eq!(records[1].1, OwnedDoc::of("v", text).into_bytes());
}

#[test]
fn any_document_passes_unchanged() {
    let script = RefCell::new(script("loadTo('x', this)"));
    proptest!(seeded(), |(a in any_value(), b in any_value())| {
        let document = OwnedDoc::of("a", raw(&a)).with("0", raw(&b)).into_bytes();
        prop_assert_eq!(&run(&mut script.borrow_mut(), &document).unwrap()[0].1, &document);
    });
}

#[test]
fn a_changed_document_keeps_the_order_of_its_other_fields() {
    let document = "{_id: 1, b: 2, '2': 3, '1': 4}";
    let code = "delete this.b; delete this._id; this[1] = id(this); this.c = 5; loadToA(this)";
    assert_gives(code, document, "{'2': 3, '1': 1, c: 5}");
    let expected = "{a: 0, _id: 1, b: 2, '2': 3, '1': 4, z: 0}";
    assert_gives("loadToA({ a: 0, ...this, z: 0, absent: this.absent })", document, expected);
}

#[test]
fn ordinary_code_behaves_as_expected() {
    let hex = "'65a1b2c3d4e5f60718293a4b'";
    let document = format!(
        "{{_id: ObjectId({hex}), refs: [ObjectId({hex})], n: NumberLong(5), zero: Double(0),
           total: NumberDecimal('100.50'), at: ISODate('2025-12-31T23:30:00Z'), re: /^a/i,
           big: NumberLong('9100000000000000123'), items: [{{qty: 2}}, {{qty: 3}}]}}"
    );
    assert_values(
        &document,
        &[
            (
                "[this.n === 5, !this.zero, this.total > 100, this.re.test('Ab')]",
                "[true, true, true, true]",
            ),
            (
                "[this.n * this.total, this.total.toFixed(1), `${this.total}`]",
                "[502.5, '100.5', '100.50']",
            ),
            ("[`${id(this)}`, '' + this._id, this._id.str]", &format!("[{hex}, {hex}, {hex}]")),
            (
                &format!(
                    "[this.refs.includes(this._id), this._id == {hex}, this._id instanceof ObjectId]"
                ),
                "[true, true, true]",
            ),
            ("this._id.getTimestamp()", "ISODate(1705095875000)"),
            (
                "[this.at.getFullYear(), this.at.getHours(), this.at instanceof Date]",
                "[2025, 23, true]",
            ),
            ("(this.at.setDate(1), this.at)", "ISODate('2025-12-01T23:30:00Z')"),
            ("`${this.at}`", "'Wed Dec 31 2025 23:30:00 GMT+0000'"),
            ("this.items.map(item => item.qty * 2)", "[4, 6]"),
            (
                "JSON.stringify([this._id, this.n, this.total, this.big])",
                r#"'["65a1b2c3d4e5f60718293a4b",5,"100.50","9100000000000000123"]'"#,
            ),
            (
                "[undefined, new Set([1, 1]), new Uint8Array([1]), /a/gi, new (class { a = 1 })]",
                "[null, [1], BinData(0, 'AQ=='), /a/i, {a: 1}]",
            ),
            (
                "['💩'.slice(1), Object.assign({}, { constructor: 1 })]",
                "['\u{fffd}', {constructor: 1}]",
            ),
            (
                "[load('none', 1), load('echo', this.absent), load('echo', this.n)]",
                "[null, null, {_id: NumberLong(5)}]",
            ),
        ],
    );
}

#[test]
fn a_date_without_a_zone_is_in_utc() {
    for date in [
        "2026, 0, 2, 3",
        "'2026-01-02T03:00'",
        "'2026-01-02 03:00:00'",
        "'Jan 2, 2026 03:00'",
        "'2026-01-02T05:00:00.000+02:00'",
        "'2026-01-02T03:00:00Z'",
    ] {
        assert_values("{}", &[(&format!("new Date({date})"), "ISODate('2026-01-02T03:00:00Z')")]);
    }
}

#[test]
fn the_shells_constructors_make_what_they_make_in_a_query() {
    let all = r#"[ObjectId("65a1b2c3d4e5f60718293a4b"), ISODate("2026-01-01"), ISODate(5), NumberInt(1),
        NumberLong(1), new NumberLong(1), NumberLong("9100000000000000123"), Double(1), Double(-0.0),
        NumberDecimal("1.50"), NumberDecimal(1.5), UUID("3b241101-e2bb-4255-8caf-4136c566a962"),
        BinData(0, "AQID"), HexData(5, "01"), Timestamp(1, 2), MinKey(), DBRef("a", 1)]"#;
    assert_values("{}", &[(all, all), ("ObjectId().str.length", "24")]);
}

#[test]
fn records_are_emitted_in_order_under_their_outputs() {
    let records = run(
        &mut script("loadToB({}); loadTo('a b', {}); [{}].forEach(loadToÉ)"),
        Doc::EMPTY.bytes(),
    );
    let outputs: Vec<_> = records.unwrap().into_iter().map(|(output, _)| output).collect();
    assert_eq!(outputs, ["B", "a b", "É"]);
}

#[test]
fn a_syntax_error_is_a_bad_job_that_names_the_line() {
    for (code, line) in [("let a;\nlet b = ;", 2), ("if (a) {\n\nb()\n", 3), ("\n}", 2)] {
        let error = compile(code, &Stop::default()).err().unwrap();
        assert_eq!(error.kind, ErrorKind::BadJob);
        assert!(
            error.what.starts_with(&format!("script `test`, line {line}: SyntaxError")),
            "{error}"
        );
    }
}

#[test]
fn a_mistake_fails_the_document_and_names_the_line() {
    for (code, named) in [
        ("this.a.b", "script `test`, line 2: TypeError: cannot read property 'b' of undefined"),
        ("\nthrow new Error('no')", "line 3: Error: no"),
        ("throw { code: 1 }", r#"{"code":1}"#),
        ("ObjectId('x')", "line 2: TypeError: `x` is not an ObjectId"),
        ("loadToA([1])", "line 2: TypeError: a record must be an object"),
        ("loadTo(this)", "an output's name"),
        ("loadToA({ get a() { loadToA({}) } })", "cannot be called here"),
        ("loadToA({ a() {} })", "cannot hold a function"),
        ("loadToA({ a: new Date('x') })", "invalid date"),
        ("loadToA({ 'a\\0': 1 })", "zero character"),
        ("loadToA({ a: 2n ** 63n })", "64 bits"),
        ("(async () => { await 1; loadToA({}) })()", "promises"),
        ("import('fs')", "not available"),
        ("require('fs')", "not defined"),
    ] {
        assert_faults(code, named);
    }
}

#[test]
fn nothing_can_be_kept_for_the_next_document() {
    assert_faults("count = 1", "not defined");
    for place in [
        "globalThis",
        "Math",
        "Object.prototype",
        "Object.prototype.toString",
        "Array.prototype.map",
        "loadToA",
        "Date.prototype",
        "ObjectId.prototype",
        "Object.getPrototypeOf(Code('a'))",
        "Object.getPrototypeOf([].values())",
        "Object.getPrototypeOf(function* () {}).prototype",
    ] {
        assert_faults(&format!("{place}.count = 1"), "not extensible");
    }
    let mut script = script("var count = (count ?? 0) + 1; loadToA({ count })");
    assert_eq!(
        run(&mut script, Doc::EMPTY.bytes()).unwrap(),
        run(&mut script, Doc::EMPTY.bytes()).unwrap()
    );
}

#[test]
fn an_endless_loop_ends_at_the_time_limit() {
    assert_faults("for (;;) try { for (;;); } catch {}", "the time limit of 5 s");
}

#[test]
fn an_endless_loop_of_look_ups_ends() {
    assert_faults("for (;;) load('none', 1)", "limit of");
}

#[test]
fn a_memory_hog_fails_even_if_it_catches_the_error() {
    let grow = "all.push(new ArrayBuffer(1 << 22))";
    for code in [
        format!("const all = []; for (;;) {grow}"),
        format!("let all = []; try {{ for (;;) {grow} }} catch {{ all = null }}"),
        format!("const all = []; for (;;) try {{ {grow} }} catch {{}}"),
        "const all = []; for (;;) all.push(new ArrayBuffer(2000))".to_owned(),
        "const s = 'x'.repeat(1 << 24); for (;;) try { loadToA({ s }) } catch {}".to_owned(),
    ] {
        assert_faults(&code, "memory limit of 256 MiB");
    }
}

#[test]
fn garbage_of_earlier_documents_is_not_charged_to_later_ones() {
    let mut script = script("const a = { b: new ArrayBuffer(100 << 20) }; a.a = a; loadToA({})");
    for _ in 0..8 {
        run(&mut script, Doc::EMPTY.bytes()).unwrap();
    }
}

#[test]
fn depth_and_size_have_limits_that_fit_a_threads_stack() {
    let nest = |levels| format!("let a = {{}}; for (let i = 1; i < {levels}; i++) a = {{ a }};");
    let work = move || {
        assert_faults("(function f() { f() })()", "call stack");
        assert_faults("JSON.parse('['.repeat(1e6))", "call stack");
        assert_faults("const a = []; a.push(a); loadToA({ a })", "cyclic");
        assert_faults(&format!("{} loadToA(a)", nest(257)), "limit of 256 levels");
        assert_faults("const s = 'x'.repeat(1 << 24); loadToA({ a: [s, s, s, s] })", "64 MiB");
        // The deepest value is converted both ways at the very end of the engine's stack.
        let both_ways = "(function f() { try { f() } catch { loadToA(load('echo', a)) } })()";
        let mut script = script(&format!("{} {both_ways}", nest(255)));
        assert_eq!(run(&mut script, Doc::EMPTY.bytes()).unwrap().len(), 1);
    };
    // A thread has 2 MiB, and its callers need some.
    std::thread::Builder::new().stack_size(1800 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn waiting_for_a_look_up_is_free() {
    assert_gives("load('slow', 1); load('none', 1); loadToA({})", "{}", "{}");
}

#[test]
fn a_failed_look_up_ends_the_run_even_if_it_is_caught() {
    let outcome = run(&mut script("try { load('down', 1) } catch {}"), Doc::EMPTY.bytes());
    assert!(matches!(outcome, Err(Refusal::Run(error)) if error.what == "the server is down"));
}

#[test]
fn a_stop_interrupts_a_script() {
    let stop = Stop::default();
    let mut script = compile("for (;;);", &stop).unwrap();
    let start = Instant::now();
    stop.request();
    let outcome = run(&mut script, Doc::EMPTY.bytes());
    assert!(matches!(outcome, Err(Refusal::Run(error)) if error.kind == ErrorKind::Stopped));
    assert!(start.elapsed() < budget::MAX_TIME);
}

#[test]
fn only_an_on_delete_that_returns_false_keeps_the_records() {
    for (code, deletes) in [
        ("loadToA(this) // no onDelete", [true, true]),
        ("if (this.a.b) return; function onDelete(id) { return false }", [false, false]),
        ("function onDelete(id) {}", [true, true]),
        (
            "const KEPT = [2]; loadToA(this); function onDelete(id) { return !KEPT.includes(id) }",
            [true, false],
        ),
    ] {
        let mut script = script(code);
        let found = [1, 2].map(|id| script.on_delete(OwnedValue::from(id).value()).unwrap());
        assert_eq!(found, deletes, "{code}");
    }
    let outcome = script("function onDelete() {\nloadToA({}) }").on_delete(Value::NULL);
    assert!(
        matches!(outcome, Err(Refusal::Record(fault) | Refusal::Thrown { fault, .. }) if fault.what.contains("line 2"))
    );
}
