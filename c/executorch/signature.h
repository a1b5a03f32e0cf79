// How a model's inputs are nested and named. A .pte holds that, but ExecuTorch's runtime does not give it out.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace evalue {

// The keys and indices that lead to one input, from `(args, kwargs)` down. Indices are in decimal.
using Path = std::vector<std::string>;

struct Signature {
    std::vector<Path> inputs; // in the model's order
    bool has_keys = false;
};

// Of one method, from the bytes of a .pte. It is empty if the file does not say.
std::optional<Signature> read_signature(std::string_view program, std::string_view method);

} // namespace evalue
