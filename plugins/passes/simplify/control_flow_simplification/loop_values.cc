#include "loop_values.h"

#include <algorithm>
#include <map>

#include <grapnel/sdk/inlining.hpp>

namespace grapnel::flow {
namespace {

// A constant of up to this size may be copied freely.
constexpr int64_t kSmallBytes = 512;
// The most steps that the evaluation of a predicate takes.
constexpr int kPredicateBudget = 128;

// These take any one tensor of floats.
bool CannotFail(Node node) {
  return node.is("Abs", "Ceil", "Cos", "Erf", "Exp", "Floor", "Log", "Log1p", "Neg", "Reciprocal",
                 "Relu", "Rsqrt", "Sigmoid", "Sin", "Softplus", "Sqrt", "Square", "Tanh") &&
         IsFloat(node.output().type());
}

}  // namespace

std::optional<int64_t> ScalarOf(Tensor value) {
  return value && value.rank() == 0 ? value.single_int() : std::nullopt;
}

Tensor ValueFrom(Output tensor, const GivenValue& given) {
  std::map<Node, Tensor> values;
  std::vector<Node> todo = {tensor.node()};
  for (int budget = kPredicateBudget; !todo.empty(); --budget) {
    const Node node = todo.back();
    const std::optional<Tensor> outside = given(node);
    Tensor value = outside ? *outside : node.output().constant();
    if (!value) {
      if (outside || budget <= 0 || !node.is_pure() || node.output_count() != 1) return {};
      std::vector<Tensor> inputs;
      for (const Output input : node.inputs()) {
        const auto found = values.find(input.node());
        found != values.end() ? inputs.push_back(found->second) : todo.push_back(input.node());
      }
      if (inputs.size() < node.input_count()) continue;
      const std::vector<Tensor> outputs =
          node.is("Identity") ? inputs : Evaluate(node, inputs, kSmallBytes);
      if (outputs.empty()) return {};
      value = outputs[0];
    }
    values[node] = value;
    todo.pop_back();
  }
  return values[tensor.node()];
}

std::optional<bool> FirstPredicate(Output predicate, const EntryValue& entry_value) {
  const std::optional<int64_t> value = ScalarOf(ValueFrom(predicate, [&](Node node) {
    const Output outside = entry_value(node);
    return outside ? std::optional(outside.constant()) : std::nullopt;
  }));
  return value ? std::optional(*value != 0) : std::nullopt;
}

std::optional<Counter> CounterOf(Output initial, Output current, Output next) {
  const Node sum = next.node();
  if (!sum.is("Add", "AddV2") || sum.has_control_inputs()) return {};
  const size_t own = sum.input(0) == current ? 0 : 1;
  const std::optional<int64_t> start = ScalarOf(initial.constant());
  const std::optional<int64_t> step = ScalarOf(sum.input(1 - own).constant());
  if (sum.input(own) != current || !start || !step) return {};
  return Counter(current.type(), *start, *step);
}

bool AreEqualConstants(Output a, Output b) {
  const Tensor first = a.constant();
  const Tensor second = b.constant();
  if (!first || !second || first.type() != second.type() || first.type() == DType::kString ||
      !std::ranges::equal(first.dims(), second.dims())) {
    return false;
  }
  // One may hold every element where the other lets its last repeat.
  const auto without_repeats = [width = SizeOf(first.type())](std::string_view bytes) {
    while (bytes.size() > width && bytes.ends_with(bytes.substr(bytes.size() - 2 * width, width)))
      bytes.remove_suffix(width);
    return bytes;
  };
  return std::ssize(first.stored_bytes()) <= kSmallBytes &&
         std::ssize(second.stored_bytes()) <= kSmallBytes &&
         without_repeats(first.stored_bytes()) == without_repeats(second.stored_bytes());
}

bool IsPortableConstant(Output tensor, Node reader) {
  return tensor.constant() && (functions::BytesOf(tensor.node()) <= kSmallBytes ||
                               (reader && tensor.sole_reader() == reader));
}

bool IsHoistable(Node node, bool is_sure_to_run) {
  if (!node.is_pure() || !node.is_removable() || node.is_in_cluster() || node.calls_functions() ||
      node.output_count() != 1 || node.input_count() == 0 || node.is("Identity") ||
      node.use_count() == 0 || node.control_reader_count() > 0) {
    return false;
  }
  // Each trip may find another value in such a buffer.
  if (std::ranges::any_of(node.inputs(), [](Output input) { return input.may_change(); }))
    return false;
  // A list that the body makes afresh is updated in place, and a shared one would be copied.
  const DType type = node.output().type();
  if (type == DType::kVariant || type == DType::kResource) return false;
  return is_sure_to_run || CannotFail(node);
}

void RemoveIfUnread(Node node) {
  if (node.alive() && node.is_pure() && !node.is_kept() && node.use_count() == 0 &&
      node.control_reader_count() == 0) {
    node.Remove();
  }
}

}  // namespace grapnel::flow
