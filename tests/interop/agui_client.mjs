// Drives /ag-ui/run with the protocol's own client, and prints what that client ends up with.
import { createRequire } from "node:module";

const require = createRequire(new URL("../../target/interop/npm/", import.meta.url));
const { HttpAgent } = require("@ag-ui/client");

const [url, token] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${token}` };
const agent = new HttpAgent({ url: `${url}/ag-ui/run`, headers });
const outcomes = [];

async function run(parameters, subscriber = {}) {
  const onRunFinishedEvent = ({ event }) => void outcomes.push(event.outcome.type);
  await agent.runAgent(parameters, { ...subscriber, onRunFinishedEvent });
}

agent.addMessage({ id: "first", role: "user", content: "run it" });
await run({});
const [{ id }] = agent.pendingInterrupts;
await run({ resume: [{ interruptId: id, status: "resolved", payload: { approved: true } }] });

agent.addMessage({ id: "second", role: "user", content: "talk" });
const cancel = `${url}/ag-ui/threads/${agent.threadId}/cancel`;
await run({}, { onTextMessageStartEvent: () => void fetch(cancel, { method: "POST", headers }) });

const late = new HttpAgent({ url: agent.url, headers, threadId: agent.threadId });
await late.runAgent();
const lines = ({ messages }) =>
  messages.map(({ role, content, toolCalls }) => {
    const text = toolCalls?.[0].function.name ?? content.text ?? content;
    return `${role}: ${text.trim()}`;
  });
console.log(JSON.stringify({ outcomes, live: lines(agent), late: lines(late) }));
