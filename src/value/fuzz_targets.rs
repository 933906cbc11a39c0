//! Fuzz targets for shell syntax, JSON, BSON walking and the templates of a MongoDB target.

use super::json::{self, Flavor};
use super::matcher::Matcher;
use super::project::Projection;
use super::samples::{clock, shell as parse_sample};
use super::template::{Role, Template};
use super::{Doc, OwnedDoc, is_well_formed, order, parse, shell};
use crate::fuzz::{run_target, run_text_target};
use crate::identity::{self, Key};

const SHELL_SAMPLES: [&str; 5] = [
    r#"{ a: [1, -2.5e3, 'x\n\u00e9', null, true, /a[/]b/i,], "b.c": { $gte: Today(-1), $lt: Ago("7d") } /* c */ }"#,
    r#"{ a: ObjectId("000102030405060708090a0b"), b: ISODate("2018-11-22T14:25:11.541+02:00"), c: new Date(5), d: ISODate("2018-11-22") }"#,
    r#"{ a: NumberLong("12"), b: NumberDecimal("1.50E+3"), c: UUID("00010203-0405-0607-0809-0a0b0c0d0e0f"), d: Timestamp(1, 2), e: BinData(2, "AQI="), f: MinKey() }"#,
    r#"{ $or: [{ a: { $in: [1, "x"] } }, { "b.0": { $not: { $regex: "^a+", $options: "i" } } }, { c: { $exists: false } }] }"#,
    r#"{ a: 1, "b.c": true, _id: 0 }"#,
];

pub const JSON_SAMPLES: [&str; 3] = [
    "{\"a\": [1, -0.0, 1e-7, 12345678901234567890, \"\\ud83d\\ude00\\\"\"], \"b\": {\"c\": null}}\n{\"a\": false}\n",
    r#"[{"a": {"$date": {"$numberLong": "-5"}}, "b": {"$date": "2026-01-02T03:04:05.678Z"}, "c": {"$numberDecimal": "1.5"}, "d": {"$oid": "000102030405060708090a0b"}}]"#,
    r#"{"a": {"$binary": {"base64": "AQI=", "subType": "00"}}, "b": {"$timestamp": {"t": 1, "i": 2}}, "c": {"$regularExpression": {"pattern": "a", "options": "i"}}, "d": {"$code": "f", "$scope": {"x": 1}}, "e": {"$numberDouble": "NaN"}}"#,
];

pub fn build_bson_samples() -> Vec<Vec<u8>> {
    SHELL_SAMPLES
        .into_iter()
        .chain([JSON_SAMPLES[2]])
        .map(|text| parse_sample(text).bytes)
        .collect()
}

/// Passes a well-formed document through everything that walks BSON.
pub fn walk_document(document: Doc) {
    assert!(is_well_formed(document.bytes()));
    let value = document.as_value();
    assert!(order::compare(value, value).is_eq());
    assert!(!shell::display(value).is_empty());
    for field in document.values() {
        let identity = identity::of_id(field);
        assert_eq!(identity::of_id(Key::of(&identity).value()), identity);
    }
    for flavor in [Flavor::Canonical, Flavor::Relaxed, Flavor::Plain] {
        let mut text = Vec::new();
        if json::write(&mut text, value, flavor).is_ok() {
            serde_json::from_slice::<serde::de::IgnoredAny>(&text).unwrap();
        }
    }
}

#[test]
fn fuzz_shell_syntax() {
    let samples = [&SHELL_SAMPLES[..], &JSON_SAMPLES[1..]].concat();
    run_text_target(&samples, |text| {
        let Ok(value) = parse::value(text, Some(clock())) else { return false };
        if let Some(document) = value.value().as_document() {
            walk_document(document);
            let _ = Matcher::new(document).map(|matcher| matcher.matches(document));
            if let Ok(projection) = Projection::parse(document) {
                let mut projected = Vec::new();
                projection.apply(document, &mut projected);
                assert!(is_well_formed(&projected));
            }
        }
        true
    });
}

#[test]
fn fuzz_bson_walker() {
    run_target(&build_bson_samples(), |bytes| {
        let mut bytes = bytes.to_vec();
        let length = (bytes.len() as u32).to_le_bytes();
        bytes.first_chunk_mut().into_iter().for_each(|prefix| *prefix = length);
        Doc::new(&bytes).values().for_each(|value| _ = value.typed());
        let is_valid = is_well_formed(&bytes);
        if is_valid {
            walk_document(Doc::new(&bytes));
        }
        is_valid
    });
}

#[test]
fn fuzz_operation_templates() {
    let samples = [
        "{ $inc: { n: @{a}, 'x.@{b}': 1 }, $set: { s: \"@{b} and @{c.d}\" } }",
        "[{ $set: { a: @{c} } }]",
    ];
    let record = parse_sample("{ a: 1, b: 'text', c: { d: '$where' } }");
    run_text_target(&samples, |text| {
        let templates = [Role::Query, Role::Value]
            .map(|role| Template::parse(text, ("@{", "}"), role, clock()));
        for template in templates.iter().flatten() {
            if let Ok(filled) = template.fill(Doc::new(&record.bytes), false) {
                walk_document(OwnedDoc::of("filled", filled).doc());
            }
        }
        templates.iter().any(Result::is_ok)
    });
}
