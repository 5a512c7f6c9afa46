"""A loopback proxy that answers some IMAP commands itself, in ways that Dovecot cannot be made to."""

import contextlib
import socket
import socketserver
import threading

HANG_UP = "BYE Going away"


@contextlib.contextmanager
def interfering(dovecot, answer):
    """Yields its port. `answer` gives a command's reply, such as "NO Never", or None to pass it on."""

    class Handler(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self):
            with socket.create_connection(("127.0.0.1", dovecot.imap)) as upstream:
                threading.Thread(target=_relay, args=(upstream, self.request), daemon=True).start()
                with contextlib.suppress(OSError):
                    self.pass_commands(upstream)
                    upstream.shutdown(socket.SHUT_RDWR)

        def pass_commands(self, upstream):
            for line in self.rfile:
                tag, _, command = line.decode().strip().partition(" ")
                if (reply := answer(command)) is None:
                    upstream.sendall(line)
                elif reply == HANG_UP:
                    self.wfile.write(f"* {reply}\r\n".encode())
                    return
                else:
                    self.wfile.write(f"{tag} {reply}\r\n".encode())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def _relay(source, destination):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            destination.sendall(data)
        destination.shutdown(socket.SHUT_RDWR)
