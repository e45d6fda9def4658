// Asking the plugins about one op: its shapes, its value or its cost.
#ifndef GRAPNEL_HOST_ANALYSIS_HANDLERS_H_
#define GRAPNEL_HOST_ANALYSIS_HANDLERS_H_

#include <array>

#include "host/analysis/facts.h"
#include "host/graph/graph.h"
#include "host/registry/registry.h"

namespace grapnel::host {

class Analysis;
class Inference;

using FactsList = absl::InlinedVector<const Facts*, 4>;

struct FunctionCharge {
  GraphId function;
  FactsList arguments;
  double times;
};

// One question and its answer.
struct OpCall {
  int32_t kind = 0;
  Symbol op;
  const Typing* typing = nullptr;
  const Attrs* attrs = nullptr;

  // For shape functions and cost handlers.
  Inference* inference = nullptr;
  NodeId node = kNoNode;
  FactsList input_facts;
  FactsList output_facts;

  // For evaluators.
  std::span<const TensorPtr> input_tensors;
  std::vector<TensorPtr> output_tensors;
  int64_t max_bytes = kMaxMessageBytes;

  // For cost handlers.
  grapnel_work* work = nullptr;
  std::vector<FunctionCharge> charges;

  // From a shape function: why the op cannot run on these inputs.
  std::string rejection;
};

// Calls a handler through the ABI, and returns whether it answered. The loader supplies it.
using InvokeHandler = absl::StatusOr<bool> (*)(Analysis&, const Handler&, size_t op, OpCall&);

class Handlers {
 public:
  // Handlers are asked in this order: `first`, then bundled ones, then the rest.
  Handlers(Analysis& analysis, const Registry& registry, InvokeHandler invoke,
           std::vector<const Handler*> first);
  // Those of `others`, with `first` ahead of them.
  Handlers(Analysis& analysis, const Handlers& others, std::vector<const Handler*> first = {});

  bool Has(int32_t kind, Symbol op) { return !CandidatesFor(kind, op).empty(); }
  // The handler that answered, or null.
  const Handler* Ask(OpCall& call);
  // The outputs of an op, or none if every evaluator declines.
  std::vector<TensorPtr> Evaluate(Symbol op, const Typing& typing, const Attrs& attrs,
                                  std::span<const TensorPtr> inputs, int64_t max_bytes);

  // A handler that fails counts as declining. The first failure waits here for whoever asked.
  absl::Status TakeFailure() { return std::exchange(failure_, absl::OkStatus()); }

 private:
  struct Candidate {
    const Handler* handler;
    size_t op;
  };
  using Candidates = absl::InlinedVector<Candidate, 1>;

  const Candidates& CandidatesFor(int32_t kind, Symbol op);

  Analysis& analysis_;
  InvokeHandler invoke_;
  std::vector<const Handler*> order_;
  std::array<absl::flat_hash_map<Symbol, Candidates>, GRAPNEL_COST_HANDLER + 1> by_op_;
  int depth_ = 0;
  absl::Status failure_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_ANALYSIS_HANDLERS_H_
