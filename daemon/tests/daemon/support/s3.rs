//! One SeaweedFS for all tests, and a way to it that a test can cut.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use futures::TryStreamExt;
use object_store::ObjectStore;
use object_store::aws::AmazonS3Builder;

use super::server::Server;

const KEY: (&str, &str) = ("test", "test-secret");

/// A prefix in the test bucket.
pub struct Bucket {
    prefix: &'static str,
    server: &'static Server,
    /// The relay through which daemons reach the server.
    endpoint: String,
    /// The relay's connections. `None` during an outage.
    open: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Bucket {
    /// `None`, after a line that says so, where SeaweedFS cannot be had and this is not CI.
    pub fn new(prefix: &'static str) -> Option<Self> {
        static SERVER: OnceLock<Option<Server>> = OnceLock::new();
        let Some(server) = SERVER.get_or_init(|| Server::start("s3", "S3_STOP_WITH_STDIN")) else {
            assert!(std::env::var_os("CI").is_none(), "SeaweedFS did not start: run scripts/s3 to see why");
            writeln!(std::io::stderr(), "SKIPPED {prefix}: scripts/s3 did not start").ok();
            return None;
        };
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let open = Arc::new(Mutex::new(Some(Vec::new())));
        let connections = open.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut connections = connections.lock().unwrap();
                let Some(connections) = &mut *connections else { continue };
                let far = TcpStream::connect(server.address.trim_start_matches("http://")).unwrap();
                connections.push(near.try_clone().unwrap());
                for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    std::thread::spawn(move || {
                        to.set_nodelay(true).and_then(|()| std::io::copy(&mut from, &mut to)).ok();
                        to.shutdown(Shutdown::Both).ok();
                    });
                }
            }
        });
        Some(Self { prefix, server, endpoint, open })
    }

    /// Makes `command` keep its state here.
    pub fn attach(&self, command: &mut Command) {
        command.args(["--state", &format!("s3://sigtag/{}", self.prefix)]);
        command.env("AWS_ENDPOINT_URL_S3", &self.endpoint).env("NO_PROXY", "*").env_remove("AWS_SESSION_TOKEN");
        command.env("AWS_ACCESS_KEY_ID", KEY.0).env("AWS_SECRET_ACCESS_KEY", KEY.1);
    }

    /// Breaks the requests under way, and all new ones until `during` returns.
    pub fn outage(&self, during: impl FnOnce()) {
        let connections = self.open.lock().unwrap().take();
        connections.iter().flatten().for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
        during();
        *self.open.lock().unwrap() = Some(Vec::new());
    }

    /// Each object's path, with a hash of its content.
    pub fn objects(&self) -> BTreeMap<String, String> {
        let client = AmazonS3Builder::new().with_endpoint(&self.server.address).with_allow_http(true);
        let client = client.with_access_key_id(KEY.0).with_secret_access_key(KEY.1).with_bucket_name("sigtag");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listing = client.build().unwrap().list(Some(&self.prefix.into())).try_collect::<Vec<_>>();
        let objects = runtime.block_on(listing).unwrap();
        objects.into_iter().map(|object| (object.location.to_string(), object.e_tag.unwrap())).collect()
    }
}
