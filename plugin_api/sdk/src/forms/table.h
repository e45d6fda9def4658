// The forms to avoid. test_forms.py and test_fences.py in tests/conformance show them to the
// readers that fail on them.
#ifndef GRAPNEL_SDK_FORMS_TABLE_H_
#define GRAPNEL_SDK_FORMS_TABLE_H_

#include <concepts>

#include "grapnel/match.hpp"

namespace grapnel::forms {

// A node that remembers its op. Most forms ask for nothing else, and each would ask the host anew.
class End : public Node {
 public:
  explicit End(Node node) : Node(node), op_(node.op()) {}

  std::string_view op() const { return op_; }
  template <size_t... kSizes>
  bool is(const char (&... ops)[kSizes]) const {
    return ((op_.size() == kSizes - 1 && op_ == ops) || ...) && Node::is(op_);
  }

 private:
  std::string_view op_;
};

// The graph need not hold it yet.
struct Edge {
  Edge(Output tensor, Node reader, size_t slot)
      : source(tensor.node()), port(tensor.port()), reader(reader), slot(slot) {}

  Output tensor() const { return {source, port}; }
  // Of a reader that has two.
  Output other_operand() const { return reader.input(1 - slot); }

  End source;
  size_t port;
  End reader;
  size_t slot;
};

// What keeps a reader from seeing a form that is there.
enum class Remedy : uint8_t {
  // Nothing would serve, or it would cost a fusion that may be sound.
  kNone,
  // It stays in a function that TensorFlow does not lower.
  kFunction,
  // For an edge: a fence on it, which hides the source, or its shape too.
  kFenceSource,
  kFenceShape,
  // For a node: a fence on an input takes its control inputs.
  kFenceControlInputs,
  // For a node: fences beside its readers take its control readers, who so wait for its results.
  kFenceResults,
};

// Has one of the two tests.
struct Form {
  std::string_view reason;
  // For a node that no rewrite may add.
  bool (*is_node)(Node) = nullptr;
  // For neighbours that no rewrite may bring together, unless it replaces such neighbours.
  bool (*is_edge)(const Edge&) = nullptr;
  Remedy remedy = Remedy::kNone;
};

// With it, the host does not take `_grappler_do_not_remove` for the user's wish to keep the node.
inline constexpr std::string_view kFenceMark = "_grapnel_fence";

inline bool IsFence(Node node) {
  return node.is_protected() && node.is("Identity", "PlaceholderWithDefault") &&
         node.own_attr(kFenceMark);
}

bool IsBiasAdd(const std::derived_from<Node> auto& node) { return node.is("BiasAdd", "BiasAddV1"); }
bool IsSum(const std::derived_from<Node> auto& node) { return node.is("Add", "AddV2"); }
bool IsAdditive(const std::derived_from<Node> auto& node) {
  return IsSum(node) || IsBiasAdd(node) || node.is("Sub");
}
bool IsMultiplicative(const std::derived_from<Node> auto& node) {
  return node.is("Mul", "Div", "RealDiv");
}
bool IsConvolution(const std::derived_from<Node> auto& node) {
  return node.is("Conv2D", "Conv3D", "DepthwiseConv2dNative");
}
bool IsBatchNorm(const std::derived_from<Node> auto& node) {
  return node.is("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3");
}

// The one number that TensorFlow sees in all elements of `tensor`, whether it knows their count or
// not.
inline std::optional<double> FillOf(Output tensor) {
  const Node node = tensor.node();
  if (node.is("ZerosLike", "OnesLike")) return node.is("OnesLike") ? 1 : 0;
  return match::UniformValue((node.is("Fill") ? node.input(1) : tensor).constant());
}

// A longer chain of nodes is taken to end in what a form looks for.
inline constexpr int kLongestChain = 16;

// Those that TensorFlow's rewrites get wrong as they fuse nodes, as they simplify them, and by
// losing an order.
extern const std::span<const Form> kFusedForms;
extern const std::span<const Form> kSimplifiedForms;
extern const std::span<const Form> kReorderedForms;
// Those that a kernel, a shape check or TFLite's converter refuses.
extern const std::span<const Form> kRefusedForms;

// The first for which `holds` does, or null.
template <typename Predicate>
const Form* FindForm(Predicate holds) {
  for (const std::span<const Form> forms :
       {kFusedForms, kSimplifiedForms, kReorderedForms, kRefusedForms}) {
    for (const Form& form : forms) {
      if (holds(form)) return &form;
    }
  }
  return nullptr;
}

// Readers look through the Squeeze that ends a convolution over one axis.
inline End SourceOf(const Edge& edge) {
  return edge.source.is("Squeeze") ? End(edge.source.input(0).node()) : edge.source;
}
inline End ReaderOf(const Edge& edge) {
  return edge.reader.is("Squeeze") ? End(edge.reader.output().sole_reader()) : edge.reader;
}

}  // namespace grapnel::forms

#endif  // GRAPNEL_SDK_FORMS_TABLE_H_
