// What ops do to the order of elements, and which ops do not care about it.
#ifndef GRAPNEL_PLUGINS_ARITHMETIC_SIMPLIFICATION_LAYOUT_H_
#define GRAPNEL_PLUGINS_ARITHMETIC_SIMPLIFICATION_LAYOUT_H_

#include "families.h"

namespace grapnel::arithmetic {

/// Counted from the front, or nothing if a tensor of this rank lacks it.
std::optional<size_t> AxisOf(Dim axis, int rank);

/// The permutation of a Transpose or ConjugateTranspose, if it is known and valid.
std::optional<Ints> PermutationOf(Node transpose);

/// Whether `node` is a ConjugateTranspose of complex numbers.
bool Conjugates(Node node);

/// The tensor whose elements `value` holds unchanged and in the same order, one op back; or none.
Output ReshapedFrom(Output value);

/// A function of one tensor, made of ops that treat each element alike wherever it stands. Their
/// other operands are scalars, and nothing outside reads their results but the last.
class PointwiseRegion {
 public:
  /// The one that ends in `last`, if one edge is all that needs it and the region is small.
  static std::optional<PointwiseRegion> EndingIn(Output last);

  Output source() const { return source_; }
  /// Whether even the last bit of each result is the same wherever the element stands.
  bool IsExact() const;
  /// Adds a copy of the region that reads `value`.
  Output ApplyTo(Output value) const;

 private:
  bool Add(Output value, size_t depth);
  bool IsClosed() const;

  /// Each after its inputs.
  std::vector<Node> nodes_;
  Output source_;
};

}  // namespace grapnel::arithmetic

#endif  // GRAPNEL_PLUGINS_ARITHMETIC_SIMPLIFICATION_LAYOUT_H_
