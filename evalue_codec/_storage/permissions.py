"""Giving a new file the access that the one it replaces had, and never more."""

import os
import stat

from .._helpers.interrupts import try_call

_ACL = "system.posix_acl_access"


def copy_access(old: str, new: str) -> None:
    """Copy the owner, the group, the ACL and the mode. Where one cannot be kept, narrow the others."""
    status = try_call(os.stat, old)
    if isinstance(status, OSError):  # it has been removed meanwhile, so the new file stays private
        return
    if hasattr(os, "chown"):
        try_call(os.chown, new, -1, status.st_gid)
        try_call(os.chown, new, status.st_uid, -1)
    mode = stat.S_IMODE(status.st_mode)
    has_same_group = os.stat(new).st_gid == status.st_gid
    acl = _acl_of(old)
    wanted = acl if has_same_group else None
    _set_acl(new, wanted)
    if _acl_of(new) != acl:  # the group's bits are an ACL's mask, and an ACL may deny what "others" have
        mode &= stat.S_IRWXU
    elif not has_same_group:  # each user may now be in the other class
        common = (mode >> 3) & mode & stat.S_IRWXO
        mode = (mode & stat.S_IRWXU) | (common << 3) | common
    try_call(os.chmod, new, mode)  # some file systems have no modes


def _acl_of(path: str) -> bytes | None:
    acl = try_call(os.getxattr, path, _ACL) if hasattr(os, "getxattr") else None
    return None if isinstance(acl, OSError) else acl


def _set_acl(path: str, acl: bytes | None) -> None:
    """Give a file an ACL, if it can have one. None removes the one that a new file takes from its folder."""
    if not hasattr(os, "setxattr"):
        return
    if acl is None:
        try_call(os.removexattr, path, _ACL)
    else:
        try_call(os.setxattr, path, _ACL, acl)
