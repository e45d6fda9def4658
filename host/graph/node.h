// A node: what the journal saves of it, and what the graph derives from that.
#ifndef GRAPNEL_HOST_GRAPH_NODE_H_
#define GRAPNEL_HOST_GRAPH_NODE_H_

#include "host/ops/typing.h"

namespace grapnel::host {

// Positions in the order of creation, so the same in every process that makes the same edits.
using NodeId = uint32_t;
using GraphId = uint32_t;
inline constexpr NodeId kNoNode = UINT32_MAX;
inline constexpr GraphId kMainGraph = 0;
inline constexpr int32_t kControlPort = -1;
inline constexpr int32_t kMaxPort = 1 << 20;

struct Output {
  NodeId node = kNoNode;
  int32_t port = 0;

  friend auto operator<=>(const Output&, const Output&) = default;
};

struct Edge : Output {
  Edge() = default;
  Edge(Output source) : Output(source) {}

  // Where the source lists this edge, so that unlinking takes constant time.
  uint32_t use_index = 0;
};

// Edge `slot` of `reader`.
struct Use {
  NodeId reader;
  uint32_t slot;

  friend auto operator<=>(const Use&, const Use&) = default;
};

// What few nodes have. The views point into memory that the model owns.
struct NodeExtras {
  // NodeDef fields that grapnel does not read, each with its tag. Only the first depends on the op.
  std::string_view full_type;
  std::string_view other_fields;
  // For a function's _Arg or _Retval: its ArgDef.
  std::string_view arg_def;
  // For an opaque node in a function: how readers spell each port, such as "output:0".
  std::vector<std::string_view> port_names;
};

// What the world outside the graph needs of a node. It belongs to the name, and moves with it.
struct Keep {
  // Bit i is output i, and the top bit is all from there on.
  uint32_t ports = 0;
  bool name = false;
  bool op = false;
  bool control_output = false;

  static uint32_t Bit(int32_t port) { return uint32_t{1} << std::min(port, 31); }
  bool HasPort(int32_t port) const { return (ports & Bit(port)) != 0; }
  bool any() const { return name || control_output; }
  friend bool operator==(const Keep&, const Keep&) = default;
};

struct NodeData {
  std::string_view name;
  Symbol op;
  Symbol device;
  // Data inputs, then control inputs.
  absl::InlinedVector<Edge, 2> edges;
  uint32_t input_count = 0;
  Keep keep;
  bool alive = false;
  // It came from the file with attributes that do not fit its op, and is passed on as opaque.
  bool has_mismatch = false;
  // An in-place op may overwrite its output, so it must stay a buffer of its own.
  bool is_overwritten = false;
  Attrs attrs;
  std::shared_ptr<const NodeExtras> extras;

  std::span<const Edge> inputs() const { return std::span(edges).first(input_count); }
  std::span<const Edge> controls() const { return std::span(edges).subspan(input_count); }
};

struct Node : NodeData {
  const Typing* typing = nullptr;
  // In no particular order.
  absl::InlinedVector<Use, 2> uses;
  // The number of control uses, then of the uses of each output.
  absl::InlinedVector<uint32_t, 4> use_counts;
  // Unique in the model, and new after every edit. Analyses compare it to tell what is stale.
  uint32_t stamp = 0;
  // The last transaction that saved it.
  uint32_t saved_in = 0;
  bool calls_functions = false;
  // The kinds of Mark among its attributes.
  uint8_t marks = 0;

  Role role() const { return typing->role; }
  bool is_opaque() const { return typing->signature == nullptr; }
  // Any of these GRAPNEL_TRAIT_*, the functions that it calls aside.
  bool has(uint32_t traits) const { return (typing->traits & traits) != 0; }
  size_t output_count() const { return typing->outputs.size(); }
  DType output_type(int32_t port) const {
    return static_cast<size_t>(port) < output_count() ? typing->outputs[port] : GRAPNEL_DT_INVALID;
  }
  size_t use_count(int32_t port) const {
    const size_t index = port + 1;
    return index < use_counts.size() ? use_counts[index] : 0;
  }
  // With the op's default filled in.
  const AttrValue* attr(std::string_view attr_name) const {
    return is_opaque() ? attrs.Find(attr_name) : typing->signature->AttrOrDefault(attrs, attr_name);
  }
  // The value of a Const, else null.
  const Tensor* constant() const {
    const Tensor* value = role() == Role::kConst ? attrs.Find("value")->tensor().get() : nullptr;
    return value != nullptr && value->dtype == output_type(0) ? value : nullptr;
  }
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_NODE_H_
