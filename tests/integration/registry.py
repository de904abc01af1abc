"""An image registry on 127.0.0.1 that serves one busybox image under any name."""

import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from engines import busybox_layer, docker_archive
from harness import Json

MEDIA = "application/vnd.oci.image."


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def describe(content: bytes, kind: str) -> Json:
    return {"mediaType": MEDIA + kind, "digest": digest_of(content), "size": len(content)}


class Registry(ThreadingHTTPServer):
    """Sends half of the layer, sets `halfway`, and sends the rest once `go_on` is set."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.halfway, self.go_on = threading.Event(), threading.Event()
        # The padding changes the digest, so a daemon that has the busybox layer still pulls it.
        self.layer = busybox_layer() + bytes(512)
        with tarfile.open(fileobj=io.BytesIO(docker_archive([self.layer]))) as archive:
            (config,) = (file.read() for name in archive.getnames()
                         if name.endswith(".json") and name != "manifest.json"
                         and (file := archive.extractfile(name)))
        self.blobs = {digest_of(blob): blob for blob in (config, self.layer)}
        self.manifest = json.dumps({
            "schemaVersion": 2, "config": describe(config, "config.v1+json"),
            "layers": [describe(self.layer, "layer.v1.tar")]}).encode()
        self.image = f"127.0.0.1:{self.server_port}/busybox"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.go_on.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: Registry

    def answer(self) -> bytes:
        content = self.server.blobs.get(self.path.rpartition("/")[2], self.server.manifest)
        self.send_response(200)
        self.send_header("Content-Type", MEDIA + "manifest.v1+json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Docker-Content-Digest", digest_of(content))
        self.end_headers()
        return content

    def do_HEAD(self) -> None:
        self.answer()

    def do_GET(self) -> None:
        content = self.answer()
        self.wfile.write(content[:len(content) // 2])
        if content is self.server.layer:
            self.server.halfway.set()
            self.server.go_on.wait()
        self.wfile.write(content[len(content) // 2:])
