import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalue_codec._format.paths import EACH, format_path
from evalue_codec._paths.parse import parse_path
from tests.support import strategies

awkward = st.sampled_from(
    ["class", "None", "root", "_ev_root_", "µ", "a.b", "0", "", "it's", '"', "\\", "\x1b[31m", "ﬁ", "\ud800"]
)


@given(st.lists(strategies.keys | awkward, max_size=4).map(tuple))
def test_every_path_can_be_pasted_into_a_shell_and_parsed_back(steps):
    path = format_path(steps)
    assert path.isprintable()
    assert repr(parse_path(shlex.split(shlex.quote(path))[0])) == repr(steps)


def test_paths_read_like_python():
    assert format_path(["kwargs", "mask", 2, "a.b", (1, None)]) == 'kwargs.mask[2]["a.b"][(1, None)]'


@pytest.mark.parametrize(
    "name", ["from", "class", "in", "None", "µs", "ﬁ", "नाम", "_ev_each_", "_ev_key_61_"]
)
def test_any_name_can_follow_a_dot_as_it_is(name):
    assert parse_path(f"{name}[*].{name}") == (name, EACH, name)


@pytest.mark.parametrize(
    "text",
    ["a[", "a()", "a[b]", "a + b", "a[1:2:0]", "a[1.5:]", "a[*2]", "a, b", "__import__('os').x", "[" * 500],
)
def test_anything_else_is_not_a_path(text):
    with pytest.raises(ValueError, match="is not a path"):
        parse_path(text)
