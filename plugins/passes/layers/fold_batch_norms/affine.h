// Ops that scale and shift each channel by constants, whatever their spelling.
#ifndef GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_AFFINE_H_
#define GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_AFFINE_H_

#include <grapnel/node.hpp>

namespace grapnel::batch_norms {

// Where the channels of a tensor lie.
struct Channels {
  int64_t count() const;

  // The tensor's rank, or the least that it can be.
  int rank = 0;
  // The sizes of the adjacent axes that hold them: one, unless a Reshape has split it into heads.
  std::vector<int64_t> dims;
  // The last of those axes, counted from the end.
  int axis = -1;
};

// x * scale + shift, for each channel.
struct Affine {
  explicit Affine(int64_t channels)
      : scale(channels, 1.0), shift(channels, 0.0), offset(channels, 0.0) {}

  void Then(const Affine& next);
  // Puts the channels of `other` after its own.
  void Append(const Affine& other);
  bool Scales() const;
  bool Shifts() const;

  std::vector<double> scale;
  std::vector<double> shift;
  // The size that the largest shift which comes before another step has in the result. The steps
  // cancel it and then round, but a fold rounds first.
  std::vector<double> offset;
};

// What `node` does to its input `value`. None if that is anything else, changes the shape, or takes
// a constant that is not finite.
std::optional<Affine> AsAffine(Node node, Output value, const Channels& channels);

}  // namespace grapnel::batch_norms

#endif  // GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_AFFINE_H_
