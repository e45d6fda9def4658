// Variables. What is said of one holds for every value that it ever has, so it holds no symbol and
// no element's value: two reads may see different tensors.
#include <unordered_set>

#include "shape_functions/families.h"
#include "shape_functions/shape_algebra.h"

namespace grapnel::shapes {
namespace {

/// Whether an assignment may give the reference that `variable` makes another shape.
bool MayBeReshaped(Node variable) {
  std::vector<Node> pending = {variable};
  std::unordered_set<uint32_t> seen;
  while (!pending.empty()) {
    const Node holder = pending.back();
    pending.pop_back();
    for (const Use& use : holder.uses()) {
      if (!IsRef(holder.output(use.port).type())) continue;
      const Node reader = use.reader;
      if (reader.is_opaque()) return true;
      if (reader.is("Assign")) {
        if (use.slot != 0) continue;
        if (!reader.attr("validate_shape").boolean()) return true;
      }
      // An update hands on the reference in its first input; the Ref ops may hand on any.
      const bool hands_on = reader.output_count() > 0 && IsRef(reader.output().type()) &&
                            (use.slot == 0 || reader.op().starts_with("Ref"));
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

void VarHandle(ShapeCall call) {
  call.SetOutput(0, Facts(Shape{}).Holding(call.attr("shape").shape()));
}

void ReadVariable(ShapeCall call) {
  call.SetOutput(0, WithoutSymbols(call.input(0).element().shape()));
}

void VariableShape(ShapeCall call) {
  call.SetOutput(0, SizesOf(WithoutSymbols(call.input(0).element().shape()), call.output_type()));
}

constexpr ShapeRule kRules[] = {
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
    "variable_shapes", "Reference and resource variables, and their updates.", kRules};

}  // namespace grapnel::shapes
