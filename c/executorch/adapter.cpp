#include "adapter.h"

#include <algorithm>

namespace evalue {
namespace {

using executorch::runtime::Error;
using executorch::runtime::EValue;
using executorch::runtime::Method;
using executorch::runtime::Tag;

struct Leaf {
    Path path;
    ev_item item;
};

struct Leaves {
    std::vector<Leaf> all;
    bool has_keys = false;
    bool is_call = false; // whose order is that of `forward`, while a model's keywords are in the order of its export
};

std::string text_of(ev_bytes bytes) { return {reinterpret_cast<const char *>(bytes.data), bytes.size}; }

Path extended(Path path, std::string step) {
    path.push_back(std::move(step));
    return path;
}

void add_numbers(const ev_item &list, const Path &path, Leaves &leaves) {
    for (size_t index = 0; index < list.count; index++) {
        ev_item item{};
        item.tag = list.tag == EV_BOOL_LIST ? EV_BOOL : list.tag == EV_INT_LIST ? EV_INT : EV_DOUBLE;
        if (item.tag == EV_DOUBLE) item.real = ev_double_at(&list, index);
        else item.integer = ev_int_at(&list, index);
        leaves.all.push_back({extended(path, std::to_string(index)), item});
    }
}

// `step` leads to the next value, unless that has a key. A name adds no step.
void add_leaves(ev_cursor &cursor, Path path, std::string step, Leaves &leaves) {
    ev_item item{};
    if (ev_next(&cursor, &item) != EV_OK) throw Mismatch("the value has not been opened");
    leaves.has_keys |= item.key_tag == EV_STRING;
    if (item.key_tag != EV_NONE) step = item.key_tag == EV_INT ? std::to_string(item.int_key) : text_of(item.key);
    if (item.tag == EV_NAMED) return add_leaves(cursor, path, step, leaves);
    path.push_back(step);
    if (item.tag >= EV_BOOL_LIST && item.tag <= EV_DOUBLE_LIST) return add_numbers(item, path, leaves);
    if (item.tag < EV_TUPLE || item.tag == EV_BYTES) return leaves.all.push_back({path, item});
    for (size_t index = 0; index < item.count; index++) add_leaves(cursor, path, std::to_string(index), leaves);
}

// The ways in which a value may be meant as `(args, kwargs)`.
std::vector<Leaves> readings_of(const ev_cursor &value) {
    ev_cursor args, kwargs, copies[] = {value, value, value};
    std::vector<Leaves> readings(3);
    if (ev_find(&value, "args", &args) == EV_OK && ev_find(&value, "kwargs", &kwargs) == EV_OK) {
        add_leaves(args, {}, "0", readings[0]);
        add_leaves(kwargs, {}, "1", readings[0]);
        readings[0].is_call = true;
        return {readings[0]};
    }
    add_leaves(copies[0], {}, "0", readings[0]);
    add_leaves(copies[1], {}, "1", readings[1]);
    add_leaves(copies[2], {"0"}, "0", readings[2]);
    return readings;
}

// The leaves at the model's paths, if all are there and nothing but None is left over.
std::optional<std::vector<Leaf>> by_path(std::vector<Leaf> given, const Signature &signature) {
    std::vector<Leaf> ordered;
    for (const Path &path : signature.inputs) {
        auto found = std::find_if(given.begin(), given.end(), [&](const Leaf &leaf) { return leaf.path == path; });
        if (found == given.end()) return std::nullopt;
        ordered.push_back(*found);
        given.erase(found);
    }
    auto is_value = [](const Leaf &leaf) { return leaf.item.tag != EV_NONE; };
    return std::any_of(given.begin(), given.end(), is_value) ? std::nullopt : std::optional(ordered);
}

std::string name_of(const Path &path) {
    std::string name;
    for (size_t at = 1; at < path.size(); at++) name += (at > 1 ? "." : "") + path[at];
    return name.empty() ? "0" : name;
}

Mismatch other_inputs(const Leaves &given, const Signature *signature, size_t count) {
    std::string text = "the model takes " + std::to_string(count) + " input(s)";
    if (signature)
        for (const Path &path : signature->inputs)
            text += (&path == &signature->inputs[0] ? ": " : ", ") + name_of(path);
    text += ". The value has " + std::to_string(given.all.size());
    for (const Leaf &leaf : given.all) text += (&leaf == &given.all[0] ? ": " : ", ") + name_of(leaf.path);
    return Mismatch(text);
}

template <typename Dims> std::string describe(int dtype, const Dims *dims, size_t rank) {
    std::string text =
        std::string(executorch::runtime::toString(static_cast<executorch::aten::ScalarType>(dtype))) + "[";
    for (size_t axis = 0; axis < rank; axis++) text += (axis ? "," : "") + std::to_string(dims[axis]);
    return text + "]";
}

EValue scalar(const ev_item &item, Tag wanted, const std::string &name) {
    if (wanted == Tag::Int && item.tag == EV_INT) return EValue(item.integer);
    if (wanted == Tag::Bool && item.tag == EV_BOOL) return EValue(item.integer != 0);
    if (wanted == Tag::Double && item.tag == EV_DOUBLE) return EValue(item.real);
    if (wanted == Tag::Double && item.tag == EV_INT) return EValue(static_cast<double>(item.integer));
    if (wanted == Tag::None && item.tag != EV_TENSOR) return EValue(); // export also gives text no slot
    throw Mismatch(name + " must be of type " + executorch::runtime::tag_to_string(wanted));
}

ev_status write_tensor(const executorch::aten::Tensor &tensor, ev_writer &writer) {
    std::vector<int64_t> dims(tensor.sizes().begin(), tensor.sizes().end());
    ev_tensor view;
    ev_status status =
        ev_make_tensor(&view, static_cast<ev_dtype>(tensor.scalar_type()), static_cast<unsigned>(dims.size()),
                       dims.data(), tensor.dim_order().data(), tensor.const_data_ptr());
    return status == EV_OK ? ev_write_tensor(&writer, &view) : status;
}

ev_status write_output(const EValue &output, ev_writer &writer) {
    if (output.isTensor()) return write_tensor(output.toTensor(), writer);
    if (output.isInt()) return ev_write_int(&writer, output.toInt());
    if (output.isDouble()) return ev_write_double(&writer, output.toDouble());
    if (output.isBool()) return ev_write_bool(&writer, output.toBool());
    if (output.isString()) return ev_write_string(&writer, output.toString().data(), output.toString().size());
    return output.isNone() ? ev_write_none(&writer) : EV_UNSUPPORTED;
}

} // namespace

Inputs::Inputs(Method &method, const ev_cursor &value, const std::optional<Signature> &found) {
    const auto meta = method.method_meta();
    const Signature *signature = found && found->inputs.size() == meta.num_inputs() ? &*found : nullptr;
    const std::vector<Leaves> readings = readings_of(value);
    std::optional<std::vector<Leaf>> leaves;
    for (const Leaves &reading : readings)
        if (signature && !leaves) leaves = by_path(reading.all, *signature);
    if (!leaves) {
        const Leaves &given = readings[0];
        const bool has_own_order = given.has_keys || (given.is_call && given.all.size() > 1);
        if (given.all.size() != meta.num_inputs() || (has_own_order && signature && signature->has_keys))
            throw other_inputs(given, signature, meta.num_inputs());
        if (given.has_keys && given.all.size() > 1)
            throw Mismatch("the model's inputs have no names, so the value's cannot be matched to them; "
                           "give a tuple in the model's order");
        leaves = given.all;
    }
    for (size_t index = 0; index < leaves->size(); index++) {
        const auto &[path, item] = (*leaves)[index];
        const std::string name = "input " + name_of(path);
        const Tag tag = meta.input_tag(index).get();
        const bool is_tensor = tag == Tag::Tensor && item.tag == EV_TENSOR;
        EValue input =
            is_tensor ? fitted(item.tensor, meta.input_tensor_meta(index).get(), name) : scalar(item, tag, name);
        if (method.set_input(input, index) != Error::Ok)
            throw Mismatch(name + (is_tensor ? " has a shape" : " has a value") +
                           " that the model was not exported for");
    }
}

EValue Inputs::fitted(const ev_tensor &given, const executorch::runtime::TensorInfo &wanted, const std::string &name) {
    const auto bounds = wanted.sizes();
    const int dtype = static_cast<int>(wanted.scalar_type());
    // `set_input` refuses a smaller shape too, unless the model is dynamic there.
    if (given.dtype != dtype ||
        !std::equal(given.dims, given.dims + given.rank, bounds.begin(), bounds.end(), std::less_equal<>()))
        throw Mismatch(name + " must be " + describe(dtype, bounds.data(), bounds.size()) + ", not " +
                       describe(given.dtype, given.dims, given.rank));
    Tensor &tensor = tensors_.emplace_back();
    tensor.sizes.assign(given.dims, given.dims + given.rank);
    tensor.order.assign(wanted.dim_order().begin(), wanted.dim_order().end());
    // Always a copy: a model may write to its input, and a file's mapping is read-only.
    tensor.data.resize(std::max<size_t>(given.size, 1));
    if (tensor.order.size() != given.rank ||
        ev_copy_tensor(&given, tensor.order.data(), tensor.data.data(), given.size) != EV_OK)
        throw Mismatch("the model has no valid dim order for " + name);
    tensor.strides.resize(given.rank);
    for (int32_t place = static_cast<int32_t>(given.rank), step = 1; place--;
         step *= std::max(tensor.sizes[tensor.order[place]], 1))
        tensor.strides[tensor.order[place]] = step;
    tensor.impl.emplace(wanted.scalar_type(), given.rank, tensor.sizes.data(), tensor.data.data(), tensor.order.data(),
                        tensor.strides.data());
    return EValue(executorch::aten::Tensor(&*tensor.impl));
}

ev_status write_outputs(Method &method, ev_writer &writer) {
    bool are_tensors = method.outputs_size() > 0;
    for (size_t index = 0; index < method.outputs_size(); index++) are_tensors &= method.get_output(index).isTensor();
    ev_status status = ev_write_container(&writer, are_tensors ? EV_TENSOR_LIST : EV_LIST, method.outputs_size());
    for (size_t index = 0; index < method.outputs_size() && status == EV_OK; index++)
        status = write_output(method.get_output(index), writer);
    return status;
}

} // namespace evalue
