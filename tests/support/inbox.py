"""A loopback server that takes Apprise's json:// messages."""

from bot.sandbox.http import Operation, Response


class Inbox:
    name = "inbox"

    def __init__(self):
        self.received = []

    def describe(self, request):
        return Operation(request.method, True)

    def handle(self, request):
        if "refuse" in request.path:
            return Response(403, request.path.encode())
        self.received.append(request.json())
        return Response.json({})

    def error(self, request, status):
        return Response(status)
