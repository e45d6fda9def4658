#include "grapnel/plugin.hpp"

#include "families.h"

using namespace grapnel::shapes;

GRAPNEL_PLUGIN("shape_functions", "1.0", kControlFlowShapes, kConvolutionShapes, kElementwiseShapes,
               kGatherShapes, kGeneratorShapes, kImageShapes, kInputShapes, kJoinShapes,
               kLayoutShapes, kMatMulShapes, kNetworkShapes, kReductionShapes, kReshapeShapes,
               kSignalShapes, kSliceShapes, kSparseShapes, kTensorArrayShapes, kTensorListShapes,
               kTextShapes, kVariableShapes)
