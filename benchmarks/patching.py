"""Live patches and the sweep, against hook loops."""

import functools
import itertools

import torch

import explorer
from benchmarks import harness
from benchmarks.harness import Row, against, median_time, timed
from explorer.data import pairs
from explorer.models import device, store
from tests import reference

ANSWERS = ["book", "film"]


def _lens_loop(lens, places, prompts):
    """The usual notebook: cache the source's states, then one hooked pass for each patch."""
    source, target = map(lens.to_tokens, prompts)
    with torch.no_grad():
        cache = lens.run_with_cache(
            source, names_filter=lambda name: name.endswith("hook_out") and name.count(".") == 2
        )[1]
        lens(target)[0, -1].log_softmax(-1)
        for block, position in places:

            def add(states, hook, position=position):
                states[0, position] += cache[hook.name][0, -1]
                return states

            lens.run_with_hooks(target, fwd_hooks=[(f"blocks.{block}.hook_out", add)])[
                0, -1
            ].log_softmax(-1)


def _hand_batched(model, prompts):
    """One pass, with a copy of the prompt for each layer, and the head on the last token only."""
    source, target = (
        torch.tensor([model.encode(prompt)], device=model.model.device) for prompt in prompts
    )
    states = model.model.base_model(
        source, output_hidden_states=True, use_cache=False
    ).hidden_states

    def add(layer, _module, _inputs, output):
        output[layer, -1] += states[layer][0, -1]

    handles = [
        block.register_forward_hook(functools.partial(add, k))
        for k, block in enumerate(model.blocks, 1)
    ]
    model.model(
        target.expand(model.depth + 1, -1), logits_to_keep=1, use_cache=False
    ).logits.log_softmax(-1)
    for handle in handles:
        handle.remove()


def _lens(name):
    try:
        return explorer.to_lens(name)
    except ImportError:  # a bare GPU node
        return None


def curve():
    name, prompts = harness.causal_model(), list(itertools.pairwise(harness.new_prompts()))

    def patch(controls, given):
        explorer.patch(
            name, given[0], name, given[1], ANSWERS, controls=controls, source_language="eng"
        )

    alone = median_time(functools.partial(patch, 0), prompts[:8])
    # Other prompts, because the states of those above are still held.
    controlled, cached = (
        median_time(functools.partial(patch, 39), prompts[9:17]) for _ in range(2)
    )
    long = list(itertools.pairwise(harness.new_prompts(20)[:20]))
    longer = median_time(
        functools.partial(patch, 0), [(" ".join([a] * 5), " ".join([b] * 5)) for a, b in long[:4]]
    )
    memory, job = harness.peak_memory(), "Patching curve, 12 layers, 9 words"
    batched = median_time(
        functools.partial(_hand_batched, reference.Plain(name, device.current())), prompts[:8]
    )
    if lens := _lens(name):
        loop = median_time(
            functools.partial(_lens_loop, lens, [(block, -1) for block in range(12)]), prompts[:8]
        )
        yield against(job, alone, "TransformerLens loop", loop, 20, memory)
        yield against(
            "The same with 39 controls",
            controlled,
            "TransformerLens loop, no controls",
            loop,
            1,
            memory,
        )
    yield against(job, alone, "hand-batched hooks", batched, 4, memory)
    if harness.ON_GPU:
        yield harness.within("The same with 39 controls", controlled, 0.015)
    yield against("A cached curve with controls", cached, "computing it", controlled, 50, memory)
    row = Row("Patching curve, 100 words", harness.duration(longer))
    row.memory = memory
    yield row


def token_map():
    name, prompts = harness.causal_model(), list(itertools.pairwise(harness.new_prompts()))[20:24]
    ours = median_time(
        lambda given: explorer.patch_grid(name, given[0], name, given[1], ANSWERS, controls=0),
        prompts,
    )
    memory = harness.peak_memory()
    if lens := _lens(name):
        sample = [(block, block % 9) for block in range(12)]
        tokens = sorted(lens.to_tokens(given[1]).shape[1] for given in prompts[1:])[1]
        fixed, some = (
            median_time(functools.partial(_lens_loop, lens, places), prompts)
            for places in ([], sample)
        )
        yield against(
            "Layer-by-token map",
            ours,
            "TransformerLens loop (one pass a layer timed)",
            fixed + (some - fixed) * tokens,
            15,
            memory,
        )


def sweep():
    """Two different models, so that no two conditions share their states."""
    source, target = harness.goldfish_shaped("eng_Latn"), harness.causal_model()
    table = harness.recombined_pairs() if harness.OFFLINE else harness.xcslb_pairs()
    n = 5000 if harness.ON_GPU else 160
    run = functools.partial(explorer.sweep, source, "eng", target, "eng", table)
    run(n=5, seed=1)
    with harness.counting_products() as flops:
        seconds = timed(run, n=n)
    memory = harness.peak_memory()
    yield harness.share_of_limit("Sweep throughput", sum(flops), seconds)
    if harness.ON_GPU:
        yield harness.within("Sweep of 5,000 items", seconds, 10)
    store.clear()
    donor, model = (reference.Plain(name, device.current()) for name in (source, target))

    def loop(item):
        marked = [
            item.target.acceptable,
            item.source.acceptable,
            item.source.unacceptable,
            item.unrelated,
        ]
        donors = [
            (m, s.text, s.span[1])
            for m, s in zip([model, donor, donor, donor], marked, strict=True)
        ]
        reference.sweep_deltas(
            model, donors, item.target.unacceptable.text, item.target.unacceptable.span[1]
        )

    items = pairs.sample(pairs.load(table, "eng_Latn", "eng_Latn"), n, 0)[0]
    by_length = sorted(items, key=lambda item: len(model.encode(item.target.unacceptable.text)))
    model.states([0])
    theirs = sum(timed(loop, item) for item in by_length[n // 8 :: n // 4]) / 4
    yield against(
        f"Sweep, per item (of {n:,})", seconds / n, "hook loop (4 items timed)", theirs, 20, memory
    )
