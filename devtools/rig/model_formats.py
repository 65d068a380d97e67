"""Four model APIs. Each writer gives one reply, or a list of events if a stream was asked for."""

import json
from typing import NamedTuple

_USAGE = {"input_tokens": 10, "output_tokens": 5}


class ToolCall(NamedTuple):
    name: str
    arguments: dict | str


def offered_tools(request: dict) -> dict[str, dict]:
    """Each tool's declaration by name, wherever the format puts it."""
    found = {}

    def add(tools, prefix=""):
        for tool in tools or []:
            if tool.get("type") == "namespace":
                add(tool["tools"], f"{tool['name']}::")
            elif "functionDeclarations" in tool:
                add(tool["functionDeclarations"])
            else:
                declared = tool.get("function") or tool.get("custom") or tool
                found[prefix + (declared.get("name") or declared.get("type", ""))] = declared

    for holder in [request, *(request.get("input") or [])]:
        if isinstance(holder, dict):
            add(holder.get("tools"))
    return found


def _anthropic(call, call_id, request):
    if call:
        block = {"type": "tool_use", "id": call_id, "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        whole = block | {"input": call.arguments}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
        whole = block | {"text": "done"}
    stop = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "content": []}
    message |= {"model": request.get("model"), "usage": _USAGE}
    if not request.get("stream"):
        return message | stop | {"content": [whole]}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": _USAGE},
        {"type": "message_stop"},
    ]


def _openai_chat(call, call_id, request):
    message = {"role": "assistant", "content": None if call else "done"}
    if call:
        asked = {"name": call.name, "arguments": json.dumps(call.arguments)}
        message["tool_calls"] = [{"index": 0, "id": call_id, "type": "function", "function": asked}]
    base = {"id": f"c{call_id}", "created": 1, "model": request.get("model")}
    end = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    if not request.get("stream"):
        choices = [end | {"message": message}]
        return base | {"object": "chat.completion", "choices": choices, "usage": usage}
    base["object"] = "chat.completion.chunk"
    return [
        base | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        base | {"choices": [end | {"delta": {}}], "usage": usage},
        "[DONE]",
    ]


def _responses_item(call, call_id):
    if not call:
        text = {"type": "output_text", "text": "done", "annotations": []}
        return {"type": "message", "role": "assistant", "content": [text]}
    namespace, _, name = call.name.rpartition("::")
    if name == "tool_search":
        search = {"type": "tool_search_call", "execution": "client", "arguments": call.arguments}
        return search | {"call_id": call_id}
    item = {"call_id": call_id, "name": name} | ({"namespace": namespace} if namespace else {})
    if isinstance(call.arguments, str):
        return item | {"type": "custom_tool_call", "input": call.arguments}
    return item | {"type": "function_call", "arguments": json.dumps(call.arguments)}


def _openai_responses(call, call_id, request):
    item = _responses_item(call, call_id) | {"id": f"it_{call_id}", "status": "completed"}
    response = {"id": f"resp_{call_id}", "object": "response", "created_at": 1, "output": [item]}
    response |= {"model": request.get("model"), "status": "completed"}
    response |= {"usage": _USAGE | {"total_tokens": 15}}
    if not request.get("stream"):
        return response
    text = {"item_id": item["id"], "output_index": 0, "content_index": 0, "delta": "done"}
    begun = response | {"status": "in_progress", "output": []}
    return [
        {"type": "response.created", "response": begun},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        *([] if call else [{"type": "response.output_text.delta", **text}]),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response},
    ]


def _gemini(call, call_id, request):
    part = {"text": "done"}
    if call:
        part = {"functionCall": {"id": call_id, "name": call.name, "args": call.arguments}}
    content = {"role": "model", "parts": [part]}
    return {
        "candidates": [{"content": content, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    }


_BY_ENDING = {
    "/messages": _anthropic,
    "/completions": _openai_chat,
    "/responses": _openai_responses,
    "generatecontent": _gemini,
}


def for_path(path: str):
    return next((write for end, write in _BY_ENDING.items() if path.lower().endswith(end)), None)
