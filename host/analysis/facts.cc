#include "host/analysis/facts.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "host/values/status.h"

namespace grapnel::host {
namespace {

constexpr int64_t kLargestHeldConstant = 1024;

bool IsFollowed(DType type) {
  return type == GRAPNEL_DT_INT32 || type == GRAPNEL_DT_INT64 || type == GRAPNEL_DT_BOOL;
}

// Whether two equal constants are one object depends on how the file was read and edited.
bool AreEqual(const Tensor& a, const Tensor& b) {
  if (a.dtype != b.dtype || !std::ranges::equal(a.shape(), b.shape())) return false;
  for (int64_t i = 0; i < std::max(a.stored, b.stored); ++i) {
    if (a.element(i) != b.element(i)) return false;
  }
  return true;
}

grapnel_dim JoinDims(grapnel_dim a, grapnel_dim b) { return a == b ? a : GRAPNEL_DIM_UNKNOWN; }

Dims JoinLists(const Dims& a, const Dims& b) {
  Dims joined(a.size());
  std::ranges::transform(a, b, joined.begin(), JoinDims);
  return joined;
}

}  // namespace

bool FactsData::has_whole_shape() const { return has_rank && std::ranges::all_of(sizes, IsKnown); }

bool FactsData::has_whole_value() const {
  return constant || (has_values && std::ranges::all_of(items, IsKnown));
}

size_t FactsPool::Lookup::operator()(const FactsData* data) const {
  return absl::HashOf(data->sizes, data->items, data->held, data->held_count, data->constant.get());
}

const Facts* FactsPool::Intern(const FactsData& data) {
  return *index_.lazy_emplace(&data, [&](const auto& construct) {
    Facts& facts = storage_.emplace_back(Facts{{}, data});
    static_cast<grapnel_facts&>(facts) = {
        sizeof(grapnel_facts),
        facts.has_rank ? static_cast<int32_t>(facts.sizes.size()) : -1,
        static_cast<const grapnel_facts*>(&facts),
        facts.sizes.data(),
        facts.items.data(),
        facts.has_values ? static_cast<int32_t>(facts.items.size()) : -1,
        facts.is_empty,
        facts.held,
        facts.held_count};
    construct(&facts);
  });
}

const Facts* FactsPool::OfTensor(const Tensor& tensor) {
  FactsData data = {.has_rank = true, .sizes = Dims(tensor.shape().begin(), tensor.shape().end())};
  data.has_values = IsFollowed(tensor.dtype) && tensor.elements <= GRAPNEL_MAX_FOLLOWED_VALUES;
  for (int64_t i = 0; data.has_values && i < tensor.elements; ++i) {
    data.items.push_back(IsKnown(tensor.integer(i)) ? tensor.integer(i) : GRAPNEL_DIM_UNKNOWN);
  }
  if (!data.has_whole_value() && tensor.elements <= kLargestHeldConstant)
    data.constant = tensor.shared_from_this();
  return Intern(data);
}

const Facts* FactsPool::Join(const Facts* a, const Facts* b) {
  if (a == b || (a->constant && b->constant && AreEqual(*a->constant, *b->constant))) return a;
  FactsData data;
  data.has_rank = a->has_rank && b->has_rank && a->sizes.size() == b->sizes.size();
  if (data.has_rank) data.sizes = JoinLists(a->sizes, b->sizes);
  data.has_values = a->has_values && b->has_values && a->sizes == b->sizes;
  if (data.has_values) data.items = JoinLists(a->items, b->items);
  data.held_count = JoinDims(a->held_count, b->held_count);
  data.is_empty = a->is_empty && b->is_empty;
  if (a->is_empty) std::swap(a, b);
  if (a->held != nullptr && b->is_empty && !data.is_empty) {
    FactsData element = *a->held;
    // An element that is never written has the sizes that the empty container declared.
    const Dims declared = b->held != nullptr ? b->held->sizes : Dims();
    if (b->held != nullptr && b->held->has_rank && declared.size() != element.sizes.size())
      element = {};
    for (size_t i = 0; i < std::min(declared.size(), element.sizes.size()); ++i) {
      if (IsKnown(declared[i])) element.sizes[i] = JoinDims(declared[i], element.sizes[i]);
    }
    // A symbol may have meant something else each time an element was written, unless the empty
    // container had it already.
    data.held = Map(Intern(element), [&](grapnel_dim dim) {
      const bool is_fixed = !IsSymbol(dim) || std::ranges::count(declared, dim) > 0;
      return is_fixed ? dim : GRAPNEL_DIM_UNKNOWN;
    });
  } else if (a->held != nullptr && b->held != nullptr) {
    data.held = Join(a->held, b->held);
  }
  return Intern(data);
}

TensorPtr TensorOf(const Facts& facts, DType type) {
  if (facts.constant) return facts.constant->dtype == type ? facts.constant : nullptr;
  if (!facts.has_whole_value() || !IsFollowed(type)) return nullptr;
  std::string bytes;
  for (const int64_t& item : facts.items) {
    bytes.append(reinterpret_cast<const char*>(&item), grapnel_dtype_size(type));
  }
  return Tensor::FromBytes(type, facts.sizes, bytes);
}

std::string FormatFacts(const Facts& facts, std::vector<grapnel_dim>& letters) {
  const auto append_dim = [&](std::string* out, grapnel_dim dim) {
    if (!IsSymbol(dim)) return absl::StrAppend(out, IsKnown(dim) ? Concat(dim) : "?");
    const size_t index = std::ranges::find(letters, dim) - letters.begin();
    if (index == letters.size()) letters.push_back(dim);
    *out += Concat("?", std::string(1, static_cast<char>('a' + index % 26)),
                   index < 26 ? "" : Concat(index / 26));
  };
  std::string text =
      facts.has_rank ? Concat("<", absl::StrJoin(facts.sizes, ",", append_dim), ">") : "<*>";
  if (facts.has_values) text += Concat("=[", absl::StrJoin(facts.items, ",", append_dim), "]");
  if (facts.held == nullptr) return text;
  text += facts.is_empty ? " to hold " : " holding ";
  append_dim(&text, facts.held_count);
  return Concat(text, " x ", FormatFacts(*facts.held, letters));
}

}  // namespace grapnel::host
