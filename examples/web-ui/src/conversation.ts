// One thread as this page sees it. The daemon's log is the truth, and each run brings it here.
import {
  type AgentSubscriber,
  type BaseEvent,
  HttpAgent,
  type Interrupt,
  type Message,
  type ResumeEntry,
  type RunAgentInput,
} from "@ag-ui/client";

import { randomId } from "./browser";
import { authorization, cancel } from "./listener";

const MAX_OUTPUT_CHARS = 4000;
const RETRY_MS = 1000;

export interface Todo {
  content: string;
  status: "pending" | "in_progress" | "completed";
}

export interface Sight {
  messages: readonly Message[];
  /** The latest output of running calls, by id. */
  outputs: Readonly<Record<string, string>>;
  todos: readonly Todo[];
  interrupt: Interrupt | undefined;
  running: boolean;
  /** How far the log has been seen. */
  cursor: number;
  error: string | undefined;
}

/** Sends only what is new: the session has its own history. */
class Agent extends HttpAgent {
  news: Message[] = [];

  override run(input: RunAgentInput): ReturnType<HttpAgent["run"]> {
    return super.run({ ...input, messages: this.news });
  }
}

export class Conversation {
  #agent: Agent | undefined;
  #listeners = new Set<() => void>();
  #sight: Sight = {
    messages: [],
    outputs: {},
    todos: [],
    interrupt: undefined,
    running: false,
    cursor: 0,
    error: undefined,
  };

  constructor(readonly threadId: string) {}

  sight = (): Sight => this.#sight;

  subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  /** Resolves to whether the session took the prompt. */
  async send(text: string): Promise<boolean> {
    const [before, prompt] = [
      this.#sight.messages,
      { id: randomId(), role: "user", content: text } as const,
    ];
    this.#show({ messages: [...before, prompt], error: undefined });
    const taken = await this.#run([prompt]);
    if (!taken) this.#show({ messages: before });
    return taken;
  }

  answer(interrupt: Interrupt, payload: object): void {
    this.#show({ error: undefined });
    void this.#run([], [{ interruptId: interrupt.id, status: "resolved", payload }]);
  }

  /** Joins the live turn, or catches up with one that another client ran or answered. */
  follow(): void {
    if (!this.#sight.running) void this.#run([]);
  }

  async cancel(): Promise<void> {
    await cancel(this.threadId).catch((error: Error) => this.#show({ error: error.message }));
  }

  /** Hangs up. The turn goes on. */
  leave(): void {
    const agent = this.#agent;
    this.#agent = undefined;
    agent?.abortRun();
    this.#show({ running: false });
  }

  async #run(news: Message[], resume?: ResumeEntry[]): Promise<boolean> {
    const { threadId } = this;
    const initialMessages = [...this.#sight.messages];
    const agent = new Agent({
      url: "/ag-ui/run",
      headers: authorization(),
      threadId,
      initialMessages,
    });
    agent.news = news;
    this.#agent = agent;
    const show = (change: Partial<Sight>): void => {
      if (this.#agent === agent) this.#show(change);
    };
    let [taken, finished] = [false, false];
    const subscriber: AgentSubscriber = {
      onMessagesSnapshotEvent: ({ event }) => ({ messages: event.messages, stopPropagation: true }),
      onMessagesChanged: ({ messages }) => show({ messages: [...messages] }),
      onStateSnapshotEvent: ({ event }) => {
        const { cursor, todos } = event.snapshot as Pick<Sight, "cursor" | "todos">;
        taken = true;
        show({ cursor, todos });
      },
      onCustomEvent: ({ event }) => show(this.#withOutput(event)),
      onRunFinishedEvent: ({ event: { outcome } }) => {
        finished = true;
        show({ interrupt: outcome?.type === "interrupt" ? outcome.interrupts[0] : undefined });
      },
      onRunErrorEvent: ({ event }) => {
        // The transcript tells how a turn ended.
        finished = event.code?.startsWith("turn_") ?? false;
        // A listener that closes is tried again, like a connection that drops.
        if (!finished && !(taken && event.code === "closing")) show({ error: event.message });
      },
    };
    show({ running: true, interrupt: undefined, outputs: {} });
    await agent.runAgent({ resume }, subscriber).catch((error: Error) => {
      if (!taken && (news.length > 0 || resume))
        show({ error: this.#sight.error ?? error.message });
    });
    if (!finished && (taken || news.length === 0)) {
      // What this run missed is fetched by the next.
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      show({ cursor: 0 });
    }
    show({ running: false });
    return taken;
  }

  #withOutput(event: BaseEvent): Partial<Sight> {
    if (event.name !== "qcr.output") return {};
    const { toolCallId, delta } = event.value as { toolCallId: string; delta: string };
    const { outputs } = this.#sight;
    const tail = ((outputs[toolCallId] ?? "") + delta).slice(-MAX_OUTPUT_CHARS);
    return { outputs: { ...outputs, [toolCallId]: tail } };
  }

  #show(change: Partial<Sight>): void {
    this.#sight = { ...this.#sight, ...change };
    this.#listeners.forEach((listener) => listener());
  }
}
