// Ops that make a tensor from a description of it.
#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

/// The first `shape.elements()` terms of an arithmetic sequence, if they are few.
Facts Sequence(const Shape& shape, Dim start, Dim step) {
  const int64_t count = shape.elements().value_or(-1);
  if (count < 0 || count > GRAPNEL_MAX_FOLLOWED_VALUES || IsUnknown(start)) return shape;
  std::vector<Dim> terms(count);
  for (int64_t i = 0; i < count; ++i) terms[i] = start + step * i;
  return WithValues(shape, terms);
}

void Fill(ShapeCall call) {
  call.SetOutput(0, Sequence(ShapeFromSizes(call.input(0)), call.input(1).scalar(), 0));
}

/// The value of a float constant that is a whole number, small enough for sums to be exact.
Dim WholeFloat(Tensor constant) {
  if (!constant || constant.type() != DType::kFloat || constant.elements() != 1) return {};
  constexpr float kLimit = 1 << 22;
  const float value = constant.at<float>(0);
  if (!(value > -kLimit && value < kLimit)) return {};
  const auto whole = static_cast<int64_t>(value);
  return static_cast<float>(whole) == value ? whole : Dim();
}

/// Kernels differ in how they round the length of a float range, so only a unit step is followed.
Dim FloatRangeLength(ShapeCall call) {
  if (WholeFloat(call.input_constant(2)) != 1) return {};
  return AsSize(WholeFloat(call.input_constant(1)) - WholeFloat(call.input_constant(0)));
}

void Range(ShapeCall call) {
  if (IsFloat(call.output_type())) return SetShapes(call, {{FloatRangeLength(call)}});
  const Dim start = call.input(0).scalar();
  const Dim limit = call.input(1).scalar();
  const Dim step = call.input(2).scalar();
  if (!step.known()) return Like<kVector>(call);
  const Dim length =
      step.value() > 0 ? DivideUp(limit - start, step) : DivideUp(start - limit, Dim(0) - step);
  call.SetOutput(0, Sequence({AsSize(length)}, start, step));
}

void LinSpace(ShapeCall call) { SetShapes(call, {{call.input(2).scalar()}}); }

/// A sample of the given shape for each parameter.
void SamplePerParameter(ShapeCall call) {
  call.SetOutput(0, Concatenate({ShapeFromSizes(call.input(0)), call.input_shape(1)}));
}

void Multinomial(ShapeCall call) {
  SetShapes(call, {{call.input_shape(0)[0], call.input(1).scalar()}});
}

void KeyAndCounter(ShapeCall call) { SetShapes(call, {{1}, {2}, {}}); }

void CandidateSampler(ShapeCall call) {
  const Shape sampled = {call.attr("num_sampled").integer()};
  SetShapes(call, {sampled, {call.input_shape(0)[0], call.attr("num_true").integer()}, sampled});
}

constexpr ShapeRule kGeneratorRules[] = {
    {"Fill", Fill},
    {"Range", Range},
    {"LinSpace", LinSpace},
    {"Empty ParameterizedTruncatedNormal RandomStandardNormal RandomUniform RandomUniformInt "
     "StatelessParameterizedTruncatedNormal StatelessRandomBinomial StatelessRandomGammaV2 "
     "StatelessRandomGammaV3 StatelessRandomNormal StatelessRandomNormalV2 StatelessRandomPoisson "
     "StatelessRandomUniform StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2 "
     "StatelessRandomUniformInt StatelessRandomUniformIntV2 StatelessRandomUniformV2 "
     "StatelessTruncatedNormal StatelessTruncatedNormalV2 TruncatedNormal",
     SizedBy<0>},
    {"StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform StatefulUniformFullInt "
     "StatefulUniformInt",
     SizedBy<2>},
    {"RandomGamma RandomPoisson RandomPoissonV2", SamplePerParameter},
    {"Multinomial StatelessMultinomial", Multinomial},
    {"RandomShuffle StatelessShuffle", Like<0>},
    {"StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", KeyAndCounter},
    {"StatelessRandomGetAlg Timestamp", Like<kScalar>},
    {"AllCandidateSampler FixedUnigramCandidateSampler LearnedUnigramCandidateSampler "
     "LogUniformCandidateSampler UniformCandidateSampler",
     CandidateSampler},
};

}  // namespace

constinit const ShapeFunctions kGeneratorShapes = {
    "generator_shapes", "Fill, Range and random tensors.", kGeneratorRules};

}  // namespace grapnel::shapes
