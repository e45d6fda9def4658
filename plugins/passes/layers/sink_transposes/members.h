// The ops that work in any order of axes, once their arguments are put in that order.
#ifndef GRAPNEL_PLUGINS_SINK_TRANSPOSES_MEMBERS_H_
#define GRAPNEL_PLUGINS_SINK_TRANSPOSES_MEMBERS_H_

#include "permutation.h"

namespace grapnel::transposes {

struct Kind;

class Member {
 public:
  // None unless `node` is such an op on tensors of this rank, with known arguments.
  static std::optional<Member> Of(Node node, int rank);

  Node node() const { return node_; }
  // The inputs that have to be transposed. Scalars and constants are not among them.
  const std::vector<size_t>& operands() const { return operands_; }
  // Whether it is a reduction whose result lacks the reduced axes.
  bool drops_axes() const;

  // In the rest, the old operands are `Transpose(new, permutation)`.

  bool Takes(const Ints& permutation) const;
  // What turns the new results into the old ones.
  Ints ResultPermutation(const Ints& permutation) const;
  // A copy that reads `inputs`, whose operands are new. None if a constant cannot be transposed.
  Node Rebuild(std::vector<Output> inputs, const Ints& permutation) const;

 private:
  Node node_;
  const Kind* kind_ = nullptr;
  std::vector<size_t> operands_;
};

}  // namespace grapnel::transposes

#endif  // GRAPNEL_PLUGINS_SINK_TRANSPOSES_MEMBERS_H_
