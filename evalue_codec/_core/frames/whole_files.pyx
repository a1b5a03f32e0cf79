# cython: language_level=3, auto_pickle=False
"""Reads or creates a small file in one call, since the Python around each system call costs more than the call.

No signal handler runs in the middle of either function, so an interrupt cannot leave a descriptor or a draft
behind. Both decline at the first surprise, and always on Windows. The general way then finds out what is wrong.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t
from libc.string cimport strlen

cdef extern from * nogil:
    """
    #ifdef _WIN32
    #define regular_size(path) (-1)
    #define read_exactly(path, target, size) 0
    #define is_absent(path) 0
    #define publish(draft, path, data, size) 0
    #else
    #include <errno.h>
    #include <fcntl.h>
    #include <sys/file.h>
    #include <sys/stat.h>
    #include <unistd.h>

    static int64_t regular_size(const char *path) {
        struct stat status;
        return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
    }

    /* `target` has room for one more byte, which shows whether the file has grown. */
    static int read_exactly(const char *path, char *target, Py_ssize_t size) {
        int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (file < 0) return 0;
        Py_ssize_t count = read(file, target, size + 1);
        close(file);
        return count == size;
    }

    static int is_absent(const char *path) {
        return access(path, F_OK) != 0 && errno == ENOENT;
    }

    /* The lock shows other saves that the draft is not abandoned. One may have removed it before that. */
    static int claim(int file, const char *draft) {
        struct stat opened, named;
        if (flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) return 0;
        return fstat(file, &opened) == 0 && stat(draft, &named) == 0
            && opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
    }

    /* A network drive reports a late write error to any `close`. */
    static int write_through(int file, const char *data, Py_ssize_t size) {
        if (write(file, data, size) != size) return 0;
        int copy = fcntl(file, F_DUPFD_CLOEXEC, 0);
        return copy >= 0 && close(copy) == 0;
    }

    /* Unlike a rename, a link fails if a file is there. */
    static int publish(const char *draft, const char *path, const char *data, Py_ssize_t size) {
        int is_done = 0, file = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file < 0) return 0;
        if (claim(file, draft)) {
            is_done = write_through(file, data, size) && link(draft, path) == 0;
            unlink(draft);
        }
        flock(file, LOCK_UN);  /* a child that another thread has forked shares the lock */
        close(file);
        return is_done;
    }
    #endif
    """
    int64_t regular_size(const char* path)
    bint read_exactly(const char* path, char* target, Py_ssize_t size)
    bint is_absent(const char* path)
    bint publish(const char* draft, const char* path, const char* data, Py_ssize_t size)

cdef enum:
    MOST_DRAFTS = 8


def read_small_file(bytes path not None, Py_ssize_t largest, /):
    cdef const char* name = path
    cdef int64_t size
    if <Py_ssize_t>strlen(name) != len(path):
        return None
    with nogil:
        size = regular_size(name)
    if not 0 < size <= largest:
        return None
    data = PyBytes_FromStringAndSize(NULL, size)
    cdef char* target = PyBytes_AS_STRING(data)  # which ends with a zero, and so has the byte to spare
    with nogil:
        is_whole = read_exactly(name, target, size)
    return data if is_whole else None


def create_small_file(bytes path not None, bytes data not None, list drafts not None, /):
    cdef const char* name = path
    cdef const char* content = data
    cdef const char* names[MOST_DRAFTS]
    cdef Py_ssize_t number, count = len(drafts), size = len(data)
    cdef bint is_clear
    if <Py_ssize_t>strlen(name) != len(path) or not 0 < count <= MOST_DRAFTS:
        return False
    for number in range(count):
        names[number] = <bytes?>drafts[number]
    with nogil:
        is_clear = is_absent(name)
        for number in range(1, count):
            is_clear = is_clear and is_absent(names[number])
        is_done = is_clear and publish(names[0], name, content, size)
    return is_done
