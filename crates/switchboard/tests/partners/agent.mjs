// The official JavaScript A2A SDK. `serve VERSION` is an agent; `call VERSION URL TOKEN` calls one and prints what it saw.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import {
  AgentCard,
  ListTasksRequest,
  SendMessageRequest,
  StreamResponse,
  Task,
  TaskArtifactUpdateEvent,
  TaskStatusUpdateEvent,
} from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";

const [command, version, url, token] = process.argv.slice(2);
const legacyCompat = { enabled: version === "0.3" };

async function serve() {
  const app = express();
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  const base = `http://127.0.0.1:${server.address().port}`;
  const supportedInterfaces = [{ url: `${base}/rpc`, protocolBinding: "JSONRPC", protocolVersion: version }];
  const card = { name: "Shouter", description: "Shouts", capabilities: { streaming: true }, supportedInterfaces };
  const executor = {
    async execute({ taskId, contextId, userMessage }, bus) {
      const interim = { messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text: "Clearing my throat" }] };
      bus.publish(
        AgentEvent.task(
          Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING", message: interim } }),
        ),
      );
      await new Promise((resolve) => setTimeout(resolve, 200));
      const artifact = { artifactId: "a", parts: [{ text: userMessage.parts[0].content.value.toUpperCase() }] };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact })));
      bus.publish(
        AgentEvent.statusUpdate(
          TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: { state: "TASK_STATE_COMPLETED" } }),
        ),
      );
      bus.finished();
    },
  };
  const requestHandler = new DefaultRequestHandler(AgentCard.fromJSON(card), new InMemoryTaskStore(), executor);
  app.get("/.well-known/agent-card.json", (_, response) => response.json(card));
  app.use("/rpc", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication, legacyCompat }));
  console.log(`listening on ${base}`);
}

async function call() {
  const versions = new Set();
  const fetchImpl = (address, init) => {
    const headers = new Headers(init?.headers);
    headers.set("authorization", `Bearer ${token}`);
    versions.add(JSON.parse(init.body).method.includes("/") ? "0.3" : "1.0");
    return fetch(address, { ...init, headers });
  };
  const card = await new DefaultAgentCardResolver({ legacyCompat }).resolve(url);
  if (version === "0.3")
    card.supportedInterfaces = card.supportedInterfaces.filter((it) => it.protocolVersion.startsWith(version));
  const client = await new ClientFactory({
    transports: [new JsonRpcTransportFactory({ fetchImpl, legacyCompat })],
  }).createFromAgentCard(card);
  const request = (text, configuration) =>
    SendMessageRequest.fromJSON({
      message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }] },
      configuration,
    });
  const textOf = (artifact) => artifact?.parts.map((part) => part.text).join("") ?? "";

  const sent = await client.sendMessage(request("hello"));
  let streamed = "";
  for await (const event of client.sendMessageStream(request("hello")))
    streamed += textOf(StreamResponse.toJSON(event).artifactUpdate?.artifact);
  const { id } = await client.sendMessage(request("wait", { returnImmediately: true }));
  const states = [];
  for await (const event of client.resubscribeTask({ id })) {
    const { task, statusUpdate } = StreamResponse.toJSON(event);
    states.push((task ?? statusUpdate).status.state);
    if (task) await client.cancelTask({ id });
  }
  const answer = textOf(Task.toJSON(await client.getTask({ id: sent.id })).artifacts[0]);
  const listed = version === "1.0" ? (await client.listTasks(ListTasksRequest.fromJSON({}))).tasks.length > 2 : true;
  console.log(JSON.stringify({ answer, streamed, states, listed, versions: [...versions] }));
}

await (command === "serve" ? serve() : call());
