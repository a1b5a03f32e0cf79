"""Giving a new file the access that the one it replaces had, and never more."""

import os
import stat

from .._helpers.interrupts import ignoring

_ACL = "system.posix_acl_access"


def copy_access(old: str, new: str) -> None:
    """Copy the owner, the group, the ACL and the mode. Where one cannot be kept, narrow the others."""
    status = os.stat(old)
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with ignoring(OSError, AttributeError):
            os.chown(new, *owner)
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
    with ignoring(OSError):  # some file systems have no modes
        os.chmod(new, mode)


def _acl_of(path: str) -> bytes | None:
    with ignoring(OSError, AttributeError):
        return os.getxattr(path, _ACL)
    return None


def _set_acl(path: str, acl: bytes | None) -> None:
    """Give a file an ACL. None removes the one that a new file takes from its folder."""
    with ignoring(OSError, AttributeError):
        if acl is None:
            os.removexattr(path, _ACL)
        else:
            os.setxattr(path, _ACL, acl)
