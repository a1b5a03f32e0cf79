// runner model.pte in.ev out.ev: runs the model on each record, and writes a record of its outputs for each.
// On any trouble it exits with 2, and leaves out.ev as it was.
#include <executorch/runtime/executor/program.h>
#include <executorch/runtime/platform/runtime.h>

#include <cstdio>
#include <cstring>
#include <fstream>

#include "../examples/mapping.h"
#include "adapter.h"

namespace {

namespace et = executorch::runtime;

void check(et::Error error, const std::string &trouble) {
    if (error != et::Error::Ok)
        throw std::runtime_error(trouble + " (ExecuTorch's error " + std::to_string(static_cast<int>(error)) + ")");
}

template <typename T> T taken(et::Result<T> result, const std::string &trouble) {
    check(result.error(), trouble);
    return std::move(result.get());
}

void check(ev_status status, const std::string &place) {
    if (status != EV_OK) throw std::runtime_error(place + ": " + ev_status_text(status));
}

ev_bytes mapped(const std::string &path) {
    ev_bytes bytes;
    if (!map_file(path.c_str(), &bytes)) throw std::runtime_error(path + ": " + std::strerror(errno));
    return bytes;
}

// The wheel's headers have no loader, and no allocator that grows.
struct Loader : et::DataLoader {
    explicit Loader(ev_bytes file) : bytes(file) {}

    et::Result<et::FreeableBuffer> load(size_t offset, size_t size, const SegmentInfo &) const override {
        if (offset > bytes.size || size > bytes.size - offset) return et::Error::InvalidArgument;
        return et::FreeableBuffer(bytes.data + offset, size, nullptr);
    }

    et::Error load_into(size_t offset, size_t size, const SegmentInfo &info, void *buffer) const override {
        auto part = load(offset, size, info);
        if (part.ok()) std::memcpy(buffer, part->data(), size);
        return part.error();
    }

    et::Result<size_t> size() const override { return bytes.size; }

    ev_bytes bytes;
};

struct Heap : et::MemoryAllocator {
    Heap() : MemoryAllocator(0, nullptr) {}

    void *allocate(size_t size, size_t alignment = 64) override {
        return alignPointer(blocks.emplace_back(size + alignment).data(), alignment);
    }

    void reset() override { blocks.clear(); }

    std::deque<std::vector<uint8_t>> blocks;
};

std::vector<et::Span<uint8_t>> planned_buffers(const et::MethodMeta &meta, Heap &heap) {
    std::vector<et::Span<uint8_t>> buffers;
    for (size_t index = 0; index < meta.num_memory_planned_buffers(); index++) {
        auto size = static_cast<size_t>(taken(meta.memory_planned_buffer_size(index), "cannot plan memory"));
        buffers.emplace_back(static_cast<uint8_t *>(heap.allocate(size)), size);
    }
    return buffers;
}

// A model may be exported to leave the memory of its outputs to the caller.
void give_room_for_outputs(et::Method &method, Heap &heap) {
    for (size_t index = 0; index < method.outputs_size(); index++) {
        if (!method.get_output(index).isTensor() || method.get_output(index).toTensor().const_data_ptr()) continue;
        size_t size = taken(method.method_meta().output_tensor_meta(index), "cannot size an output").nbytes();
        if (size) check(method.set_output_data_ptr(heap.allocate(size), size, index), "cannot place an output");
    }
}

void write_record(et::Method &method, ev_sink &out) {
    std::vector<ev_blob> blobs(method.outputs_size());
    std::vector<uint8_t> buffer;
    ev_writer writer;
    ev_status status = EV_NO_ROOM;
    for (size_t room = 4096; status == EV_NO_ROOM; room *= 4) {
        buffer.resize(room);
        ev_begin_record(&writer, buffer.data(), room, blobs.data(), blobs.size());
        if ((status = evalue::write_outputs(method, writer)) == EV_OK) status = ev_end_record(&writer, &out);
    }
    check(status, "the outputs");
}

// A capture may also have records for the model's layers.
bool is_layer(const ev_cursor &record) {
    ev_cursor found;
    return ev_find(&record, "call", &found) == EV_OK && ev_find(&record, "layer", &found) == EV_OK;
}

void run_records(et::Method &method, const std::optional<evalue::Signature> &signature, const std::string &path,
                 ev_sink out) {
    ev_bytes bytes = mapped(path);
    ev_file file;
    ev_cursor record;
    std::vector<int64_t> sizes;
    ev_open_file(&file, bytes.data, bytes.size);
    size_t number = 0;
    for (ev_status status; (status = ev_next_record(&file, &record, nullptr)) != EV_END;) {
        const std::string place = path + ": record " + std::to_string(number++);
        check(status, place);
        if (is_layer(record)) continue;
        try {
            evalue::Inputs inputs(method, record, signature);
            check(method.execute(), place + ": the model failed");
            uint64_t before = out.size;
            write_record(method, out);
            sizes.push_back(static_cast<int64_t>(out.size - before));
        } catch (const evalue::Mismatch &mismatch) {
            throw std::runtime_error(place + ": " + mismatch.what());
        }
    }
    if (sizes.empty()) throw std::runtime_error(path + ": there is no record");
    if (!file.is_finished) std::fprintf(stderr, "runner: warning: %s is unfinished\n", path.c_str());
    check(ev_write_index(&out, sizes.data(), sizes.size()), "the outputs");
}

void run(const std::string &model, const std::string &in, ev_sink out) {
    Loader loader(mapped(model));
    et::Program program = taken(et::Program::load(&loader), model + ": not an ExecuTorch model");
    const char *name = program.method_meta("forward").ok() ? "forward" : taken(program.get_method_name(0), "no method");
    Heap lasting, temporary;
    auto buffers = planned_buffers(taken(program.method_meta(name), "no method"), lasting);
    et::HierarchicalAllocator planned({buffers.data(), buffers.size()});
    et::MemoryManager memory(&lasting, &planned, &temporary);
    et::Method method =
        taken(program.load_method(name, &memory), model + ": it needs a kernel or backend that is not linked");
    give_room_for_outputs(method, lasting);
    run_records(method,
                evalue::read_signature({reinterpret_cast<const char *>(loader.bytes.data), loader.bytes.size}, name),
                in, out);
}

bool to_stream(void *stream, const void *bytes, size_t size) {
    return static_cast<std::ofstream *>(stream)
        ->write(static_cast<const char *>(bytes), static_cast<std::streamsize>(size))
        .good();
}

} // namespace

int main(int count, char **names) {
    if (count != 4) return std::fputs("usage: runner model.pte in.ev out.ev\n", stderr), 2;
    const std::string target = names[3], temporary = target + "." + std::to_string(getpid()) + ".tmp";
    try {
        et::runtime_init();
        std::ofstream out(temporary, std::ios::binary);
        if (out) run(names[1], names[2], ev_to_callback(to_stream, &out));
        out.close();
        if (!out || std::rename(temporary.c_str(), names[3]))
            throw std::runtime_error(target + ": " + std::strerror(errno));
        return 0;
    } catch (const std::exception &trouble) {
        std::remove(temporary.c_str());
        std::fprintf(stderr, "runner: %s\n", trouble.what());
        return 2;
    }
}
