import gzip
import itertools

import numpy as np
import pytest
import torch
from statsmodels.stats.multitest import multipletests

import explorer
from explorer import ExplorerError
from explorer.analyses.common import stats
from explorer.analyses.neurons import features, probe, selection, splits
from explorer.analyses.neurons.probe import Probe
from explorer.data import conllu_files, treebanks
from explorer.data.conllu_files import Word
from explorer.models.files import locate
from tests import reference
from tests.made_up import treebank_text

PLANTED = [3, 17, 40, 41]


def planted_task(classes, seed=0, n=3000):
    random = np.random.default_rng(seed)
    labels, vectors = random.integers(classes, size=n), random.normal(size=(n, 64))
    vectors[:, PLANTED] += 1.2 * np.array([[1, -1, 1, -1], [-1, 1, -1, 1], [1, 1, -1, -1]])[labels]
    split = random.choice(3, n, p=[0.8, 0.1, 0.1])
    return torch.tensor(vectors, dtype=torch.float32), splits.Task(
        list("abc")[:classes], np.arange(n), labels, split
    )


def part(vectors, task, split):
    rows, labels = task.part(split)
    return vectors[rows], torch.tensor(labels)


def test_the_gradient_estimate_agrees_with_exact_enumeration():
    torch.manual_seed(0)
    states, labels = torch.randn(6, 4), torch.tensor([0, 1, 2, 0, 1, 1])
    weight, bias, phi = (torch.randn(shape, requires_grad=True) for shape in ((3, 4), (3,), (4,)))
    q = torch.distributions.Bernoulli(logits=phi)
    elbo = q.entropy().sum()
    for subset in map(torch.tensor, itertools.product([0.0, 1.0], repeat=4)):
        likelihood = -torch.nn.functional.cross_entropy((states * subset) @ weight.T + bias, labels)
        elbo = elbo + q.log_prob(subset).sum().exp() * likelihood
    exact, draws = torch.autograd.grad(elbo, (weight, bias, phi)), 200_000
    with torch.no_grad():
        repeated = [
            value.expand(draws, *value.shape) for value in (weight, bias, phi, states, labels)
        ]
        estimates = probe.elbo_gradients(*repeated, q.sample((draws, 6)))
    for estimate, expected in zip(estimates, exact, strict=True):
        np.testing.assert_allclose(estimate.mean(dim=0), expected, atol=0.004)


