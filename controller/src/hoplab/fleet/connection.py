"""One agent's connection: the handshake, then orders one way and reports the other."""

import asyncio
import logging
import secrets
import time
from typing import Protocol
from uuid import UUID

from pydantic import TypeAdapter, ValidationError

from hoplab.errors import Refusal
from hoplab.fleet.agents import Agent, Fleet
from hoplab.fleet.keys import is_signed
from hoplab.spec.base import check_name
from hoplab.store import nodes, trials
from hoplab.store.database import Database
from hoplab.wire import messages
from hoplab.wire.base import BATCH_CONTEXT, HELLO_CONTEXT, PROTOCOL, Signed, Wire
from hoplab.wire.results import Batch

_HELLO_SECONDS = 15
_LONGEST_HELLO = 64 * 1024
_FROM_AGENT: TypeAdapter[messages.FromAgent] = TypeAdapter(messages.FromAgent)

log = logging.getLogger(__name__)


class Socket(Protocol):
    async def send_text(self, data: str) -> None: ...
    async def receive_text(self) -> str: ...


class _Versioned(Wire):
    protocol: int


def _verify(public_key: bytes, signature: bytes, message: bytes) -> None:
    if not is_signed(public_key, signature, message):
        raise Refusal("its signature does not match the node's key")


def _first_mistake(error: ValidationError) -> str:
    mistake = error.errors()[0]
    return f"{'.'.join(map(str, mistake['loc']))}: {mistake['msg']}"[:300]


class Connection:
    def __init__(self, socket: Socket, fleet: Fleet, database: Database, authority: bytes) -> None:
        self._socket, self._fleet, self._database = socket, fleet, database
        self._authority = authority
        self._outbox: asyncio.Queue[Wire] = asyncio.Queue()

    async def serve(self) -> None:
        """Returns after a refusal. Otherwise it ends with the socket's exception."""
        try:
            async with asyncio.timeout(_HELLO_SECONDS):
                node, hello = await self._handshake()
        except Refusal as refusal:
            log.warning("refused an agent: %s", refusal)
            await self._socket.send_text(messages.Refused(reason=str(refusal)).model_dump_json())
            return
        self._outbox.put_nowait(messages.Welcome(authority=self._authority))
        agent = self._fleet.connect(node, hello, self._outbox)
        log.info("%s connected", hello.name)
        writer = asyncio.create_task(self._write())
        try:
            while True:
                text = await self._socket.receive_text()
                if agent.outbox is self._outbox:
                    await self._handle(agent, text)
        finally:
            self._fleet.disconnect(agent, self._outbox)
            writer.cancel()
            await asyncio.gather(writer, return_exceptions=True)
            log.info("%s disconnected", hello.name)
            await self._database(nodes.mark_seen, node)

    async def _handshake(self) -> tuple[UUID, messages.Hello]:
        challenge = messages.Challenge(protocols=[PROTOCOL], nonce=secrets.token_bytes(32))
        await self._socket.send_text(challenge.model_dump_json())
        text = await self._socket.receive_text()
        if len(text) > _LONGEST_HELLO:
            raise Refusal(f"its hello is longer than {_LONGEST_HELLO} characters")
        try:
            if (version := _Versioned.model_validate_json(text).protocol) != PROTOCOL:
                raise Refusal(f"it speaks protocol {version}, and this controller {PROTOCOL}")
            hello = messages.Hello.model_validate_json(text)
            check_name(hello.name)
        except ValidationError as error:
            raise Refusal(f"its hello is malformed ({_first_mistake(error)})") from None
        except ValueError as error:
            raise Refusal(str(error)) from None
        _verify(hello.public_key, hello.signature, HELLO_CONTEXT + challenge.nonce)
        return await self._database(nodes.admit, hello), hello

    async def _write(self) -> None:
        while True:
            await self._socket.send_text((await self._outbox.get()).model_dump_json())

    async def _handle(self, agent: Agent, text: str) -> None:
        agent.heard_at = time.monotonic()
        try:
            message = _FROM_AGENT.validate_json(text)
        except ValidationError as error:
            # A newer agent may know more messages.
            log.warning("ignored a message of %s: %r", agent.hello.name, _first_mistake(error))
            return
        match message:
            case messages.Live():
                agent.hear(message)
            case messages.Upload():
                await self._store(agent, message.batch)
            case messages.Hello():
                pass
            case _:
                agent.report(message)

    async def _store(self, agent: Agent, signed: Signed) -> None:
        """Acknowledges only what is committed. If the database is down, the agent redials."""
        refusal = None
        try:
            message = BATCH_CONTEXT + signed.payload.encode()
            _verify(agent.hello.public_key, signed.signature, message)
            batch = Batch.model_validate_json(signed.payload)
            await self._database(trials.add_batch, agent.node, signed, batch)
            agent.report(batch)
        except ValidationError as error:
            refusal = f"it is malformed ({_first_mistake(error)})"
        except Refusal as error:
            refusal = str(error)
        if refusal:
            log.warning("refused a batch of %s: %r", agent.hello.name, refusal)
        self._outbox.put_nowait(messages.Stored(signature=signed.signature, refusal=refusal))
