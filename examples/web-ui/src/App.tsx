import { type ReactNode, useEffect, useState } from "react";

import { randomId, useThreadId } from "./browser";
import { Chat } from "./Chat";
import { ThreadList } from "./ThreadList";
import { useListing } from "./useListing";

export function App(): ReactNode {
  const { listing, link } = useListing();
  const threadId = useThreadId();
  const [listOpen, setListOpen] = useState(false);
  useEffect(() => {
    if (threadId === null) location.replace(`#thread=${randomId()}`);
  }, [threadId]);

  if (link === "signed-out") {
    return (
      <main className="hint">
        <h1>Sign in</h1>
        <p>
          Run <code>qcr serve</code> in your project, and open the link that it prints.
        </p>
      </main>
    );
  }
  const thread = listing?.threads.find(({ id }) => id === threadId);
  const waiting = listing?.threads.filter(({ status }) => status === "waiting").length ?? 0;
  return (
    <div className="app" data-list-open={listOpen}>
      <title>{waiting > 0 ? `(${waiting}) qcr` : "qcr"}</title>
      <ThreadList listing={listing} openId={threadId} onPick={() => setListOpen(false)} />
      <main>
        <header>
          <button className="menu" aria-expanded={listOpen} onClick={() => setListOpen(!listOpen)}>
            Sessions
          </button>
          <h1>{thread?.title || "New session"}</h1>
          {thread && <small>{`${thread.model} · ${thread.mode}`}</small>}
        </header>
        {link === "down" && (
          <p className="banner" role="status">
            Cannot reach qcr. Trying again…
          </p>
        )}
        {threadId !== null && (
          <Chat
            key={threadId}
            threadId={threadId}
            cursor={link === "up" ? thread?.cursor : undefined}
          />
        )}
      </main>
    </div>
  );
}
