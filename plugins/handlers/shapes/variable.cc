// Variables. What is said of one holds for every value that it ever has, so it holds no symbol and
// no element's value: two reads may see different tensors.
#include <algorithm>
#include <unordered_set>

#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

/// The edges that the search from a variable may follow for each edge of its own.
constexpr size_t kSearchBudget = 64;

/// Whether an assignment may give the reference that `variable` makes another shape.
bool MayBeReshaped(Node variable) {
  std::vector<Node> pending = {variable};
  std::unordered_set<uint32_t> seen;
  // Many variables may be merged into one reference, and none should pay for all its readers.
  size_t budget = kSearchBudget * (variable.use_count() + 1);
  while (!pending.empty()) {
    const Node holder = pending.back();
    pending.pop_back();
    if (holder.use_count() > budget) return true;
    budget -= holder.use_count();
    for (const Use& use : holder.uses()) {
      if (!IsRef(holder.output(use.port).type())) continue;
      const Node reader = use.reader;
      if (reader.is_opaque()) return true;
      if (reader.is("Assign")) {
        if (use.slot != 0) continue;
        if (!reader.attr("validate_shape").boolean()) return true;
      }
      // An update hands on the reference in its first input; RefMerge and RefSelect may hand on
      // any.
      const bool hands_on = reader.output_count() > 0 && IsRef(reader.output().type()) &&
                            (use.slot == 0 || reader.is("RefMerge", "RefSelect"));
      if (hands_on && seen.insert(reader.index()).second) pending.push_back(reader);
    }
  }
  return false;
}

/// The host would give an open size a symbol, which all readers of the reference would share. So
/// the shape is whole or unknown.
void RefVariable(ShapeCall call) {
  const Shape declared = call.attr("shape").shape();
  // The first version spells an unknown shape as that of a scalar.
  if (!declared.known() || (call.op() == "Variable" && declared.rank() == 0)) return;
  // Under a shared name, another node may stand for the same variable.
  const std::string_view shared_name = call.attr("shared_name").string();
  if (!shared_name.empty() && shared_name != call.node().name()) return;
  if (!MayBeReshaped(call.node())) call.SetOutput(0, declared);
}

/// Whether `shape` has the rank and every number that `declared` has.
bool Refines(const Shape& shape, const Shape& declared) {
  return shape.rank() == declared.rank() && Refine(declared, shape).sizes() == shape.sizes();
}

/// Whether an assignment, unchecked, stores an input that need not have the shape `declared`.
bool StoresOtherInput(Node assignment, const Shape& declared) {
  if (!assignment.is("AssignVariableOp") || assignment.attr("validate_shape").boolean())
    return false;
  Node source = assignment.input(1).node();
  if (source.is("_Feed")) source = source.input(0).node();
  return source.is("Placeholder", "PlaceholderV2", "PlaceholderWithDefault") &&
         !Refines(source.attr("shape").shape(), declared);
}

/// A value that is computed or restored is trusted to have the declared shape, as TensorFlow does.
void VarHandle(ShapeCall call) {
  const Shape declared = call.attr("shape").shape();
  const auto reshapes = [&](const Use& use) { return StoresOtherInput(use.reader, declared); };
  if (std::ranges::any_of(call.node().uses(), reshapes)) return Like<kScalar>(call);
  call.SetOutput(0, Facts(Shape{}).Holding(declared));
}

void ReadVariable(ShapeCall call) { call.SetOutput(0, call.input(0).element()); }

void VariableShape(ShapeCall call) {
  call.SetOutput(0, SizesOf(call.input(0).element().shape(), call.output_type()));
}

constexpr ShapeRule kVariableRules[] = {
    {"TemporaryVariable Variable VariableV2", RefVariable},
    {"ApplyAdaMax ApplyAdadelta ApplyAdagrad ApplyAdagradDA ApplyAdagradV2 ApplyAdam ApplyAddSign "
     "ApplyCenteredRMSProp ApplyFtrl ApplyFtrlV2 ApplyGradientDescent ApplyMomentum "
     "ApplyPowerSign ApplyProximalAdagrad ApplyProximalGradientDescent ApplyRMSProp Assign "
     "AssignAdd AssignSub DestroyTemporaryVariable ScatterAdd ScatterDiv ScatterMax ScatterMin "
     "ScatterMul ScatterNdAdd ScatterNdMax ScatterNdMin ScatterNdSub ScatterNdUpdate ScatterSub "
     "ScatterUpdate SparseApplyAdadelta SparseApplyAdagrad SparseApplyAdagradDA "
     "SparseApplyAdagradV2 SparseApplyCenteredRMSProp SparseApplyFtrl SparseApplyFtrlV2 "
     "SparseApplyMomentum SparseApplyProximalAdagrad SparseApplyProximalGradientDescent "
     "SparseApplyRMSProp StridedSliceAssign",
     Like<0>},
    {"VarHandleOp", VarHandle},
    {"ReadVariableOp", ReadVariable},
    {"VariableShape", VariableShape},
    {"CountUpTo IsVariableInitialized ResourceCountUpTo VarIsInitializedOp", Like<kScalar>},
};

}  // namespace

constinit const ShapeFunctions kVariableShapes = {
    "variable_shapes", "Reference and resource variables, and their updates.", kVariableRules};

}  // namespace grapnel::shapes
