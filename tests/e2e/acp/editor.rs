//! An editor in miniature. It reads only when a test asks it to.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, sync_channel};

use agent_client_protocol_schema::v1::{RequestPermissionRequest, SessionNotification};
use serde_json::{Value, json};

use crate::support::{PATIENCE, World, eventually};

pub struct Editor {
    child: Child,
    input: Option<ChildStdin>,
    output: Receiver<String>,
    /// Every message so far.
    pub heard: Vec<Value>,
    /// The session that was opened last.
    pub session: String,
    cwd: Value,
    requests: u64,
    permissions: usize,
}

impl Editor {
    pub fn start(world: &World) -> Self {
        Self::run(world, &mut world.command(&["acp"]))
    }

    pub fn run(world: &World, command: &mut Command) -> Self {
        // Sessions must use their own directory, not the program's.
        let command = command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (lines, output) = sync_channel(0);
        let stdout = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| lines.send(line))
        });
        let mut editor = Self {
            input: child.stdin.take(),
            child,
            output,
            heard: Vec::new(),
            session: String::new(),
            cwd: json!(world.project),
            requests: 0,
            permissions: 0,
        };
        let greeting =
            editor.ask("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}));
        assert_eq!(greeting["result"]["protocolVersion"], 1);
        editor
    }

    /// With a new session.
    pub fn open(world: &World) -> Self {
        let mut editor = Self::start(world);
        editor.new_session(json!([]));
        editor
    }

    pub fn loading(world: &World, id: &str) -> Self {
        let mut editor = Self::start(world);
        editor.reopen("session/load", id);
        editor
    }

    pub fn new_session(&mut self, servers: Value) -> Value {
        let made = self.ok("session/new", json!({"cwd": self.cwd, "mcpServers": servers}));
        self.session = made["sessionId"].as_str().unwrap().into();
        made
    }

    pub fn reopen(&mut self, method: &str, id: &str) -> Value {
        self.session = id.into();
        self.ok(method, json!({"cwd": self.cwd, "mcpServers": []}))
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.input.as_ref().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    /// Sends a request, about the open session unless `params` names another, and returns its id.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        params.as_object_mut().unwrap().entry("sessionId").or_insert(json!(self.session));
        self.requests += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params});
        self.write(format!("{request}\n"));
        self.requests
    }

    pub fn response(&mut self, id: u64) -> Value {
        self.until(|message| message["id"] == id)
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.response(id)
    }

    #[track_caller]
    pub fn ok(&mut self, method: &str, params: Value) -> Value {
        let response = self.ask(method, params);
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    pub fn prompt(&mut self, text: &str) -> u64 {
        self.send("session/prompt", json!({"prompt": [{"type": "text", "text": text}]}))
    }

    #[track_caller]
    pub fn ends(&mut self, prompt: u64, reason: &str) {
        let response = self.response(prompt);
        assert_eq!(response["result"]["stopReason"], reason, "{response}");
    }

    #[track_caller]
    pub fn turn(&mut self, text: &str) {
        let prompt = self.prompt(text);
        self.ends(prompt, "end_turn");
    }

    pub fn cancel(&mut self) {
        let params = json!({"sessionId": self.session});
        self.write(format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "method": "session/cancel", "params": params})
        ));
    }

    /// Waits for the next request for permission.
    pub fn permission(&mut self) -> Value {
        let is_one = |message: &&Value| message["method"] == "session/request_permission";
        loop {
            if let Some(request) = self.heard.iter().filter(is_one).nth(self.permissions) {
                self.permissions += 1;
                return request.clone();
            }
            self.hear();
        }
    }

    pub fn pick(&mut self, request: &Value, option: &str) {
        let result = json!({"outcome": {"outcome": "selected", "optionId": option}});
        self.write(format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
        ));
    }

    /// The first message that passes, whether it has come or is yet to.
    pub fn until(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        let mut index = 0;
        loop {
            match self.heard.get(index) {
                Some(message) if is_it(message) => return message.clone(),
                Some(_) => index += 1,
                None => self.hear(),
            }
        }
    }

    /// Waits for an update of this kind whose JSON holds `text`.
    pub fn update(&mut self, kind: &str, text: &str) -> Value {
        let found = self.until(|message| {
            let update = &message["params"]["update"];
            update["sessionUpdate"] == kind && update.to_string().contains(text)
        });
        found["params"]["update"].clone()
    }

    pub fn updates(&self, kind: &str) -> Vec<&Value> {
        let updates = self.heard.iter().map(|message| &message["params"]["update"]);
        updates.filter(|update| update["sessionUpdate"] == kind).collect()
    }

    pub fn text(&self, kind: &str) -> String {
        self.updates(kind).iter().filter_map(|chunk| chunk["content"]["text"].as_str()).collect()
    }

    pub fn said(&self) -> String {
        self.text("agent_message_chunk")
    }

    /// Each tool call with its updates laid over it.
    pub fn calls(&self) -> Vec<Value> {
        let mut calls: Vec<_> = self.updates("tool_call").into_iter().cloned().collect();
        for update in self.updates("tool_call_update") {
            let call = calls.iter_mut().find(|call| call["toolCallId"] == update["toolCallId"]);
            let call = call.expect("an update of an unknown call").as_object_mut().unwrap();
            call.extend(update.as_object().unwrap().clone());
        }
        calls
    }

    /// Closes the program's input, and checks that it leaves.
    pub fn quit(mut self) {
        self.input = None;
        assert!(eventually("qcr acp's exit", || self.child.try_wait().unwrap()).success());
    }

    fn hear(&mut self) {
        let line = self.output.recv_timeout(PATIENCE);
        let line = line.unwrap_or_else(|error| panic!("{error} after {:#?}", self.heard.last()));
        let message: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(message["jsonrpc"], "2.0");
        let params = message["params"].clone();
        match message["method"].as_str() {
            Some("session/update") => {
                drop(serde_json::from_value::<SessionNotification>(params).unwrap())
            }
            Some("session/request_permission") => {
                serde_json::from_value::<RequestPermissionRequest>(params).unwrap();
            }
            _ => {}
        }
        self.heard.push(message);
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
