"""A TCP relay on loopback that can be cut, or act as a hospital's web proxy."""

import socket
import threading
from contextlib import suppress


class Relay:
    """Whatever it is asked for, it connects to `target` on loopback."""

    def __init__(self, port, target, proxy=False, cut_every=None):
        self.requests, self.cuts = [], 0
        self._target, self._proxy, self._cut_every = target, proxy, cut_every
        self._server = socket.create_server(("127.0.0.1", port))
        self._open = [self._server]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cut(*self._open)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._server.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._target)) as hub:
            self._open += [client, hub]
            if self._proxy:
                self.requests.append(client.recv(4096).decode())
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            threading.Thread(target=self._pass_on, args=[hub, client], daemon=True).start()
            self._pass_on(client, hub)

    def _pass_on(self, source, sink):
        passed = 0
        with suppress(OSError):
            while data := source.recv(4096):
                passed += len(data)
                if self._cut_every and passed > self._cut_every:  # and these bytes are lost
                    self.cuts += 1
                    break
                sink.sendall(data)
        self._cut(source, sink)

    @staticmethod
    def _cut(*sockets):
        for one in sockets:
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()
