"""Text, sparse flags and many codes: `auto` beside its peers, on the same rows in one run."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from river import feature_extraction, naive_bayes
from scipy.sparse import vstack
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC

from benchmarks import tables, text_streams
from benchmarks.playing import played
from benchmarks.report import publish, table
from driftmill.rows import Batch

CHUNK = 100
_TIMED_ROWS = 20_000
"""A short stream is timed more often."""
_HASHER = make_union(
    HashingVectorizer(n_features=2**18, ngram_range=(1, 2), alternate_sign=False),
    HashingVectorizer(n_features=2**18, ngram_range=(2, 4), alternate_sign=False, analyzer="char_wb"),
)
Contender = Callable[[Batch], float]
"""Predicts each chunk and then learns it. Returns the accuracy after the first chunk."""


def _chunks(stream: Batch) -> Iterator[Batch]:
    return (stream[start : start + CHUNK] for start in range(0, len(stream), CHUNK))


def _hashed(chunk: Batch) -> Any:
    return _HASHER.transform(chunk.rows.categories[:, 0].tolist())


def _numbers(chunk: Batch) -> Any:
    return chunk.rows.numbers


def _ours(learner: str) -> Contender:
    return lambda stream: played(stream, learner).accuracy(CHUNK)


def _online(make: Callable[[], Any], features: Callable[[Batch], Any]) -> Contender:
    def play(stream: Batch) -> float:
        model, classes, right = make(), np.unique(stream.labels), []
        for place, chunk in enumerate(_chunks(stream)):
            x = features(chunk)
            if place:
                right += list(model.predict(x) == chunk.labels)
            model.partial_fit(x, chunk.labels, classes)
        return float(np.mean(right))

    return play


def _refitted_svm(stream: Batch) -> float:
    """On all rows so far: after each chunk up to row 1,000, and then every 1,000 rows."""
    model, seen, right, rows = LinearSVC(random_state=0), [], [], 0
    for chunk in _chunks(stream):
        seen.append(_hashed(chunk))
        if rows:
            right += list(model.predict(seen[-1]) == chunk.labels)
        rows += len(chunk)
        if rows < len(stream) and (rows <= 1000 or rows % 1000 == 0):
            model.fit(vstack(seen), stream.labels[:rows])
    return float(np.mean(right))


def _river_bayes(stream: Batch) -> float:
    model, right = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB(), []
    for place, chunk in enumerate(_chunks(stream)):
        pairs = list(zip(chunk.rows.categories[:, 0], chunk.labels, strict=True))
        right += [model.predict_one(text) == label for text, label in pairs if place]
        for text, label in pairs:
            model.learn_one(text, label)
    return float(np.mean(right))


def _logistic(rate: float) -> Contender:
    return _online(
        lambda: SGDClassifier("log_loss", learning_rate="constant", eta0=rate, random_state=0), _numbers
    )


TEXT_PEERS = {
    "linear SVM": _refitted_svm,
    "SGD": _online(lambda: SGDClassifier(random_state=0), _hashed),
    "River's naive Bayes": _river_bayes,
}
FLAG_PEERS = {
    "Bernoulli naive Bayes": _online(BernoulliNB, _numbers),
    "multinomial naive Bayes": _online(MultinomialNB, _numbers),
    **{f"logistic, rate {rate}": _logistic(rate) for rate in (0.01, 0.05, 0.25)},
}


def _seconds(contender: Contender, stream: Batch) -> float:
    start = time.process_time()
    contender(stream)
    return time.process_time() - start


def _best(peers: dict[str, Contender], stream: Batch) -> tuple[str, float]:
    return max(((name, peer(stream)) for name, peer in peers.items()), key=lambda pair: pair[1])


def text_table(streams: dict[str, Batch]) -> str:
    auto, lines, accuracies = _ours("auto"), [], []
    for title, stream in streams.items():
        ours, (peer, theirs) = auto(stream), _best(TEXT_PEERS, stream)
        # They take turns, so that a busy spell slows them alike.
        repeats = range(1 + _TIMED_ROWS // len(stream))
        ratio = np.median([_seconds(TEXT_PEERS[peer], stream) / _seconds(auto, stream) for _ in repeats])
        lines.append([title, f"{ours:.2%}", peer, f"{theirs:.2%}", f"{ratio:.1f}"])
        accuracies.append((ours, theirs))
    ours, theirs = np.mean(accuracies, axis=0)
    lines.append(["Mean", f"{ours:.2%}", "", f"{theirs:.2%}", ""])
    return table(["Stream", "`auto`", "Best peer", "Its accuracy", "`auto`'s rate, times the peer's"], lines)


def flag_table(streams: dict[str, Batch]) -> str:
    rows = [(title, _ours("auto")(each), *_best(FLAG_PEERS, each)) for title, each in streams.items()]
    rows.append(("Mean", np.mean([row[1] for row in rows]), "", np.mean([row[3] for row in rows])))
    lines = [[title, f"{ours:.2%}", peer, f"{theirs:.2%}"] for title, ours, peer, theirs in rows]
    return table(["Stream", "`auto`", "Best peer", "Its accuracy"], lines)


def code_table() -> str:
    lines = []
    for count, classes, rows in ((5000, 5, 20_000), (3000, 100, 6000)):
        stream, known, repeats = text_streams.codes(count, classes, rows), set[str](), []
        for chunk in _chunks(stream):
            codes = chunk.rows.categories[:, 0].tolist()
            repeats += [code in known for code in codes]
            known.update(codes)
        right, is_known = played(stream, "auto").right[CHUNK:], np.array(repeats[CHUNK:])
        figures = (right.mean(), is_known.mean(), right[is_known].mean())
        lines.append(
            [f"{count:,} codes, {classes} classes, {rows:,} rows", *(f"{each:.1%}" for each in figures)]
        )
    return table(["Stream", "`auto`", "Rows whose code was seen before", "`auto` on those"], lines)


def main() -> None:
    parser = tables.parser(__doc__)
    parser.add_argument("--only", choices=["text", "flags", "codes"], help="one of the three tables")
    arguments = parser.parse_args()
    if arguments.only in (None, "codes"):
        publish("text", "codes", code_table())
    if arguments.only == "codes":
        return
    texts = {name: text_streams.text(arguments.data.parent / "text", name) for name in text_streams.TEXTS}
    if arguments.only in (None, "text"):
        publish("text", "text", text_table(texts))
    if arguments.only in (None, "flags"):
        flags = {
            "bgl_logs, words": text_streams.word_flags(texts["bgl_logs"]),
            "dga_domains, letter pairs": text_streams.word_flags(texts["dga_domains"], "(?=(..))"),
            "sms_spam, words": text_streams.word_flags(texts["sms_spam"]),
            "generated, 2 classes": text_streams.generated_flags(2, 0.25),
            "generated, 6 classes": text_streams.generated_flags(6, 0.45),
            "generated, with a switch": text_streams.generated_flags(2, 0.5, switch=True),
        }
        publish("text", "flags", flag_table(flags))


if __name__ == "__main__":
    main()
