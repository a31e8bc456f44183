import type { ToolCallMessagePartProps } from "@assistant-ui/react";
import type { ReactNode } from "react";
import stripAnsi from "strip-ansi";

import { Code, Diff, visible } from "./Code";
import type { CallFacts } from "./messages";

export function ToolCall({
  toolName,
  args,
  argsText,
  artifact,
}: ToolCallMessagePartProps): ReactNode {
  const { status, subject, diff, output } = artifact as CallFacts;
  // Until a call has finished, only its arguments tell what it is about.
  const firstText = Object.values(args as object).find((value) => typeof value === "string");
  return (
    <details
      className={`call ${status}`}
      open={Boolean(diff) || (status === "open" && output !== "")}
    >
      <summary>
        <b>{toolName}</b>
        <code>{visible(subject || firstText || "")}</code>
        {status !== "ok" && status !== "open" && <small>{status}</small>}
      </summary>
      {diff ? <Diff diff={diff} /> : <Code text={lines(args as object) || argsText} />}
      {output && !diff && <Code text={stripAnsi(output).replace(/\r\n?/g, "\n")} />}
    </details>
  );
}

function lines(args: object): string {
  const line = ([name, value]: [string, unknown]): string =>
    `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`;
  return Object.entries(args).map(line).join("\n");
}
