// The copies that swap a tensor out of an accelerator and back in.
#include "sizes.h"

namespace grapnel::costs {
namespace {

template <uint32_t kDirection>
std::optional<Work> Transfer(CostCall call) {
  return Work{.family = kTransfer, .bytes_read = InputBytes(call, 0), .flags = kDirection};
}

constexpr CostRule kTransferRules[] = {
    {"_CopyFromGpuToHost", Transfer<GRAPNEL_COST_TO_HOST>},
    {"_CopyFromHostToGpu", Transfer<GRAPNEL_COST_FROM_HOST>},
};

void Forward(ShapeCall call) { call.SetOutput(0, call.input(0)); }

constexpr ShapeRule kShapeRules[] = {{"_CopyFromGpuToHost _CopyFromHostToGpu", Forward}};

}  // namespace

constinit const CostHandler kTransferCosts = {
    "transfer_costs", "Copies between an accelerator and its host.", kTransferRules};

constinit const ShapeFunctions kTransferShapes = {
    "transfer_shapes", "Copies between an accelerator and its host.", kShapeRules};

}  // namespace grapnel::costs
