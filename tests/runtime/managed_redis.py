"""A real Redis behind a proxy that adds a managed service's rules, which no package here provides."""

import socket
import socketserver
import threading

import hiredis


class ManagedRedis(socketserver.ThreadingTCPServer):
    """`rule` takes a command's words, and returns an error's text to refuse it."""

    daemon_threads = True

    def __init__(self, redis, rule):
        super().__init__(("127.0.0.1", 0), _Session)
        self.redis_port = redis.port
        self.rule = rule
        self.url = f"redis://127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Session(socketserver.BaseRequestHandler):
    def handle(self):
        commands, replies = hiredis.Reader(), hiredis.Reader()
        with socket.create_connection(("127.0.0.1", self.server.redis_port)) as redis:
            while data := self.request.recv(1 << 20):
                commands.feed(data)
                while (words := commands.gets()) is not False:
                    if refusal := self.server.rule(words):
                        self.request.sendall(f"-{refusal}\r\n".encode())
                        continue
                    redis.sendall(hiredis.pack_command(tuple(words)))
                    while replies.gets() is False:
                        replies.feed(reply := redis.recv(1 << 20))
                        self.request.sendall(reply)
