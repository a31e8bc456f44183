import type { ReactNode } from "react";

import type { Listing, Thread } from "./listener";

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const STATUS = { running: "Working", waiting: "Needs you" };

interface Props {
  listing: Listing | undefined;
  openId: string | null;
  onPick: () => void;
}

export function ThreadList({ listing, openId, onPick }: Props): ReactNode {
  const item = ({ id, title, status, updatedAt }: Thread): ReactNode => (
    <li key={id}>
      <a href={`#thread=${id}`} aria-current={id === openId} onClick={onPick}>
        <span>{title || "Untitled"}</span>
        <small className={status}>
          {status === "idle" ? WHEN.format(updatedAt) : STATUS[status]}
        </small>
      </a>
    </li>
  );
  return (
    <nav aria-label="Sessions">
      <header>
        <h2 title={listing?.project}>{listing?.project.split("/").at(-1) ?? "qcr"}</h2>
        <a className="button" href="#" onClick={onPick}>
          New session
        </a>
      </header>
      <ul>{listing?.threads.map(item)}</ul>
    </nav>
  );
}
