"""A production WSGI server that listens on loopback only."""

from __future__ import annotations

import errno
import logging
import os
import socket
import threading

from flask import Flask
from waitress import create_server, wasyncore

from forecog.errors import InputError
from forecog.web.limits import MAX_UPLOAD_BYTES

_LOOPBACK = "127.0.0.1"
_THREADS = 6
_NEVER = 2**62


class Server:
    """Takes its port at once, so that a clash is found before any model is loaded. Port 0 is any free one."""

    def __init__(self, port: int) -> None:
        if not 0 <= port <= 65535:
            raise InputError(f"There is no port {port}. Give --port a number from 1024 to 65535, or 0 for any.")
        try:
            self._socket = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            taken = error.errno == errno.EADDRINUSE
            problem = (
                "is in use, perhaps by another forecog" if taken else f"is closed: {os.strerror(error.errno or 0)}"
            )
            raise InputError(f"Port {port} {problem}. Choose another with --port, or --port 0 for any.") from None
        self.url = f"http://{_LOOPBACK}:{self._socket.getsockname()[1]}/"
        self._channels: dict = {}
        self._running = threading.Event()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *error: object) -> None:
        self._socket.close()

    def run(self, app: Flask) -> None:
        """Answer requests until Ctrl-C or `stop`."""
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._waitress = create_server(
            app,
            map=self._channels,
            sockets=[self._socket],
            threads=_THREADS,
            ident="forecog",
            max_request_body_size=MAX_UPLOAD_BYTES,
            recv_bytes=2**18,
            log_socket_errors=False,
            # Past these sizes, waitress would put a request or an answer in a file.
            inbuf_overflow=_NEVER,
            outbuf_overflow=_NEVER,
        )
        self._running.set()
        self._waitress.run()

    def stop(self) -> None:
        """From another thread."""
        self._running.wait()
        self._waitress.task_dispatcher.shutdown()
        self._waitress.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
