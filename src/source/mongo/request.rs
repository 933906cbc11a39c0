//! Writes the commands that read the source collection.

use super::envelope::Envelope;
use super::{MongoSource, filter};
use crate::batch::ByteList;
use crate::identity::{Identity, MASKED};

use crate::mongo::{all_of, any_of, one_of};
use crate::source::{End, KeyRange, Scan};
use crate::value::{OwnedDoc, OwnedValue, shell};

/// A read, before it is spelt as `find` or `aggregate`.
pub struct Request {
    filter: OwnedDoc,
    sort: Option<OwnedDoc>,
    skip: Option<i64>,
    limit: Option<i64>,
    projection: Option<OwnedDoc>,
    /// What follows the selection. With any stages, the read is an `aggregate`.
    stages: Vec<OwnedDoc>,
    hint: Option<OwnedValue>,
    pub envelope: Envelope,
}

impl MongoSource<'_> {
    pub(super) fn scan_request(&self, scan: &Scan) -> Request {
        let (spec, field) = (self.spec, self.field);
        let mut request = self.request(&scan.range, End::Lowest, true);
        if scan.ignores_relative_dates {
            let timeless = self.spec.timeless_query.clone();
            request.filter = all_of(timeless.into_iter().chain([self.filter(&scan.range, false)]));
        }
        if let Some(only) = &scan.only {
            request.filter = all_of([request.filter, self.known_by(only)]);
            request.hint = None;
        }
        if self.collection.repeats_rows {
            // Keeps the rows of one identity together. A limit could fall between them.
            request.sort =
                request.sort.map(|sort| if field.is_id() { sort } else { sort.with("_id", 1) });
        } else {
            request.limit = scan.expected.map(whole);
        }
        let projected = spec.projection.iter().map(|spec| OwnedDoc::of("$project", spec.clone()));
        let pipeline: Vec<OwnedDoc> = projected.chain(spec.pipeline.iter().cloned()).collect();
        if scan.keys_only {
            let key = OwnedDoc::of(field.path(), 1);
            let id_has_key = field.path().split('.').next() == Some("_id");
            request.projection =
                Some(self.project_key(if id_has_key { OwnedDoc::of("_id", 1) } else { key }));
        } else if spec.merges {
            request.limit = self.limit.map(whole);
            request.sort = request.sort.filter(|_| request.limit.is_some());
            request.stages = pipeline;
        } else if !spec.pipeline.is_empty() {
            request.stages = Envelope::wrapping(pipeline, field).into();
            request.envelope = Envelope::Wrapped;
        } else {
            (request.projection, request.envelope) =
                Envelope::for_projection(spec.projection.as_ref(), field);
        }
        request
    }

    /// Asks for just the key, `skip` places from one end of `range`.
    pub(super) fn key_request(
        &self,
        range: &KeyRange,
        from: End,
        skip: u64,
        matching: bool,
    ) -> Request {
        let key = OwnedDoc::of(self.field.path(), 1);
        // With `_id`, the server would have to read each document that it skips.
        let has_id = matching || self.field.path().split('.').next() == Some("_id");
        Request {
            skip: Some(whole(skip)),
            limit: Some(1),
            projection: Some(self.project_key(if has_id { key } else { key.with("_id", 0) })),
            ..self.request(range, from, matching)
        }
    }

    /// A field that no index has makes the server read the document.
    fn project_key(&self, projection: OwnedDoc) -> OwnedDoc {
        projection.with_optional("_exporter_fetch", (!self.allows_index_only_reads()).then_some(1))
    }

    /// For logs and `--dry-run`. A filter holds keys, so it is left out if those are masked.
    pub(super) fn format_request(&self, request: &Request) -> String {
        if !self.job.hides_keys() {
            return request.display(&self.name);
        }
        format!("the documents of {} in a range of keys: {MASKED}", self.namespace())
    }

    /// Asks for the lowest key, and then the highest.
    pub(super) fn ends_request(&self) -> Request {
        let key = OwnedDoc::of("$project", OwnedDoc::of(self.field.path(), 1));
        let end = |from| Request {
            limit: Some(1),
            stages: vec![key.clone()],
            ..self.request(&KeyRange::all(), from, false)
        };
        let highest =
            OwnedDoc::of("coll", self.name.as_str()).with("pipeline", end(End::Highest).pipeline());
        let mut both = end(End::Lowest);
        both.stages.push(OwnedDoc::of("$unionWith", highest));
        both
    }

    fn request(&self, range: &KeyRange, from: End, matching: bool) -> Request {
        Request {
            filter: self.filter(range, matching),
            sort: Some(OwnedDoc::of(self.field.path(), if from == End::Lowest { 1 } else { -1 })),
            skip: None,
            limit: None,
            projection: None,
            stages: Vec::new(),
            hint: self.spec.hint.clone().filter(|_| matching),
            envelope: Envelope::InPlace(None),
        }
    }

    /// `matching` adds the job's query.
    pub(super) fn filter(&self, range: &KeyRange, matching: bool) -> OwnedDoc {
        let query = self.spec.query.clone().filter(|_| matching);
        all_of(query.into_iter().chain(filter::within(self.field.path(), range)))
    }

    fn known_by(&self, identities: &ByteList) -> OwnedDoc {
        let (mut ids, mut keys) = (Vec::new(), Vec::new());
        for identity in identities.iter().map(Identity::decode) {
            match identity.id {
                Some(id) => ids.push(id),
                None => keys.push(identity.key),
            }
        }
        let lists = [("_id", ids), (self.field.path(), keys)];
        let lists = lists.into_iter().filter(|(_, values)| !values.is_empty());
        any_of("_id", lists.map(|(field, values)| one_of(field, values)).collect())
    }

    /// The command without its read concern, which `explain` does not take.
    pub(super) fn command(&self, request: &Request, first_batch: Option<u32>) -> OwnedDoc {
        let first_batch = first_batch.map(i64::from);
        let collection = self.name.as_str();
        let command = if request.stages.is_empty() {
            OwnedDoc::of("find", collection)
                .with("filter", request.filter.clone())
                .with_optional("sort", request.sort.clone())
                .with_optional("skip", request.skip)
                .with_optional("limit", request.limit)
                .with_optional("projection", request.projection.clone())
                .with_optional("batchSize", first_batch)
        } else {
            OwnedDoc::of("aggregate", collection)
                .with("pipeline", request.pipeline())
                .with("cursor", OwnedDoc::new().with_optional("batchSize", first_batch))
        };
        command
            .with("allowDiskUse", true)
            .with_optional("hint", request.hint.clone())
            .with_optional("collation", self.spec.collation.clone())
    }
}

