"""A listener on loopback that stands for everything a sealed process must not reach."""

import socket


class Decoy:
    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    def __exit__(self, *exception):
        self._listener.close()

    def was_reached(self):
        try:
            self._listener.accept()[0].close()
        except BlockingIOError:
            return False
        return True
