//! Finding, taking over and making the session that a command is about.

use qcr_client::{Client, Shell, new_id};
use qcr_proto::v1::{
    CreateSessionRequest, GetSessionRequest, ListSessionsRequest, Session, SessionOptions,
    UpdateSessionRequest,
};

use crate::exit::{Error, Result};
use crate::flags::TurnArgs;

/// By id, the start of an id, or title.
pub async fn find(client: &Client, query: &str) -> Result<Session> {
    let request = GetSessionRequest { query: query.into() };
    let found = client.call(request, |rpc, q| async move { rpc.sessions().get_session(q).await });
    Ok(found.await?.session.unwrap_or_default())
}

/// The latest sessions that match, up to `limit`.
pub async fn list(
    client: &Client,
    mut request: ListSessionsRequest,
    limit: usize,
) -> Result<Vec<Session>> {
    let mut sessions = Vec::new();
    while sessions.len() < limit {
        request.page_size = (limit - sessions.len()).try_into().unwrap_or(u32::MAX);
        let page = client
            .call(request.clone(), |rpc, q| async move { rpc.sessions().list_sessions(q).await })
            .await?;
        sessions.extend(page.sessions);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    Ok(sessions)
}

/// The session that `--continue` or `--resume` names, if either was given.
pub async fn to_resume(client: &Client, args: &TurnArgs, shell: &Shell) -> Result<Option<Session>> {
    if let Some(query) = &args.resume {
        return find(client, query).await.map(Some);
    }
    if !args.continue_ {
        return Ok(None);
    }
    let request = ListSessionsRequest {
        directory: shell.directory.clone(),
        only_started_by_person: true,
        ..Default::default()
    };
    // An editor makes a session as soon as its panel opens. One that had no prompt has no title.
    let recent = list(client, request, 100).await?;
    let latest =
        recent.iter().find(|session| !session.title.is_empty()).or(recent.first()).cloned();
    let none = || {
        Error::Failed(
            "this project has no session to continue; leave out --continue to start one".into(),
        )
    };
    latest.map(Some).ok_or_else(none)
}

/// Gives a session this shell's environment and the options from its command line.
pub async fn take_over(
    client: &Client,
    id: &str,
    options: SessionOptions,
    shell: &Shell,
) -> Result<Session> {
    let request = UpdateSessionRequest {
        session_id: id.into(),
        options: Some(options),
        environment: Some(shell.environment.clone()),
        ssh_auth_sock: None,
    };
    let updated =
        client.call(request, |rpc, q| async move { rpc.sessions().update_session(q).await });
    Ok(updated.await?.session.unwrap_or_default())
}

/// The session that the flags name, or a new one.
pub async fn open(client: &Client, args: TurnArgs, shell: &Shell) -> Result<Session> {
    let resumed = to_resume(client, &args, shell).await?;
    let options = args.options();
    match resumed {
        // The prompt itself brings the environment.
        Some(session) if options == SessionOptions::default() => Ok(session),
        Some(session) => take_over(client, &session.id, options, shell).await,
        None => {
            let request = CreateSessionRequest {
                session_id: new_id(),
                directory: shell.directory.clone(),
                environment: Some(shell.environment.clone()),
                options: Some(options),
                worktree: args.worktree,
            };
            let made = client
                .call(request, |rpc, q| async move { rpc.sessions().create_session(q).await });
            Ok(made.await?.session.unwrap_or_default())
        }
    }
}
