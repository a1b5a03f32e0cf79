from libc.stdint cimport uint8_t, uint32_t

cdef enum:  # the forms of columns
    CONSTANT, FIXED, VARYING, CHOICE

cdef enum:
    MAX_GROUPS = 256
    MAX_OPTIONS = 256

cdef struct Column:
    uint8_t form
    uint8_t planes
    uint32_t length  # of each cell, in elements of `planes` bytes, if the form gives all the same
    uint32_t plane_size
    uint32_t bounds  # where its part of `Pack.bounds` starts
    const uint8_t* data
    const uint8_t* choices

cdef struct Group:
    uint32_t records, first_column, columns

cdef class Pack:
    cdef readonly size_t count
    cdef readonly size_t largest  # no value has more bytes
    cdef readonly size_t frame_size
    cdef bytes content
    cdef const uint8_t* membership  # NULL if there is one group
    cdef uint32_t* rows  # with `membership`: each record's number in its group
    cdef Group groups[MAX_GROUPS]
    cdef Column* columns
    cdef uint32_t* bounds  # where the cells of varying columns and the options of choices start and end

    cdef size_t write_value(self, size_t number, uint8_t* target) noexcept nogil

cdef Pack intact_pack(const uint8_t* data, size_t available)
