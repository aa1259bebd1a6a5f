"""Makes the calls on stdin with the official MCP client, and prints what came back.

The arguments are the protocol mode, then either the address of /mcp or the command of a stdio server.
"""

import asyncio
import json
import os
import sys

import httpx2
import jsonschema
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def main(mode, target, *arguments):
    server = StdioServerParameters(command=target, args=list(arguments), env=dict(os.environ))
    if target.startswith("http://"):
        headers = {"Authorization": f"Bearer {os.environ['SIGTAG_TOKEN']}"}
        http = httpx2.AsyncClient(headers=headers, timeout=90, trust_env=False)
        server = streamable_http_client(target, http_client=http)
    async with Client(server, mode=mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        for tool in tools.values():
            jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        replies = {}
        for label, (name, given) in json.load(sys.stdin).items():
            result = await client.call_tool(name, given)
            if not result.is_error:
                jsonschema.validate(given, tools[name].input_schema)
            replies[label] = {"error": result.is_error, "text": result.content[0].text, "data": result.structured_content}
        resources = {}
        for resource in (await client.list_resources()).resources:
            resources[resource.name] = (await client.read_resource(resource.uri)).contents[0].text
        read_only = [name for name, tool in tools.items() if tool.annotations.read_only_hint]
        print(json.dumps({"tools": read_only, "replies": replies, "resources": resources}))


asyncio.run(main(*sys.argv[1:]))
