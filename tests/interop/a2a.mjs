// Takes a served project through an approved call and a cancel, with @a2a-js/sdk.
//
//   node a2a.mjs 1.0|0.3 URL     with the token in QCR_TOKEN, in the project's directory
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout } from "node:timers/promises";

const [version, url] = process.argv.slice(2);
const require = createRequire(`${process.env.QCR_TEST_MODULES}/`);

// What differs between the two releases of the SDK.
const dialects = {
  "1.0": () => {
    const { Role, TaskState } = require("@a2a-js/sdk");
    return {
      sdk: require("@a2a-js/sdk/client"),
      message: (text) => ({ role: Role.ROLE_USER, parts: [{ content: { $case: "text", value: text } }] }),
      unwrap: (event) => event.payload.value,
      content: (part) => part.content.value,
      state: ({ status }) => TaskState[status.state].slice("TASK_STATE_".length).toLowerCase().replace("_", "-"),
    };
  },
  0.3: () => ({
    sdk: require("a2a-0.3/client"),
    message: (text) => ({ kind: "message", role: "user", parts: [{ kind: "text", text }] }),
    unwrap: (event) => event,
    content: (part) => part.text ?? part.data,
    state: ({ status }) => status.state,
  }),
};
const { sdk, message, unwrap, content, state } = dialects[version]();

const fetchImpl = (target, init) => {
  const headers = new Headers(init?.headers);
  headers.set("authorization", `Bearer ${process.env.QCR_TOKEN}`);
  return fetch(target, { ...init, headers });
};
const factory = new sdk.ClientFactory({ transports: [new sdk.JsonRpcTransportFactory({ fetchImpl })] });
const client = await factory.createFromUrl(url);
const say = (text, ids) => ({ message: { ...message(text), messageId: randomUUID(), ...ids } });
const approve = (task, taskId) => say(`approve ${content(task.status.message.parts[1]).questionId}`, { taskId });
const all = (events) => Array.fromAsync(events, unwrap);

const asked = await all(client.sendMessageStream(say("make the file")));
const [{ id, contextId }] = asked;
assert.equal(state(asked.at(-1)), "input-required");
assert.ok(!existsSync("made"));
const done = await client.sendMessage(approve(asked.at(-1), id));
assert.equal(state(done), "completed");
assert.equal(content(done.artifacts[0].parts[0]), "It is made.");

const second = await client.sendMessage(say("wait for ever", { contextId }));
assert.equal(state(second), "input-required");
const watched = client.resubscribeTask({ id: second.id });
assert.equal(unwrap((await watched.next()).value).id, second.id);
const streams = [watched, client.sendMessageStream(approve(second, second.id))].map(all);
while (!statSync("pid", { throwIfNoEntry: false })?.size) await setTimeout(10);
assert.equal(state(await client.cancelTask({ id: second.id })), "canceled");
for (const events of await Promise.all(streams)) assert.equal(state(events.at(-1)), "canceled");
assert.equal(state(await client.getTask({ id: second.id })), "canceled");
await assert.rejects(client.getTask({ id: "none" }), /no task|not found/i);
if (version === "1.0") {
  const { tasks } = await client.listTasks({ contextId, status: 0 });
  assert.deepEqual(tasks.map(state), ["canceled", "completed"]);
}
