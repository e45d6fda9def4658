// Transposes compose, pass through element-wise ops, and are free in the flags of a matrix product.
#include "grapnel/sdk/forms.hpp"
#include "layout.h"

namespace grapnel::arithmetic {
namespace {

constexpr std::string_view kTransposes = "ConjugateTranspose Transpose";

/// The one permutation that does what `inner` and then `outer` do.
std::optional<Ints> Compose(Node inner, Node outer) {
  const std::optional<Ints> first = PermutationOf(inner);
  std::optional<Ints> second = PermutationOf(outer);
  if (!first || !second || first->size() != second->size()) return std::nullopt;
  for (int64_t& axis : *second) axis = (*first)[static_cast<size_t>(axis)];
  return second;
}

Rewrite MergeTransposes(Node node) {
  Node inner;
  Output x;
  if (!Match(node.input(0), Op(kTransposes, &x).As(&inner))) return {};
  const std::optional<Ints> permutation = Compose(inner, node);
  if (!permutation) return {};
  const bool conjugates = Conjugates(inner) != Conjugates(node);
  if (!conjugates && std::ranges::is_sorted(*permutation)) return x;
  const Builder build(node);
  return build.Op(conjugates ? "ConjugateTranspose" : "Transpose", {x, build.Ints(*permutation)});
}

/// Transpose(Relu(Transpose(x, p)), inverse of p)  ->  Relu(x)
Rewrite CancelTransposesAround(Node node) {
  const std::optional<PointwiseRegion> region = PointwiseRegion::EndingIn(node.input(0));
  Node inner;
  Output x;
  if (!region || !Match(region->source(), Op("Transpose", &x).As(&inner))) return {};
  const std::optional<Ints> permutation = Compose(inner, node);
  if (!permutation || !std::ranges::is_sorted(*permutation)) return {};
  return region->IsExact() || !forms::MustKeepBits(node) ? region->ApplyTo(x) : Output();
}

bool SwapsLastTwoAxes(Node transpose) {
  std::optional<Ints> permutation = PermutationOf(transpose);
  if (!permutation || permutation->size() < 2) return false;
  std::iter_swap(permutation->rbegin(), permutation->rbegin() + 1);
  return std::ranges::is_sorted(*permutation);
}

/// MatMul(a, Transpose(b))  ->  MatMul(a, b, transpose_b). The flags of BatchMatMul also conjugate.
template <size_t kSlot>
Rewrite IntoProduct(Node node) {
  std::vector<Output> operands = node.inputs();
  Node transpose;
  if (!Match(node.input(kSlot), Op(kTransposes, &operands[kSlot]).As(&transpose))) return {};
  const bool is_batched = !node.is("MatMul");
  const bool flag_conjugates = is_batched && IsComplex(operands[kSlot].type());
  if (!SwapsLastTwoAxes(transpose) || Conjugates(transpose) != flag_conjugates) return {};
  constexpr std::string_view kFlags[2][2] = {{"transpose_a", "transpose_b"}, {"adj_x", "adj_y"}};
  const std::string_view flag = kFlags[is_batched][kSlot];
  const bool is_set = node.attr(flag).boolean();
  // OpenCV reads a product with constant weights as a dense layer, whose input it cannot transpose.
  if (kSlot == 0 && !is_set && operands[1].constant()) return {};
  // A flag may change the order of each sum.
  if (!IsInteger(node.output().type()) && forms::MustKeepBits(node)) return {};
  return Builder(node).Copy(node, operands, {{flag, Attr::Bool(!is_set)}});
}

constexpr Rule kTransposeTable[] = {
    {kTransposes, "transposes merged", MergeTransposes},
    {"Transpose", "transposes around element-wise ops removed", CancelTransposesAround},
};

constexpr std::string_view kProducts = "BatchMatMul BatchMatMulV2 BatchMatMulV3 MatMul";

constexpr Rule kFlagRules[] = {
    {kProducts, "transposes merged into products", IntoProduct<0>},
    {kProducts, "transposes merged into products", IntoProduct<1>},
};

}  // namespace

constinit const std::span<const Rule> kTransposeRules = kTransposeTable;
constinit const std::span<const Rule> kTransposeFlagRules = kFlagRules;

}  // namespace grapnel::arithmetic
