"""A forwarding protocol that notices altered packets.

The trailer has two tags. The source makes the first for the destination, and every node makes the
second for the next hop, so a damaged packet goes no further than one hop.
"""

import hmac
import json
import os
import sys
from typing import Any

TAG = 16
ME = os.environ["HOPLAB_ROLE"]
# Every node is told the same seed. A real protocol would agree on its keys.
SECRET = os.environ["HOPLAB_SEED"].encode()


def tag(owner: str, message: bytes) -> bytes:
    key = hmac.digest(SECRET, owner.encode(), "sha256")
    return hmac.digest(key, message, "sha256")[:TAG]


def decide(question: dict[str, Any]) -> dict[str, Any]:
    packet, trailer = bytes.fromhex(question["packet"]), bytes.fromhex(question["trailer"])
    numbered = question["sequence"].to_bytes(6, "big") + packet
    ends = f"{question['source']} to {question['destination']}"

    if question["event"] == "send":
        end_to_end = tag(ends, numbered)
    else:
        end_to_end, last_hop = trailer[:TAG], trailer[TAG:]
        if not hmac.compare_digest(last_hop, tag(question["from"], numbered + end_to_end)):
            print(f"packet {question['sequence']} was altered on the way here", file=sys.stderr)
            return {"drop": True}

    if question["event"] == "receive":
        return {"drop": not hmac.compare_digest(end_to_end, tag(ends, numbered))}
    return {"trailer": (end_to_end + tag(ME, numbered + end_to_end)).hex()}


for line in sys.stdin:
    print(json.dumps(decide(json.loads(line))), flush=True)
