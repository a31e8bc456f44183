import {
  type DataMessagePartProps,
  MessagePrimitive,
  type ReasoningMessagePartProps,
  type TextMessagePartProps,
} from "@assistant-ui/react";
import type { ReactNode } from "react";

import { Markdown } from "./Markdown";
import { ToolCall } from "./ToolCall";

const USER_PARTS = { Text: Plain };
const ASSISTANT_PARTS = {
  Text: Markdown,
  Reasoning,
  tools: { Fallback: ToolCall },
  data: { Fallback: Notice },
};

export function UserMessage(): ReactNode {
  return (
    <MessagePrimitive.Root className="message user">
      <MessagePrimitive.Parts components={USER_PARTS} />
    </MessagePrimitive.Root>
  );
}

export function AssistantMessage(): ReactNode {
  return (
    <MessagePrimitive.Root className="message assistant">
      <MessagePrimitive.Parts components={ASSISTANT_PARTS} />
    </MessagePrimitive.Root>
  );
}

function Plain({ text }: TextMessagePartProps): ReactNode {
  return text;
}

function Reasoning({ text }: ReasoningMessagePartProps): ReactNode {
  return (
    <details className="reasoning">
      <summary>Reasoning</summary>
      {text}
    </details>
  );
}

function Notice({ data }: DataMessagePartProps<string>): ReactNode {
  return <p className="notice">{data}</p>;
}
