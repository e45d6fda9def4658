#include "trimming.h"

#include <algorithm>
#include <grapnel/sdk/effects.hpp>
#include <grapnel/sdk/walks.hpp>
#include <set>

#include "handle_flow.h"

namespace grapnel {
namespace {

// A saver's functions nest two or three deep, and each is copied for each call.
constexpr int kMaxSaverDepth = 16;
constexpr int kMaxSaverCalls = 100'000;
// In SaveV2 and RestoreV2, after the path.
constexpr size_t kKeysSlot = 1;
constexpr size_t kSlicesSlot = 2;
constexpr size_t kFirstTensorSlot = 3;

struct Entry {
  std::string_view key;
  std::string_view slice;
};

// What a save or restore op lists. Nothing unless that is constant, and `count` long.
std::optional<std::vector<Entry>> EntriesOf(Node node, size_t count) {
  const auto strings = [&](size_t slot) {
    Output list = node.input(slot);
    while (list.node().is("Identity")) list = list.node().input(0);
    const Tensor value = list.constant();
    return value && std::cmp_equal(value.elements(), count) ? value : Tensor();
  };
  const Tensor keys = strings(kKeysSlot);
  const Tensor slices = strings(kSlicesSlot);
  if (!keys || !slices) return std::nullopt;
  std::vector<Entry> entries;
  entries.reserve(count);
  for (int64_t i = 0; i < keys.elements(); ++i)
    entries.push_back({keys.string(i), slices.string(i)});
  return entries;
}

std::vector<Output> PathAndLists(Node node, const std::vector<Entry>& entries) {
  std::vector<Output> inputs = {node.input(0)};
  for (const auto field : {&Entry::key, &Entry::slice}) {
    std::vector<std::string_view> strings(entries.size());
    std::ranges::transform(entries, strings.begin(), field);
    inputs.emplace_back(Builder(node).Const(Tensor::Strings({std::ssize(strings)}, strings)));
  }
  return inputs;
}

// What waited for it goes on waiting for what it waited for.
void Erase(Node node) {
  if (node.has_control_inputs()) return node.Mutate("NoOp", {});
  for (const Node reader : node.control_readers()) reader.RemoveControlInput(node);
  if (node.is_control_output()) node.SetControlOutput(false);
  node.is_kept() ? node.Mutate("NoOp", {}) : node.Remove();
}

bool TrimSave(Node save, const std::set<Output>& gone) {
  const auto entries = EntriesOf(save, save.input_count() - kFirstTensorSlot);
  if (!entries) return false;
  std::vector<Entry> left;
  std::vector<Output> tensors;
  for (size_t slot = kFirstTensorSlot; const Entry& entry : *entries) {
    const Output tensor = save.input(slot++);
    if (gone.contains(tensor) || entry.key == "_CHECKPOINTABLE_OBJECT_GRAPH") continue;
    left.push_back(entry);
    tensors.push_back(tensor);
  }
  // The op that merges the shards needs a file from each, and a save op needs a tensor.
  const std::string filler = "_EMPTY/" + std::string(save.name());
  if (left.empty()) {
    left.push_back({filler, ""});
    tensors.emplace_back(Builder(save).Const(Tensor::Scalar(false)));
  }
  std::vector<Output> inputs = PathAndLists(save, left);
  std::ranges::copy(tensors, std::back_inserter(inputs));
  save.SetInputs(inputs);
  return true;
}

void TrimRestore(Node restore) {
  const auto entries = EntriesOf(restore, restore.output_count());
  if (!entries || (restore.is_kept() && !restore.is_control_output())) return;
  if (restore.use_count() == 0) return Erase(restore);
  std::vector<Entry> left;
  std::vector<DType> types;
  std::vector<std::vector<Use>> uses;
  for (const Output output : restore.outputs()) {
    if (output.use_count() == 0) continue;
    left.push_back((*entries)[output.port()]);
    types.push_back(output.type());
    uses.push_back(output.uses());
  }
  if (left.size() == entries->size()) return;
  restore.Mutate("RestoreV2", PathAndLists(restore, left), {{"dtypes", Attr::Types(types)}});
  for (size_t port = 0; port < uses.size(); ++port) {
    for (const Use use : uses[port]) use.reader.SetInput(use.slot, restore.output(port));
  }
}

class Trimmer {
 public:
  explicit Trimmer(const Loading& loading) : loading_(loading) {}

