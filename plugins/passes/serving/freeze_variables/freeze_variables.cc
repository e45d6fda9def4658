// Turns the variables that serving only reads into constants, with their values from the
// checkpoint.
//
//   ReadVariableOp(VarHandleOp)          ->  Identity(Const)
//   ResourceGather(VarHandleOp, i)       ->  GatherV2(Const, i, 0)
//   While(i, VarHandleOp) {body: @f}     ->  While(i, Const) {body: @f_frozen}
//
// A variable that neither a signature nor an initializer can write has its restored value for as
// long as the model is served. The value takes the handle's own way, through Switch, Enter and the
// arguments of functions, so it is stored once however many functions read it.
//
// A variable stays, with a remark, if it may be written, if its handle goes where a value cannot,
// if the checkpoint does not hold it in one piece, or if the file would grow too large.
//
// The saved objects and the collections describe a model that trains, so they go. The saver goes
// too, unless it restores something that stays.

#include <algorithm>
#include <grapnel/plugin.hpp>

#include <grapnel/sdk/inlining.hpp>
#include "handle_flow.h"
#include "reach.h"
#include "retyping.h"
#include "saved_keys.h"

namespace grapnel {
namespace {

constexpr uint32_t kTrainingParts = GRAPNEL_PART_OBJECTS | GRAPNEL_PART_COLLECTIONS;
// Allows for long names and attributes.
constexpr int64_t kSpareBytesPerNode = 512 - functions::kNodeBytes;

struct Variable {
  // Nodes with one shared name are one variable.
  std::vector<Node> nodes;
  std::string_view key;
  int64_t bytes;
};

std::string Quoted(std::string_view text) { return '"' + std::string(text) + '"'; }

std::string FormatShape(const Shape& shape) {
  std::string text = "[";
  for (const int64_t size : shape.sizes()) {
    text.append(text.size() > 1 ? "," : "").append(size < 0 ? "?" : std::to_string(size));
  }
  return text + "]";
}

std::vector<Node> KeptNodes(Graph graph) {
  std::vector<Node> nodes = graph.Nodes().list();
  std::erase_if(nodes, [](Node node) { return !node.is_kept(); });
  return nodes;
}

int64_t EstimateFileSize(Model model) {
  int64_t bytes = 0;
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.Nodes()) bytes += functions::BytesOf(node) + kSpareBytesPerNode;
  }
  return bytes;
}

// Empty if `value` is of the type and shape that `variable` declares.
std::string Mismatch(Node variable, Tensor value) {
  if (value.type() != variable.attr("dtype").type()) return "is of another type";
  const Shape declared = variable.attr("shape").shape();
  // The oldest op spells an unknown shape as a scalar.
  if (declared.rank() < 0 || (declared.rank() == 0 && variable.is("Variable"))) return "";
  const auto fits = [](int64_t want, int64_t got) { return want < 0 || want == got; };
  if (std::ranges::equal(declared.sizes(), value.dims(), fits)) return "";
  return "has the shape " + FormatShape(Shape::FromSizes(value.dims())) + ", not " +
         FormatShape(declared);
}

// One run of the pass. It works on the model without the saved objects and the collections.
class Freezer {
 public:
  Freezer(Model model, Context context, bool strict)
      : model_(model),
        context_(context),
        strict_(strict),
        has_saver_(!model.EntryPoints(GRAPNEL_ENTRY_RESTORE).empty()),
        restore_(model.EntryPoints(GRAPNEL_ENTRY_RESTORE)),
        served_(model.EntryPoints(GRAPNEL_ENTRY_SERVED)),
        initializers_(model.EntryPoints(GRAPNEL_ENTRY_INITIALIZER)),
        keys_(FindSavedKeys(model.main(), restore_)) {}

  // Returns whether the result is worth the parts that were detached.
  bool Run(int64_t max_bytes) {
    std::vector<Node> saver_roots = KeptNodes(model_.main());
    std::optional<Trial> without_saver(std::in_place);
    model_.Detach(GRAPNEL_PART_SAVER);
    std::erase_if(saver_roots, [](Node node) { return node.is_kept(); });
    const Reach used(KeptNodes(model_.main()));
    const Reach saver(strict_ ? std::vector<Node>() : saver_roots);
    HandleFlow flow(used, saver);
    std::vector<Variable> variables = Select(used, flow);
    DropLargest(variables, max_bytes);
    if (failed_ || (variables.empty() && !strict_)) return false;
    if (!needs_saver_) without_saver->Keep();
    without_saver.reset();

    // The training graph may share a forwarding node with the served one, and cannot take a value.
    for (const Node node : model_.main().Nodes()) {
      const bool stays = used.contains(node) || (needs_saver_ && saver.contains(node));
      if (!stays && !(node.is("_Feed") && node.input(0).node().is_kept())) node.Remove();
    }
    FormerTypes values;
    for (const Variable& variable : variables) {
      if (!Freeze(variable, used, values)) return false;
    }
    Retype(model_.main(), std::move(values), flow, context_);
    return true;
  }

 private:
  void Fail(const std::string& reason) {
    if (!std::exchange(failed_, true)) context_.Fail(reason);
  }

