import type { ToolCallMessagePartProps } from "@assistant-ui/react";
import type { ReactNode } from "react";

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
      {diff ? <Diff diff={diff} /> : <Code text={argsText} />}
      {output && !diff && <Code text={output} />}
    </details>
  );
}
