"""An MCP server on standard input and output, with as many echoing tools as its argument says."""

import json
import sys

from wire import Json


def answer(method: str, params: Json) -> Json:
    if method == "initialize":
        about = {"name": "many", "version": "1"}
        version = params["protocolVersion"]
        result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
        return {"result": result}
    if method == "tools/list":
        text = {"type": "string", "description": "What to say. " * 10}
        tool = {"description": "Works a widget. " * 20}
        schema = {"inputSchema": {"type": "object", "properties": {"text": text}}}
        tools = [{"name": f"widget{n}"} | tool | schema for n in range(int(sys.argv[1]))]
        return {"result": {"tools": tools}}
    if method == "tools/call":
        return {"result": {"content": [{"type": "text", "text": params["arguments"]["text"]}]}}
    return {"error": {"code": -32601, "message": "no such method"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            body = answer(request["method"], request.get("params", {}))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | body), flush=True)
