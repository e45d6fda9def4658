// Updates of variables, and lists of tensors. A list holds its items by reference, so only the ops
// that join items into a tensor or cut one up move any bytes.
#include "sizes.h"

namespace grapnel::costs {
namespace {

/// The variable and `kSlots` accumulators of its size are each read and written, and the gradient
/// is read. The inputs may be handles, so the largest one stands for them all.
template <int kOperations, int kSlots = 0>
std::optional<Work> Update(CostCall call) {
  size_t largest = 0;
  for (size_t slot = 1; slot < call.input_count(); ++slot) {
    if (InputBytes(call, slot) >= InputBytes(call, largest)) largest = slot;
  }
  const double bytes = InputBytes(call, largest);
  return Work{.family = kElementwise,
              .operations = kOperations * InputElements(call, largest),
              .bytes_read = (kSlots + 2) * bytes,
              .bytes_written = (kSlots + 1) * bytes,
              .flags = GRAPNEL_COST_VIEW};
}

Work Move(double bytes, uint32_t flags = 0) {
  return {.family = kCopy, .bytes_read = bytes, .bytes_written = bytes, .flags = flags};
}

std::optional<Work> Assign(CostCall call) { return Move(InputBytes(call, 1), GRAPNEL_COST_VIEW); }

std::optional<Work> JoinItems(CostCall call) { return Move(OutputBytes(call)); }

template <size_t kTensor>
std::optional<Work> CutIntoItems(CostCall call) {
  return Move(InputBytes(call, kTensor));
}

constexpr CostRule kContainersRules[] = {
    {"Assign", Assign},
    // The variable takes over the buffer of the value.
    {"AssignVariableOp", Free<0>},
    {"AssignAdd AssignAddVariableOp AssignSub AssignSubVariableOp", Update<1>},
    {"ApplyGradientDescent ResourceApplyGradientDescent", Update<2>},
    {"ApplyMomentum ResourceApplyKerasMomentum ResourceApplyMomentum", Update<4, 1>},
    {"ApplyAdagrad ApplyAdagradV2 ResourceApplyAdagrad ResourceApplyAdagradV2", Update<6, 1>},
    {"ApplyRMSProp ResourceApplyRMSProp", Update<11, 2>},
    {"ApplyAdam ResourceApplyAdam", Update<12, 2>},
    {"TensorArrayConcatV3 TensorArrayGatherV3 TensorListConcat TensorListConcatV2 TensorListGather "
     "TensorListStack",
     JoinItems},
    {"TensorListFromTensor TensorListScatter TensorListScatterV2 TensorListSplit", CutIntoItems<0>},
    {"TensorArraySplitV3 TensorListScatterIntoExistingList", CutIntoItems<1>},
    {"TensorArrayScatterV3", CutIntoItems<2>},
    {"EmptyTensorList OptionalFromValue OptionalGetValue OptionalHasValue OptionalNone "
     "StackCloseV2 StackPopV2 StackPushV2 StackV2 TensorArrayCloseV3 TensorArrayGradV3 "
     "TensorArrayReadV3 TensorArraySizeV3 TensorArrayV3 TensorArrayWriteV3 TensorListElementShape "
     "TensorListGetItem TensorListLength TensorListPopBack TensorListPushBack TensorListReserve "
     "TensorListResize TensorListSetItem",
     Free<0>},
};

}  // namespace

constinit const CostHandler kContainerCosts = {
    "container_costs", "Variable updates, optimizers, TensorLists, TensorArrays and stacks.",
    kContainersRules};

}  // namespace grapnel::costs
