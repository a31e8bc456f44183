// Talking to `qcr serve`, apart from runs.
import { EventSourceParserStream } from "eventsource-parser/stream";

export interface Thread {
  id: string;
  title: string;
  status: "idle" | "running" | "waiting";
  model: string;
  mode: string;
  updatedAt: number;
  /** Where its log ends. */
  cursor: number;
}

export interface Listing {
  project: string;
  threads: Thread[];
}

export class SignedOut extends Error {}

/** Moves the token out of the address bar and the history. Returns whether there was one. */
export function takeTokenFromLink(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  localStorage.setItem("qcr-token", token);
  history.replaceState(null, "", location.pathname);
  return true;
}

export function authorization(): Record<string, string> {
  return { Authorization: `Bearer ${localStorage.getItem("qcr-token") ?? ""}` };
}

async function request(path: string, init: RequestInit): Promise<Response> {
  const response = await fetch(path, { ...init, headers: authorization() });
  if (response.status === 401) throw new SignedOut();
  if (!response.ok) throw new Error(((await response.json()) as { error: string }).error);
  return response;
}

export async function cancel(threadId: string): Promise<void> {
  await request(`/ag-ui/threads/${encodeURIComponent(threadId)}/cancel`, { method: "POST" });
}

/** The project's threads, and again whenever they change. */
export async function* watch(signal: AbortSignal): AsyncGenerator<Listing> {
  const { body } = await request("/ag-ui/watch", { signal });
  const events = body!
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream());
  const reader = events.getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    const data = JSON.parse(next.value.data) as Listing | { message: string };
    if ("message" in data) throw new Error(data.message);
    yield data;
  }
}
