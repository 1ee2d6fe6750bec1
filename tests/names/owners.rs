// Holds memory in Rust's containers and smart pointers. holders.sh knows the figures.
#![allow(dead_code)]
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex};

struct Session {
    id: u64,
    body: String,
}

struct Link {
    next: Option<Box<Link>>,
    load: Vec<u8>,
}

#[derive(Default)]
struct Server {
    by_hash: HashMap<u64, Session>,
    by_order: BTreeMap<u64, Box<Session>>,
    row: Vec<Session>,
    queue: VecDeque<Session>,
    counted: Vec<Arc<Mutex<Session>>>,
    links: Option<Box<Link>>,
}

static SERVER: Mutex<Option<Server>> = Mutex::new(None);

fn session(id: u64) -> Session {
    Session { id, body: "x".repeat(1000) }
}

fn fill() {
    let mut server = Server::default();
    for id in 0..1000 {
        server.by_hash.insert(id, session(id));
        server.by_order.insert(id, Box::new(session(id)));
        server.row.push(session(id));
        server.queue.push_back(session(id));
        server.counted.push(Arc::new(Mutex::new(session(id))));
        server.links = Some(Box::new(Link { next: server.links.take(), load: vec![1; 1000] }));
    }
    *SERVER.lock().unwrap() = Some(server);
}

fn main() {
    std::thread::spawn(fill).join().unwrap();
    std::fs::write("ready", "").unwrap();
    loop {
        std::thread::park();
    }
}
