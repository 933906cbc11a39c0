//! A bucket of one test's own, read and written without the library that the binary uses.

mod google;
mod http;
mod relay;
mod server;
mod signing;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

pub use http::Message;
pub use relay::Relay;
pub use signing::{ACCOUNT, SECRET, azure_key, azure_sas};

use super::{Project, integers, parse_lines, sorted};
use server::{AZURITE, MINIO};

#[derive(Clone, Copy, PartialEq)]
pub enum Cloud {
    S3,
    Azure,
    Google,
}

pub struct Bucket {
    pub cloud: Cloud,
    pub name: String,
    /// The job reaches the store through this.
    pub relay: Relay,
}

impl Bucket {
    /// A new bucket, whose `out/{{run}}.jsonl` becomes the project's target.
    pub fn attach<Source>(cloud: Cloud, project: &Project<Source>) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        let relay = Relay::start(move |request| match cloud {
            Cloud::S3 => MINIO.answer(request),
            Cloud::Azure => AZURITE.answer(request),
            Cloud::Google => google::answer(request),
        });
        let name = format!("exports{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let bucket = Self { cloud, name, relay };
        bucket.create();
        project.set("target.path", bucket.url("out/{{run}}.jsonl"));
        project.set("target.endpoint", bucket.endpoint());
        project.set_env("NO_PROXY", "127.0.0.1");
        bucket.variables().iter().for_each(|(name, value)| project.set_env(name, value));
        bucket
    }

    /// The credentials that a project is given.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        match self.cloud {
            Cloud::S3 => {
                vec![
                    ("AWS_ACCESS_KEY_ID", ACCOUNT.into()),
                    ("AWS_SECRET_ACCESS_KEY", SECRET.into()),
                ]
            }
            Cloud::Azure => vec![
                ("AZURE_STORAGE_ACCOUNT", ACCOUNT.into()),
                ("AZURE_STORAGE_KEY", azure_key(SECRET)),
            ],
            Cloud::Google => vec![("GOOGLE_OAUTH_ACCESS_TOKEN", SECRET.into())],
        }
    }

    pub fn endpoint(&self) -> String {
        match self.cloud {
            Cloud::Azure => format!("{}/{ACCOUNT}", self.relay.url()),
            Cloud::S3 | Cloud::Google => self.relay.url(),
        }
    }

    pub fn url(&self, key: &str) -> String {
        let scheme = match self.cloud {
            Cloud::S3 => "s3",
            Cloud::Azure => "az",
            Cloud::Google => "gs",
        };
        format!("{scheme}://{}/{key}", self.name)
    }

    /// Every key, hidden ones too, in order.
    pub fn keys(&self) -> Vec<String> {
        let (query, tag) = match self.cloud {
            Cloud::Azure => ("restype=container&comp=list", "<Name>"),
            Cloud::S3 | Cloud::Google => ("list-type=2", "<Key>"),
        };
        let listing = self.send("GET", "", query, b"").text();
        let keys = listing.split(tag).skip(1).map(|rest| rest.split('<').next().unwrap());
        sorted(keys.map(|key| key.replace("&amp;", "&")).collect())
    }

    /// The keys that a consumer of `out` sees.
    pub fn published(&self) -> Vec<String> {
        let is_visible = |key: &String| key.starts_with("out/") && !key.contains("/.");
        self.keys().into_iter().filter(is_visible).collect()
    }

    #[track_caller]
    pub fn assert_nothing_staged(&self) {
        assert!(!self.keys().iter().any(|key| key.contains(".staging/")), "{:?}", self.keys());
    }

    pub fn get(&self, key: &str) -> Message {
        self.send("GET", key, "", b"")
    }

    /// A local copy, for readers that need a file.
    pub fn download<Source>(&self, key: &str, project: &Project<Source>) -> PathBuf {
        let path = format!("downloads/{key}");
        project.write(&path, self.get(key).body);
        project.path(&path)
    }

    pub fn put(&self, key: &str, contents: impl AsRef<[u8]>) {
        self.send("PUT", key, "", contents.as_ref());
    }

    /// Writes an S3 object with one more request header.
    pub fn put_with_header(&self, key: &str, contents: &str, name: &str, value: &str) {
        let target = format!("/{}/{key}?", self.name);
        let request = Message::request("PUT", MINIO.port, &target, contents.as_bytes());
        let reply = MINIO.answer(&signing::signed_for_s3(request.with(name, value)));
        assert_eq!(reply.status(), 200, "{}", reply.text());
    }

    pub fn delete(&self, key: &str) {
        self.send("DELETE", key, "", b"");
    }

    pub fn ids_in(&self, key: &str) -> Vec<i32> {
        integers(&parse_lines(&self.get(key).text()), "_id")
    }

    pub fn exported_ids(&self) -> Vec<i32> {
        self.published().iter().flat_map(|key| self.ids_in(key)).collect()
    }

    /// How many uploads in parts are neither completed nor aborted. Azure has no such thing.
    pub fn open_uploads(&self) -> usize {
        self.send("GET", "", "uploads=", b"").text().matches("<Upload>").count()
    }

    pub fn remove(&self) {
        self.keys().iter().for_each(|key| self.delete(key));
        self.send("DELETE", "", self.whole(), b"");
    }

    fn create(&self) {
        self.send("PUT", "", self.whole(), b"");
        if self.cloud == Cloud::Google {
            let resources = ["", "/*"].map(|keys| format!("arn:aws:s3:::{}{keys}", self.name));
            let rule = json!({"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": resources});
            let policy = json!({"Version": "2012-10-17", "Statement": [rule]});
            self.send("PUT", "", "policy=", policy.to_string().as_bytes());
        }
    }

    /// The query that means the bucket itself.
    fn whole(&self) -> &str {
        if self.cloud == Cloud::Azure { "restype=container" } else { "" }
    }

    #[track_caller]
    fn send(&self, method: &str, key: &str, query: &str, body: &[u8]) -> Message {
        const RESERVED: &percent_encoding::AsciiSet =
            &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
        let path = format!("/{}/{}", self.name, utf8_percent_encode(key, RESERVED));
        let path = path.trim_end_matches('/');
        let reply = if self.cloud == Cloud::Azure {
            let target = format!("/{ACCOUNT}{path}?{}&{query}", azure_sas(SECRET));
            let request = Message::request(method, AZURITE.port, &target, body);
            let is_upload = method == "PUT" && !key.is_empty();
            AZURITE.answer(&if is_upload {
                request.with("x-ms-blob-type", "BlockBlob")
            } else {
                request
            })
        } else {
            let request = Message::request(method, MINIO.port, &format!("{path}?{query}"), body);
            MINIO.answer(&signing::signed_for_s3(request))
        };
        assert!(reply.status() < 300, "{method} {path}: {}\n{}", reply.first_line, reply.text());
        reply
    }
}

/// Makes each of these functions of a [`Cloud`] a test on every cloud.
macro_rules! on_every_cloud {
    ($($test:ident),+ $(,)?) => {
        $crate::harness::buckets::on_every_cloud!(s3, S3: $($test),+);
        $crate::harness::buckets::on_every_cloud!(gs, Google: $($test),+);
        #[cfg(feature = "full-tests")]
        $crate::harness::buckets::on_every_cloud!(az, Azure: $($test),+);
    };
    ($module:ident, $cloud:ident: $($test:ident),+) => {
        mod $module {
            $(#[test]
            fn $test() {
                super::$test($crate::harness::buckets::Cloud::$cloud);
            })+
        }
    };
}
pub(crate) use on_every_cloud;
