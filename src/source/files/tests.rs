//! The parsers, on any bytes and cut in any place.

use std::sync::Arc;

use proptest::prelude::*;

use super::bookmark::Bookmark;
use super::csv::{self, ColumnTypes};
use super::listing::{Entry, Location};
use super::pieces::{Rest, Syntax};
use super::records::Records;
use super::{bson::Bson, json::Json};
use crate::fuzz::run_target;
use crate::job::{FormatName, Reading};
use crate::value::fuzz_targets::{JSON_SAMPLES, build_bson_samples, walk_document};
use crate::value::is_well_formed;
use crate::value::samples::seeded;

fn entry(bytes: &[u8]) -> Arc<Entry> {
    let mut file = tempfile::tempfile().unwrap();
    std::io::Write::write_all(&mut file, bytes).unwrap();
    Arc::new(Entry {
        name: "input".into(),
        place: "input".into(),
        location: Location::Input(file.into()),
        size: bytes.len() as u64,
        stamp: 0,
        birth: 0,
        inode: 0,
        format: FormatName::Csv,
        compression: None,
    })
}

/// Each record's bytes and whether it was readable, when the input arrives `step` bytes at a time.
fn parse_in_steps(syntax: &dyn Syntax, mut bytes: &[u8], step: usize) -> Vec<(Vec<u8>, bool)> {
    let (mut records, mut known) = (Records::new(entry(b""), Arc::default(), None), 0);
    loop {
        known = bytes.len().min(known + step);
        match syntax.cut(&bytes[..known]) {
            0 if known == bytes.len() => break,
            0 => {}
            end => {
                syntax.parse(&bytes[..end], &mut records);
                (bytes, known) = (&bytes[end..], known - end);
            }
        }
    }
    if !matches!(syntax.rest(bytes), Rest::Nothing) {
        syntax.parse(bytes, &mut records);
    }
    assert!(records.bodies.iter().all(is_well_formed));
    let readable = records.notes.iter().map(|note| note.flaw.is_none());
    records.bodies.iter().map(<[u8]>::to_vec).zip(readable).collect()
}

fn text_columns(header: &[u8]) -> Arc<csv::Csv> {
    csv::open(
        &entry(header),
        &Reading::default(),
        &mut Bookmark::default(),
        &ColumnTypes::default(),
    )
    .unwrap()
    .1
}

fn pieced(pieces: &'static [&'static [u8]]) -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop::sample::select(pieces), 0..40).prop_map(|pieces| pieces.concat())
}

const JSON_PIECES: &[&[u8]] = &[
    b"{",
    b"}",
    b"[",
    b"]",
    b",",
    b":",
    b"\"",
    b"'",
    b"\\",
    b"\n",
    b"\r",
    b" ",
    b"a",
    b"1",
    b"//",
    b"/*",
    b"\xe9",
    b"\0",
    b"\xef\xbb\xbf",
    b"{\"a\":1}",
    b"\"$oid\"",
];
const CSV_PIECES: &[&[u8]] = &[
    b",", b";", b"\t", b"\"", b"\n", b"\r", b"\r\n", b" ", b"a", b"1", b".", b"-", b"\xe9", b"\0",
    b"sep=", b"\"\"", b"aaaaaaa", b"_extra", b"{}",
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_text_makes_the_json_parser_panic(bytes in pieced(JSON_PIECES), step in 1..50_usize) {
        parse_in_steps(&Json, &bytes, step);
    }

    #[test]
    fn every_json_layout_gives_the_same_records_wherever_it_is_cut(
        texts in prop::collection::vec(r#"[a{}\[\]"',\\\né]{0,8}"#, 0..8),
        step in 1..50_usize,
    ) {
        let documents: Vec<_> = texts.iter().map(|text| serde_json::json!({"t": text, "l": [{"x": text}, {}]})).collect();
        let expected: Vec<_> = documents.iter().map(|json| (bson::serialize_to_vec(json).unwrap(), true)).collect();
        let array = serde_json::Value::from(documents.clone());
        for text in [
            documents.iter().map(|json| format!("{json}\r\n")).collect(),
            documents.iter().map(|json| format!("{json:#}\n")).collect(),
            documents.iter().map(|json| format!("{json}")).collect(),
            format!("{array}"),
            format!("\u{feff}{array:#}\n"),
        ] {
            prop_assert_eq!(parse_in_steps(&Json, text.as_bytes(), step), expected.clone(), "{}", text);
        }
    }

    #[test]
    fn csv_rows_are_the_same_wherever_they_are_cut(bytes in pieced(CSV_PIECES), step in 1..20_usize) {
        for header in [&b"a,b\n"[..], b"a, b\n", b"a\n"] {
            let csv = text_columns(header);
            prop_assert_eq!(parse_in_steps(&*csv, &bytes, step), parse_in_steps(&*csv, &bytes, usize::MAX / 2));
        }
    }

    #[test]
    fn csv_cells_agree_with_the_csv_crate(rows in prop::collection::vec(["[ab,\"\n\r ;]{1,6}", "[ab,\"\n]{1,6}"], 1..8)) {
        let mut writer = ::csv::Writer::from_writer(Vec::new());
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let expected = rows.iter().map(|[a, b]| (bson::rawdoc! {"a": a.as_str(), "b": b.as_str()}.into_bytes(), true));
        let parsed = parse_in_steps(&*text_columns(b"a,b\n"), &writer.into_inner().unwrap(), 7);
        prop_assert_eq!(parsed, expected.collect::<Vec<_>>());
    }

    #[test]
    fn no_text_makes_the_search_for_a_header_panic(bytes in pieced(CSV_PIECES), nest: bool) {
        let reading = Reading { nest, ..Reading::default() };
        if let Ok((cutter, csv)) = csv::open(&entry(&bytes), &reading, &mut Bookmark::default(), &ColumnTypes::default()) {
            cutter.for_each(|piece| _ = parse_in_steps(&*csv, &piece.unwrap().0, 9));
        }
    }

    #[test]
    fn damaged_bson_is_refused_or_is_whole(changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4)) {
        let code = bson::JavaScriptCodeWithScope { code: "f".into(), scope: bson::doc! {"x": 1} };
        let mut bytes = bson::doc! {"a": [1, "b", {"c": true}], "d": code, "e": 1.5}.to_vec().unwrap().repeat(2);
        for (place, byte) in &changes {
            *place.get_mut(&mut bytes) = *byte;
        }
        let parsed = parse_in_steps(&Bson, &bytes, 16);
        prop_assert!(!changes.is_empty() || parsed.iter().map(|(_, is_read)| is_read).eq([&true; 2]));
    }
}

