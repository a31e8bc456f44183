// From AG-UI's messages to those of assistant-ui.
import type { Message, ToolMessage } from "@ag-ui/client";
import type { ThreadMessageLike } from "@assistant-ui/react";

import type { Sight } from "./conversation";

type Part = Exclude<ThreadMessageLike["content"], string>[number];

/** What the page shows of a call, beside its name and arguments. */
export interface CallFacts {
  status: "open" | "ok" | "failed" | "denied" | "interrupted";
  subject?: string;
  diff?: string;
  output: string;
}

/** All that follows a user's message makes one message, whose parts are the steps. */
export function toThread(
  messages: Sight["messages"],
  outputs: Sight["outputs"],
): ThreadMessageLike[] {
  const results = new Map<string, ToolMessage>();
  for (const message of messages) {
    if (message.role === "tool") results.set(message.toolCallId, message);
  }
  const facts = (id: string): CallFacts => {
    const result = results.get(id);
    if (!result) return { status: "open", output: outputs[id] ?? "" };
    return { status: "ok", ...result.metadata, output: text(result.content) };
  };

  const thread: { id: string; role: "user" | "assistant"; content: Part[] }[] = [];
  for (const message of messages) {
    const last = thread.at(-1);
    const content = parts(message, facts);
    if (message.role === "user") thread.push({ id: message.id, role: "user", content });
    else if (last?.role === "assistant") last.content.push(...content);
    else thread.push({ id: `after-${last?.id}`, role: "assistant", content });
  }
  return thread;
}

function parts(message: Message, facts: (id: string) => CallFacts): Part[] {
  switch (message.role) {
    case "user":
      return [{ type: "text", text: text(message.content) }];
    case "reasoning":
      return [{ type: "reasoning", text: message.content }];
    case "activity":
      return [{ type: "data", name: "notice", data: text(message.content.text) }];
    case "assistant":
      return [
        { type: "text", text: text(message.content) },
        ...(message.toolCalls ?? []).map(({ id, function: call }): Part => ({
          type: "tool-call",
          toolCallId: id,
          toolName: call.name,
          argsText: call.arguments,
          artifact: facts(id),
        })),
      ];
    default:
      return [];
  }
}

function text(content: unknown): string {
  return typeof content === "string" ? content : "";
}
