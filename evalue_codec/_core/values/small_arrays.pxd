# Memory for small decoded arrays. numpy keeps only seven free blocks of each size, and malloc gives the
# rest back to the system, so decoding many small tensors would fault in fresh pages every time.
# Arrays own these blocks like any others, through a numpy memory handler. The GIL guards the lists.

cimport numpy as cnp

cdef extern from *:
    """
    #define SMALL_STEP 64
    #define LARGEST_SMALL_ARRAY 4096
    #define MOST_SPARE_BYTES (2 << 20)

    static void *spare_blocks[LARGEST_SMALL_ARRAY / SMALL_STEP + 1];  /* each block points to the next */
    static size_t spare_bytes;

    static size_t block_size(size_t size) {
        return size > LARGEST_SMALL_ARRAY ? size : size ? (size + SMALL_STEP - 1) & -SMALL_STEP : SMALL_STEP;
    }

    static void *take_block(void *context, size_t size) {
        size = block_size(size);
        void *block = size <= LARGEST_SMALL_ARRAY ? spare_blocks[size / SMALL_STEP] : NULL;
        if (block == NULL) return malloc(size);
        spare_blocks[size / SMALL_STEP] = *(void **)block;
        spare_bytes -= size;
        return block;
    }

    static void give_block(void *context, void *block, size_t size) {
        size = block_size(size);
        if (block == NULL || size > LARGEST_SMALL_ARRAY || spare_bytes >= MOST_SPARE_BYTES) {
            free(block);
            return;
        }
        *(void **)block = spare_blocks[size / SMALL_STEP];
        spare_blocks[size / SMALL_STEP] = block;
        spare_bytes += size;
    }

    static void *zeroed_block(void *context, size_t count, size_t size) {
        return calloc(1, block_size(count * size));
    }

    static void *resize_block(void *context, void *block, size_t size) {
        return realloc(block, block_size(size));
    }

    static PyDataMem_Handler small_arrays = {
        "evalue_codec", 1, {NULL, take_block, zeroed_block, resize_block, give_block}
    };

    #define new_handler() PyCapsule_New(&small_arrays, "mem_handler", NULL)

    static void own_block(PyArrayObject *array, PyObject *handler) {
        ((PyArrayObject_fields *)array)->mem_handler = Py_NewRef(handler);
        PyArray_ENABLEFLAGS(array, NPY_ARRAY_OWNDATA);
    }
    """
    size_t LARGEST_SMALL_ARRAY
    object new_handler()
    void* take_block(void* context, size_t size) noexcept
    void give_block(void* context, void* block, size_t size) noexcept
    void own_block(cnp.ndarray array, object handler) noexcept
