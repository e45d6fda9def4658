// A random graph as lines of a listing, with its inputs and results.
#ifndef GRAPNEL_TESTS_OP_GRAPHS_CASE_H_
#define GRAPNEL_TESTS_OP_GRAPHS_CASE_H_

#include <functional>

#include "host/values/tensor.h"

namespace grapnel::host::op_graphs {

// A tensor of the graph, and its value on the graph's inputs.
struct Operand {
  std::string name;
  TensorPtr value;
  // Nothing before it may round in another way after a rewrite.
  bool is_exact = true;
};

// A node of the main graph, or a whole function. It names only lines that come before it.
struct Line {
  std::string name;
  std::string text;
  bool is_function = false;
};

struct Case {
  std::string Listing() const;

  uint64_t seed = 0;
  std::vector<Line> lines;
  std::vector<Operand> feeds;
  std::vector<Operand> fetches;
  // The tensors that no effect is ordered by, so that any may become a feed or a fetch.
  std::vector<Operand> cuts;
};

// A small case for which `fails` still holds.
Case Shrink(Case failing, const std::function<bool(const Case&)>& fails);

}  // namespace grapnel::host::op_graphs

#endif  // GRAPNEL_TESTS_OP_GRAPHS_CASE_H_