@pytest.mark.parametrize("classes", [2, 5])
def test_greedy_selection_equals_the_naive_loop(classes):
    torch.manual_seed(classes)
    weight, bias, states = torch.randn(classes, 30), torch.randn(classes), torch.randn(200, 30)
    states[:, 7] *= 60  # as large as a model's outlier neurons
    labels = (states @ weight.T + 3 * torch.randn(200, classes)).argmax(dim=1)
    assert selection.select(Probe(weight, bias), states, labels, 12) == reference.greedy(
        weight, bias, states, labels, 12
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_planted_neurons_are_found_and_shuffled_labels_give_nothing(classes):
    vectors, task = planted_task(classes)
    tasks = [task, task.with_shuffled_labels(0)]
    scores = []
    for own, trained in zip(tasks, probe.train(vectors, tasks, 0), strict=True):
        neurons = selection.select(trained, *part(vectors, own, splits.DEV), 4)
        states, labels = part(vectors, own, splits.TEST)
        nmi = float(
            selection.nmi(selection.logits_by_k(trained, states, torch.tensor(neurons)), labels)[-1]
        )
        shares = labels.bincount() / len(labels)
        expected = (
            1
            - reference.subset_likelihood(trained.weight, trained.bias, states, labels, neurons)
            / (shares * shares.log()).sum()
        )
        assert nmi == pytest.approx(float(expected), abs=1e-4)
        assert nmi == pytest.approx(
            float(
                selection.nmi(
                    selection.logits_with(trained, states, torch.tensor([neurons])), labels
                )
            ),
            abs=1e-4,
        )
        scores.append((sorted(neurons), nmi, trained.inclusion))
    assert scores[0][0] == PLANTED and scores[0][1] > 0.8 and abs(scores[1][1]) < 0.03
    assert scores[0][2][PLANTED].min() > scores[0][2].median()


def test_probes_trained_together_equal_those_trained_alone():
    vectors, three = planted_task(3)
    two = splits.Task(["a", "b"], three.words[:2000], three.labels[:2000] % 2, three.split[:2000])
    for together, alone in zip(
        probe.train_together(vectors, [three, two], 0),
        probe.train(vectors, [three, two], 0),
        strict=True,
    ):
        np.testing.assert_allclose(together.weight, alone.weight, atol=5e-3)


def test_overlap_p_agrees_with_a_permutation_test():
    random = np.random.default_rng(0)
    shared = np.array([(random.permutation(768)[:50] < 50).sum() for _ in range(20_000)])
    counts = np.arange(11)
    np.testing.assert_allclose(
        stats.overlap_p(counts, 50, 768), (shared >= counts[:, None]).mean(axis=1), atol=0.01
    )


def test_holm_agrees_with_statsmodels():
    p = np.random.default_rng(0).beta(0.2, 1, 300).round(4)
    np.testing.assert_allclose(stats.holm(p), multipletests(p, method="holm")[1])


def test_the_split_is_by_lemma_and_drops_rare_values():
    random = np.random.default_rng(0)
    values = random.choice(["SG", "PL", "DU"], 9000, p=[0.6, 0.39, 0.01])
    words = [Word((0, 1), f"lemma {random.zipf(1.3) % 900}", {"Number": value}) for value in values]
    task = splits.make_task(words, "Number", 0)
    lemmas = [{words[i].lemma for i in task.part(split)[0]} for split in range(3)]
    assert task.values == ["PL", "SG"] and sum(map(len, lemmas)) == len(set.union(*lemmas))
    np.testing.assert_allclose(
        np.bincount(task.split) / len(task.split), [0.8, 0.1, 0.1], atol=0.01
    )
    assert splits.make_task(words[:200], "Number", 0) is None


def test_conllu_is_read_as_it_really_is():
    lines = [
        "# text = ignored",
        "1-2 del _ _ _ _",
        "1 de de ADP _ Number=Sing|Case=Gen",
        "2 el el DET _ Number=Sing|Gender=Masc",
        "2.1 gone gone VERB _ Number=Plur",
        "3 10·000 10·000 NUM _ Case=Acc,Dat|Number=Plur",
        "4 # # SYM _ _",
        "5 _ _ NOUN _ Number[psor]=Plur|Person[psor]=1|Number=Sing",
        "6 lu\u2028e\u0301 lire VERB _ VerbForm=Part|Tense=Pqp",
    ]
    columns = [
        line if line[0] == "#" else "\t".join([*line.split(" "), *"____"]).replace("·", " ")
        for line in lines
    ]
    (block,) = conllu_files.split("\r\n".join(columns) + "\r\n\r\n", "file")
    sentence = conllu_files.parse(block, "file")
    assert [(sentence.text[slice(*word.span)], word.labels) for word in sentence.words] == [
        ("del", {"Number": "SG", "Case": "GEN", "Gender": "MASC"}),
        ("10 000", {"Part of Speech": "NUM", "Number": "PL"}),
        ("#", {}),
        ("_", {"Part of Speech": "N", "Number": "SG", "Possession": "PSS1P"}),
        ("lu\u2028é", {"Part of Speech": "V.PTCP", "Tense": "PST", "Aspect": "PRF"}),
    ]
    with pytest.raises(ExplorerError, match=r"file, line 2: .* 10 tab-separated columns"):
        conllu_files.split("# a\n1 word with spaces for tabs", "file")


def test_word_vectors_are_the_mean_of_their_tokens(tiny, treebank):
    sentence, model = (
        treebanks.sample(treebanks.find(treebank)).sentences[0],
        reference.plain(tiny["bert"]),
    )
    vectors, words = features.word_vectors(locate(tiny["bert"]), [sentence], 2)
    encoded = model.tokenizer(sentence.text.split(), is_split_into_words=True)
    hidden = model.states(encoded.input_ids)[2]
    expected = [
        hidden[[owner == i for owner in encoded.word_ids()]].mean(dim=0) for i in range(len(words))
    ]
    np.testing.assert_allclose(vectors, torch.stack(expected), atol=1e-4)


@pytest.mark.parametrize("kind", ["bert", "goldfish"])
def test_a_file_its_gzip_and_its_folder_give_one_probe(tiny, treebank, tmp_path, kind):
    (tmp_path / "packed").mkdir()
    (tmp_path / "packed" / "x.conllu.gz").write_bytes(
        gzip.compress(b"\xef\xbb\xbf" + treebank.read_bytes().replace(b"\n", b"\r\n"))
    )
    results = [
        explorer.probe(t, "number", tiny[kind], k=12, layer=0)
        for t in (treebank, tmp_path / "packed")
    ]
    assert results[0].neurons == results[1].neurons and len(set(results[0].neurons)) == 12
    assert results[0].nmi > 0.1 > abs(results[0].table["control_nmi"].iloc[-1])
    with pytest.raises(ExplorerError, match="too little Case"):
        explorer.probe(treebank, "Case", tiny[kind], k=5)


def test_any_model_gets_a_matrix_of_live_probes(tiny, treebank, tmp_path):
    other = tmp_path / "other.conllu"
    other.write_text(treebank_text(seed=1))
    result = explorer.overlap(
        tiny["bert"], "Number", languages=[], treebanks=[treebank, other], k=8, layer=0
    )
    first, second = (
        set(explorer.probe(t, "Number", tiny["bert"], k=8, layer=0).neurons)
        for t in (treebank, other)
    )
    assert result.table["shared"].tolist() == [len(first & second)]
    assert result.chance == 25 and result.floor is not None and result.ceiling is not None
    values = explorer.neuron_values(treebank, "Number", tiny["bert"], min(first), layer=0).table
    assert values["value"].tolist() == ["PL", "SG"] and values["words"].sum() == 2400
