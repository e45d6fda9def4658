#include "host/interpreter/input_hints.h"

#include <algorithm>

#include "host/interpreter/builtins.h"

namespace grapnel::host {
namespace {

// Of a larger constant, this many are taken at even steps.
constexpr int64_t kMostKeysOfConstant = 4096;
// A longer string is a serialized message, as the one that a saver's call is given.
constexpr size_t kLongestKey = 128;
constexpr int64_t kLeastBound = 3;
constexpr size_t kMostBounds = 10;

bool HasTable(const Model& model) {
  for (const Graph* graph : model.Graphs()) {
    for (NodeId id = 0; id < graph->capacity(); ++id) {
      if (FillsTable((*graph)[id])) return true;
    }
  }
  return false;
}

bool MayHoldKeys(const Graph& graph, const Node& constant, bool has_table) {
  const bool is_text = constant.constant()->dtype == GRAPNEL_DT_STRING;
  return std::ranges::any_of(constant.uses, [&](Use use) {
    const Node& reader = graph[use.reader];
    if (FillsTable(reader)) return use.slot == 1;
    if (is_text) return reader.calls_functions || reader.op == "Equal" || reader.op == "NotEqual";
    return has_table && constant.constant()->rank == 1 && reader.calls_functions;
  });
}

// 0 unless it is a constant or a variable that has rows.
int64_t RowsOfWeights(const Node& node) {
  if (const Tensor* value = node.constant()) return value->rank > 0 ? value->dims[0] : 0;
  const AttrValue* shape = node.has(GRAPNEL_TRAIT_VARIABLE) ? node.attr("shape") : nullptr;
  if (shape == nullptr) return 0;
  const auto shapes = shape->Items<grapnel_shape>(GRAPNEL_ATTR_SHAPE);
  return !shapes.empty() && shapes[0].rank > 0 ? shapes[0].dims[0] : 0;
}

}  // namespace

void InputHints::Add(const Model& model) {
  const bool has_table = HasTable(model);
  for (const Graph* graph : model.Graphs()) {
    for (NodeId id = 0; id < graph->capacity(); ++id) {
      const Node& node = (*graph)[id];
      if (!node.alive) continue;
      if (const int64_t rows = RowsOfWeights(node); rows >= kLeastBound && rows <= INT32_MAX)
        bounds_.insert(rows);
      const Tensor* value = node.constant();
      if (value == nullptr || !MayHoldKeys(*graph, node, has_table)) continue;
      for (int64_t i = 0; i < value->stored; i += 1 + value->stored / kMostKeysOfConstant) {
        if (value->element(i).size() <= kLongestKey)
          keys_[value->dtype].push_back(value->element(i));
      }
    }
  }
}

TensorPtr InputHints::SampleKeys(const Tensor& like, Random& random) const {
  const auto found = keys_.find(like.dtype);
  if (found == keys_.end()) return nullptr;
  const bool is_text = like.dtype == GRAPNEL_DT_STRING;
  std::vector<std::string> strings;
  std::string bytes;
  for (int64_t i = 0; i < like.elements; ++i) {
    (is_text ? strings.emplace_back() : bytes) +=
        found->second[random.Below(std::ssize(found->second))];
  }
  return is_text ? Tensor::FromStrings(like.shape(), std::move(strings))
                 : Tensor::FromBytes(like.dtype, like.shape(), bytes);
}

std::vector<int64_t> InputHints::IndexBounds() const {
  std::vector<int64_t> bounds(bounds_.rbegin(), bounds_.rend());
  bounds.resize(std::min(bounds.size(), kMostBounds));
  return bounds;
}

}  // namespace grapnel::host
