"""For a Receiver that stands in front of the real registry."""

import requests

from harness.receiver import Answer, Call


def forward(call: Call, url: str) -> Answer:
    headers = {"Content-Type": call.headers["Content-Type"]}
    reply = requests.request(call.method, url + call.path, data=call.body, headers=headers, timeout=60)
    return reply.status_code, {"Content-Type": "application/json"}, reply.content
