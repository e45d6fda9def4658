// What ops do to the order of elements, and which ops do not care about it.
#ifndef GRAPNEL_ARITHMETIC_SIMPLIFICATION_LAYOUT_H_
#define GRAPNEL_ARITHMETIC_SIMPLIFICATION_LAYOUT_H_

#include "arithmetic_simplification/families.h"

namespace grapnel::arithmetic {

/// Counted from the front, or nothing if a tensor of this rank lacks it.
std::optional<size_t> AxisOf(Dim axis, int rank);

/// The permutation of a Transpose or ConjugateTranspose, if it is known and valid.
std::optional<Ints> PermutationOf(Node transpose);

/// Whether `node` is a ConjugateTranspose of complex numbers.
bool Conjugates(Node node);

/// The tensor whose elements `value` holds unchanged and in the same order, one op back; or none.
Output ReshapedFrom(Output value);

/// Ops that treat each element alike, wherever it stands, and that only the next one reads.
class PointwiseChain {
 public:
  /// The longest such chain, up to a limit, that ends in `last`. It may be empty.
  explicit PointwiseChain(Output last);

  bool empty() const { return links_.empty(); }
  Output source() const { return source_; }
  /// Adds a copy of the chain that reads `value`.
  Output ApplyTo(Output value) const;

 private:
  struct Link {
    Node node;
    size_t slot;
  };

  /// Last first.
  std::vector<Link> links_;
  Output source_;
};

}  // namespace grapnel::arithmetic

#endif  // GRAPNEL_ARITHMETIC_SIMPLIFICATION_LAYOUT_H_
