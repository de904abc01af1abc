"""A gRPC proxy in front of a real containerd, which a test uses to give it another's faults."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc

from engines import Containerd, decode, encode

Message = dict[int, list[Any]]
Forward = Callable[[Message], Message]


class Refusal(Exception):
    """The call fails with this text."""


class Proxy(grpc.GenericRpcHandler):  # type: ignore[misc]
    """Passes every call on. A method such as `Tasks_Resume(request, forward)` takes one over."""

    def __init__(self, daemon: Containerd, socket: Path) -> None:
        self.daemon = daemon
        self.socket = socket
        self.channel = grpc.insecure_channel(f"unix://{daemon.socket}",
                                             [("grpc.default_authority", "localhost")])
        self.server = grpc.server(ThreadPoolExecutor(16), [self])
        self.server.add_insecure_port(f"unix://{socket}")

    def __enter__(self) -> Any:
        self.server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.server.stop(0).wait()
        self.channel.close()

    def service(self, details: Any) -> Any:
        own = getattr(self, details.method.rpartition(".")[2].replace("/", "_"), None)
        metadata = [item for item in details.invocation_metadata
                    if item.key.startswith("containerd")]

        def forward(request: Message) -> Message:
            return decode(self.channel.unary_unary(details.method)(encode(request),
                                                                   metadata=metadata))

        def answer(requests: Iterator[bytes], context: Any) -> Iterator[bytes]:
            try:
                if own:
                    yield encode(own(decode(next(requests)), forward))
                else:
                    yield from self.channel.stream_stream(details.method)(requests,
                                                                          metadata=metadata)
            except Refusal as refusal:
                context.abort(grpc.StatusCode.UNKNOWN, str(refusal))
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.stream_stream_rpc_method_handler(answer)


def field(message: Message, *path: int) -> Any:
    """The first value at that path of field numbers, or b""."""
    for number in path[:-1]:
        message = decode(message.get(number, [b""])[0])
    return message.get(path[-1], [b""])[0]


def replace(message: Message, path: list[int], *values: Any) -> Message:
    """A copy of the message with those values at the path."""
    if len(path) == 1:
        return message | {path[0]: list(values)}
    return message | {path[0]: [replace(decode(field(message, path[0])), path[1:], *values)]}


def pairs(message: Message, number: int) -> dict[str, str]:
    """The map in that field."""
    entries = map(decode, message.get(number, []))
    return {field(entry, 1).decode(): field(entry, 2).decode() for entry in entries}
