// Attribute values, and the tensors in them. A tensor must come back the same from its own
// encoding.

#include <set>

#include "host/values/literal.h"
#include "host/values/tensor_proto.h"
#include "host/values/wire.h"
#include "tests/fuzz/harness.h"

namespace grapnel::host::fuzz {
namespace {

constexpr int64_t kMostExpanded = 1 << 12;

void RequireSame(const Tensor& a, const Tensor& b) {
  Require(a.dtype == b.dtype && std::ranges::equal(a.shape(), b.shape()), "another type or shape");
  for (int64_t i = 0; i < std::min(a.elements, std::max(a.stored, b.stored) + 1); ++i) {
    const bool is_same =
        a.dtype == GRAPNEL_DT_BOOL ? a.integer(i) == b.integer(i) : a.element(i) == b.element(i);
    Require(is_same, "another element");
  }
}

bool RunTensor(std::string_view input) {
  const AttrPtr value = AttrValue::Decode(input);
  if (!value) return false;
  FormatLiteral(*value);
  for (const grapnel_tensor* raw : value->Items<const grapnel_tensor*>(GRAPNEL_ATTR_TENSOR)) {
    const auto& tensor = *static_cast<const Tensor*>(raw);
    const std::string encoded = EncodeTensor(tensor).Flatten();
    const TensorPtr again = DecodeTensor(encoded, nullptr);
    Require(again != nullptr, "a tensor that was written cannot be read");
    RequireSame(tensor, *again);
    if (const TensorPtr whole = tensor.Expanded(kMostExpanded)) RequireSame(tensor, *whole);
  }
  return true;
}

Seeds TensorSeeds() {
  std::set<std::string> seeds;
  for (const std::string& listing : CaseListings()) {
    const auto models = Must(LoadListing(listing), "a case is malformed");
    const Graph& graph = models.front().model->main();
    for (NodeId id = 0; id < graph.capacity(); ++id) {
      for (const auto& [name, value] : graph[id].attrs) {
        WireWriter entry;
        value->WriteEntry(1, name, entry);
        seeds.emplace(FieldOf(FieldOf(entry.Flatten(), 1), 2));
      }
    }
  }
  return {seeds.begin(), seeds.end()};
}

}  // namespace

const Target kTensor = {"tensor", RunTensor, TensorSeeds};

}  // namespace grapnel::host::fuzz
