//! A model server that resets its connections, or sends its reply a byte at a time.

use std::io::{self, Read};
use std::net::{TcpListener, TcpStream};
use std::thread;

use serde_json::json;

use crate::support::{Reply, World};

#[test]
fn a_reset_connection_is_named_and_tried_again() {
    let (world, front) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let model = world.model.url.trim_start_matches("http://").trim_end_matches("/v1").to_owned();
    let world = world.with("QCR_API_BASE", &format!("http://{}/v1", front.local_addr().unwrap()));
    thread::spawn(move || {
        // Closing a socket with unread bytes resets it.
        front.accept().unwrap().0.read_exact(&mut [0]).unwrap();
        let (near, far) = (front.accept().unwrap().0, TcpStream::connect(model).unwrap());
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &near, &mut &far).ok());
            io::copy(&mut &far, &mut &near).ok();
        });
    });
    world.model.script([Reply::text("whole")]);
    let run = world.qcr(&["-p", "go"]);
    assert!(run.stderr.contains("reset"), "{run:?}");
    assert_eq!(run.ok(), "whole\n");
}

#[test]
fn a_reply_that_dribbles_arrives_whole_and_one_that_stalls_is_asked_for_again() {
    let world = World::new();
    world.settings(&json!({"providers": {"openai": {"idle_seconds": 1}}}));
    let event = format!("data: {}\r\n\r\n", json!({"choices": [{"delta": {"content": "né 界"}}]}));
    let dribble = || event.bytes().fold(Reply::stream(), |reply, byte| reply.raw([byte]));
    world.model.script([dribble().raw("data: {").hang(), dribble().finish("stop")]);
    let run = world.qcr(&["-p", "go"]);
    assert!(run.stderr.contains("silent for 1 s"), "{run:?}");
    assert_eq!(run.ok(), "né 界\n");
}
