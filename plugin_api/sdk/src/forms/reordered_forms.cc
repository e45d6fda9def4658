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

// v + 0, v * 1, Pow(v, 1) and the like may become an Identity or a BroadcastTo, and copy nothing.
bool IsNeutralCopyOfChangingBuffer(const Edge& edge) {
  const End& copy = edge.reader;
  return copy.input_count() == 2 && (copy.has(GRAPNEL_TRAIT_ELEMENTWISE) || IsBiasAdd(copy)) &&
         edge.other_operand().may_change() &&
         FillOf(edge.tensor()) == (IsAdditive(copy) || copy.is("LogicalOr") ? 0 : 1) &&
         MayBeAwaited(copy);
}

// An op that gives a smaller type moves ahead of the copies before it, and no longer waits.
bool IsCastOfGuardedRead(const Edge& edge) {
  const End& cast = edge.reader;
  if (cast.input_count() != 1 || !cast.has(GRAPNEL_TRAIT_ELEMENTWISE) ||
      cast.output().type() == edge.tensor().type()) {
    return false;
  }
  Output tensor = edge.tensor();
  for (int length = 0; length < kLongestChain; ++length) {
    const Node copy = tensor.node();
    // One that may hand its input on, as a Sum over no axes does, may become an Identity.
    const bool is_copy = kernels::OnlyCopies(copy) || (copy.is_pure() && tensor.may_change());
    if (!is_copy || copy.is_protected() || copy.input_count() == 0) return false;
    tensor = copy.input(0);
    if (copy.has_control_inputs() && tensor.may_change()) return true;
  }
  return true;
}

// Once the body is inlined, a control edge from the call waits only for its control outputs.
bool IsResultOfAwaitedCall(const Edge& edge) {
  const End& call = edge.source;
  return call.calls_functions() && call.control_reader_count() > 0 && ReadsChangingBuffer(call);
}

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
     .is_edge = IsResultOfAwaitedCall,
     .remedy = Remedy::kFenceResult},
    {.reason = "stock TensorFlow may replace a node, and drop its control inputs",
     .is_node = IsReplacedWithoutControlInputs,
     .remedy = Remedy::kFenceControlInputs},
};

}  // namespace

constinit const std::span<const Form> kReorderedForms = kReordered;

}  // namespace grapnel::forms
