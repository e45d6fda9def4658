#include "host/interpreter/program.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "host/graph/order.h"
#include "host/interpreter/builtins.h"
#include "host/interpreter/numbers.h"

namespace grapnel::host {
namespace {

bool NeedsFeed(const Node& node) {
  return (node.role() == Role::kPlaceholder || node.role() == Role::kArg) && node.input_count == 0;
}

std::vector<Output> UnfedInputs(const Graph& graph, std::vector<Output> todo,
                                std::span<const Output> feeds) {
  const std::set<Output> fed(feeds.begin(), feeds.end());
  std::vector<Output> missing;
  for (std::vector<bool> seen(graph.capacity()); !todo.empty();) {
    const Output edge = todo.back();
    todo.pop_back();
    if (fed.contains(edge) || seen[edge.node]) continue;
    seen[edge.node] = true;
    const Node& node = graph[edge.node];
    if (NeedsFeed(node) && !fed.contains({edge.node})) missing.push_back({edge.node});
    todo.insert(todo.end(), node.edges.begin(), node.edges.end());
  }
  std::ranges::sort(missing);
  return missing;
}

// What a loader feeds these is a path, and no path that a model names is opened.
absl::Status RunEntryPoints(Model& model, Interpreter& interpreter, int32_t kind) {
  const Graph& graph = model.main();
  Request request;
  std::vector<Output> roots;
  for (const Root& root : model.roots()) {
    const NodeId id = graph.Find(root.name);
    if (root.entry != kind || id == kNoNode || (root.part != 0 && model.IsDetached(root.part)))
      continue;
    request.targets.push_back(id);
    roots.push_back({id, kControlPort});
  }
  request.feeds = UnfedInputs(graph, roots, {});
  const Value path = Value::Unknown(Unsupported("it needs a file that the model names"));
  const bool was_tolerant = std::exchange(interpreter.is_tolerant, true);
  const auto done = interpreter.Run(graph, request, {request.feeds.size(), path});
  interpreter.is_tolerant = was_tolerant;
  return done.status();
}

// A frozen graph has no loader, so whoever runs it fills its tables first.
void FillTables(const Model& model, Interpreter& interpreter) {
  if (model.is_meta_graph && !model.IsDetached(GRAPNEL_PART_INITIALIZERS)) return;
  const Graph& graph = model.main();
  const bool was_tolerant = std::exchange(interpreter.is_tolerant, true);
  for (NodeId id = 0; id < graph.capacity(); ++id) {
    if (!FillsTable(graph[id]) || !UnfedInputs(graph, {{id, kControlPort}}, {}).empty()) continue;
    Request request;
    request.targets.push_back(id);
    // It matters only if the table is read, which then fails.
    interpreter.Run(graph, request, {}).IgnoreError();
  }
  interpreter.is_tolerant = was_tolerant;
}

void AppendPorts(const std::vector<SignatureTensor>& tensors, std::vector<Entry::Port>& ports) {
  for (const SignatureTensor& tensor : tensors) {
    for (size_t part = 0; part < tensor.names.size(); ++part)
      ports.push_back({tensor.key, tensor.names[part], part});
  }
}

}  // namespace

absl::Status Restore(Model& model, Interpreter& interpreter) {
  return model.checkpoint ? RunEntryPoints(model, interpreter, GRAPNEL_ENTRY_RESTORE)
                          : absl::OkStatus();
}

std::vector<Signature> Program::signatures() const {
  return loaded_.meta ? loaded_.meta->signatures() : std::vector<Signature>();
}

bool Program::HasSignature(std::string_view name) const {
  return std::ranges::count(signatures(), name, &Signature::name) > 0;
}

std::vector<Entry> Program::Entries(const Interface& interface) const {
  std::vector<Entry> entries;
  for (const Signature& signature : signatures()) {
    const bool is_usual = signature.name == "serving_default";
    Entry& entry = *entries.insert(is_usual ? entries.begin() : entries.end(), {signature.name});
    AppendPorts(signature.inputs, entry.inputs);
    AppendPorts(signature.outputs, entry.outputs);
  }
  if (entries.empty() || !interface.fetches.empty()) entries.resize(1);
  const auto port_for = [](const std::vector<Entry::Port>& known, const std::string& word) {
    const auto found = std::ranges::find(known, word, &Entry::Port::key);
    return found != known.end() ? *found : Entry::Port{"", word};
  };
  Entry& first = entries.front();
  if (!interface.fetches.empty()) {
    const std::vector<Entry::Port> known = std::exchange(first.outputs, {});
    for (const std::string& word : interface.fetches)
      first.outputs.push_back(port_for(known, word));
  } else if (first.signature.empty()) {
    for (const Root& root : model().roots()) {
      const NodeId id = graph().Find(root.name);
      if (root.entry != GRAPNEL_ENTRY_SERVED || id == kNoNode) continue;
      for (size_t port = 0; port < std::max<size_t>(graph()[id].output_count(), 1); ++port)
        first.outputs.push_back({"", Concat(root.name, ":", port)});
    }
  }
  for (Entry& entry : entries) {
    for (const std::string& word : interface.feeds)
      entry.inputs.push_back(port_for(entry.inputs, word));
  }
  return entries;
}

Output Program::Find(const Entry& entry, const Entry::Port& port, bool is_input) const {
  std::string name = port.name;
  for (const Signature& signature : port.key.empty() ? std::vector<Signature>() : signatures()) {
    if (signature.name != entry.signature) continue;
    const std::vector<SignatureTensor>& tensors = is_input ? signature.inputs : signature.outputs;
    const auto found = std::ranges::find(tensors, port.key, &SignatureTensor::key);
    if (found == tensors.end() || port.part >= found->names.size()) return {};
    name = found->names[port.part];
  }
  const Output tensor = FindTensor(graph(), TensorName(name));
  // A frozen graph may have been given the keys for names.
  if (tensor.node == kNoNode) return FindTensor(graph(), TensorName(port.key));
  const Node& node = graph()[tensor.node];
  if (node.role() == Role::kRetval && node.input_count == 1) return node.edges[0];
  return !node.is_opaque() && node.output_count() == 0 ? Output{tensor.node, kControlPort} : tensor;
}

Output Program::FindInput(const Entry& entry, std::string_view name) const {
  const auto port = std::ranges::find(entry.inputs, name, &Entry::Port::key);
  const Output tensor = port != entry.inputs.end() && !name.empty()
                            ? Find(entry, *port, true)
                            : Find(entry, {"", std::string(name)}, true);
  return tensor.port == kControlPort ? Output() : tensor;
}

std::string Program::NameOf(Output tensor) const {
  if (graph()[tensor.node].role() == Role::kFeed) tensor = graph()[tensor.node].edges[0];
  return FeedName(graph(), tensor);
}

std::vector<Output> Program::MissingInputs(std::span<const Output> fetches,
                                           std::span<const Output> feeds) const {
  return UnfedInputs(graph(), {fetches.begin(), fetches.end()}, feeds);
}

PartialShape Program::DeclaredShape(Output input) const {
  const NodeId feed = graph().Find(FeedName(graph(), input));
  const Node& node = graph()[feed != kNoNode ? feed : input.node];
  if (node.role() != Role::kPlaceholder && node.role() != Role::kFeed) return std::nullopt;
  const auto shapes = node.attr("shape")->Items<grapnel_shape>(GRAPNEL_ATTR_SHAPE);
  // Up to that version, an empty shape on a Placeholder meant an unknown one.
  if (shapes.empty() || shapes[0].rank < 0 || (shapes[0].rank == 0 && model().producer <= 21))
    return std::nullopt;
  return Dims(shapes[0].dims, shapes[0].dims + shapes[0].rank);
}

absl::StatusOr<Feed> Program::MakeFeed(Output input, const TensorPtr& array) const {
  const DType type = WithoutRef(graph().TypeOf(input));
  const PartialShape shape = DeclaredShape(input);
  TensorPtr value = type == GRAPNEL_DT_INVALID ? array : FromNumPyType(array, type);
  if (value && Allows(shape, value->shape())) return Feed{input, std::move(value)};
  return Error(name_, ": the input ", Quoted(NameOf(input)), " takes ", DTypeName(type),
               shape ? FormatDims(*shape) : "", ", and is given ", DTypeName(array->dtype),
               FormatDims(array->shape()));
}

absl::StatusOr<Evaluation> Program::Run(std::span<const Feed> feeds,
                                        std::span<const Output> fetches,
                                        const RunOptions& options) const {
  return At(name_, RunFresh(feeds, fetches, options));
}

absl::StatusOr<Evaluation> Program::RunFresh(std::span<const Feed> feeds,
                                             std::span<const Output> fetches,
                                             const RunOptions& options) const {
  Interpreter interpreter(model().ops(), evaluators_);
  interpreter.seeds_variables = options.seeds_variables;
  // A model without variables may have a saver and no checkpoint, so this matters only if the run
  // fails too.
  const absl::Status restored = Restore(model(), interpreter);
  RETURN_IF_ERROR(RunEntryPoints(model(), interpreter, GRAPNEL_ENTRY_INITIALIZER));
  FillTables(model(), interpreter);
  for (const auto& entry : interpreter.Variables()) entry.second->was_written = false;

  Request request;
  Interpreter::Values values;
  for (const Feed& feed : feeds) {
    request.feeds.push_back(feed.tensor);
    values.push_back({feed.value});
  }
  for (const Output fetch : fetches)
    fetch.port == kControlPort ? request.targets.push_back(fetch.node)
                               : request.fetches.push_back(fetch);
  interpreter.is_tolerant = options.is_tolerant;
  if (options.is_repeated) RETURN_IF_ERROR(interpreter.Run(graph(), request, values).status());
  interpreter.observer = options.observer;
  const int64_t ops_before = interpreter.op_count();
  const auto start = std::chrono::steady_clock::now();
  const absl::StatusOr<Interpreter::Values> fetched =
      interpreter.Run(graph(), request, std::move(values));
  if (!fetched.ok())
    return restored.ok() || IsUndecided(fetched.status()) ? fetched.status() : restored;

  Evaluation evaluation = {
      .seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
      .op_count = interpreter.op_count() - ops_before,
      .work = interpreter.work()};
  auto next = fetched->begin();
  for (const Output fetch : fetches) {
    evaluation.results.push_back(
        fetch.port == kControlPort ? TensorPtr()
                                   : At("the result " + Quoted(NameOf(fetch)), TensorIn(*next++)));
  }
  for (const auto& [name, variable] : interpreter.Variables()) {
    if (variable->unknown.ok())
      evaluation.variables[name] = {variable->tensor, variable->was_written,
                                    !!variable->make_tensor};
  }
  return evaluation;
}

}  // namespace grapnel::host
