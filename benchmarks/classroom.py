"""Thirty Streamlit connections on loopback, each sending a new prompt every 20 s for 3 minutes."""

import asyncio
import contextlib
import html
import json
import math
import os
import re
import time
import urllib.parse
from pathlib import Path

import numpy as np
import psutil
import websockets
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

import explorer
from benchmarks import harness
from explorer.teaching.examples import READING
from tests.browser import driving

USERS, ROUNDS, PAUSE = 30, 9, 20
LAST_WAIT = 120


class Student:
    def __init__(self, socket, query):
        self.socket, self.query, self.field = socket, urllib.parse.urlencode(query), None

    async def run(self, patience, prompt=None):
        """What arrives in `patience` seconds: the curve and its verdict, when, and any errors."""
        request = BackMsg()
        request.rerun_script.page_name, request.rerun_script.query_string = "Patching", self.query
        if prompt:
            request.rerun_script.widget_states.widgets.add(id=self.field, string_value=prompt)
        seen = {"prompt": prompt, "curve": math.inf, "controls": math.inf, "errors": []}
        start = time.perf_counter()
        await self.socket.send(request.SerializeToString())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while not (await self._next()).HasField("new_session"):
                    pass  # the rest of the run that this one interrupts
                while not (message := await self._next()).HasField("script_finished"):
                    self._note(message.delta.new_element, seen, time.perf_counter() - start)
        return seen

    async def _next(self):
        return ForwardMsg.FromString(await self.socket.recv())

    def _note(self, element, seen, seconds):
        match element.WhichOneof("type"):
            case "text_area" if element.text_area.label == "Source prompt":
                self.field = element.text_area.id
            case "bidi_component" if '"call": "figure"' in element.bidi_component.json:
                call = json.loads(element.bidi_component.json)
                if call["name"] in ("preview", "Patching shares"):
                    shares, verdict = _unpacked(call["packed"])
                    seen.update({} if "shares" in seen else {"curve": seconds, "shares": shares})
                    seen.update({"controls": seconds, "verdict": verdict} if verdict else {})
            case "exception":
                seen["errors"].append(element.exception.message)
            case "alert" if element.alert.format == element.alert.ERROR:
                seen["errors"].append(element.alert.body)


def _unpacked(text):
    """The plotted shares and the verdict. explorer/figures/live.py packs them."""
    packed = json.loads(text)
    pool, (drawing, verdict, *_) = packed["pool"], packed["scenes"][""]
    template, data, _ = (pool[number] for number in pool[drawing]["layouts"][0])
    distinct, places = pool[data[template["layer"][-1]["data"]["name"]]]["y"]
    return [pool[distinct][place] for place in pool[places]], pool[verdict]


async def _class(server, prompts):
    address = server.url.replace("http", "ws") + "/_stcore/stream"
    sockets = [
        await websockets.connect(address, subprotocols=["streamlit"], max_size=None, proxy=None)
        for _ in range(USERS)
    ]
    students = [Student(socket, READING | {"answers": "book, movie"}) for socket in sockets]
    for student in students:
        await student.run(LAST_WAIT)
    process, start = psutil.Process(server.process.pid), time.perf_counter()
    offsets, memory = np.random.default_rng(0).uniform(0, PAUSE, USERS), [0] * ROUNDS

    async def attend(number):
        results = []
        for turn in range(ROUNDS):
            await asyncio.sleep(start + offsets[number] + turn * PAUSE - time.perf_counter())
            patience = PAUSE if turn < ROUNDS - 1 else LAST_WAIT
            results.append(await students[number].run(patience, prompts[turn * USERS + number]))
            memory[turn] = max(memory[turn], process.memory_info().rss / 1e9)
        return results

    results = await asyncio.gather(*map(attend, range(USERS)))
    for socket in sockets:
        await socket.close()
    return results, memory


def beside_a_long_job():
    from explorer.runtime import jobs

    def patch(prompt):
        explorer.patch(**READING | {"source_prompt": prompt, "cue": None}, controls=0)

    patch("A first prompt loads the model")
    job = jobs.start("long", lambda: explorer.sweep("distilgpt2", "eng", "gpt2", "eng", "starter"))
    waits = []
    for prompt in harness.new_prompts(8)[:16]:
        if not job.wait(0.3):
            waits.append(harness.timed(patch, prompt))
    job.leave()
    while not job.done:
        time.sleep(0.1)
    yield harness.within("The slowest live curve beside a running sweep", max(waits), 1)


def _equals_solo(result):
    """The curve, and the verdict if the controls came."""
    solo = explorer.patch(
        **READING | {"source_prompt": result["prompt"], "cue": None},
        controls=39 * ("verdict" in result),
    )
    shares = solo.table.query("condition == 'patched'")["share"]
    return np.allclose(shares, result.get("shares", np.nan), atol=1e-5) and (
        solo.p is None or solo.verdict == html.unescape(re.sub("<.*?>", "", result["verdict"]))
    )


def classroom():
    prompts = list(dict.fromkeys(harness.new_prompts()))
    with driving.Server(
        Path(os.environ["EXPLORER_CACHE"]) / "server", **driving.offline()
    ) as server:
        by_student, memory = asyncio.run(_class(server, prompts))
    results = [result for own in by_student for result in own]
    errors = sum(bool(result["errors"]) for result in results) + server.log.read_text().count(
        "Traceback"
    )
    unequal = sum(not _equals_solo(result) for result in results)
    median, slow = np.quantile([r["curve"] for r in results], [0.5, 0.95], method="higher")
    in_time = sum(result["controls"] <= PAUSE for result in results)
    rows = [
        harness.within(
            f"{USERS} users, {len(results)} prompts: 95% of curves (median "
            f"{harness.duration(median)})",
            slow,
            2,
        ),
        harness.Row(f"Control bands that came within {PAUSE} s", f"{in_time / len(results):.0%}"),
        harness.Row(
            "The longest wait for the band of a user's last prompt",
            harness.duration(max(own[-1]["controls"] for own in by_student)),
        ),
        harness.Row(
            "Errors; results unlike their solo run",
            f"{errors}; {unequal}",
            goal="none",
            met=errors == unequal == 0,
        ),
        harness.Row(
            "The server's memory after 1, 2 and 3 minutes",
            ", ".join(f"{m:.2f}" for m in memory[2::3]) + " GB",
            goal="level",
            met=memory[-1] < 1.05 * memory[5],
        ),
    ]
    for row in rows:
        row.memory = f"{max(memory):.1f} GB"
    yield from rows
