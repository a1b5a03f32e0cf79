"""An object comes back with the types and fields that it had."""

import io

from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from tests.laws import classes
from tests.laws.classes import anatomy
from tests.support.helpers import saved


@given(st.data())
def test_by_its_type(data):
    typed = data.draw(classes.classes())
    value = data.draw(typed.values)
    for codec in (ev, ev.reference):
        assert anatomy(codec.loads(codec.dumps(value), type=typed.annotation)) == anatomy(value)


@given(st.data())
def test_by_its_type_when_only_the_writer_has_registered_it(data):
    typed = data.draw(classes.classes())
    value = data.draw(typed.values)
    registry = ev.Registry()
    for kind in data.draw(st.lists(st.sampled_from(typed.classes))) if typed.classes else ():
        registry.register(kind)
    assert anatomy(ev.loads(ev.dumps(value, registry=registry), type=typed.annotation)) == anatomy(value)


@given(st.data())
def test_a_registered_class_wherever_it_sits(data):
    typed = data.draw(classes.annotations())
    value = {"key": [data.draw(typed.values)]}
    registry = ev.Registry()
    for kind in typed.classes:
        registry.register(kind)
    file = io.BytesIO(saved(value, registry=registry))
    assert anatomy(ev.load(file, registry=registry)) == anatomy(value)
    found = ev.load(io.BytesIO(file.getvalue()), registry=registry, type=dict[str, list[typed.annotation]])
    assert anatomy(found) == anatomy(value)
