// Comparisons and selections. With a NaN, neither a < b nor a >= b holds, so only the order of
// integers can be turned round. Equality can be for any type.
#include "families.h"

namespace grapnel::arithmetic {
namespace {

constexpr std::string_view kSelects = "Select SelectV2";

constexpr std::pair<std::string_view, std::string_view> kOpposites[] = {
    {"Equal", "NotEqual"}, {"Less", "GreaterEqual"}, {"Greater", "LessEqual"}};

/// !(a == b)  ->  a != b
Rewrite NegatedComparison(Node node) {
  for (const auto& [one, other] : kOpposites) {
    Node comparison;
    Output a;
    Output b;
    const bool is_first = node.input(0).node().is(one);
    if (!Match(node.input(0), Op(is_first ? one : other, &a, &b).Sole().As(&comparison))) continue;
    const bool is_integer = a.type() == DType::kInt32 || a.type() == DType::kInt64;
    if (!is_integer && !(one == "Equal" && IsFloat(a.type()))) return {};
    constexpr std::string_view kLenient = "incompatible_shape_error";
    return Builder(node).Op(is_first ? other : one, {a, b},
                            {{kLenient, comparison.own_attr(kLenient)}});
  }
  return {};
}

/// Select(!c, a, b)  ->  Select(c, b, a)
Rewrite NegatedCondition(Node node) {
  Output condition;
  if (!Match(node.input(0), Op("LogicalNot", &condition))) return {};
  return Builder(node).Copy(node, {condition, node.input(2), node.input(1)});
}

/// SelectV2 broadcasts, so the chosen operand must have the shape of the result.
Rewrite KnownChoice(Node node) {
  const bool is_true = node.input(1) == node.input(2) || Match(node.input(0), Filled(1));
  if (!is_true && !Match(node.input(0), Filled(0))) return {};
  const Output chosen = node.input(is_true ? 1 : 2);
  return node.is("Select") || chosen.shape() == node.output().shape() ? chosen : Output();
}

Rewrite SameOperands(Node node) {
  return node.input(0) == node.input(1) ? node.input(0) : Output();
}

constexpr Rule kLogicTable[] = {
    {"LogicalNot", "comparisons inverted", NegatedComparison},
    {kSelects, "selections decided", KnownChoice},
    {kSelects, "selections swapped", NegatedCondition},
    {"BitwiseAnd BitwiseOr LogicalAnd LogicalOr Maximum Minimum", "equal operands merged",
     SameOperands},
};

}  // namespace

constinit const std::span<const Rule> kLogicRules = kLogicTable;

}  // namespace grapnel::arithmetic