  void Leave(Node holder, const std::string& why) {
    const StateName name = StateNameOf(holder);
    const std::string subject =
        (IsVariable(holder) ? "the variable " : "the " + std::string(holder.op()) + " ") +
        Quoted(holder.name());
    if (!strict_) {
      needs_saver_ |= restore_.state().contains(name);
      if (IsVariable(holder)) context_.Remark(holder, subject + " stays: " + why);
      if (IsVariable(holder)) context_.Count("variables left");
    } else if (served_.state().contains(name)) {
      Fail(subject + " cannot be frozen: " + why + "; write a SavedModel instead");
    }
  }

  // Empty if the variable is only read.
  static std::string WhyNotConstant(const std::vector<Node>& nodes, HandleFlow& flow) {
    for (const Node node : nodes) {
      if (!IsVariable(node) || node.graph().is_function()) {
        return "it is also made by " + Quoted(node.name()) + " in " + Quoted(node.graph().name());
      }
      const Node obstacle = flow.ObstacleTo(node);
      if (!obstacle) continue;
      if (obstacle == node) return "it is itself fetched, fed or kept";
      return Quoted(obstacle.name()) + " (" + std::string(obstacle.op()) +
             ") writes it or needs it to be a variable";
    }
    return "";
  }

  std::vector<Variable> Select(const Reach& used, HandleFlow& flow) {
    std::vector<Variable> variables;
    for (const auto& [name, nodes] : used.state()) {
      const Node first = nodes.front();
      const auto saved = keys_.find(name);
      if (!IsVariable(first)) {
        if (initializers_.state().contains(name) || restore_.state().contains(name)) {
          Leave(first, "a loader must fill it");
        }
      } else if (const std::string why = WhyNotConstant(nodes, flow); !why.empty()) {
        Leave(first, why);
      } else if (has_saver_ && saved == keys_.end()) {
        Leave(first, "the saver does not restore it from one whole tensor");
      } else {
        const std::string_view key = has_saver_ ? saved->second : first.name();
        const int64_t bytes = model_.CheckpointSize(key);
        if (bytes >= 0) variables.push_back({nodes, key, bytes * std::ssize(nodes)});
        if (bytes < 0) Leave(first, "the checkpoint does not hold it as one tensor of numbers");
      }
    }
    return variables;
  }

  void DropLargest(std::vector<Variable>& variables, int64_t max_bytes) {
    std::ranges::stable_sort(variables, {}, &Variable::bytes);
    int64_t room = max_bytes - EstimateFileSize(model_);
    size_t fitting = 0;
    for (; fitting < variables.size() && variables[fitting].bytes <= room; ++fitting) {
      room -= variables[fitting].bytes;
    }
    for (const Variable& variable : std::span(variables).subspan(fitting)) {
      Leave(variable.nodes.front(), "with its " + std::to_string(variable.bytes) +
                                        " bytes the file would pass the limit of " +
                                        std::to_string(max_bytes));
    }
    variables.resize(fitting);
  }

  bool Freeze(const Variable& variable, const Reach& used, FormerTypes& values) {
    const Tensor value = model_.ReadCheckpoint(variable.key);
    if (!value) return false;
    for (const Node node : variable.nodes) {
      if (const std::string mismatch = Mismatch(node, value); !mismatch.empty()) {
        Fail("the variable " + Quoted(node.name()) + " is saved as " + Quoted(variable.key) +
             ", which " + mismatch + "; is it the checkpoint of another model?");
        return false;
      }
      const DType former = node.output().type();
      values[ToConstant(node, value, used)] = former;
    }
    context_.Count("variables frozen");
    return true;
  }

  // A saver that stays goes on restoring and saving all the variables that it knows.
  Node ToConstant(Node variable, Tensor value, const Reach& used) const {
    if (!needs_saver_) {
      variable.Mutate("Const", {},
                      {{"dtype", Attr::Type(value.type())}, {"value", Attr::Of(value)}});
      return variable;
    }
    const Node constant = Builder(variable).Const(value);
    for (const Node source : variable.control_inputs()) constant.AddControlInput(source);
    for (const Use use : variable.uses()) {
      if (used.contains(use.reader)) use.reader.SetInput(use.slot, constant);
    }
    for (const Node reader : variable.control_readers()) {
      if (!used.contains(reader)) continue;
      reader.RemoveControlInput(variable);
      reader.AddControlInput(constant);
    }
    return constant;
  }

  Model model_;
  Context context_;
  bool strict_;
  bool has_saver_;
  Reach restore_;
  Reach served_;
  Reach initializers_;
  std::map<StateName, std::string_view> keys_;
  bool needs_saver_ = false;
  bool failed_ = false;
};

struct FreezeVariables {
  static constexpr auto kName = "freeze_variables";
  static constexpr auto kSummary = "Turns the variables that serving only reads into constants.";
  static constexpr auto kGivesUp = "The model no longer trains, and loads by its signatures alone.";

  bool strict = false;
  int64_t max_bytes = INT32_MAX;

  void Describe(Options& options) {
    options.Add("strict", strict, "Fail unless the result runs without a checkpoint or a loader.");
    options.Add("max_bytes", max_bytes, "The largest variables stay if the file would pass this.",
                0, INT32_MAX);
  }

  void Run(Model model, Context context) const {
    if (!model.has_checkpoint() && !strict) return;
    Trial trial;
    model.Detach(kTrainingParts);
    if (Freezer(model, context, strict).Run(max_bytes)) trial.Keep();
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("freeze_variables", "1.0", grapnel::FreezeVariables)
