"""Connects the official Python client to a URL. Prints the address to consent at, then what two apps answer."""

import asyncio
import json
import sys

from mcp import Client
from mcp.client.oauth import BrowserAuth


async def show(url):
    print(json.dumps({"open": url}), flush=True)


async def main(url, mode):
    async with Client(url, mode=mode, auth=BrowserAuth("Python client", open_url=show)) as client:
        await client.list_tools()
        query = {"sql": "SELECT app FROM t WHERE n = 1"}
        results = [await client.call_tool(f"{app}__run-query", query) for app in ("sales", "stock")]
        rows = [result.structured_content["rows"] for result in results]
        print(json.dumps({"revision": client.protocol_version, "rows": rows}), flush=True)


asyncio.run(main(*sys.argv[1:]))
