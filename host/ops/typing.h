// A signature applied to a node's attributes: the type of each input and output.
#ifndef GRAPNEL_HOST_OPS_TYPING_H_
#define GRAPNEL_HOST_OPS_TYPING_H_

#include "absl/container/node_hash_set.h"
#include "host/ops/op_signature.h"

namespace grapnel::host {

// The ops that give a graph its structure, and so the only ones that the host tells apart.
enum class Role : uint8_t {
  kPlain,
  kConst,
  kNoOp,
  kIdentity,
  kPlaceholder,
  kArg,
  kRetval,
  kFeed,
  kSwitch,  // Control flow from here on.
  kMerge,
  kEnter,
  kExit,
  kNextIteration,
  kLoopCond,
  kControlTrigger,
};

constexpr bool IsControlFlow(Role role) { return role >= Role::kSwitch; }

using DTypes = absl::InlinedVector<DType, 6>;

struct Typing {
  // Null for an opaque node: one whose op is unknown, or lacks an attribute that it needs.
  const OpSignature* signature = nullptr;
  DTypes inputs;
  DTypes outputs;
  // These follow from the three above.
  Role role = Role::kPlain;
  // Whether running it may read or change anything but its inputs, the functions it calls aside.
  bool has_effects = true;
  // GRAPNEL_TRAIT_*, likewise.
  uint32_t traits = kUnknownOpTraits;

  friend bool operator==(const Typing& a, const Typing& b) {
    return a.signature == b.signature && a.inputs == b.inputs && a.outputs == b.outputs;
  }
  template <typename State>
  friend State AbslHashValue(State state, const Typing& typing) {
    return State::combine(std::move(state), typing.signature, typing.inputs, typing.outputs);
  }
};

// The GRAPNEL_TRAIT_* of an op. One that may touch state and does not say how has every effect.
// `has_references` tells of those that come through a type attribute.
uint32_t TraitsOf(const OpSignature& signature, bool has_references = false);

// Nodes of one op and type share a Typing.
class TypingPool {
 public:
  const Typing* Resolve(const OpSignature* signature, const Attrs& attrs);

 private:
  absl::node_hash_set<Typing> typings_;
};

// Why Resolve found the attributes unfit, or OK if it did not.
absl::Status CheckAttrs(const OpSignature& signature, const Attrs& attrs);

// The first attribute whose value, though of the right kind, the op does not take. Else null.
const AttrSignature* FindDisallowedAttr(const OpSignature& signature, const Attrs& attrs);

// The type and count attributes that inputs of these types determine, given the others in `given`.
Attrs InferAttrs(const OpSignature& signature, std::span<const DType> inputs, const Attrs& given);
// Adds those that `attrs` lacks. One that equals its default is left out, T aside, since an old
// TensorFlow may not know it. With `overwrite`, those that `attrs` has are brought in line too.
void CompleteAttrs(const OpSignature& signature, std::span<const DType> inputs, Attrs& attrs,
                   bool overwrite = false);

// Whether an input of type `wanted` may read a tensor of type `given`. Unknown types fit anything.
constexpr bool Fits(DType given, DType wanted) {
  return given == wanted || WithoutRef(given) == wanted || given == GRAPNEL_DT_INVALID ||
         wanted == GRAPNEL_DT_INVALID;
}

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_OPS_TYPING_H_
