// Gathers, slices and scatters cost by the part that they move, whatever the size of the table.
#include "sizes.h"

namespace grapnel::costs {
namespace {

double BytesAfterTable(CostCall call) {
  double bytes = 0;
  for (size_t slot = 1; slot < call.input_count(); ++slot) bytes += InputBytes(call, slot);
  return bytes;
}

/// An address is worked out for each element, which counts as its one operation.
std::optional<Work> Gather(CostCall call) {
  return Work{.family = kGather,
              .operations = OutputElements(call),
              .bytes_read = OutputBytes(call) + BytesAfterTable(call),
              .bytes_written = OutputBytes(call)};
}

/// Into a variable. The updates are the last input.
std::optional<Work> Scatter(CostCall call) {
  const size_t updates = call.input_count() - 1;
  return Work{.family = kGather,
              .operations = InputElements(call, updates),
              .bytes_read = InputBytes(call, updates) + BytesAfterTable(call),
              .bytes_written = InputBytes(call, updates),
              .flags = GRAPNEL_COST_VIEW};
}

/// Into a new tensor, all of which is written.
template <size_t kUpdates, uint32_t kFlags = 0>
std::optional<Work> ScatterIntoNew(CostCall call) {
  return Streaming(call, kGather, InputElements(call, kUpdates), kFlags);
}

constexpr CostRule kGatherRules[] = {
    {"Gather GatherNd GatherV2 ResourceGather ResourceGatherNd Slice StridedSlice", Gather},
    {"InplaceAdd InplaceSub InplaceUpdate ResourceScatterAdd ResourceScatterDiv ResourceScatterMax "
     "ResourceScatterMin ResourceScatterMul ResourceScatterNdAdd ResourceScatterNdSub "
     "ResourceScatterNdUpdate ResourceScatterSub ResourceScatterUpdate ResourceStridedSliceAssign "
     "ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul ScatterNdAdd ScatterNdSub "
     "ScatterNdUpdate ScatterSub ScatterUpdate StridedSliceAssign",
     Scatter},
    {"ScatterNd", ScatterIntoNew<1>},
    {"SparseToDense", ScatterIntoNew<2>},
    {"StridedSliceGrad", ScatterIntoNew<4>},
    {"TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate",
     ScatterIntoNew<2, GRAPNEL_COST_IN_PLACE>},
    {"TensorStridedSliceUpdate", ScatterIntoNew<4, GRAPNEL_COST_IN_PLACE>},
};

}  // namespace

constinit const CostHandler kGatherCosts = {
    "gather_costs", "Gathers, slices and scatters, by the size of the part that they move.",
    kGatherRules};

}  // namespace grapnel::costs
