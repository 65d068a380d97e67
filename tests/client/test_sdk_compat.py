"""The private SDK name that the HTTP client depends on."""

from mcp.client import sse, streamable_http

from readroom.client.http.httpx_client import RequestFailed


def test_both_sdk_transports_catch_our_error_as_the_failure_of_one_request():
    assert issubclass(RequestFailed, streamable_http.PerRequestError)
    assert issubclass(RequestFailed, sse.PerRequestError)
