// Forms in which stock TensorFlow's rewrites lose an order between two nodes.
#include <algorithm>

#include "grapnel/sdk/kernels.hpp"
#include "table.h"

namespace grapnel::forms {
namespace {

bool ReadsChangingBuffer(Node node) {
  return std::ranges::any_of(node.inputs(), [](Output input) { return input.may_change(); });
}

// A caller may wait for a result.
bool MayBeAwaited(Node node) {
  if (node.control_reader_count() > 0) return true;
  return node.graph().is_function() &&
         std::ranges::any_of(node.uses(), [](const Use& use) { return use.reader.is("_Retval"); });
}

// A constant from further down takes the place of an operand, which is then no longer waited for.
bool IsRegroupedUnderWait(const Edge& edge) {
  const bool are_alike = IsAdditive(edge.reader)
                             ? IsAdditive(edge.source)
                             : IsMultiplicative(edge.reader) && IsMultiplicative(edge.source);
  return are_alike && edge.source.control_reader_count() > 0 && edge.source.is_guarded();
}

// Many rules let a reader skip such a node, as in Add(x, Neg(v)). It then reads `v` after the
// update that waited for the node. Of Neg(Neg(v)), both nodes are skipped.
bool MaySkipCopyOfChangingBuffer(const Edge& edge) {
  const End& source = edge.source;
  const bool is_waited_for = source.control_reader_count() > 0 ||
                             (edge.reader.op() == source.op() && MayBeAwaited(edge.reader));
  return is_waited_for && !source.has(GRAPNEL_TRAIT_VIEW) &&
         (source.has(GRAPNEL_TRAIT_ELEMENTWISE) || IsBiasAdd(source) || source.is("Transpose")) &&
         ReadsChangingBuffer(source);
}

// v + 0, v * 1, Pow(v, 1) and the like may become an Identity, a Snapshot or a BroadcastTo.
bool IsNeutralFor(Node node, Output operand) {
  return (node.has(GRAPNEL_TRAIT_ELEMENTWISE) || IsBiasAdd(node)) &&
         FillOf(operand) == (IsAdditive(node) || node.is("LogicalOr") ? 0 : 1);
}

// Of the three, only a Snapshot copies.
bool IsNeutralCopyOfChangingBuffer(const Edge& edge) {
  return edge.reader.input_count() == 2 && edge.other_operand().may_change() &&
         IsNeutralFor(edge.reader, edge.tensor()) && MayBeAwaited(edge.reader);
}

// What TensorFlow may take `tensor` for a copy of, or none.
Output OriginalOf(Output tensor) {
  const Node node = tensor.node();
  if (node.input_count() == 0 || node.is_protected()) return {};
  // One that may hand its input on, as a Sum over no axes does, may become an Identity.
  if (kernels::OnlyCopies(node) || (node.is_pure() && tensor.may_change())) return node.input(0);
  if (node.input_count() != 2) return {};
  if (IsNeutralFor(node, node.input(0))) return node.input(1);
  return IsNeutralFor(node, node.input(1)) ? node.input(0) : Output();
}

// An op that gives another type moves ahead of the copies before it, and no longer waits.
bool IsCastOfGuardedRead(const Edge& edge) {
  const End& cast = edge.reader;
  if (cast.input_count() != 1 || cast.output_count() != 1 || !cast.is_pure() ||
      cast.output().type() == edge.tensor().type() || cast.is("Shape", "Size", "Rank")) {
    return false;
  }
  Output copy = edge.tensor();
  for (int length = 0; length < kLongestChain; ++length) {
    const Output original = OriginalOf(copy);
    if (!original) return false;
    if (copy.node().has_control_inputs() && original.may_change()) return true;
    copy = original;
  }
  return true;
}

// Once the body is inlined, a control edge from the call waits only for its control outputs.
bool IsAwaitedCallOnChangingBuffer(Node node) {
  return node.calls_functions() && node.control_reader_count() > 0 && ReadsChangingBuffer(node);
}

// A reader may then skip the node that makes the result, as it may any other copy.
bool IsResultOfAwaitedCall(const Edge& edge) { return IsAwaitedCallOnChangingBuffer(edge.source); }

bool IsReplacedWithoutControlInputs(Node node) {
  if (!node.has_control_inputs()) return false;
  if (IsBatchNorm(node)) return !node.attr("is_training").boolean();
  if (node.is("Cast")) {
    return node.output().sole_reader().is("SparseSegmentSum", "SparseSegmentMean",
                                          "SparseSegmentSqrtN", "SparseSegmentSumWithNumSegments",
                                          "SparseSegmentMeanWithNumSegments",
                                          "SparseSegmentSqrtNWithNumSegments");
  }
  return node.is("LogicalNot", "Reciprocal", "Inv");
}

constexpr Form kReordered[] = {
    {.reason = "stock TensorFlow would regroup a sum or a product that a control edge waits for",
     .is_edge = IsRegroupedUnderWait,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow may read a buffer after the update that was to wait for the read",
     .is_edge = MaySkipCopyOfChangingBuffer,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow may turn a copy of a buffer that changes into a view",
     .is_edge = IsNeutralCopyOfChangingBuffer,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would cast a variable before the write that its read waits for",
     .is_edge = IsCastOfGuardedRead,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would inline a call, and an update would not wait for its read",
     .is_node = IsAwaitedCallOnChangingBuffer,
     .remedy = Remedy::kFenceResults},
    {.reason = "stock TensorFlow would inline a call, and may read its argument after an update",
     .is_edge = IsResultOfAwaitedCall,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow may replace a node, and drop its control inputs",
     .is_node = IsReplacedWithoutControlInputs,
     .remedy = Remedy::kFenceControlInputs},
};

}  // namespace

constinit const std::span<const Form> kReorderedForms = kReordered;

}  // namespace grapnel::forms
