"""The clients' side of HTTP, spamd, the milter protocol and Stalwart's hook."""

import re
import socket
import struct

from spamfilter.protocols.milter import packet

POSTFIX_OFFER = packet(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF))


def connect(address):
    """To a loopback port, or to a Unix socket's path."""
    if isinstance(address, int):
        return socket.create_connection(("127.0.0.1", address), timeout=30)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(30)
    connection.connect(str(address))
    return connection


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def exchange(address, data):
    with connect(address) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return read_all(connection)


def http_request(body, path="/v1/score"):
    return f"POST {path} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def spamd_request(verb, raw, version="1.5", headers=""):
    return f"{verb} SPAMC/{version}\r\n{headers}Content-length: {len(raw)}\r\n\r\n".encode() + raw


def spamd_points(reply):
    return float(re.search(rb"\r\nSpam: (?:True|False) ; (-?\d+\.\d) / 5\.0\r\n", reply)[1])


def split(raw):
    """The header fields and the body, as a mail server sees them."""
    head, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    fields = [field.partition(b":") for field in re.split(rb"\n(?![ \t])", head)]
    return [(name, value.removeprefix(b" ")) for name, _, value in fields], body.replace(b"\n", b"\r\n")


def milter_message(raw):
    fields, body = split(raw)
    headers = [packet(b"L", b"%b\0%b\0" % field) for field in fields]
    pieces = [packet(b"B", body[start : start + 65535]) for start in range(0, len(body), 65535)]
    return b"".join((*headers, *pieces, packet(b"E")))


def packets(data):
    """Each packet's command letter and data."""
    found = []
    while data:
        end = 4 + int.from_bytes(data[:4])
        found.append((data[4:5], data[5:end]))
        data = data[end:]
    return found


def inserted_headers(data):
    return dict(content[4:].decode().split("\0")[:2] for command, content in packets(data) if command == b"i")


def ask_milter(address, raw):
    return exchange(address, POSTFIX_OFFER + milter_message(raw) + packet(b"Q"))


def stalwart_hook(raw):
    fields, body = split(raw)
    headers = [[name.decode(), f" {value.decode()}\r\n"] for name, value in fields]
    context = {"stage": "data", "queue": {"id": "1f2e"}}
    return {"context": context, "message": {"headers": headers, "contents": body.decode(), "size": len(raw)}}
