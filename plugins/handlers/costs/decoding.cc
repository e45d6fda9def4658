// Searches whose work depends on the values: suppressing boxes, and decoding sequences. Each counts
// as the most that its limits allow.
#include <algorithm>
#include <cmath>

#include "sizes.h"

namespace grapnel::costs {
namespace {

/// Two areas, an intersection and a division.
constexpr double kOverlapOperations = 16;

/// What a search finds is of unknown size, and small beside what it reads.
Work Searching(CostCall call, std::string_view family, double operations) {
  Work work = Streaming(call, family, operations);
  work.bytes_written = 0;
  return work;
}

/// The boxes are sorted, and each is held against those that were chosen before it.
double Suppression(double boxes, Dim most_chosen) {
  const double chosen = most_chosen.known() ? std::clamp(Size(most_chosen), 0.0, boxes) : boxes;
  return boxes * (std::ceil(std::log2(std::max(boxes, 2.0))) + kOverlapOperations * chosen / 2);
}

std::optional<Work> Suppress(CostCall call) {
  return Searching(call, kScalarCode, Suppression(InputElements(call, 1), call.input(2).scalar()));
}

/// Once for each image and class.
std::optional<Work> SuppressByClass(CostCall call) {
  const Shape scores = call.input_shape(1);
  const double each = Suppression(Size(scores[1]), call.input(2).scalar());
  return Streaming(call, kScalarCode, Size(scores[0]) * Size(scores[2]) * each);
}

std::optional<Work> Greedy(CostCall call) {
  return Searching(call, kScalarCode, InputElements(call, 0));
}

/// Each beam is extended by each class, at each step.
std::optional<Work> BeamSearch(CostCall call) {
  const auto beams = static_cast<double>(std::max<int64_t>(call.attr("beam_width").integer(), 1));
  return Searching(call, "scalar_code/beam_search", beams * InputElements(call, 0));
}

/// A softmax, then a sweep each way over the steps and the labels with blanks between them.
std::optional<Work> SequenceLoss(CostCall call) {
  const Shape logits = call.input_shape(0);
  const double states = Size(logits[0]) * (2 * InputElements(call, 2) + Size(logits[1]));
  return Streaming(call, kScalarCode, kTranscendentalOperations * (Elements(logits) + 6 * states));
}

constexpr CostRule kDecodingRules[] = {
    {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
     "NonMaxSuppressionV5 NonMaxSuppressionWithOverlaps",
     Suppress},
    {"CombinedNonMaxSuppression", SuppressByClass},
    {"CTCGreedyDecoder", Greedy},
    {"CTCBeamSearchDecoder", BeamSearch},
    {"CTCLoss CTCLossV2", SequenceLoss},
};

}  // namespace

constinit const CostHandler kDecodingCosts = {
    "decoding_costs", "Non-maximum suppression, and CTC's decoders and loss.", kDecodingRules};

}  // namespace grapnel::costs
