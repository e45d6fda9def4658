#include "reshape_targets.h"

#include <algorithm>

namespace grapnel::folding {
namespace {

// Squaring a size again and again would otherwise take exponential room.
constexpr size_t kMostSymbols = 8;

bool IsOpen(Dim size) { return !size.known(); }

}  // namespace

// None unless each factor is a positive number or a symbol.
std::optional<ReshapeTargets::Product> ReshapeTargets::ProductOf(List<Dim> factors) const {
  Product product;
  for (const Dim factor : factors) {
    int64_t number = factor.is_symbol() ? 1 : factor.value_or(0);
    if (const auto defined = definitions_.find(factor.raw()); defined != definitions_.end()) {
      const std::vector<grapnel_dim>& symbols = defined->second.symbols;
      product.symbols.insert(product.symbols.end(), symbols.begin(), symbols.end());
      number = defined->second.factor;
    } else if (factor.is_symbol()) {
      product.symbols.push_back(factor.raw());
    }
    if (number <= 0 || __builtin_mul_overflow(product.factor, number, &product.factor) ||
        product.symbols.size() > kMostSymbols) {
      return std::nullopt;
    }
  }
  std::ranges::sort(product.symbols);
  return product;
}

std::optional<ReshapeTargets::Product> ReshapeTargets::ProductIn(Output scalar) const {
  const auto found = products_.find(scalar.node());
  return found != products_.end() ? found->second : ProductOf({scalar.facts().scalar()});
}

void ReshapeTargets::Define(Dim symbol, const Product& product) {
  if (symbol.is_symbol() && !std::ranges::binary_search(product.symbols, symbol.raw())) {
    definitions_.emplace(symbol.raw(), product);
  }
}

// Learns only what a new symbol stands for. That holds wherever the symbol is seen, while what a
// node checks holds only after the node has run.
void ReshapeTargets::Learn(Node node) {
  if (node.is("Reshape")) {
    const Shape before = node.input(0).shape();
    const auto target = node.input(1).facts().ints();
    if (!target || !before.has_rank()) return;
    const auto open = std::ranges::find(*target, -1) - target->begin();
    std::vector<Dim> given(target->begin(), target->end());
    if (open == std::ssize(given)) return;
    given[open] = 1;
    std::optional<Product> elements = ProductOf(before.dims());
    const std::optional<Product> divisor = ProductOf(given);
    if (!elements || !divisor || elements->factor % divisor->factor != 0) return;
    elements->factor /= divisor->factor;
    Define(node.output().shape()[open], *elements);
  } else if (node.is("Mul", "Prod") && node.output().shape().elements() == 1) {
    std::optional<Product> product;
    if (node.is("Prod")) {
      if (const auto factors = node.input(0).facts().values()) product = ProductOf(*factors);
    } else if (const auto x = ProductIn(node.input(0)), y = ProductIn(node.input(1)); x && y) {
      std::vector<Dim> factors = {x->factor, y->factor};
      for (const grapnel_dim symbol : x->symbols) factors.push_back(Dim::FromRaw(symbol));
      for (const grapnel_dim symbol : y->symbols) factors.push_back(Dim::FromRaw(symbol));
      product = ProductOf(factors);
    }
    if (product) products_.emplace(node, *product);
  }
}

std::optional<std::vector<int64_t>> ReshapeTargets::ConstantTarget(Node reshape) const {
  const Shape shape = reshape.input(0).shape();
  const Facts facts = reshape.input(1).facts();
  std::optional<std::vector<Dim>> target = facts.values();
  if (!target || facts.rank() != 1 || !shape.has_rank()) return std::nullopt;
  if (std::ranges::count_if(*target, IsOpen) != 1) return std::nullopt;

  if (const auto inferred = std::ranges::find(*target, Dim(-1)); inferred != target->end()) {
    // If the open size is 0, TensorFlow divides the nonzero sizes of the input by those of the
    // target. That gives the usual answer only if the open size itself is one of the input's.
    const Dim open = *std::ranges::find_if(*target, IsOpen);
    std::vector<Dim> had = shape.dims();
    std::vector<Dim> given = *target;
    if (std::erase(had, open) != 1 || std::erase(given, Dim(-1)) != 1) return std::nullopt;
    std::erase(given, open);
    *inferred = Shape(had).elements() / Shape(given).elements();
    if (!inferred->known()) return std::nullopt;
  }
  std::optional<Product> elements = ProductOf(*target);
  // A product of open sizes has no symbol, so it is looked up where it is packed.
  if (const Node pack = reshape.input(1).node();
      !elements && pack.is("Pack") && pack.input_count() == target->size()) {
    const auto slot = std::ranges::find_if(*target, IsOpen) - target->begin();
    std::vector<Dim> factors = *target;
    const std::optional<Product> open = ProductIn(pack.input(slot));
    if (!open) return std::nullopt;
    factors[slot] = open->factor;
    for (const grapnel_dim symbol : open->symbols) factors.push_back(Dim::FromRaw(symbol));
    elements = ProductOf(factors);
  }
  if (!elements || elements != ProductOf(shape.dims())) return std::nullopt;
  if (elements->factor > INT32_MAX) return std::nullopt;
  return Shape(*target).sizes();
}

void ReshapeTargets::NoteProduct(Node node) {
  const DType type = node.output().type();
  if (type == DType::kInt32 || type == DType::kInt64) unlearned_.push_back(node);
}

bool ReshapeTargets::Simplify(Node reshape, Context context) {
  const Output target = reshape.input(1);
  if (target.constant()) {
    unlearned_.push_back(reshape);
    return false;
  }
  for (const Node node : std::exchange(unlearned_, {})) Learn(node);
  const std::optional<std::vector<int64_t>> sizes = ConstantTarget(reshape);
  if (!sizes) return false;
  // Other readers of the target need the size itself, so it is the Reshape that is replaced.
  const Builder builder(reshape);
  const Node constant = builder.Const(Tensor::Ints(target.type(), {std::ssize(*sizes)}, *sizes));
  const Node copy = builder.Copy(reshape, {reshape.input(0), constant});
  if (!reshape.graph().Replace(reshape, copy)) return false;
  unlearned_.push_back(copy);
  context.Count("reshape targets made constant");
  return true;
}

}  // namespace grapnel::folding
