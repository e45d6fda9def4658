// The interpreter, with its evaluators and kernels, on any listing that loads. An op may be
// declined and a run may fail, but no plugin may, and what an evaluator gives has the shape that
// was inferred.

#include "host/interpreter/program.h"
#include "host/interpreter/samples.h"
#include "host/loader/kernels.h"
#include "tests/fuzz/harness.h"

namespace grapnel::host::fuzz {
namespace {

constexpr RunLimits kSmallRun = {.tensor_bytes = 1 << 14, .turns = 250, .work = 1 << 20};

absl::StatusOr<bool> CallSoundHandler(Analysis& analysis, const Handler& handler, size_t op,
                                      OpCall& call) {
  return Must(CallHandler(analysis, handler, op, call), "a handler failed");
}

// One that is too large repeats a single element, as a constant may. So do some others.
Value SampleInput(const Program& program, Output input, Random& random) {
  Dims dims = program.DeclaredShape(input).value_or(Dims{2, 2});
  std::ranges::replace(dims, -1, 2);
  const DType type = WithoutRef(program.graph().TypeOf(input));
  const auto spread = static_cast<Spread>(random.Below(static_cast<int>(Spread::kSpecial) + 1));
  TensorPtr tensor = Sample(type, dims, spread, 2, random, kSmallRun.tensor_bytes);
  if (!tensor || random.Below(8) == 0) {
    const TensorPtr one = Sample(type, {}, spread, 2, random);
    tensor = one ? Tensor::View(type, dims, 1, one->data, one) : nullptr;
  }
  return tensor ? Value{std::move(tensor)} : Value::Unknown(Unsupported("it has no sample"));
}

bool Agrees(const Facts& facts, const Value& value) {
  const auto fits = [](grapnel_dim dim, int64_t size) { return !IsKnown(dim) || dim == size; };
  return !value.tensor || !facts.has_rank ||
         std::ranges::equal(facts.sizes, value.tensor->shape(), fits);
}

bool RunInterpreter(std::string_view input) {
  const absl::StatusOr<std::vector<LoadedModel>> models = LoadListing(input);
  if (!models.ok()) return false;
  Model& model = *models->front().model;
  Analysis analysis(model, Plugins().registry, CallSoundHandler, {}, Machine());
  Handlers evaluators(analysis, analysis.handlers(), Must(LoadKernels(), "no kernels"));
  const Program program("input", models->front(), evaluators);

  Request request;
  std::vector<Output> roots;
  for (NodeId id = 0; id < model.main().capacity(); ++id) {
    request.targets.push_back(id);
    roots.push_back({id, kControlPort});
  }
  request.feeds = program.MissingInputs(roots, {});
  Random random(input.size());
  Interpreter::Values feeds;
  for (const Output feed : request.feeds) feeds.push_back(SampleInput(program, feed, random));

  Interpreter interpreter(model.ops(), evaluators);
  interpreter.limits = kSmallRun;
  interpreter.is_tolerant = interpreter.seeds_variables = true;
  Inference& shapes = analysis.ShapesOf(model.main());
  // A variable or a list may belie what it declares, and inference is then wrong from there on.
  bool is_belied = false;
  interpreter.observer = [&](const Graph& graph, NodeId id, std::span<Value> outputs) {
    for (int32_t port = 0; &graph == &model.main() && port < std::ssize(outputs); ++port) {
      if (is_belied || Agrees(*shapes.Peek({id, port}), outputs[port])) continue;
      is_belied = true;
      const auto is_reference = [&](const Edge& edge) { return IsRef(graph.TypeOf(edge)); };
      Require(!evaluators.Has(GRAPNEL_EVALUATOR, graph[id].op) ||
                  std::ranges::any_of(graph[id].inputs(), is_reference),
              Concat(Describe(graph, id), " has another shape than was inferred"));
    }
  };
  // The second run starts from the variables and tables that the first has left.
  for (int run = 0; run < 2; ++run) interpreter.Run(model.main(), request, feeds).IgnoreError();
  return true;
}

Seeds InterpreterSeeds() {
  Seeds seeds = CaseListings();
  std::ranges::move(ReadAll("tests/fuzz/seeds", ".graph"), std::back_inserter(seeds));
  return seeds;
}

}  // namespace

const Target kInterpreter = {"interpreter", RunInterpreter, InterpreterSeeds, /*is_text=*/true};

}  // namespace grapnel::host::fuzz