  // Removes from the saver's part of `graph` all that needs the tensors in `gone`.
  bool Trim(Graph graph, std::set<Output> gone, int depth) {
    std::vector<Node> nodes = graph.Nodes().list();
    std::erase_if(nodes, [&](Node node) { return !loading_.saver.contains(node); });
    NodeMap<bool> is_gone;
    for (const Node node : nodes) {
      std::vector<size_t> slots;
      for (size_t slot = 0; slot < node.input_count(); ++slot) {
        if (gone.contains(node.input(slot))) slots.push_back(slot);
      }
      if (slots.empty()) continue;
      if (node.is("SaveV2", "SaveSlices")) {
        if (slots[0] < kFirstTensorSlot || IsServed(node) || !TrimSave(node, gone)) return false;
      } else if (const std::optional<Call> call = Call::Of(node)) {
        if (IsServed(node) || !TrimCall(node, *call, slots, depth)) return false;
      } else if (OnlyConcernsInput(node, slots)) {
        for (const Output output : node.outputs()) gone.insert(output);
        is_gone[node] = true;
      } else {
        return false;
      }
    }
    for (const Node node : Reversed(nodes)) {
      if (IsServed(node) || node.is("_Arg", "_Retval")) continue;
      const bool is_unread = node.is("Identity", "Reshape") && node.use_count() == 0 &&
                             node.control_reader_count() == 0 && !node.is_kept();
      if (is_gone[node] || is_unread) Erase(node);
      if (node.is("RestoreV2")) TrimRestore(node);
    }
    return true;
  }

 private:
  bool IsServed(Node node) const {
    return !node.graph().is_function() && loading_.used.contains(node);
  }

  // Whether nothing that stays is worse off without `node`, which reads what is gone at `slots`.
  static bool OnlyConcernsInput(Node node, const std::vector<size_t>& slots) {
    if (node.is("Assign", "AssignVariableOp", "DisableCopyOnRead")) return slots[0] == 0;
    if (node.is("_Retval") || (node.is_kept() && !node.is_control_output())) return false;
    return !functions::LeavesTrace(node) && !node.is_control_flow();
  }

  bool TrimCall(Node node, const Call& call, const std::vector<size_t>& slots, int depth) {
    const Graph original = call.callees[0];
    if (call.kind != Call::kPlain || original.is_opaque() || depth == kMaxSaverDepth ||
        ++calls_ > kMaxSaverCalls || original.arguments().size() != node.input_count())
      return false;
    const Graph copy = Model().AddFunction(std::string(original.name()) + "_trimmed", original);
    const std::vector<Node> arguments = copy.arguments();
    std::set<Output> gone;
    for (const size_t slot : slots) gone.insert(arguments[slot]);
    if (!Trim(copy, gone, depth + 1)) return false;
    // A restored tensor that only went to what is gone has no reader left either.
    std::vector<Output> inputs;
    for (size_t slot = 0; slot < arguments.size(); ++slot) {
      const Node argument = arguments[slot];
      if (argument.use_count() == 0 && argument.control_reader_count() == 0) {
        argument.Remove();
        continue;
      }
      if (gone.contains(argument)) return false;
      argument.SetAttr("index", Attr::Int(std::ssize(inputs)));
      inputs.push_back(node.input(slot));
    }
    copy.SetAttr("_input_shapes", {});
    node.SetAttr("_read_only_resource_inputs", {});
    if (call.attrs.empty()) {
      node.Mutate(copy.name(), inputs);
    } else {
      node.SetAttr("f", Attr::Function(copy.name()));
      node.SetInputs(inputs);
    }
    return true;
  }

  const Loading& loading_;
  int calls_ = 0;
};

}  // namespace

bool TrimSaver(const Loading& loading, const std::vector<Node>& variables) {
  Trial trial;
  if (!Trimmer(loading).Trim(Model().main(), {variables.begin(), variables.end()}, 0)) return false;
  trial.Keep();
  return true;
}

}  // namespace grapnel
