"""Thirty Streamlit connections on loopback, each sending a new prompt every 20 s for 3 minutes."""

import asyncio
import json
import os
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
from explorer.api.examples import READING
from tests.browser import driving

USERS, ROUNDS, PAUSE = 30, 9, 20


class Student:
    def __init__(self, socket, query):
        self.socket, self.query, self.field = socket, urllib.parse.urlencode(query), None

    async def run(self, page="Patching", prompt=None):
        """Seconds until the curve and until its verdict, the curve's values, and any errors."""
        request = BackMsg()
        request.rerun_script.page_name, request.rerun_script.query_string = page, self.query
        if prompt:
            request.rerun_script.widget_states.widgets.add(id=self.field, string_value=prompt)
        start, seen = time.perf_counter(), {"errors": []}
        await self.socket.send(request.SerializeToString())
        while True:
            message = ForwardMsg.FromString(await asyncio.wait_for(self.socket.recv(), 120))
            if message.HasField("script_finished"):
                return seen
            element = message.delta.new_element
            match element.WhichOneof("type"):
                case "text_input" if element.text_input.label == "Source prompt":
                    self.field = element.text_input.id
                case "vega_lite_chart" if "curve" not in seen:
                    layers = json.loads(element.vega_lite_chart.spec)["layer"]
                    seen["curve"] = time.perf_counter() - start
                    seen["shares"] = [point["y"] for point in layers[-1]["data"]["values"]]
                case "html" if 'class="verdict"' in element.html.body:
                    seen["controls"], seen["verdict"] = (
                        time.perf_counter() - start,
                        element.html.body,
                    )
                case "exception":
                    seen["errors"].append(element.exception.message)
                case "alert" if element.alert.format == element.alert.ERROR:
                    seen["errors"].append(element.alert.body)


async def _class(server, prompts):
    address = server.url.replace("http", "ws") + "/_stcore/stream"
    sockets = [
        await websockets.connect(address, subprotocols=["streamlit"], max_size=None, proxy=None)
        for _ in range(USERS)
    ]
    students = [Student(socket, READING | {"answers": "book, movie"}) for socket in sockets]
    for student in students:
        await student.run()
    process, start = psutil.Process(server.process.pid), time.perf_counter()
    offsets, memory = np.random.default_rng(0).uniform(0, PAUSE, USERS), [0] * ROUNDS

    async def attend(number):
        results = []
        for turn in range(ROUNDS):
            await asyncio.sleep(start + offsets[number] + turn * PAUSE - time.perf_counter())
            prompt = prompts[turn * USERS + number]
            results.append(await students[number].run(prompt=prompt) | {"prompt": prompt})
            memory[turn] = max(memory[turn], process.memory_info().rss / 1e9)
        return results

    results = [result for own in await asyncio.gather(*map(attend, range(USERS))) for result in own]
    for socket in sockets:
        await socket.close()
    return results, memory


def beside_a_long_job():
    from explorer import jobs

    def patch(prompt):
        explorer.patch(**READING | {"source_prompt": prompt}, controls=0)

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


def classroom():
    prompts = list(dict.fromkeys(harness.new_prompts()))
    with driving.Server(
        Path(os.environ["EXPLORER_CACHE"]) / "server", **driving.offline()
    ) as server:
        results, memory = asyncio.run(_class(server, prompts))
    errors, unequal = (
        sum(bool(result["errors"]) or "verdict" not in result for result in results),
        0,
    )
    for number, result in enumerate(results):
        controlled = number % 9 == 0
        solo = explorer.patch(
            **READING | {"source_prompt": result["prompt"]}, controls=39 * controlled
        )
        same = np.allclose(
            solo.table.query("condition == 'patched'")["share"], result["shares"], atol=1e-5
        )
        unequal += not same or (controlled and f" = {solo.p:.3g})" not in result["verdict"])
    curve, controls = (
        np.quantile([result[part] for result in results], [0.5, 0.95])
        for part in ("curve", "controls")
    )
    rows = [
        harness.within(
            f"{USERS} users, {len(results)} prompts: 95% of curves (median "
            f"{harness.duration(curve[0])})",
            curve[1],
            2,
        ),
        harness.Row(
            f"95% of their control bands (median {harness.duration(controls[0])})",
            harness.duration(controls[1]),
        ),
        harness.Row(
            "Errors; results unlike a solo run (every curve, every ninth p)",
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
