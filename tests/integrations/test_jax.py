"""jax runs in a process of its own, since its threads make the later forks of this one unsafe."""

from tests.support.helpers import run_python


def test_arrays_and_pytrees_cross_in_both_directions(path):
    code = """
        import sys, jax, jax.numpy as jnp, numpy as np, pytest, evalue_codec as ev

        class Node:
            def __init__(self, *children): self.children = children
        jax.tree_util.register_pytree_node(Node, lambda n: (n.children, None), lambda _, c: Node(*c))

        tree = {"w": jnp.ones((70, 80), jnp.bfloat16), "node": Node(jnp.arange(3), [jnp.float32(2)], None)}
        ev.save(tree, sys.argv[1])
        loaded = ev.load(sys.argv[1], framework="jax")
        for mine, theirs in zip(jax.tree.leaves(loaded), jax.tree.leaves(tree), strict=True):
            assert isinstance(mine, jax.Array) and mine.dtype == theirs.dtype and (mine == theirs).all()

        class Scaled(Node): pass
        jax.tree_util.register_pytree_node(Scaled, lambda n: (n.children, 0.5), lambda _, c: Scaled(*c))
        pytest.raises(ev.EncodeError, ev.dumps, Scaled(jnp.ones(1))).match("static data would be lost")

        from jaxtyping import Float
        mixed = ev.loads(ev.dumps([np.ones(2, "f4")] * 2), type=tuple[Float[jax.Array, "n"], np.ndarray])
        assert isinstance(mixed[0], jax.Array) and type(mixed[1]) is np.ndarray
        assert ev.loads(ev.dumps(mixed[0]), type=np.ndarray, framework="jax").flags.writeable

        def through(value): return ev.loads(ev.dumps({"x": value}), framework="jax")["x"]
        assert through(np.array([5, -7])).tolist() == [5, -7]
        assert through(np.array([0.5, np.nan])).dtype == jnp.float32
        assert through(np.arange(6, dtype="i4").reshape(2, 3).T).tolist() == [[0, 3], [1, 4], [2, 5]]
        for wide in (np.array([2**40 + 5]), np.array([0.1])):
            with pytest.raises(ev.UnsupportedError, match="x: .* would change"):
                through(wide)
        with jax.enable_x64():
            assert through(np.array([2**40 + 5])).tolist() == [2**40 + 5]
        with pytest.raises(ev.EncodeError, match="key_data"):
            ev.dumps(jax.random.key(0))

        from evalue_codec._format.dtypes import DTYPES, numpy_dtype
        for code in DTYPES:
            try:
                assert through(np.zeros(2, numpy_dtype(code))).shape == (2,)
            except ev.UnsupportedError as error:
                print(error)
    """
    assert "jax has no float4_e2m1fn_x2" in run_python(code, path)
