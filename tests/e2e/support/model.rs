//! A model server on loopback that plays a script and records what it was sent.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{self, BufRead, BufReader, Read};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use serde_json::Value;

use super::{PATIENCE, Reply};

pub struct Model {
    /// With its version segment, as `QCR_API_BASE` wants it.
    pub url: String,
    shared: Arc<(Mutex<State>, Condvar)>,
}

type Responder = Box<dyn FnMut(&Request) -> Option<Reply> + Send>;

#[derive(Default)]
struct State {
    script: VecDeque<Reply>,
    responders: Vec<Responder>,
    posts: Vec<Request>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub text: String,
    /// Null if the body is not JSON.
    pub body: Value,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            shared: Arc::default(),
        };
        let shared = model.shared.clone();
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let shared = shared.clone();
                // It fails when qcrd hangs up, which many tests bring about.
                thread::spawn(move || serve(&connection, &shared).ok());
            }
        });
        model
    }

    /// Answers the next POSTs with these replies, in order.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.shared.0.lock().unwrap().script.extend(replies);
    }

    /// Sees every request, GETs too, before the script does, and may answer it.
    pub fn respond(&self, responder: impl FnMut(&Request) -> Option<Reply> + Send + 'static) {
        self.shared.0.lock().unwrap().responders.push(Box::new(responder));
    }

    /// The POSTs so far.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.0.lock().unwrap().posts.clone()
    }

    /// Waits for the POST with this index, counted from 0.
    pub fn request(&self, index: usize) -> Request {
        let (state, arrived) = &*self.shared;
        let (state, _) = arrived
            .wait_timeout_while(state.lock().unwrap(), PATIENCE, |s| s.posts.len() <= index)
            .unwrap();
        let request = state.posts.get(index).cloned();
        drop(state);
        request.unwrap_or_else(|| panic!("request {index} never came"))
    }

    /// Drops the POSTs so far, which a long run has no room for.
    pub fn forget(&self) {
        self.shared.0.lock().unwrap().posts.clear();
    }

    pub fn last_request(&self) -> Request {
        self.requests().pop().expect("no request came")
    }
}

/// These read a Chat Completions request.
impl Request {
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().expect("the request has no messages")
    }

    /// The texts of the messages in this role.
    pub fn said_by(&self, role: &str) -> Vec<String> {
        let messages = self.messages().iter().filter(|message| message["role"] == role);
        let text =
            |content: &Value| content.as_str().map_or_else(|| content.to_string(), String::from);
        messages.map(|message| text(&message["content"])).collect()
    }

    pub fn tool_results(&self) -> Vec<String> {
        self.said_by("tool")
    }

    /// Checks what strict servers check: each call has a new id, valid arguments and its result next.
    pub fn assert_valid(&self) {
        let (mut ids, mut open) = (HashSet::new(), VecDeque::new());
        for message in self.messages() {
            if message["role"] == "tool" {
                assert_eq!(open.pop_front(), message["tool_call_id"].as_str(), "{}", self.text);
                continue;
            }
            assert!(open.is_empty(), "calls without results: {}", self.text);
            for call in message["tool_calls"].as_array().into_iter().flatten() {
                let id = call["id"].as_str().unwrap();
                assert!(!id.is_empty() && ids.insert(id), "a bad call id: {}", self.text);
                serde_json::from_str::<Value>(call["function"]["arguments"].as_str().unwrap())
                    .unwrap();
                open.push_back(id);
            }
        }
        assert!(open.is_empty(), "calls without results: {}", self.text);
        assert_ne!(self.messages().last().unwrap()["role"], "assistant", "{}", self.text);
    }
}

fn serve(connection: &TcpStream, (state, arrived): &(Mutex<State>, Condvar)) -> io::Result<()> {
    connection.set_nodelay(true)?;
    let request = read_request(connection)?;
    let mut state = state.lock().unwrap();
    let mut reply = state.responders.iter_mut().find_map(|responder| responder(&request));
    if request.method == "POST" {
        reply = reply.or_else(|| state.script.pop_front());
        state.posts.push(request);
        arrived.notify_all();
    }
    drop(state);
    reply
        .unwrap_or_else(|| Reply::error(404, "nothing is scripted for this request"))
        .send(connection)
}

fn read_request(connection: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(connection);
    let mut head =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = head.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let header = |line: String| {
        line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
    };
    let headers: HashMap<_, _> = head.filter_map(header).collect();
    let mut body =
        vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let mut words = first.split(' ').map(String::from);
    let (method, path) = (words.next().unwrap(), words.next().unwrap());
    let text = String::from_utf8(body).unwrap();
    Ok(Request {
        method,
        path,
        headers,
        body: serde_json::from_str(&text).unwrap_or_default(),
        text,
    })
}