impl Request {
    fn pipeline(&self) -> OwnedValue {
        // Some stages must come first, so nothing is put before them without need.
        let filter = Some(self.filter.clone()).filter(|filter| !filter.doc().is_empty());
        let selection = [
            filter.map(|filter| OwnedDoc::of("$match", filter)),
            self.sort.clone().map(|sort| OwnedDoc::of("$sort", sort)),
            self.limit.map(|limit| OwnedDoc::of("$limit", limit)),
        ];
        OwnedValue::array(selection.into_iter().flatten().chain(self.stages.iter().cloned()))
    }

    /// As it would be typed into the shell.
    fn display(&self, collection: &str) -> String {
        let show = |value: OwnedValue| shell::display(value.value());
        let collection = format!("db.getCollection({})", show(collection.into()));
        if !self.stages.is_empty() {
            return format!("{collection}.aggregate({})", show(self.pipeline()));
        }
        let arguments = [Some(self.filter.clone()), self.projection.clone()].into_iter().flatten();
        let arguments: Vec<String> = arguments.map(|doc| show(doc.into())).collect();
        let mut text = format!("{collection}.find({})", arguments.join(", "));
        text.extend(self.sort.clone().map(|sort| format!(".sort({})", show(sort.into()))));
        text.extend(self.limit.map(|limit| format!(".limit({limit})")));
        text
    }
}

fn whole(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
