"""One agent's connection: the handshake, then orders one way and reports the other."""

import asyncio
import logging
import secrets
import time
from typing import Protocol
from uuid import UUID

from pydantic import TypeAdapter, ValidationError
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from hoplab.errors import Refusal
from hoplab.model.section import check_name
from hoplab.model.wire import messages
from hoplab.model.wire.base import BATCH_CONTEXT, HELLO_CONTEXT, PROTOCOL, Signed, Wire
from hoplab.model.wire.payloads import batch_in
from hoplab.model.wire.results import Batch
from hoplab.server.agents.fleet import LONGEST_PROBLEM, Agent, Fleet
from hoplab.server.store import batches, nodes
from hoplab.server.store.database import OUTAGE, Database
from hoplab.util.signatures import is_signed
from hoplab.util.throttle import Bucket

_HELLO_SECONDS = 15
_LONGEST_HELLO = 64 * 1024
_LONGEST_LIVE = 8 * 1024
_MESSAGES_PER_SECOND = 1000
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


def _take_in(session: Session, agent: Agent, signed: Signed) -> Batch:
    _verify(agent.hello.public_key, signed.signature, BATCH_CONTEXT + signed.payload.encode())
    try:
        batch = batch_in(signed.payload)
    except ValidationError as error:
        raise Refusal(f"it is malformed ({_first_mistake(error)})") from None
    batches.add(session, agent.node, signed, batch)
    return batch


class Connection:
    def __init__(self, socket: Socket, fleet: Fleet, database: Database, authority: bytes) -> None:
        self._socket, self._fleet, self._database = socket, fleet, database
        self._authority = authority
        self._outbox: asyncio.Queue[Wire] = asyncio.Queue()
        self._uploads: asyncio.Queue[Signed] = asyncio.Queue(1)
        self._pace = Bucket(_MESSAGES_PER_SECOND, 2 * _MESSAGES_PER_SECOND)

    async def serve(self) -> None:
        """Returns after a refusal. Otherwise it ends with the socket's exception."""
        try:
            node, hello = await self._handshake()
            self._outbox.put_nowait(messages.Welcome(authority=self._authority))
            agent = self._fleet.connect(node, hello, self._outbox)
        except Refusal as refusal:
            log.warning("refused an agent: %s", refusal)
            await self._socket.send_text(messages.Refused(reason=str(refusal)).model_dump_json())
            return
        log.info("%s connected", hello.name)
        parts = (self._read(agent), self._write(), self._store(agent))
        tasks = [asyncio.create_task(part) for part in parts]
        try:
            [first, *_], _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            first.result()
        finally:
            self._fleet.disconnect(agent, self._outbox)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            log.info("%s disconnected", hello.name)

    async def _handshake(self) -> tuple[UUID, messages.Hello]:
        challenge = messages.Challenge(protocols=[PROTOCOL], nonce=secrets.token_bytes(32))
        async with asyncio.timeout(_HELLO_SECONDS):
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
        async with self._fleet.admitting:
            try:
                return await self._database(nodes.admit, hello), hello
            except IntegrityError:
                # Another took the name or key in the same moment. The second look says which.
                return await self._database(nodes.admit, hello), hello

    async def _write(self) -> None:
        while True:
            message = await self._outbox.get()
            await self._socket.send_text(message.model_dump_json())
            if isinstance(message, messages.Refused):
                return

    async def _read(self, agent: Agent) -> None:
        while True:
            text = await self._socket.receive_text()
            if wait := self._pace.take():
                await asyncio.sleep(wait)
            if agent.outbox is self._outbox:
                await self._handle(agent, text)

    async def _handle(self, agent: Agent, text: str) -> None:
        agent.heard_at = time.monotonic()
        try:
            message = _FROM_AGENT.validate_json(text)
        except ValidationError as error:
            # A newer agent may know more messages.
            log.warning("ignored a message of %s: %r", agent.hello.name, _first_mistake(error))
            return
        match message:
            case messages.Live() if len(text) <= _LONGEST_LIVE:
                agent.hear(message)
            case messages.Upload():
                await self._uploads.put(message.batch)
            case messages.Inspection():
                agent.take_inspection(message)
            case messages.Unrestored():
                agent.unrestored = message.problem and message.problem[:LONGEST_PROBLEM]
                if agent.unrestored:
                    log.error("%s is not restored: %r", agent.hello.name, agent.unrestored)
            case messages.Unfit():
                self._fleet.set_unfit(agent, message.problem)
            case messages.Hello() | messages.Live():
                pass
            case _:
                agent.report(message)

    async def _store(self, agent: Agent) -> None:
        """Acknowledges only what is committed. While the database is down, the lease goes on."""
        while True:
            signed, refusal = await self._uploads.get(), None
            try:
                while not await self._commit(agent, signed):
                    await asyncio.sleep(0.5)
            except Refusal as error:
                log.warning("refused a batch of %s: %r", agent.hello.name, refusal := str(error))
            self._outbox.put_nowait(messages.Stored(signature=signed.signature, refusal=refusal))

    async def _commit(self, agent: Agent, signed: Signed) -> bool:
        try:
            async with self._fleet.storing:
                agent.report(await self._database(_take_in, agent, signed))
        except OUTAGE:
            return False
        return True
