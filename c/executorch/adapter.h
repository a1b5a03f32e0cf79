// Between .ev values and an ExecuTorch method. `Method::set_input` takes a tensor in the wrong dim order
// without a word. This never gives it one.
#pragma once

#include <executorch/runtime/executor/method.h>

#include <deque>
#include <stdexcept>

#include "evalue.h"
#include "signature.h"

namespace evalue {

// Its text names the input, what the model takes, and what was found.
struct Mismatch : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Sets a method's inputs from one value, and holds their memory. Keep it until the outputs have been read.
//
// The value is a call that `ev.capture` recorded, a tuple or list of arguments, a dict of keyword arguments, or
// the one argument. Without a signature, or where one side has no names, its leaves are taken in order.
class Inputs {
  public:
    Inputs(executorch::runtime::Method &method, const ev_cursor &value, const std::optional<Signature> &signature);

  private:
    struct Tensor {
        std::vector<int32_t> sizes, strides;
        std::vector<uint8_t> order, data;
        std::optional<executorch::aten::TensorImpl> impl;
    };

    executorch::runtime::EValue fitted(const ev_tensor &given, const executorch::runtime::TensorInfo &wanted,
                                       const std::string &name);

    std::deque<Tensor> tensors_;
};

// Write the outputs of a method that has run, as one flat list. Each tensor keeps its dim order.
ev_status write_outputs(executorch::runtime::Method &method, ev_writer &writer);

} // namespace evalue
