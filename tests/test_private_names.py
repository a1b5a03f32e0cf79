"""Each private name of another library is used in one module, and a test here fails when it moves."""

import dataclasses
import inspect
import multiprocessing.forkserver
import multiprocessing.popen_fork
import multiprocessing.reduction
import multiprocessing.spawn
import re
import socket
import ssl
from pathlib import Path
from typing import ClassVar

import attrs
import pytest
import s3fs
import torch

import evalue_codec

PACKAGE = Path(evalue_codec.__file__).parent
HOMES = {
    "_call_impl": "_debug/intercepting.py",
    "_compiled_call_impl": "_debug/intercepting.py",
    "_current_graph_task_id": "_debug/intercepting.py",
    "_dynamo": "_debug/intercepting.py",
    "_version": "_debug/intercepting.py",
    "_call_s3": "_storage/range_requests.py",
    "_checkpoint_offset": "_convert/pt.py",
    "_extra_reducers": "ipc/_pool/pickling.py",
    "_sslobj": "ipc/_links/wires.py",
    "_load_from_state_dict": "_weights/modules.py",
    "_load_state_dict_pre_hooks": "_weights/modules.py",
    "_load_state_dict_post_hooks": "_weights/modules.py",
    "_get_fsdp_state": "_weights/modules.py",
    "_fsdp_param_groups": "_weights/modules.py",
    "_hf_hook": "_weights/modules.py",
    "_get_process_group_store": "distributed/_ranks.py",
    "_field_type": "_codec/typed/records.py",
    "_attrs_cached_hash": "_codec/other_state.py",
    "_indices": "_integrations/torch_sparse.py",
    "_make_per_tensor_quantized_tensor": "_integrations/torch_values.py",
    "_make_per_channel_quantized_tensor": "_integrations/torch_values.py",
    "_bootstrap": "_helpers/exits.py",
    "_serve_one": "_helpers/exits.py",
}


@pytest.mark.parametrize(("name", "home"), HOMES.items())
def test_a_private_name_is_used_in_one_module(name, home):
    use = re.compile(rf"""(?<!self)[."]{name}\b""")
    users = [path for path in PACKAGE.rglob("*.py") if use.search(path.read_text())]
    assert users == [PACKAGE / home]


def test_torch_calls_a_module_through_the_attributes_that_we_replace():
    module = torch.nn.Identity()
    module._call_impl = lambda: "plain"
    assert module() == "plain"
    module._compiled_call_impl = lambda: "compiled"
    assert module() == "compiled"


@pytest.mark.parametrize("kind", ["pre", "post"])
def test_load_into_finds_a_modules_hooks(kind, path):
    module, calls = torch.nn.Sequential(torch.nn.Linear(1, 1)), []
    getattr(module[0], f"register_load_state_dict_{kind}_hook")(lambda *_: calls.append(kind))
    evalue_codec.save(module.state_dict(), path)
    evalue_codec.load_into(module, path)
    assert calls == [kind]


def test_torch_tells_a_change_in_place_and_a_backward_pass():
    tensor = torch.zeros(1)
    before = tensor._version
    assert tensor.add_(1)._version > before

    tasks = [torch._C._current_graph_task_id()]
    weight = torch.ones(1, requires_grad=True)
    weight.register_hook(lambda _: tasks.append(torch._C._current_graph_task_id()))
    weight.backward()
    assert tasks[0] == -1 != tasks[1]


def test_torch_keeps_versions_and_uncoalesced_parts_where_we_look():
    assert torch.nn.BatchNorm1d(1).state_dict()._metadata[""]["version"] == 2
    sparse = torch.sparse_coo_tensor([[0, 0]], [1, 2], (1,), check_invariants=True)
    assert sparse._indices().tolist() == [[0, 0]]
    assert sparse._values().tolist() == [1, 2]
    assert callable(torch._make_per_tensor_quantized_tensor)
    assert callable(torch._make_per_channel_quantized_tensor)


def test_torch_says_where_an_unread_storage_lies(tmp_path):
    torch.save(torch.tensor([1, 2, 3], dtype=torch.uint8), tmp_path / "a.pt")
    offset = torch.load(tmp_path / "a.pt", map_location="meta").untyped_storage()._checkpoint_offset
    assert (tmp_path / "a.pt").read_bytes()[offset:][:3] == b"\1\2\3"


def test_s3fs_makes_a_raw_request():
    assert inspect.iscoroutinefunction(s3fs.S3FileSystem._call_s3)


def test_a_tls_socket_reads_and_writes_in_c():
    near, far = socket.socketpair()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with far, context.wrap_socket(near, server_hostname="localhost", do_handshake_on_connect=False) as tls:
        assert inspect.isbuiltin(tls._sslobj.read)
        assert inspect.isbuiltin(tls._sslobj.write)


def test_dataclasses_marks_a_class_variable():
    @dataclasses.dataclass
    class Counted:
        count: ClassVar[int] = 0

    assert Counted.__dataclass_fields__["count"]._field_type.name == "_FIELD_CLASSVAR"


def test_attrs_caches_a_hash_under_the_name_that_we_pass_over():
    @attrs.define(frozen=True, cache_hash=True, slots=False)
    class Key:
        number: int

    assert set(vars(Key(1))) == {"number", "_attrs_cached_hash"}


def test_multiprocessing_keeps_its_reducers_where_the_pool_looks():
    assert socket.socket in multiprocessing.reduction.ForkingPickler._extra_reducers


def test_multiprocessing_starts_its_workers_in_the_functions_that_we_look_for():
    assert callable(multiprocessing.Process._bootstrap)
    assert callable(multiprocessing.popen_fork.Popen._launch)
    assert callable(multiprocessing.forkserver._serve_one)
    assert callable(multiprocessing.spawn.spawn_main)
