// What an op takes and gives.
#ifndef GRAPNEL_HOST_OPS_OP_SIGNATURE_H_
#define GRAPNEL_HOST_OPS_OP_SIGNATURE_H_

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
};

struct AttrSignature {
  Symbol name;
  int32_t kind = GRAPNEL_ATTR_OTHER;
  bool is_list = false;
  // Null if a node must carry it.
  AttrPtr default_value;

  // From TensorFlow's word for it, such as "list(int)". False if there is no such type.
  bool SetType(std::string_view type);
  bool Accepts(const AttrValue& value) const;
};

struct OpSignature {
  Symbol name;
  std::vector<ArgSignature> inputs;
  std::vector<ArgSignature> outputs;
  std::vector<AttrSignature> attrs;
  bool is_stateful = false;
  bool is_commutative = false;

  const AttrSignature* FindAttr(std::string_view attr) const;
  // The value in `given`, else the default, else null.
  const AttrValue* AttrOrDefault(const Attrs& given, std::string_view attr) const;
  // How many tensors `arg` stands for. Nothing if `given` does not say, or says something absurd.
  std::optional<size_t> CountOf(const ArgSignature& arg, const Attrs& given) const;
};

// Reads, for example:
//   Name(ref: &T, values: N*T, axis: int32, rest: Tlist) -> (out: T)
//       {T: type, N: int, Tlist: list(type), alpha: float = 0.2} stateful commutative
absl::StatusOr<OpSignature> ParseOpSignature(std::string_view text);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_OPS_OP_SIGNATURE_H_
