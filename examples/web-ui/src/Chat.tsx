import {
  type AssistantRuntime,
  AssistantRuntimeProvider,
  ComposerPrimitive,
  type ThreadMessageLike,
  ThreadPrimitive,
  useExternalStoreRuntime,
} from "@assistant-ui/react";
import { type ReactNode, useEffect, useMemo, useState, useSyncExternalStore } from "react";

import { useVisible } from "./browser";
import { Conversation, type Todo } from "./conversation";
import { AssistantMessage, UserMessage } from "./Message";
import { toThread } from "./messages";
import { Question } from "./Question";

const MESSAGES = { UserMessage, AssistantMessage };
const asItIs = (message: ThreadMessageLike): ThreadMessageLike => message;

interface Props {
  threadId: string;
  /** Where the session's log ends, if it exists and the daemon is in reach. */
  cursor: number | undefined;
}

export function Chat({ threadId, cursor }: Props): ReactNode {
  const [conversation] = useState(() => new Conversation(threadId));
  const sight = useSyncExternalStore(conversation.subscribe, conversation.sight);
  const { running, interrupt, error, todos } = sight;
  const visible = useVisible();
  const isBehind = visible && !running && cursor !== undefined && cursor > sight.cursor;
  useEffect(() => {
    if (isBehind) conversation.follow();
  }, [conversation, isBehind]);
  useEffect(() => () => conversation.leave(), [conversation]);

  const messages = useMemo(
    () => toThread(sight.messages, sight.outputs),
    [sight.messages, sight.outputs],
  );
  const runtime: AssistantRuntime = useExternalStoreRuntime({
    messages,
    convertMessage: asItIs,
    isRunning: running,
    onNew: async ({ content }) => {
      const text = content.map((part) => (part.type === "text" ? part.text : "")).join("");
      if (!(await conversation.send(text))) runtime.thread.composer.setText(text);
    },
  });
  const stop = (): void => void conversation.cancel();

  return (
    <AssistantRuntimeProvider runtime={runtime}>
      <ThreadPrimitive.Root className="chat">
        <ThreadPrimitive.Viewport className="viewport">
          {messages.length === 0 && !running && <p className="hint">What should qcr work on?</p>}
          <ThreadPrimitive.Messages components={MESSAGES} />
          {running && <p className="working">Working…</p>}
        </ThreadPrimitive.Viewport>
        <footer>
          <Todos todos={todos} />
          {error && (
            <p className="banner" role="alert">
              {error}
            </p>
          )}
          {interrupt ? (
            <Question
              key={interrupt.id}
              interrupt={interrupt}
              onAnswer={(payload) => conversation.answer(interrupt, payload)}
              onStop={stop}
            />
          ) : (
            <ComposerPrimitive.Root className="composer">
              <ComposerPrimitive.Input
                aria-label="Message"
                placeholder="Message qcr"
                maxRows={8}
                autoFocus
              />
              {running ? (
                <button type="button" onClick={stop}>
                  Stop
                </button>
              ) : (
                <ComposerPrimitive.Send className="primary">Send</ComposerPrimitive.Send>
              )}
            </ComposerPrimitive.Root>
          )}
        </footer>
      </ThreadPrimitive.Root>
    </AssistantRuntimeProvider>
  );
}

function Todos({ todos }: { todos: readonly Todo[] }): ReactNode {
  const done = todos.filter(({ status }) => status === "completed").length;
  if (done === todos.length) return null;
  return (
    <details className="todos">
      <summary>{`${done} of ${todos.length} tasks done`}</summary>
      <ul>
        {todos.map(({ content, status }, index) => (
          <li key={index} className={status}>
            {content}
          </li>
        ))}
      </ul>
    </details>
  );
}
