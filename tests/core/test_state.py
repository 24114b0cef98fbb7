from collections import deque
from functools import cached_property

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftmill import state
from driftmill.errors import UserError

plain = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary()
)
nested = st.recursive(
    plain,
    lambda inner: (
        st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(plain | st.tuples(plain), inner)
    ),
    max_leaves=12,
)


class Box(state.Stateful):
    made = 0

    def __init__(self, content):
        Box.made += 1
        self.content = content

    @cached_property
    def derived(self):
        return object()


def restored(value):
    return state.loads(state.dumps(value))


@given(nested)
def test_values_keep_their_types(value):
    assert repr(restored(value)) == repr(value)


@pytest.mark.parametrize("order", "CF")
def test_an_array_keeps_its_layout_and_is_writable(order):
    array = np.arange(12, dtype=np.float32).reshape(3, 4).copy(order)
    again = restored(array)
    assert (again == array).all()
    assert (again.dtype, again.strides) == (array.dtype, array.strides)
    assert again.flags.writeable


def test_a_generator_goes_on_where_it_was():
    generator = np.random.default_rng(3)
    generator.random(5, np.float32)
    assert restored(generator).random(3, np.float32).tolist() == generator.random(3, np.float32).tolist()


def test_an_object_is_restored_without_its_constructor_or_its_caches():
    box = Box(deque([1, 2], maxlen=2))
    assert box.derived
    made = Box.made
    again = restored(box)
    assert (vars(again), again.content.maxlen, Box.made) == ({"content": deque([1, 2])}, 2, made)


def test_what_cannot_be_restored_is_refused_on_saving():
    with pytest.raises(UserError, match=r"Box\.content: set cannot be stored"):
        state.dumps(Box({1}))


@pytest.mark.parametrize(
    "stored",
    [
        ["object", "subprocess.Popen", {}],
        ["array", "|O", [1], "C", bytes(8)],
        ["array", "<f8", [9], "C", b""],
        ["?"],
    ],
)
def test_only_declared_classes_and_sound_arrays_load(stored):
    with pytest.raises(UserError):
        state.loads(msgspec.msgpack.encode(stored))
