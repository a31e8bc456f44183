// What a session waits for: an approval, an answer, or a yes to a plan or a paused turn.
import type { Interrupt } from "@ag-ui/client";
import { type ReactNode, useState } from "react";

import { Code, Diff } from "./Code";

type Facts = { from?: string } & (
  | { kind: "approval"; tool: string; subject: string; why: string; diff: string }
  | { kind: "question"; options: string[]; multiSelect: boolean }
  | { kind: "plan" | "pause" }
);

interface Props {
  interrupt: Interrupt;
  onAnswer: (payload: object) => void;
  onStop: () => void;
}

export function Question({ interrupt, onAnswer, onStop }: Props): ReactNode {
  const facts = interrupt.metadata as Facts;
  const [words, setWords] = useState("");
  const [picked, setPicked] = useState<string[]>([]);
  const isQuestion = facts.kind === "question";
  const answer = [...picked, words.trim()].filter(Boolean).join("\n");
  const deny = (): void => onAnswer({ approved: false, reason: words });
  const pick = (option: string): void => {
    if (isQuestion && !facts.multiSelect) return onAnswer({ answer: option });
    setPicked(picked.includes(option) ? picked.filter((it) => it !== option) : [...picked, option]);
  };
  const field = isQuestion ? "Your own answer" : "Why not (optional)";

  return (
    <form
      className="question"
      aria-label="qcr asks"
      onSubmit={(event) => {
        event.preventDefault();
        if (isQuestion) onAnswer({ answer });
        else if (words.trim()) deny();
      }}
    >
      {facts.from && <small>{`Asked by ${facts.from}`}</small>}
      {facts.kind === "approval" ? (
        <>
          <p>
            <b>{`Allow ${facts.tool}?`}</b> <small>{facts.why}</small>
          </p>
          <Code text={facts.subject} />
          {facts.diff && <Diff diff={facts.diff} />}
        </>
      ) : (
        <p>
          <b>{interrupt.message}</b>
        </p>
      )}
      {isQuestion &&
        facts.options.map((option, index) => (
          <button
            key={index}
            type="button"
            aria-pressed={picked.includes(option)}
            onClick={() => pick(option)}
          >
            {option}
          </button>
        ))}
      <div className="actions">
        <input
          aria-label={field}
          placeholder={field}
          value={words}
          onChange={(e) => setWords(e.target.value)}
        />
        <button type="button" onClick={onStop}>
          Stop
        </button>
        {isQuestion ? (
          <button className="primary" disabled={answer === ""}>
            Answer
          </button>
        ) : (
          <>
            <button type="button" onClick={deny}>
              Deny
            </button>
            <button type="button" className="primary" onClick={() => onAnswer({ approved: true })}>
              Approve
            </button>
          </>
        )}
      </div>
    </form>
  );
}
