// A cast to a type that holds every value of its input loses nothing, so the next cast can read
// past it.
#include "families.h"

namespace grapnel::arithmetic {
namespace {

/// The real numbers that a type holds.
struct Range {
  DType type;
  /// Bits of the significand, or of an integer's magnitude.
  int digits;
  /// 0 for an integer.
  int exponent_bits;
  bool is_signed;
};

constexpr Range kRanges[] = {
    {DType::kBool, 1, 0, false},    {DType::kUInt8, 8, 0, false},   {DType::kUInt16, 16, 0, false},
    {DType::kUInt32, 32, 0, false}, {DType::kUInt64, 64, 0, false}, {DType::kInt8, 7, 0, true},
    {DType::kInt16, 15, 0, true},   {DType::kInt32, 31, 0, true},   {DType::kInt64, 63, 0, true},
    {DType::kBFloat16, 8, 8, true}, {DType::kHalf, 11, 5, true},    {DType::kFloat, 24, 8, true},
    {DType::kDouble, 53, 11, true},
};

bool HoldsAllOf(DType wide, DType narrow) {
  const Range* const to = std::ranges::find(kRanges, wide, &Range::type);
  const Range* const from = std::ranges::find(kRanges, narrow, &Range::type);
  return to != std::end(kRanges) && from != std::end(kRanges) && to->digits >= from->digits &&
         to->exponent_bits >= from->exponent_bits && (to->is_signed || !from->is_signed);
}

/// Whether casting from `first` to `last` gives what going by way of `middle` does.
bool CanSkip(DType first, DType middle, DType last) {
  // Integers keep their low bits.
  if (IsInteger(first) && IsInteger(middle) && IsInteger(last) && SizeOf(last) <= SizeOf(middle)) {
    return true;
  }
  if (!HoldsAllOf(middle, first)) return false;
  // What else loses a value depends on the route: an integer wraps where a float does not, and some
  // casts to the short floats round twice.
  return HoldsAllOf(last, first) || last == DType::kBool || last == DType::kFloat ||
         last == DType::kDouble;
}

Rewrite SameType(Node node) {
  return node.input(0).type() == node.output().type() ? node.input(0) : Output();
}

Rewrite MergeCasts(Node node) {
  Node inner;
  Output x;
  if (!Match(node.input(0), Op("Cast", &x).As(&inner))) return {};
  if (node.attr("Truncate").boolean() || inner.attr("Truncate").boolean()) return {};
  const DType type = node.output().type();
  if (!CanSkip(x.type(), inner.output().type(), type)) return {};
  if (x.type() == type) return x;
  return Builder(node).Copy(node, {x}, {{"SrcT", Attr::Type(x.type())}});
}

/// Between types of one size a Bitcast keeps the shape.
Rewrite BitcastChain(Node node) {
  Output x;
  if (!Match(node.input(0), Op("Bitcast", &x))) return {};
  const bool returns = x.type() == node.output().type();
  return returns && SizeOf(x.type()) == SizeOf(node.input(0).type()) ? x : Output();
}

constexpr Rule kCastTable[] = {
    {"Bitcast Cast", "no-op casts removed", SameType},
    {"Cast", "casts merged", MergeCasts},
    {"Bitcast", "casts merged", BitcastChain},
};

}  // namespace

constinit const std::span<const Rule> kCastRules = kCastTable;

}  // namespace grapnel::arithmetic
