"""A client that sends single protocol messages, to stop where no driver would."""

import socket
import struct

_PROTOCOL_3_0 = 3 << 16


def _string(text: str) -> bytes:
    return text.encode() + b"\0"


class WireError(Exception):
    """An ErrorResponse. `fields` is keyed by the protocol's one-letter codes."""

    def __init__(self, body: bytes) -> None:
        self.fields = {chr(field[0]): field[1:].decode() for field in body.split(b"\0") if field}
        self.severity = self.fields["S"]
        self.sqlstate = self.fields["C"]
        self.message = self.fields["M"]
        self.detail = self.fields.get("D", "")
        self.hint = self.fields.get("H", "")
        super().__init__(f"{self.severity} {self.sqlstate}: {self.message}")


class WireClient:
    def __init__(self, host: str, port: int) -> None:
        self.socket = socket.create_connection((host, port), timeout=30)
        self.backend_pid = 0
        self.transaction_status = ""  # I, T or E, as of the last ReadyForQuery

    def __enter__(self) -> "WireClient":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.socket.close()

    def send(self, kind: str, body: bytes = b"") -> None:
        self.socket.sendall(kind.encode() + struct.pack("!i", len(body) + 4) + body)

    def startup(self, user: str = "postgres", dbname: str = "postgres", **parameters: str) -> int:
        """Sends the startup packet. Returns the authentication request: 0 unless it prompts."""
        pairs = {"user": user, "database": dbname, **parameters}
        body = b"".join(_string(name) + _string(value) for name, value in pairs.items())
        self.send("", struct.pack("!i", _PROTOCOL_3_0) + body + b"\0")
        return int.from_bytes(self.read_until("R")[-1][1][:4], "big")

    def login(self, user: str = "postgres", dbname: str = "postgres",
              **parameters: str) -> "WireClient":
        """Logs in where no password is asked for."""
        assert self.startup(user, dbname, **parameters) == 0, "the server asks for a password"
        self.read_until("Z")
        return self

    def send_query(self, query: str) -> None:
        """Sends a simple query and reads nothing."""
        self.send("Q", _string(query))

    def query(self, query: str) -> None:
        self.send_query(query)
        self.read_until("Z")

    def parse(self, query: str, statement: str = "") -> None:
        self.send("P", _string(statement) + _string(query) + struct.pack("!h", 0))

    def bind(self, statement: str = "", portal: str = "") -> None:
        self.send("B", _string(portal) + _string(statement) + struct.pack("!hhh", 0, 0, 0))

    def execute(self, portal: str = "", max_rows: int = 0) -> None:
        self.send("E", _string(portal) + struct.pack("!i", max_rows))

    def flush(self) -> None:
        self.send("H")

    def sync(self) -> None:
        self.send("S")

    def execute_without_sync(self, query: str) -> None:
        """Runs a statement to its end and leaves the server waiting for the Sync."""
        self.parse(query)
        self.bind()
        self.execute()
        self.flush()
        self.read_until("C")

    def read(self) -> tuple[str, bytes]:
        """The next message. Raises EOFError once the server has hung up."""
        code, length = struct.unpack("!ci", self._receive(5))
        kind, body = code.decode(), self._receive(length - 4)
        if kind == "K":
            self.backend_pid = int.from_bytes(body[:4], "big")
        elif kind == "Z":
            self.transaction_status = body.decode()
        return kind, body

    def read_until(self, kind: str) -> list[tuple[str, bytes]]:
        """The messages up to one of this kind. An error on the way is raised as WireError."""
        messages = []
        while True:
            messages.append(self.read())
            if messages[-1][0] == "E":
                raise WireError(messages[-1][1])
            if messages[-1][0] == kind:
                return messages

    def read_error(self) -> WireError:
        """Skips to the next error."""
        while (message := self.read())[0] != "E":
            pass
        return WireError(message[1])

    def _receive(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            chunk = self.socket.recv(size - len(data))
            if not chunk:
                raise EOFError("the server closed the connection")
            data += chunk
        return bytes(data)
