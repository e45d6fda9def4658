// Finds the runs of per-channel arithmetic that follow convolutions and matrix products.
#ifndef GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_CHAINS_H_
#define GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_CHAINS_H_

#include <grapnel/sdk/layers.hpp>
#include "affine.h"

namespace grapnel::batch_norms {

// A run of nodes, each the only reader of the one before.
struct Chain {
  Node head;
  // Its last step, or the head if it has none.
  Node end;
  // The head is a linear op, or else a concat along the channels of these earlier chains.
  std::optional<layers::Linear> linear;
  std::vector<size_t> branches;
  // The nodes that move elements about and keep each in its channel.
  std::vector<Node> carriers;
  size_t carriers_before_end = 0;
  // The nodes that scale or shift, and what they do together.
  std::vector<Node> steps;
  Affine affine = Affine(0);
  // At the head, and at the end.
  Channels channels;
  Channels last_channels;
  // Whether a later chain has this one as a branch.
  bool is_branch = false;
};

// Whether all that a chain does is to add one constant, so that a fold can only move it.
bool IsOneBias(const Chain& chain);

// Whether a chain is more than the one bias that folding would leave.
bool IsWorthFolding(const Chain& chain);

// Those that are worth folding or that a concat reads. Branches come before their concat.
std::vector<Chain> FindChains(Graph graph);

}  // namespace grapnel::batch_norms

#endif  // GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_CHAINS_H_
