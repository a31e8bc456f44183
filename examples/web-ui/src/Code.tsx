// Commands, output and diffs.
import type { ReactNode } from "react";

// Controls, and the marks that reorder or hide text, could make a command look like another.
const UNSEEN = /(?![\n\t])[\p{Cc}\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;

export function visible(text: string): string {
  return text.replace(UNSEEN, (mark) => `\\u{${mark.charCodeAt(0).toString(16)}}`);
}

export function Code({ text }: { text: string }): ReactNode {
  return <pre className="code">{visible(text)}</pre>;
}

export function Diff({ diff }: { diff: string }): ReactNode {
  const lines = diff.trimEnd().split(/\r?\n/);
  const kind = (line: string, index: number): string | undefined => {
    // A file's two names come just before its first hunk.
    const isName = (start: string, gap: number): boolean =>
      line.startsWith(start) && lines[index + gap]?.startsWith("@@") === true;
    if (line.startsWith("@@") || isName("--- ", 2) || isName("+++ ", 1)) return "place";
    return { "+": "added", "-": "removed" }[line.charAt(0)];
  };
  return (
    <pre className="code diff">
      {lines.map((line, index) => (
        <span key={index} className={kind(line, index)}>{`${visible(line)}\n`}</span>
      ))}
    </pre>
  );
}
