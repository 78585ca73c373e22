"""Answers whole dialogues, reading only the turns that no cached prefix covers."""

import asyncio
import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from cachetools import LRUCache

from dst_jax.conversation import Conversation
from dst_jax.dialogue import Dialogue, Turn
from dst_jax.errors import located
from dst_jax.serving.batcher import Batcher
from dst_jax.serving.lanes import Lane
from dst_jax.serving.messages import Answer
from dst_jax.tracker import Tracker

PREFIX_BYTES, ANSWER_BYTES = 256 * 2**20, 4 * 2**20
_MOST_PREFIXES = 2048
_FEW_TURNS = 32

_Start = Mapping[str, str | None]


class Answers:
    """It lives on one event loop, and so needs no locks."""

    def __init__(self, tracker: Tracker, prefix_bytes: int = PREFIX_BYTES) -> None:
        self._tracker, self._batcher = tracker, Batcher()
        self._prefixes: LRUCache[bytes, Conversation] = LRUCache(
            prefix_bytes, lambda conversation: max(conversation.nbytes, prefix_bytes // _MOST_PREFIXES)
        )
        # A prefix is handed on to its next turn, so a repeated request needs these to avoid starting over.
        self._answers: LRUCache[bytes, bytes] = LRUCache(ANSWER_BYTES, len)
        self._pending: dict[bytes, asyncio.Task[bytes]] = {}
        # Apart, so that long requests can neither hold up short ones nor crowd them out.
        self._next_turn = Lane("requests with one new turn", working=32, admitted=512)
        self._few_turns = Lane(f"requests with up to {_FEW_TURNS} new turns", working=8, admitted=256)
        self._many_turns = Lane(f"requests with over {_FEW_TURNS} new turns", working=1, admitted=32)

    async def answer(self, dialogue: Dialogue, start: _Start) -> bytes:
        """An `Answer` as JSON."""
        if start:
            with located("state"):
                self._tracker.start(start)
        keys = _prefix_keys(dialogue.turns, start)
        if answer := self._answers.get(keys[-1]):
            return answer
        if keys[-1] not in self._pending:
            task = self._pending[keys[-1]] = asyncio.create_task(self._work_out(dialogue, start, keys))
            task.add_done_callback(lambda _: self._pending.pop(keys[-1]))
        return await asyncio.shield(self._pending[keys[-1]])

    async def _work_out(self, dialogue: Dialogue, start: _Start, keys: Sequence[bytes]) -> bytes:
        unread = len(dialogue.turns) - self._cached_turns(keys)
        lane = self._next_turn if unread <= 1 else self._few_turns if unread <= _FEW_TURNS else self._many_turns
        if unread > 1:  # Otherwise a fault in the last turn would show only after all the others were read.
            self._tracker.check([dialogue])
        async with lane.enter():
            read = self._cached_turns(keys)  # The cache has moved on while this waited.
            conversation = self._prefixes.pop(keys[read]) if read else self._tracker.start(start)
            for number, turn in enumerate(dialogue.turns[read:], read + 1):
                with located(f"turn {number}"):
                    await self._batcher.update(conversation, turn)
        answer = Answer(state=conversation.state, confidence=conversation.confidence).model_dump_json().encode()
        with suppress(ValueError):  # Larger than the whole cache.
            self._answers[keys[-1]] = answer
            self._prefixes[keys[-1]] = conversation
        return answer

    def _cached_turns(self, keys: Sequence[bytes]) -> int:
        return next((count for count in reversed(range(len(keys))) if keys[count] in self._prefixes), 0)


def _prefix_keys(turns: Sequence[Turn], start: _Start) -> list[bytes]:
    """A key for each number of turns from 0. JSON marks where each text ends, so no two prefixes share one."""
    digest = hashlib.sha256(json.dumps(start, sort_keys=True).encode())
    keys = [digest.digest()]
    for turn in turns:
        digest.update(json.dumps([turn.system, turn.user]).encode())
        keys.append(digest.digest())
    return keys
