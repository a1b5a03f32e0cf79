"""A save never harms what was there."""

import os
import stat
import struct

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import run_python


def assert_untouched(path):
    assert ev.load(path) == "old"
    assert os.listdir(path.parent) == [path.name]


def test_a_bad_value(path):
    ev.save("old", path)
    with pytest.raises(ev.EncodeError):
        ev.save([np.zeros(10_000), object()], path)
    with pytest.raises(ev.EncodeError), ev.Writer(path, "w") as writer:
        writer.write(object())
    assert_untouched(path)


@pytest.mark.parametrize("count", [1000, 30_000, 1_000_000])
def test_a_full_disk(path, count):
    ev.save("old", path)
    code = """
        import resource, sys, numpy as np, pytest, evalue_codec as ev
        save = ev.save
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        with pytest.raises(OSError, match="too large"):
            save(np.zeros(int(sys.argv[2])), sys.argv[1])
    """
    run_python(code, path, count)
    assert_untouched(path)


def test_a_writer_that_is_never_used_or_closed(path):
    ev.save("old", path)
    run_python("import sys, evalue_codec as ev; writer = ev.Writer(sys.argv[1], 'w')", path)
    assert_untouched(path)


def write_with_writer(value, path):
    with ev.Writer(path, "w") as writer:
        writer.write(value)


@pytest.mark.parametrize("save", [ev.save, write_with_writer])
class TestReplacing:
    def test_a_link_and_the_mode_are_kept(self, path, save):
        ev.save("old", path)
        path.chmod(0o640)
        (link := path.with_name("link.ev")).symlink_to(path.name)
        save("new", link)
        assert link.is_symlink()
        assert (ev.load(path), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o640)

    def test_the_umask_applies_to_a_new_file(self, path, save):
        before = os.umask(0o027)
        try:
            save(1, path)
        finally:
            os.umask(before)
        assert stat.S_IMODE(path.stat().st_mode) == 0o640

    def test_a_map_of_the_old_file_stays_valid(self, path, save):
        ev.save(np.ones(100_000), path)
        mapped = ev.load(path, mmap=True)
        save(mapped[:5000] * 2, path)
        assert mapped.sum() == 100_000

    def test_auto_syncs_only_when_it_replaces(self, path, save, monkeypatch):
        synced = []
        monkeypatch.setattr(os, "fsync", synced.append)
        save(1, path)
        assert not synced
        save(2, path)
        assert synced

    def test_the_longest_file_name(self, tmp_path, save):
        for value in (1, 2):
            save(value, tmp_path / ("n" * 255))
        assert ev.load(tmp_path / ("n" * 255)) == 2


def test_saving_works_without_the_calls_that_only_some_systems_have(path):
    code = """
        import os, sys
        sys.modules["fcntl"] = None
        for name in ("preadv", "posix_fallocate", "memfd_create", "chown"):
            delattr(os, name)
        import numpy as np, evalue_codec as ev
        for _ in range(2):
            ev.save(np.ones(1 << 22), sys.argv[1])
        with ev.Writer(sys.argv[1], "a") as writer:
            writer.write(2)
        print([int(np.sum(record)) for record in ev.Reader(sys.argv[1])])
    """
    assert run_python(code, path) == "[4194304, 2]\n"


def acl(*entries):
    """Linux's form of (tag, permissions, id) entries. Tags: owner 1, user 2, group 4, mask 16, other 32."""
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


SHARED_WITH_ONE_USER = acl((1, 6, -1), (2, 6, 4321), (4, 0, -1), (16, 6, -1), (32, 0, -1))


def give_acl(path, kind):
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", SHARED_WITH_ONE_USER)
    except OSError as error:
        pytest.skip(f"this file system has no ACLs: {error}")


@pytest.mark.parametrize("save", [ev.save, write_with_writer])
class TestAccessNeverWidens:
    def test_an_acl_is_kept(self, path, save):
        ev.save("old", path), give_acl(path, "access")
        save("new", path)
        assert os.getxattr(path, "system.posix_acl_access") == SHARED_WITH_ONE_USER

    def test_the_folders_acl_is_not_taken_on(self, path, save):
        ev.save("old", path), path.chmod(0o640), give_acl(path.parent, "default")
        save("new", path)
        assert "system.posix_acl_access" not in os.listxattr(path)

    def test_an_acl_that_cannot_be_kept_leaves_only_the_owner(self, path, save, monkeypatch):
        monkeypatch.setattr(
            os, "getxattr", lambda file, _: SHARED_WITH_ONE_USER if file == str(path) else None
        )
        monkeypatch.setattr(os, "setxattr", lambda *_: None)
        ev.save("old", path), path.chmod(0o660)
        save("new", path)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600

    def test_another_group_gains_nothing(self, path, save, monkeypatch):
        def with_other_group(file, real=os.stat, **options):
            fields = list(real(file, **options))
            fields[stat.ST_GID] += file == str(path)
            return os.stat_result(fields)

        ev.save("old", path), path.chmod(0o664)
        monkeypatch.setattr(os, "stat", with_other_group), monkeypatch.setattr(os, "chown", lambda *_: None)
        save("new", path)
        assert stat.S_IMODE(path.stat().st_mode) == 0o644
