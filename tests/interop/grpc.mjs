// Drives qcrd with @grpc/grpc-js: a turn with an approved call, then one that it cancels.
// Usage: node grpc.mjs NODE_MODULES PROTO_DIRECTORY SOCKET. It prints what it saw, a line each.
import { createRequire } from "node:module";
import process from "node:process";
import { promisify } from "node:util";

const [modules, protos, socket] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const definition = loader.loadSync("qcr/v1/session.proto", {
  includeDirs: [protos],
  enums: String,
  oneofs: true,
});
const { SessionService } = grpc.loadPackageDefinition(definition).qcr.v1;
const sessions = new SessionService(`unix:${socket}`, grpc.credentials.createInsecure(), {
  "grpc.max_receive_message_length": 64 << 20,
});
const call = (method, request) => promisify(sessions[method]).call(sessions, request);
const say = (text) => process.stdout.write(`${text}\n`);

const { session } = await call("createSession", {
  directory: process.cwd(),
  environment: { variables: { ...process.env } },
});
const sessionId = session.id;

async function turn(text, onDelta) {
  const { after } = await call("prompt", { sessionId, text });
  const stream = sessions.follow({ sessionId, after, deltas: true });
  // Cancelling the stream, as below, ends it with an error.
  stream.on("error", (error) => {
    if (error.code !== grpc.status.CANCELLED) throw error;
  });
  const updates = stream.iterator({ destroyOnReturn: false });
  for await (const { events = [], deltas = [] } of updates) {
    for (const event of events) {
      if (event.kind === "asked") {
        say(`asked ${event.asked.approval.call.name}`);
        await call("answer", { sessionId, questionId: event.asked.id, decision: "DECISION_ALLOW" });
      } else if (event.kind === "callFinished") {
        say(event.callFinished.status);
      } else if (event.kind === "turnEnded") {
        stream.cancel();
        return say(event.turnEnded.outcome);
      }
    }
    for (const delta of deltas) await onDelta?.(delta);
  }
}

await turn("write the file");
await turn("talk on", (delta) => {
  say(`delta ${delta.text}`);
  return call("cancel", { sessionId });
});
sessions.close();