/// Returns whether any record is readable.
fn walk_records(records: &[(Vec<u8>, bool)]) -> bool {
    records.iter().for_each(|(bytes, _)| walk_document(crate::value::Doc::new(bytes)));
    records.iter().any(|(_, is_readable)| *is_readable)
}

#[test]
fn fuzz_json_files() {
    run_target(&JSON_SAMPLES, |bytes| {
        walk_records(&parse_in_steps(&Json, bytes, 1 + bytes.len() / 3))
    });
}

#[test]
fn fuzz_bson_files() {
    let samples = [build_bson_samples().concat()];
    run_target(&samples, |bytes| walk_records(&parse_in_steps(&Bson, bytes, 1 + bytes.len() / 3)));
}

#[test]
fn sep_line_never_makes_a_line_break_the_delimiter() {
    let csv = text_columns(b"sep=\n\r\na;b\r\n1;2\r\n");
    let expected = bson::doc! {"a": "1", "b": "2"}.to_vec().unwrap();
    assert_eq!(parse_in_steps(&*csv, b"1;2\r\n", 2), [(expected, true)]);
}

#[test]
fn fuzz_csv_files() {
    let samples = [
        "Title\n\na,b.c,b.d,_extra\n1,\"x \"\"y\"\"\",2026-01-02T03:04:05Z,\"{\"\"b.e\"\": 1}\"\n2,,4 Jan 2027 1:02 PM,\n",
        "sep=;\r\nprice;day;id\r\n1,5;04.01.2027 10:00;000102030405060708090a0b\r\n-0,25;13/01/2027;'=1\r\n",
        "a\tb\ntrue\t[1, {\"$numberLong\": \"2\"}]\nFALSE\t12345678901234567890.50\n",
    ];
    run_target(&samples, |bytes| {
        let reading = Reading { nest: bytes.len() % 2 == 0, ..Reading::default() };
        let open = |types: &ColumnTypes| {
            csv::open(&entry(bytes), &reading, &mut Bookmark::default(), types)
        };
        let Ok((cutter, untyped)) = open(&ColumnTypes::default()) else { return false };
        let rows: Vec<u8> = cutter.quietly().flatten().flat_map(|(piece, _)| piece).collect();
        let (_, typed) = open(&untyped.infer_types(&rows)).unwrap();
        let records = parse_in_steps(&*typed, &rows, rows.len());
        assert!(
            records == parse_in_steps(&*typed, &rows, 1 + rows.len() / 7),
            "the rows depend on the cuts"
        );
        walk_records(&records)
    });
}
