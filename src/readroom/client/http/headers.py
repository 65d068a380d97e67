"""The HTTP headers that repeat parts of a message, so that a gateway need not parse it."""

from mcp.shared import inbound

from readroom.core.json import Json, as_object
from readroom.wire.revisions import META_VERSION


class RoutingHeaders:
    def __init__(self) -> None:
        self._agreed_version: str | None = None
        self._mirrored: dict[str, dict[tuple[str, ...], str]] = {}  # Arguments, by tool.

    def learn(self, method: str | None, result: Json) -> None:
        """Record the protocol version, or the tool arguments sent as headers, from a result."""
        if method == "initialize" and isinstance(result.get("protocolVersion"), str):
            self._agreed_version = inbound.encode_header_value(result["protocolVersion"])
        elif method == "tools/list" and isinstance(result.get("tools"), list):
            for tool in map(as_object, result["tools"]):
                name, schema = str(tool.get("name")), tool.get("inputSchema")
                invalid = inbound.find_invalid_x_mcp_header(schema)
                self._mirrored[name] = {} if invalid else inbound.x_mcp_header_map(schema)

    def headers(self, message: Json) -> dict[str, str]:
        method, params = message.get("method", ""), as_object(message.get("params"))
        version = as_object(params.get("_meta")).get(META_VERSION)
        if not isinstance(version, str):
            agreed = self._agreed_version if method != "initialize" else None
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: agreed} if agreed else {}
        headers = {
            inbound.MCP_PROTOCOL_VERSION_HEADER: inbound.encode_header_value(version),
            inbound.MCP_METHOD_HEADER: inbound.encode_header_value(method),
        }
        key = inbound.NAME_BEARING_METHODS.get(method)
        if key and isinstance(name := params.get(key), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == "tools/call":
                arguments = as_object(params.get("arguments"))
                headers |= inbound.mcp_param_headers(self._mirrored.get(name, {}), arguments)
        return headers
