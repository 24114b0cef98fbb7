import pytest

from driftmill.config import load_config, parse_config
from driftmill.errors import UserError


def test_only_the_first_operator_has_a_budget_by_default():
    config = parse_config({"chunk": 50, "operators": [{"learner": "randpg"}, {"learner": "elm", "chunk": 7}]})
    resolved = [(each.name, each.chunk, each.label_budget) for each in config.resolved_operators()]
    assert resolved == [("randpg", 50, 0.05), ("elm", 7, None)]


def test_topics_are_named_after_the_pipeline_unless_given():
    topics = parse_config({"name": "flows", "topics": {"records": "zeek"}}).topic_names()
    assert (topics.records, topics.label_requests) == ("zeek", "flows.label-requests")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("chnk = 5", "chnk"),
        ("chunk = 0", "chunk"),
        ('chunk = "many"', "chunk"),
        ("version = 2", "version"),
        ('name = "a b"', "name"),
        ("[fields]\nlable = 'x'", "lable"),
        ("[[operators]]\nlabel_budget = 5", r"operators\[0\].label_budget"),
        ("[[operators]]\n[[operators]]", "two operators are named 'auto'"),
        ("[topics]\nrecords = 'x'\nlabels = 'x'", "two topics"),
        ("broker = 'kafka://host:9092'", "HOST:PORT"),
        ("broker = ", "line 1"),
    ],
)
def test_a_wrong_key_or_value_is_named(tmp_path, text, named):
    (tmp_path / "c.toml").write_text(text + "\n")
    with pytest.raises(UserError, match=named):
        load_config(tmp_path / "c.toml")


def test_a_file_from_windows_reads_the_same_and_flags_win(tmp_path):
    (tmp_path / "c.toml").write_bytes(b'\xef\xbb\xbfname = "a"\r\nchunk = 9\r\n')
    config = load_config(tmp_path / "c.toml", name="b", broker=None)
    assert (config.name, config.chunk, config.broker) == ("b", 9, "127.0.0.1:9092")
