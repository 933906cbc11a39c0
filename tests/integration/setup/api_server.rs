//! The manifests, judged by a real kube-apiserver. It has no nodes, so no pod runs.

use std::any::Any;
use std::net::TcpListener;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::kubernetes::{PRINT, bucket_to_bucket, for_a_pod};
use crate::harness::{
    Deployment, Invocation, MongoDatabase, Outcome, Project, ReplicaSet, range, sorted, tools,
    wait_until,
};

pub struct ApiServer {
    /// Killed when they are dropped, which is before the folder goes.
    _processes: Box<dyn Any>,
    folder: TempDir,
}

impl ApiServer {
    pub fn start() -> Self {
        let programs = [("etcd", "etcd=3.4.16"), ("kube-apiserver", "kubernetes-server=1.34.3")];
        let [etcd, api] = programs.map(|(name, package)| tools::exact_program(name, package));
        let folder = tempfile::tempdir().unwrap();
        let command = |program, line: &str| {
            Invocation::of(program, folder.path()).args(line.split_whitespace())
        };
        command(tools::program("openssl", "openssl"), "genrsa -out accounts.key 2048")
            .finish()
            .ok();
        std::fs::write(folder.path().join("tokens"), "test,test,1,system:masters\n").unwrap();
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [store, peer, port] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let (store, peer) =
            (format!("http://127.0.0.1:{store}"), format!("http://127.0.0.1:{peer}"));
        let etcd_flags = format!(
            "--data-dir etcd --listen-client-urls {store} --advertise-client-urls {store}
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer}
             --initial-cluster default={peer}"
        );
        let api_flags = format!(
            "--etcd-servers {store} --bind-address 127.0.0.1 --secure-port {port} --cert-dir .
             --advertise-address 127.0.0.1 --endpoint-reconciler-type none --token-auth-file tokens
             --service-cluster-ip-range 10.0.0.0/24 --service-account-issuer test
             --service-account-key-file accounts.key --service-account-signing-key-file accounts.key"
        );
        let processes = [command(api, &api_flags).spawn(), command(etcd, &etcd_flags).spawn()];
        let server = Self { _processes: Box::new(processes), folder };
        let cluster = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": "apiserver.crt"});
        let config = json!({
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": "test"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        });
        std::fs::write(server.config(), config.to_string()).unwrap();
        // From then on, a pod template that is not locked down draws a warning.
        let restrict = "label namespace default pod-security.kubernetes.io/warn=restricted";
        wait_until("kube-apiserver is up", || {
            ["get --raw /readyz", restrict]
                .iter()
                .all(|line| server.kubectl(line, "").status.success())
        });
        server
    }

    pub fn client() -> PathBuf {
        tools::program("kubectl", "kubernetes-client")
    }

    /// For `KUBECONFIG`.
    pub fn config(&self) -> PathBuf {
        self.folder.path().join("config")
    }

    fn kubectl(&self, line: &str, input: &str) -> Outcome {
        Invocation::of(Self::client(), self.folder.path())
            .env("HOME", self.folder.path())
            .env("KUBECONFIG", self.config())
            .args(["--warnings-as-errors"])
            .args(line.split_whitespace())
            .stdin(input)
            .finish()
    }

    fn apply(&self, manifests: &str) -> Outcome {
        self.kubectl("apply --server-side --validate=strict --output json --filename -", manifests)
    }
}

/// Does what a kubelet would, with the folder `pod` as the container's root.
fn run_container(project: &Project, files: &Value, job: &Value, index: u32) -> Outcome {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let pod = &job["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    let mount = text(&container["volumeMounts"][0]["mountPath"]);
    for (name, contents) in files["data"].as_object().unwrap() {
        project.write(&format!("pod{mount}/{name}"), text(contents));
    }
    project.write("pod/scratch/.keep", "");
    let root = project.path("pod");
    let mut command = Invocation::new(&root, "");
    for variable in container["env"].as_array().unwrap() {
        let value = match variable["valueFrom"]["secretKeyRef"]["key"].as_str() {
            Some(key) => project.read(&format!("secret/{key}")),
            None => format!("{}{}", root.display(), text(&variable["value"])),
        };
        command = command.env(&text(&variable["name"]), value);
    }
    let expanded = |argument| {
        text(argument)
            .replace("$(JOB_COMPLETION_INDEX)", &index.to_string())
            .replace(&mount, &format!("{}{mount}", root.display()))
    };
    command.args(container["args"].as_array().unwrap().iter().map(expanded)).finish()
}

#[test]
fn strict_validation_takes_the_manifests_of_odd_jobs_and_rejects_broken_ones() {
    let server = ApiServer::start();
    let scripts = ["  // é: \"$(HOME)\"\n---\n \n\n", "//\t\u{2028}😀\\\r\n...", "\n"];
    for (name, code) in ["No: \"$(x)\" é-", &"x".repeat(128), "1"].into_iter().zip(scripts) {
        let project = bucket_to_bucket()
            .with("name", name)
            .with("schedule.cron", "*/15 6-18 1 * 5-7")
            .with("schedule.timezone", "europe/paris")
            .with("source.tls_ca", "odd\nfolder/ca.pem")
            .script("odd", "", code);
        let line = format!("{PRINT} --shards 128 --image localhost:5000/exporter:1");
        let stored = server.apply(&project.ok(&line).stdout).ok().json();
        assert_eq!(stored["items"][0]["data"]["script-1.js"], code);
        assert_eq!(stored["items"][1]["spec"]["timeZone"], "Europe/Paris");
    }
    let fragile = bucket_to_bucket().script("odd", "", "//\u{85}").ok(PRINT).stdout;
    let stored = server.apply(&fragile).ok().json();
    assert_eq!(stored["items"][0]["binaryData"]["script-1.js"], "Ly/ChQ==");
    let manifests = bucket_to_bucket().ok(PRINT).stdout;
    for (right, wrong, complaint) in [
        ("concurrencyPolicy", "concurrency", "concurrency"),
        ("0 0 * * *", "0 0 * * 7", "spec.schedule"),
        ("runAsNonRoot: true", "runAsNonRoot: false", "PodSecurity"),
    ] {
        server.apply(&manifests.replace(right, wrong)).exits(1).says(&[complaint]);
    }
}

#[test]
fn the_stored_containers_export_each_document_once_by_shards_and_then_on_schedule() {
    let project = for_a_pod(Project::of_ids(1..=100)).script("copy", "", "loadTo('orders', this)");
    let mirror = MongoDatabase::for_project(&project);
    let hosts = ReplicaSet::shared().hosts();
    project.write("secret/STATE", format!("mongodb://{hosts}/{}-state", mirror.database.name()));
    project.write("secret/SHOP", project.uri());
    project.write("connections.toml", "'the shop'.uri = '${SHOP}'");
    project.unset("source.uri");
    project.set("source.connection", "the shop");

    let server = ApiServer::start();
    let stored = server.apply(&project.ok(&format!("{PRINT} --shards 2")).stdout).ok().json();
    let [files, cron_job, shards] = [0, 1, 2].map(|at| &stored["items"][at]);
    let scheduled = &cron_job["spec"]["jobTemplate"];
    run_container(&project, files, shards, 0).ok();
    run_container(&project, files, scheduled, 0).exits(75);
    run_container(&project, files, shards, 1).ok();
    assert_eq!(mirror.documents().len(), 100);

    let stored = server.apply(&project.ok(PRINT).stdout).ok().json();
    assert_eq!(stored["items"][1]["spec"]["suspend"], false);
    project.orders.insert_ids(101..=110);
    run_container(&project, files, scheduled, 0).ok();
    assert_eq!(sorted(mirror.ids()), range(1..=110));
}
