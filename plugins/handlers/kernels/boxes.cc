// Non-maximum suppression.
#include <limits>

#include "families.h"

namespace grapnel::kernels {
namespace {

// Intersection over union. A box is any two opposite corners.
float Overlap(const float* a, const float* b) {
  float areas[] = {1, 1};
  float shared = 1;
  for (const int axis : {0, 1}) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    areas[0] *= a_high - a_low;
    areas[1] *= b_high - b_low;
    shared *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
  }
  return areas[0] <= 0 || areas[1] <= 0 ? 0 : shared / (areas[0] + areas[1] - shared);
}

struct Detection {
  const float* box;
  float score;
  // Of the box, or of the class.
  int64_t index;
};

struct Suppression {
  int64_t most_boxes;
  float most_overlap;
  float least_score;
  // If positive, overlapping boxes are weakened and not dropped.
  float sigma;
};

// Takes the best box, drops or weakens those that overlap it, and so on.
std::vector<Detection> Suppress(std::vector<Detection> left, Suppression rule) {
  Expect(rule.most_boxes >= 0 && rule.most_overlap >= 0 && rule.most_overlap <= 1 &&
         rule.sigma >= 0);
  std::vector<Detection> kept;
  while (std::ssize(kept) < rule.most_boxes) {
    std::erase_if(left, [&](const Detection& each) { return !(each.score > rule.least_score); });
    if (left.empty()) break;
    Detection& best = *std::ranges::max_element(left, {}, &Detection::score);
    kept.push_back(best);
    best.score = NAN;
    for (Detection& each : left) {
      const float overlap = Overlap(each.box, best.box);
      if (rule.sigma > 0) {
        each.score *= std::exp(-0.5F / rule.sigma * overlap * overlap);
      } else if (overlap > rule.most_overlap) {
        each.score = NAN;
      }
    }
  }
  return kept;
}

void NonMaxSuppression(EvalCall call) {
  const Array<const float> scores = Load<float>(call.input(1), 1);
  const Array<const float> boxes = LoadShaped<float>(call.input(0), {scores.size, 4});
  const auto most = LoadScalar<int64_t>(call.input(2));
  const auto given = [&](size_t slot, float otherwise) {
    return slot < call.input_count() ? LoadScalar<float>(call.input(slot)) : otherwise;
  };
  Work({scores.size, std::min(most, scores.size), kElementSteps * 4});
  std::vector<Detection> found(scores.size);
  for (int64_t i = 0; i < scores.size; ++i) found[i] = {&boxes[i * 4], scores[i], i};
  found = Suppress(std::move(found), {most, given(3, call.attr("iou_threshold").real()),
                                      given(4, std::numeric_limits<float>::lowest()), given(5, 0)});

  const int64_t length = call.attr("pad_to_max_output_size").boolean() ? most : std::ssize(found);
  const Array<int64_t> indices = Cleared<int64_t>({length});
  const Array<float> kept_scores = Cleared<float>({length});
  std::ranges::transform(found, indices.data, &Detection::index);
  std::ranges::transform(found, kept_scores.data, &Detection::score);
  Give(call, 0, indices);
  if (call.output_count() > 2) Give(call, 1, kept_scores);
  if (call.output_count() > 1)
    Give(call, call.output_count() - 1, Tensor::Scalar(std::ssize(found)));
}

// For each image, the best of what each class keeps.
void CombinedNonMaxSuppression(EvalCall call) {
  const Array<const float> boxes = Load<float>(call.input(0), 4);
  const Array<const float> scores = Load<float>(call.input(1), 3);
  const auto [images, count, classes] = std::array{scores.dim(0), scores.dim(1), scores.dim(2)};
  const int64_t kinds = boxes.dim(2) == 1 ? 1 : classes;
  const Suppression rule = {LoadScalar<int64_t>(call.input(2)), LoadScalar<float>(call.input(4)),
                            LoadScalar<float>(call.input(5)), 0};
  int64_t most = LoadScalar<int64_t>(call.input(3));
  Expect(boxes.dims() == Dims{images, count, kinds, 4} && rule.most_boxes > 0 && most > 0);
  if (call.attr("pad_per_class").boolean()) most = std::min(most, rule.most_boxes * classes);
  Work({scores.size, std::min(rule.most_boxes, count), kElementSteps * 4});
  const bool clips = call.attr("clip_boxes").boolean();
  const Array<float> kept_boxes = Cleared<float>({images, most, 4});
  const Array<float> kept_scores = Cleared<float>({images, most});
  const Array<int64_t> kept_classes = Cleared<int64_t>({images, most});
  const Array<int64_t> counts = New<int64_t>({images});
  for (int64_t image = 0; image < images; ++image) {
    std::vector<Detection> all;
    for (int64_t label = 0; label < classes; ++label) {
      std::vector<Detection> own;
      for (int64_t i = image * count; i < (image + 1) * count; ++i) {
        own.push_back(
            {&boxes[(i * kinds + label % kinds) * 4], scores[i * classes + label], label});
      }
      std::ranges::copy(Suppress(std::move(own), rule), std::back_inserter(all));
    }
    std::ranges::stable_sort(all, std::greater(), &Detection::score);
    counts[image] = std::min(most, std::ssize(all));
    for (int64_t at = image * most; const Detection& each : std::span(all).first(counts[image])) {
      std::transform(each.box, each.box + 4, &kept_boxes[at * 4],
                     [&](float side) { return clips ? std::clamp(side, 0.0F, 1.0F) : side; });
      kept_scores[at] = each.score;
      kept_classes[at++] = each.index;
    }
  }
  Give(call, 0, kept_boxes);
  Give(call, 1, kept_scores);
  Give(call, 2, kept_classes);
  Give(call, 3, counts);
}

constexpr EvalRule kBoxesRules[] = {
    {"CombinedNonMaxSuppression", Checked<CombinedNonMaxSuppression>},
    {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
     "NonMaxSuppressionV5",
     Checked<NonMaxSuppression>},
};

}  // namespace

constinit const Evaluators kBoxes = {"run_boxes", "Non-maximum suppression.", kBoxesRules};

}  // namespace grapnel::kernels
