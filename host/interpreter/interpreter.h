// Running a graph. The interpreter owns control flow, calls, variables and containers, and asks the
// evaluators for all arithmetic.
#ifndef GRAPNEL_HOST_INTERPRETER_INTERPRETER_H_
#define GRAPNEL_HOST_INTERPRETER_INTERPRETER_H_

#include <map>

#include "absl/container/node_hash_map.h"
#include "host/analysis/handlers.h"
#include "host/graph/model.h"
#include "host/interpreter/plan.h"
#include "host/interpreter/value.h"

namespace grapnel::host {

// Counted over the life of an interpreter, so that a result never depends on a clock.
struct RunLimits {
  int64_t tensor_bytes = kMaxMessageBytes;
  // Turns of all loops, and calls.
  int64_t turns = 1'000'000;
  // Elements that ops read and write. Each op counts for a few more.
  int64_t work = int64_t{1} << 37;
};

struct OpRun;
using Builtin = absl::Status (*)(OpRun&);

// What it has run must not be edited while it lives. Its variables and tables last from run to run.
class Interpreter {
 public:
  using Values = std::vector<Value>;

  Interpreter(const OpCatalog& ops, Handlers& evaluators) : ops_(ops), evaluators_(evaluators) {}

  // One value for each feed, and for each fetch. A reference is fetched as its tensor.
  absl::StatusOr<Values> Run(const Plan& plan, Values feeds);
  absl::StatusOr<Values> Run(const Graph& graph, const Request& request, Values feeds);
  // Whether anything here knows the node's op. It may still decline.
  bool Knows(const Node& node);

  // Those that have a value, by a name that is the same in every model.
  std::map<std::string, Variable*> Variables() const;
  int64_t work() const { return work_; }
  int64_t op_count() const { return op_count_; }

  RunLimits limits;
  // An op that cannot be run gives unknown values, and makes unknown what it might have changed.
  bool is_tolerant = false;
  // A write to a variable or a table is not supported.
  bool is_read_only = false;
  // A variable that nothing has assigned has a seeded value, which follows from its name.
  bool seeds_variables = false;
  // Sees, and may change, the outputs of each node that has run.
  std::function<void(const Graph&, NodeId, std::span<Value>)> observer;

  // The rest is for builtins.

  absl::StatusOr<Values> Call(const Model& model, std::string_view function, Values arguments);
  // Of an op whose type attributes follow from its inputs.
  absl::StatusOr<TensorPtr> Evaluate(std::string_view op, std::vector<TensorPtr> inputs,
                                     Attrs attrs = {});
  absl::Status Charge(int64_t work);
  // Null until someone fills it.
  std::shared_ptr<Object>& Named(const std::string& name) { return named_[name]; }

 private:
  struct Activation;

  absl::StatusOr<Values> Execute(const Plan& plan, Values feeds);
  absl::Status RunItems(Activation& run, const Plan::Frame& frame);
  absl::Status RunLoop(Activation& run, const Plan::Frame& frame);
  absl::Status RunStep(Activation& run, uint32_t index);
  absl::Status RunOp(OpRun& op);
  absl::Status AskEvaluators(OpRun& op);
  absl::StatusOr<std::vector<TensorPtr>> Evaluate(Symbol op, const Typing& typing,
                                                  const Attrs& attrs,
                                                  std::span<const TensorPtr> inputs);
  Builtin BuiltinFor(const Node& node);
  absl::Status CountTurn();

  const OpCatalog& ops_;
  Handlers& evaluators_;
  TypingPool typings_;
  absl::node_hash_map<const Graph*, Plan> function_plans_;
  absl::flat_hash_map<Symbol, Builtin> builtins_;
  absl::flat_hash_map<std::string, std::shared_ptr<Object>> named_;
  int64_t work_ = 0;
  int64_t op_count_ = 0;
  int64_t turns_ = 0;
  int call_depth_ = 0;
};

// Why the value is no tensor, if it is none.
absl::StatusOr<TensorPtr> TensorIn(const Value& value);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_INTERPRETER_H_
