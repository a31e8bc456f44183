//! The terminal interface of qcr.

use std::io::{self, Write};

use qcr_client::{Client, Shell, new_id, show};
use qcr_proto::v1::{CreateSessionRequest, PromptRequest, Session, SessionOptions, event};

/// What to show first.
pub enum Start {
    /// A session that is made at its first prompt.
    New { options: SessionOptions, prompt: Option<String> },
    /// A session that this shell has taken over, environment included.
    Resume { session: Session, prompt: Option<String> },
    /// A session that keeps the environment it has.
    Attach { session: Session },
    /// Every session.
    Dashboard,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the terminal: {0}; without one, use `qcr -p`")]
    Terminal(#[from] io::Error),
    #[error(transparent)]
    Client(#[from] qcr_client::Error),
}

/// Runs until the user leaves, which stops no work.
pub async fn run(client: Client, start: Start) -> Result<(), Error> {
    let (session, prompt) = match start {
        Start::New { options, prompt } => {
            let shell = Shell::current()?;
            let request = CreateSessionRequest {
                session_id: new_id(),
                directory: shell.directory,
                environment: Some(shell.environment),
                options: Some(options),
            };
            let made = client
                .call(request, |rpc, q| async move { rpc.sessions().create_session(q).await });
            (made.await?.session.unwrap_or_default(), prompt)
        }
        Start::Resume { session, prompt } => (session, prompt),
        Start::Attach { session } => (session, None),
        Start::Dashboard => {
            let list = client.call(
                Default::default(),
                |rpc, q: qcr_proto::v1::ListSessionsRequest| async move {
                    rpc.sessions().list_sessions(q).await
                },
            );
            for session in list.await?.sessions {
                writeln!(io::stdout(), "{} {}", session.id, show::printable(&session.title))?;
            }
            return Ok(());
        }
    };
    for text in prompt.map(Ok).into_iter().chain(io::stdin().lines()) {
        let request = PromptRequest {
            session_id: session.id.clone(),
            input_id: new_id(),
            text: text?,
            ..Default::default()
        };
        let sent =
            client.call(request, |rpc, q| async move { rpc.sessions().prompt(q).await }).await?;
        let mut follower = client.follow(&session.id, sent.after, false);
        'turn: loop {
            for event in follower.next().await?.events {
                match event.kind {
                    Some(event::Kind::Replied(reply)) => {
                        writeln!(io::stdout(), "{}", show::printable(&reply.text))?
                    }
                    Some(event::Kind::TurnEnded(_)) => break 'turn,
                    _ => {}
                }
            }
        }
    }
    Ok(())
}
