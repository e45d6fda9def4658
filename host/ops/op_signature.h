// What an op takes and gives.
#ifndef GRAPNEL_HOST_OPS_OP_SIGNATURE_H_
#define GRAPNEL_HOST_OPS_OP_SIGNATURE_H_

#include "grapnel/c/traits.h"
#include "host/values/attr_value.h"
#include "host/values/status.h"

namespace grapnel::host {

// One named input or output, which may stand for several tensors.
struct ArgSignature {
  std::string name;
  // Exactly one of these three gives the types.
  DType type = GRAPNEL_DT_INVALID;
  Symbol type_attr;
  Symbol type_list_attr;
  // The attribute that says how many tensors of that one type there are, if not just one.
  Symbol count_attr;
  bool is_ref = false;
  // For an input: whether the op overwrites its buffer, or always hands it on.
  bool is_overwritten = false;
  bool is_viewed = false;
  // For an input: the most axes that it may have, or -1 for any number.
  int32_t max_rank = -1;
};

struct AttrSignature {
  Symbol name;
  int32_t kind = GRAPNEL_ATTR_OTHER;
  bool is_list = false;
  // Null if a node must carry it.
  AttrPtr default_value;
  // A list of the types or strings that it may be or hold. Null for any.
  AttrPtr allowed;
  // The least value of an int, or the least length of a list.
  std::optional<int64_t> minimum;

  // From TensorFlow's word for it, such as "list(int)". False if there is no such type.
  bool SetType(std::string_view type);
  // Whether `value` is of its kind.
  bool Accepts(const AttrValue& value) const;
  // Whether a value of its kind meets its constraints.
  bool Allows(const AttrValue& value) const;
};

struct OpSignature {
  Symbol name;
  std::vector<ArgSignature> inputs;
  std::vector<ArgSignature> outputs;
  std::vector<AttrSignature> attrs;
  bool is_stateful = false;
  bool is_commutative = false;
  // The GRAPNEL_TRAIT_* that it states. TraitsOf adds those that follow.
  uint32_t stated_traits = 0;

  const AttrSignature* FindAttr(std::string_view attr) const;
  // The value in `given`, else the default, else null.
  const AttrValue* AttrOrDefault(const Attrs& given, std::string_view attr) const;
  // How many tensors `arg` stands for. Nothing if `given` does not say, or says something absurd.
  std::optional<size_t> CountOf(const ArgSignature& arg, const Attrs& given) const;

  // Calls `visit` with each named input, its first slot and its number of slots.
  template <typename Visit>
  void ForEachInput(const Attrs& given, Visit visit) const {
    size_t first = 0;
    for (const ArgSignature& arg : inputs) {
      const size_t count = CountOf(arg, given).value_or(0);
      visit(arg, first, count);
      first += count;
    }
  }
};

inline constexpr uint32_t kEffectTraits =
    GRAPNEL_TRAIT_READS | GRAPNEL_TRAIT_WRITES | GRAPNEL_TRAIT_DRAWS | GRAPNEL_TRAIT_CHECKS;
inline constexpr uint32_t kUnknownOpTraits =
    kEffectTraits | GRAPNEL_TRAIT_OVERWRITES | GRAPNEL_TRAIT_REFERENCE;
// What makes it matter that a node runs, though nothing reads it.
inline constexpr uint32_t kTraceTraits =
    GRAPNEL_TRAIT_WRITES | GRAPNEL_TRAIT_CHECKS | GRAPNEL_TRAIT_OVERWRITES;

// Reads, for example:
//   Name(ref: &T, values: N*T rank <= 4, axis: int32, rest: Tlist) -> (out: T)
//       {T: type in [half, float], N: int >= 1, Tlist: list(type), alpha: float = 0.2} reads fresh
absl::StatusOr<OpSignature> ParseOpSignature(std::string_view text);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_OPS_OP_SIGNATURE_H_
