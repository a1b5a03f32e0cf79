#include "signature.h"

#include <cstdint>
#include <stdexcept>

namespace evalue {
namespace {

// FlatBuffers tables, by the numbers of their fields. A read past the end throws.
struct Tables {
    std::string_view bytes;

    uint32_t number(size_t at, size_t size = 4) const {
        uint32_t found = 0;
        while (size--) found = found << 8 | static_cast<uint8_t>(bytes.at(at + size));
        return found;
    }

    size_t follow(size_t pointer) const { return pointer + number(pointer); }

    size_t field(size_t table, size_t index) const {
        size_t offsets = table - static_cast<int32_t>(number(table)), entry = 4 + 2 * index;
        if (entry >= number(offsets, 2) || !number(offsets + entry, 2)) throw std::out_of_range("no such field");
        return follow(table + number(offsets + entry, 2));
    }

    std::string_view text(size_t at) const { return bytes.substr(at + 4, number(at)); }
};

// Enough JSON for what torch's `treespec_dumps` gives. An object is the list of its values.
struct Json {
    std::string text; // of a string, a number or null
    std::vector<Json> items;
};

void add_utf8(std::string &text, unsigned code) {
    int more = code < 0x80 ? 0 : code < 0x800 ? 1 : 2;
    text += static_cast<char>(more ? (0xFF80 >> more & 0xFF) | code >> 6 * more : code);
    while (more--) text += static_cast<char>(0x80 | (code >> 6 * more & 0x3F));
}

std::string parse_string(std::string_view in, size_t &at) {
    std::string text;
    while (in.at(++at) != '"') {
        if (in[at] == '\\' && in.at(++at) == 'u') {
            add_utf8(text, static_cast<unsigned>(std::stoul(std::string(in.substr(at + 1, 4)), nullptr, 16)));
            at += 4;
        } else {
            text += in[at];
        }
    }
    at++;
    return text;
}

Json parse(std::string_view in, size_t &at, int depth = 0) {
    Json found;
    if (depth > 200) throw std::out_of_range("nested too deep");
    at = in.find_first_not_of(" ,:", at);
    if (in.at(at) == '"') return {parse_string(in, at), {}};
    if (in[at] != '[' && in[at] != '{') {
        size_t start = at;
        at = in.find_first_of(",]}", at + 1);
        return {std::string(in.substr(start, at - start)), {}};
    }
    for (bool is_object = in[at++] == '{'; in.at(at) != ']' && in[at] != '}';) {
        if (is_object) parse(in, at, depth + 1);
        found.items.push_back(parse(in, at, depth + 1));
    }
    at++;
    return found;
}

// A node has a type, a context, which for a dict is the JSON of its keys, and children.
void add_inputs(const Json &node, const Path &path, Signature &signature) {
    if (node.items.at(0).text == "null") return signature.inputs.push_back(path);
    const std::string &context = node.items.at(1).text;
    const std::vector<Json> &children = node.items.at(2).items;
    size_t start = 0;
    Json keys = context.rfind('[', 0) == 0 ? parse(context, start) : Json{};
    bool is_dict = !children.empty() && keys.items.size() == children.size();
    signature.has_keys |= is_dict;
    for (size_t index = 0; index < children.size(); index++) {
        Path inside = path;
        inside.push_back(is_dict ? keys.items[index].text : std::to_string(index));
        add_inputs(children[index], inside, signature);
    }
}

} // namespace

std::optional<Signature> read_signature(std::string_view program, std::string_view method) try {
    Tables tables{program};
    size_t plans = tables.field(tables.follow(0), 1), start = 0;
    for (size_t index = 0; index < tables.number(plans); index++) {
        size_t plan = tables.follow(plans + 4 + 4 * index);
        if (tables.text(tables.field(plan, 0)) != method) continue;
        Signature signature;
        add_inputs(parse(tables.text(tables.field(tables.field(plan, 1), 0)), start).items.at(1), {}, signature);
        return signature;
    }
    return std::nullopt;
} catch (const std::logic_error &) {
    return std::nullopt;
}

} // namespace evalue
