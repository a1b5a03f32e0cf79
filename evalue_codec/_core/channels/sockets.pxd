# Calls on a non-blocking socket.

from libc.errno cimport EACCES, EAGAIN, errno
from libc.stdio cimport SEEK_SET
from libc.string cimport memcpy, memset
from posix.fcntl cimport F_SETLK, F_UNLCK, F_WRLCK, fcntl, flock
from posix.unistd cimport close

cdef extern from "<poll.h>" nogil:
    struct pollfd:
        int fd
        short events, revents
    int poll(pollfd* descriptors, unsigned long count, int timeout)
    const short POLLIN

cdef extern from "<sys/socket.h>" nogil:
    """
    #ifndef MSG_CMSG_CLOEXEC
    #define MSG_CMSG_CLOEXEC 0
    #endif
    """
    struct iovec:
        void* iov_base
        size_t iov_len
    struct msghdr:
        iovec* msg_iov
        size_t msg_iovlen, msg_controllen
        void* msg_control
        int msg_flags
    struct cmsghdr:
        size_t cmsg_len
        int cmsg_level, cmsg_type
    Py_ssize_t recv(int socket, void* target, size_t size, int flags)
    Py_ssize_t recvmsg(int socket, msghdr* message, int flags)
    Py_ssize_t sendmsg(int socket, msghdr* message, int flags)
    size_t CMSG_LEN(size_t size)
    void* CMSG_DATA(cmsghdr* header)
    const int MSG_CMSG_CLOEXEC, MSG_CTRUNC, MSG_NOSIGNAL, MSG_PEEK, SCM_RIGHTS, SOL_SOCKET

cdef enum:
    NO_DESCRIPTOR = -2
    DROPPED = -1  # one came, and this process had no room for it

cdef union Rights:
    cmsghdr header
    char room[64]

cdef struct Parcel:  # some bytes, and room for one descriptor
    msghdr message
    iovec part
    Rights rights


cdef inline msghdr* wrap(Parcel* parcel, void* data, size_t size) noexcept:
    memset(parcel, 0, sizeof(Parcel))
    parcel.part = iovec(data, size)
    parcel.message.msg_iov = &parcel.part
    parcel.message.msg_iovlen = 1
    parcel.message.msg_control = &parcel.rights
    parcel.message.msg_controllen = CMSG_LEN(sizeof(int))
    return &parcel.message


cdef inline Py_ssize_t send_with(int socket, void* data, size_t size, int descriptor) noexcept:
    cdef Parcel parcel
    wrap(&parcel, data, size)
    parcel.rights.header.cmsg_level = SOL_SOCKET
    parcel.rights.header.cmsg_type = SCM_RIGHTS
    parcel.rights.header.cmsg_len = CMSG_LEN(sizeof(int))
    memcpy(CMSG_DATA(&parcel.rights.header), &descriptor, sizeof(int))
    return sendmsg(socket, &parcel.message, MSG_NOSIGNAL)


cdef inline Py_ssize_t receive(int socket, void* target, size_t size, int flags, int* descriptor) noexcept:
    cdef Parcel parcel
    cdef Py_ssize_t count = recvmsg(socket, wrap(&parcel, target, size), flags | MSG_CMSG_CLOEXEC)
    if parcel.rights.header.cmsg_level == SOL_SOCKET and parcel.rights.header.cmsg_type == SCM_RIGHTS:
        memcpy(descriptor, CMSG_DATA(&parcel.rights.header), sizeof(int))
    elif parcel.message.msg_flags & MSG_CTRUNC:
        descriptor[0] = DROPPED
    return count


cdef inline void close_received(int* descriptor) noexcept:
    if descriptor[0] >= 0:
        close(descriptor[0])
    descriptor[0] = NO_DESCRIPTOR


cdef inline bint has_event(int socket, short events) noexcept nogil:
    """With no events, whether the peer has gone."""
    cdef pollfd one = pollfd(socket, events, 0)
    return poll(&one, 1, 0) > 0


cdef inline bint take_turn(int socket) noexcept:
    """The lock that `Sender` takes, so that a bell never lands inside another process's frame."""
    return set_lock(socket, F_WRLCK) == 0 or errno not in (EAGAIN, EACCES)


cdef inline void give_turn(int socket) noexcept:
    set_lock(socket, F_UNLCK)


cdef inline int set_lock(int socket, short kind) noexcept:
    cdef flock whole
    memset(&whole, 0, sizeof(whole))
    whole.l_type = kind
    whole.l_whence = SEEK_SET
    return fcntl(socket, F_SETLK, &whole)
