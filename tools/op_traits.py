"""What TensorFlow's kernels do and its registry does not say, in the words of docs/ops.md.

An op that is not named here gets the safe answers: if it is stateful it has every effect, and its
outputs may share the buffers of its inputs. tests/conformance/test_traits.py tries each claim.
"""

_ELEMENTWISE = """
Abs Acos Acosh Add AddV2 Angle ApproximateEqual Asin Asinh Atan Atan2 Atanh BesselI0 BesselI0e
BesselI1 BesselI1e BitwiseAnd BitwiseOr BitwiseXor Ceil ClipByValue Complex ComplexAbs Cos Cosh
Digamma Div DivNoNan Elu EluGrad Equal Erf Erfc Erfinv Exp Expm1 Floor FloorDiv FloorMod Greater
GreaterEqual Igamma Igammac Imag Inv InvGrad Invert IsFinite IsInf IsNan LeakyRelu LeakyReluGrad
LeftShift Less LessEqual Lgamma Log Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum Mod Mul
MulNoNan Ndtri Neg NextAfter NotEqual OnesLike Polygamma PopulationCount Pow Real RealDiv Reciprocal
ReciprocalGrad Relu Relu6 Relu6Grad ReluGrad RightShift Rint Round Rsqrt RsqrtGrad Selu
SeluGrad Sigmoid SigmoidGrad Sign Sin Sinh Snapshot Softplus SoftplusGrad Softsign SoftsignGrad Sqrt
SqrtGrad Square SquaredDifference Sub Tan Tanh TanhGrad TruncateDiv TruncateMod Xdivy Xlog1py Xlogy
ZerosLike Zeta
"""

_DRAWS = """
AllCandidateSampler FixedUnigramCandidateSampler FractionalAvgPool FractionalMaxPool
LogUniformCandidateSampler Multinomial ParameterizedTruncatedNormal RandomCrop RandomGamma
RandomPoisson RandomPoissonV2 RandomShuffle RandomStandardNormal RandomUniform RandomUniformInt
SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 TruncatedNormal UniformCandidateSampler
"""

_FRESH = """
ArgMax ArgMin AvgPool AvgPool3D AvgPoolGrad BatchMatMul BatchMatMulV2 BatchMatMulV3 BiasAdd
BiasAddGrad BiasAddV1 BroadcastArgs BroadcastGradientArgs Concat ConcatOffset ConcatV2 Const Conv2D
Conv2DBackpropFilter Conv2DBackpropInput Conv3D DeepCopy DepthwiseConv2dNative
DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput Empty FakeQuantWithMinMaxArgs
FakeQuantWithMinMaxVars Fill Gather GatherNd GatherV2 InvertPermutation IsVariableInitialized L2Loss
LRN LinSpace LogSoftmax MatMul MaxPool MaxPool3D MaxPoolGrad Multinomial OneHot RandomStandardNormal
RandomUniform RandomUniformInt Range Rank ResizeBilinear ResizeNearestNeighbor ResourceGather
Shape ShapeN Size Softmax SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits
TruncatedNormal UnsortedSegmentSum VariableShape Where _FusedConv2D _FusedMatMul
"""

# Trait, and the ops that have it. A signature lists its traits in this order.
TRAITS = {
    "reads": """
        DatasetToGraph DatasetToGraphV2 IsVariableInitialized LookupTableExport LookupTableExportV2
        LookupTableFind LookupTableFindV2 LookupTableSize LookupTableSizeV2 ReadVariableOp
        ResourceGather ResourceGatherNd VarIsInitializedOp VariableShape _ReadVariablesOp
        """,
    # The registry does not call these TensorArray ops stateful, though their handles name state.
    "reads writes": """
        AssignAddVariableOp AssignSubVariableOp TensorArrayCloseV2 TensorArrayConcatV2
        TensorArrayGatherV2 TensorArrayReadV2 TensorArrayScatterV2 TensorArraySizeV2
        TensorArraySplitV2 TensorArrayWriteV2
        """,
    "writes": "AssignVariableOp RegisterDataset RegisterDatasetV2",
    "draws": _DRAWS,
    "checks": "Assert CheckNumerics CheckNumericsV2",
    "overwrites(x)": "InplaceAdd InplaceSub InplaceUpdate",
    "overwrites(value)": "_ParallelConcatUpdate",
    "calls": """
        Case If PartitionedCall StatefulPartitionedCall StatelessCase StatelessIf StatelessWhile
        While
        """,
    "variable": "TemporaryVariable VarHandleOp Variable VariableV2 _VarHandlesOp",
    "view(input)": """
        Bitcast DebugGradientIdentity DebugGradientRefIdentity EnsureShape ExpandDims GuaranteeConst
        Identity IdentityN PlaceholderWithDefault PreventGradient Print RefIdentity Squeeze
        StopGradient
        """,
    "view(tensor)": "CheckNumerics CheckNumericsV2 Reshape",
    "view(data)": """
        Enter Exit NextIteration RefEnter RefExit RefNextIteration RefSwitch Switch _SwitchN
        """,
    "view(inputs)": "Merge RefMerge",
    "fresh": _ELEMENTWISE + _FRESH,
    # The last ones may hand their input on when there is nothing to compute.
    "elementwise": _ELEMENTWISE + "AddN Cast Conj Identity PreventGradient SelectV2 StopGradient",
}

# The most axes that the processor's kernel takes in the first input, or in each of an element-wise op.
MAX_RANKS = {
    "ArgMax": 7,
    "ArgMin": 7,
    "MirrorPad": 5,
    "Pad": 6,
    "PadV2": 6,
    "ReverseSequence": 5,
    "ReverseV2": 8,
    "SelectV2": 8,
    "Slice": 8,
    "StridedSlice": 8,
    "Where": 8,
}
