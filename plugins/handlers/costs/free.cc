// Ops that touch no element: they name, forward or describe a tensor.
#include "sizes.h"

namespace grapnel::costs {
namespace {

constexpr CostRule kFreeRules[] = {
    {"Const HostConst ImmutableConst Placeholder PlaceholderV2 ReadVariableOp VarHandleOp Variable "
     "VariableV2 _ReadVariablesOp _VarHandlesOp",
     Free<GRAPNEL_COST_PERSISTENT>},
    {"Bitcast DebugGradientIdentity DestroyTemporaryVariable EnsureShape ExpandDims GuaranteeConst "
     "Identity PlaceholderWithDefault PreventGradient Print RefIdentity Reshape Squeeze "
     "StopGradient",
     Free<GRAPNEL_COST_VIEW>},
    {"IdentityN", Free<GRAPNEL_COST_VIEW_EACH>},
    {"Snapshot", Free<GRAPNEL_COST_IN_PLACE>},
    {"Assert BroadcastArgs BroadcastGradientArgs ConcatOffset DataFormatDimMap "
     "DataFormatVecPermute DestroyResourceOp IsVariableInitialized NoOp Rank Shape ShapeN Size "
     "StatelessRandomGetAlg StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg "
     "TemporaryVariable VarIsInitializedOp VariableShape _HostRecv _HostSend _Recv _Send",
     Free<0>},
};

}  // namespace

constinit const CostHandler kFreeCosts = {
    "free_costs", "Constants, feeds, views and shape queries, which cost nothing.", kFreeRules};

}  // namespace grapnel::costs
