// Ops that give a tensor another shape, which copies nothing, and ops that compute on shapes.
#include <algorithm>

#include "element_types.h"
#include "families.h"
#include "view.h"

namespace grapnel::evaluators {
namespace {

bool Forward(EvalCall call) {
  for (size_t slot = 0; slot < call.input_count(); ++slot) call.SetOutput(slot, call.input(slot));
  return true;
}

bool Snapshot(EvalCall call) { return call.input_type(0) != DType::kString && Forward(call); }

bool EnsureShape(EvalCall call) {
  const Shape wanted = call.attr("shape").shape();
  const auto dims = call.input(0).dims();
  const auto fits = [](Dim want, int64_t size) { return want.value_or(size) == size; };
  return (!wanted.has_rank() || std::ranges::equal(wanted.dims(), dims, fits)) && Forward(call);
}

// The product of the sizes. Reshape passes over zeros on both sides if its target has one.
int64_t Product(Dims dims, bool skip_zeros) {
  if (skip_zeros) std::erase(dims, 0);
  return CountOf(dims);
}

bool Reshape(EvalCall call) {
  const Tensor x = call.input(0);
  std::optional<Dims> dims = IntVector(call.input(1));
  if (!dims) return false;
  if (const auto open = std::ranges::find(*dims, -1); open != dims->end()) {
    *open = 1;
    const int64_t given = Product(*dims, true);
    if (given < 0) return false;
    *open = Product(DimsOf(x), CountOf(*dims) == 0) / given;
  }
  return CountOf(*dims) == x.elements() && call.SetOutput(0, x.Reshaped(*dims));
}

bool ExpandDims(EvalCall call) {
  const Tensor x = call.input(0);
  const std::optional<size_t> axis = AxisIn(call.input(1).single_int(), x.rank() + 1);
  if (!axis) return false;
  Dims dims = DimsOf(x);
  dims.insert(dims.begin() + *axis, 1);
  return call.SetOutput(0, x.Reshaped(dims));
}

bool Squeeze(EvalCall call) {
  constexpr int64_t kDropped = -1;
  const Tensor x = call.input(0);
  const auto listed = call.attr("squeeze_dims").ints();
  Dims dims = DimsOf(x);
  for (const int64_t entry : listed) {
    const std::optional<size_t> axis = AxisIn(entry, x.rank());
    if (!axis || x.dims()[*axis] != 1) return false;
    dims[*axis] = kDropped;
  }
  std::erase(dims, listed.empty() ? 1 : kDropped);
  return call.SetOutput(0, x.Reshaped(dims));
}

bool ShapeOf(EvalCall call) {
  for (size_t slot = 0; slot < call.input_count(); ++slot) {
    if (!call.SetOutput(slot, IndexVector(call.output_type(), call.input(slot).dims()))) {
      return false;
    }
  }
  return true;
}

bool Size(EvalCall call) {
  return call.SetOutput(0, IndexTensor(call.output_type(), {}, {call.input(0).elements()}));
}

bool Rank(EvalCall call) {
  return call.SetOutput(0, Tensor::Scalar<int32_t>(call.input(0).rank()));
}

std::optional<Dims> ShapeInput(EvalCall call, size_t slot) {
  const std::optional<Dims> dims = IntVector(call.input(slot));
  return dims && CountOf(*dims) >= 0 ? dims : std::nullopt;
}

bool BroadcastArgs(EvalCall call) {
  const std::optional<Dims> x = ShapeInput(call, 0);
  const std::optional<Dims> y = ShapeInput(call, 1);
  const std::optional<Dims> dims = x && y ? BroadcastDims(*x, *y) : std::nullopt;
  return dims && call.SetOutput(0, IndexVector(call.output_type(), *dims));
}

// Unless the shapes are equal, each is reduced wherever it has size 1, even if the other has too.
bool BroadcastGradientArgs(EvalCall call) {
  const std::optional<Dims> x = ShapeInput(call, 0);
  const std::optional<Dims> y = ShapeInput(call, 1);
  if (!x || !y || !BroadcastDims(*x, *y)) return false;
  const int64_t rank = std::max(std::ssize(*x), std::ssize(*y));
  const auto reduced = [&](const Dims& own) {
    Dims axes;
    const int64_t missing = rank - std::ssize(own);
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (axis < missing || own[axis - missing] == 1) axes.push_back(axis);
    }
    return IndexVector(call.output_type(), x == y ? Dims() : axes);
  };
  return call.SetOutput(0, reduced(*x)) && call.SetOutput(1, reduced(*y));
}

bool ConcatOffset(EvalCall call) {
  if (call.output_count() == 0) return false;
  std::optional<Dims> first = ShapeInput(call, 1);
  if (!first) return false;
  const std::optional<size_t> axis = AxisIn(ScalarInt(call.input(0)), std::ssize(*first));
  if (!axis) return false;
  Dims offset(first->size());
  for (size_t port = 0; port < call.output_count(); ++port) {
    const std::optional<Dims> dims = ShapeInput(call, port + 1);
    if (!dims || dims->size() != first->size()) return false;
    (*first)[*axis] = (*dims)[*axis];
    if (dims != first || !call.SetOutput(port, IndexVector(call.output_type(), offset)) ||
        __builtin_add_overflow(offset[*axis], (*dims)[*axis], &offset[*axis])) {
      return false;
    }
  }
  return true;
}

bool InvertPermutation(EvalCall call) {
  const std::optional<Dims> order = IntVector(call.input(0));
  const std::optional<Dims> inverse = order ? Inverse(*order) : std::nullopt;
  return inverse && call.SetOutput(0, IndexVector(call.output_type(), *inverse));
}

bool ListDiff(EvalCall call) {
  const std::optional<Dims> all = IntVector(call.input(0));
  std::optional<Dims> excluded = IntVector(call.input(1));
  if (!all || !excluded) return false;
  std::ranges::sort(*excluded);
  Dims values;
  Dims positions;
  for (int64_t i = 0; i < std::ssize(*all); ++i) {
    if (std::ranges::binary_search(*excluded, (*all)[i])) continue;
    values.push_back((*all)[i]);
    positions.push_back(i);
  }
  return call.SetOutput(0, IndexVector(call.output_type(0), values)) &&
         call.SetOutput(1, IndexVector(call.output_type(1), positions));
}

constexpr EvalRule kShapesRules[] = {
    {"BroadcastArgs", BroadcastArgs},
    {"BroadcastGradientArgs", BroadcastGradientArgs},
    {"ConcatOffset", ConcatOffset},
    {"EnsureShape", EnsureShape},
    {"ExpandDims", ExpandDims},
    {"Identity IdentityN PreventGradient StopGradient", Forward},
    {"InvertPermutation", InvertPermutation},
    {"ListDiff", ListDiff},
    {"Rank", Rank},
    {"Reshape", Reshape},
    {"Shape ShapeN", ShapeOf},
    {"Size", Size},
    {"Snapshot", Snapshot},
    {"Squeeze", Squeeze},
};

}  // namespace

constinit const Evaluators kShapes = {
    "evaluate_shapes", "Reshaping, identities, and ops on shapes and axes.", kShapesRules};

}  // namespace grapnel::evaluators
