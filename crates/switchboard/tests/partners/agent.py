"""The official Python A2A SDK. `serve VERSION` is an agent; `call VERSION URL TOKEN` calls one and prints what it saw."""

import asyncio
import json
import socket
import sys

import httpx
import uvicorn
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import get_artifact_text, new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette


class Shouter(AgentExecutor):
    async def execute(self, context, event_queue):
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work(updater.new_agent_message([new_text_part("Clearing my throat")]))
        await asyncio.sleep(0.2)
        await updater.add_artifact([new_text_part(context.get_user_input().upper())])
        await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def serve(version):
    listener = socket.create_server(("127.0.0.1", 0))
    base = f"http://127.0.0.1:{listener.getsockname()[1]}"
    interface = types.AgentInterface(url=f"{base}/rpc", protocol_binding="JSONRPC", protocol_version=version)
    capabilities = types.AgentCapabilities(streaming=True)
    card = types.AgentCard(name="Shouter", description="Shouts", capabilities=capabilities, supported_interfaces=[interface])
    handler = DefaultRequestHandler(Shouter(), InMemoryTaskStore(), card)
    routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=version == "0.3")
    print(f"listening on {base}", flush=True)
    await uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_level="warning")).serve([listener])


async def call(version, url, token):
    versions = set()

    async def note(request):
        if request.method == "POST":
            versions.add("0.3" if "/" in json.loads(request.content)["method"] else "1.0")

    http = httpx.AsyncClient(headers={"authorization": f"Bearer {token}"}, event_hooks={"request": [note]}, timeout=30)
    card = await A2ACardResolver(http, url).get_agent_card()
    if version == "0.3":
        del card.supported_interfaces[0]

    async def send(text, **config):
        client = await create_client(card, ClientConfig(httpx_client=http, **config))
        request = types.SendMessageRequest(message=new_text_message(text, role=types.Role.ROLE_USER))
        return client, [event async for event in client.send_message(request)]

    _, [sent] = await send("hello", streaming=False)
    client, events = await send("hello", streaming=True)
    streamed = "".join(get_artifact_text(event.artifact_update.artifact) for event in events)
    _, [waiting] = await send("wait", streaming=False, polling=True)
    states = []
    async for event in client.subscribe(types.SubscribeToTaskRequest(id=waiting.task.id)):
        states.append(types.TaskState.Name((event.task if event.HasField("task") else event.status_update).status.state))
        if event.HasField("task"):
            await client.cancel_task(types.CancelTaskRequest(id=waiting.task.id))
    answer = get_artifact_text((await client.get_task(types.GetTaskRequest(id=sent.task.id))).artifacts[0])
    listed = version == "0.3" or len((await client.list_tasks(types.ListTasksRequest())).tasks) > 2
    print(json.dumps({"answer": answer, "streamed": streamed, "states": states, "listed": listed, "versions": list(versions)}))


asyncio.run({"serve": serve, "call": call}[sys.argv[1]](*sys.argv[2:]))
