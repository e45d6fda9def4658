// What is known of a tensor without running the graph. <grapnel/c/facts.h> explains the fields.
#ifndef GRAPNEL_HOST_ANALYSIS_FACTS_H_
#define GRAPNEL_HOST_ANALYSIS_FACTS_H_

#include <deque>

#include "absl/container/flat_hash_set.h"
#include "grapnel/c/facts.h"
#include "host/values/tensor.h"

namespace grapnel::host {

constexpr bool IsKnown(grapnel_dim dim) { return dim > GRAPNEL_DIM_LAST_SYMBOL; }
constexpr bool IsSymbol(grapnel_dim dim) { return !IsKnown(dim) && dim != GRAPNEL_DIM_UNKNOWN; }

// Facts by value, to build and to compare.
struct FactsData {
  bool has_rank = false;
  bool has_values = false;
  bool is_empty = false;
  Dims sizes;
  Dims items;
  const struct Facts* held = nullptr;
  grapnel_dim held_count = GRAPNEL_DIM_UNKNOWN;
  // The whole value, if it is a small constant of any type.
  TensorPtr constant;

  bool has_whole_shape() const;
  bool has_whole_value() const;

  friend bool operator==(const FactsData&, const FactsData&) = default;
};

// Interned, so equal facts have one address.
struct Facts : grapnel_facts, FactsData {};

class FactsPool {
 public:
  FactsPool() : unknown_(Intern({})) {}

  const Facts* unknown() const { return unknown_; }
  const Facts* Intern(const FactsData& data);
  const Facts* OfTensor(const Tensor& tensor);
  const Facts* Join(const Facts* a, const Facts* b);

  // With each size and followed value, those of elements too, passed through `change`.
  template <typename Change>
  const Facts* Map(const Facts* facts, Change change) {
    FactsData data = *facts;
    for (int64_t& size : data.sizes) size = change(size);
    for (int64_t& item : data.items) item = change(item);
    data.held_count = change(data.held_count);
    if (data.held != nullptr) data.held = Map(data.held, change);
    return data == *facts ? facts : Intern(data);
  }

 private:
  struct Lookup {
    using is_transparent = void;
    size_t operator()(const FactsData* data) const;
    bool operator()(const FactsData* a, const FactsData* b) const { return *a == *b; }
  };

  std::deque<Facts> storage_;
  absl::flat_hash_set<const Facts*, Lookup, Lookup> index_;
  const Facts* unknown_;
};

// The tensor that `facts` determine, else null.
TensorPtr TensorOf(const Facts& facts, DType type);

// "<?a,3>=[1,2]". Symbols are lettered in the order in which `letters` comes to know them.
std::string FormatFacts(const Facts& facts, std::vector<grapnel_dim>& letters);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_ANALYSIS_FACTS_H_
