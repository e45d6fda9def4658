// `grapnel verify`, and the same for `optimize --verify`.

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "host/cli/console.h"
#include "host/cli/evaluation.h"
#include "host/formats/signature_keys.h"

namespace grapnel::host {
namespace {

absl::StatusOr<CompareOptions> CompareOptionsOf(const Arguments& arguments) {
  ASSIGN_OR_RETURN(NamedTensors inputs, ReadInputs(arguments));
  return CompareOptions{arguments.load.interface, std::move(inputs), arguments.tolerance};
}

struct NamedModel {
  std::string name;
  const LoadedModel& loaded;
};

absl::StatusOr<Comparison> CompareModels(const Workspace& workspace, const NamedModel& first,
                                         const NamedModel& second, const CompareOptions& options) {
  ASSIGN_OR_RETURN(const auto a, OpenProgram::Of(workspace, first.name, first.loaded));
  ASSIGN_OR_RETURN(const auto b, OpenProgram::Of(workspace, second.name, second.loaded));
  return Compare(a->program(), b->program(), options);
}

// The flags speak of both models, and each takes those that a file of its kind can.
absl::StatusOr<OpenModel> LoadSide(const Workspace& workspace, const Source& source,
                                   LoadOptions options) {
  if (source.message.kind != MessageKind::kSavedModel &&
      source.message.kind != MessageKind::kMetaGraph) {
    options.tags.clear();
    options.signatures.clear();
  }
  // They are found by name in either model, since one may know a key that the other does not.
  options.interface.fetches.clear();
  options.interface.feeds.clear();
  ASSIGN_OR_RETURN(std::vector<LoadedModel> graphs,
                   LoadModels(source, workspace.registry().ops(), options));
  if (graphs.size() > 1) {
    options.tags = {"serve"};
    ASSIGN_OR_RETURN(graphs, LoadModels(source, workspace.registry().ops(), options));
  }
  return OpenModel{source, std::move(graphs)};
}

std::vector<Signature> SignaturesOf(const OpenModel& open) {
  const LoadedModel& loaded = open.graphs[0];
  return loaded.meta ? loaded.meta->signatures() : std::vector<Signature>();
}

// Whether the NAME of NAME=VALUE is a tensor that has not been made a constant already.
bool HasOpenTensor(const OpenModel& open, const std::string& word) {
  const Graph& graph = open.first().main();
  const Output tensor =
      FindTensor(graph, TensorName(std::string_view(word).substr(0, word.find('='))));
  return tensor.node != kNoNode && graph[tensor.node].role() != Role::kConst;
}

// The word of --constant or --shape for this side, by its own keys or else by the other's. Empty if
// it has no such input.
std::vector<std::string> WordsFor(const OpenModel& side, const OpenModel& other,
                                  const std::string& word) {
  for (const OpenModel* keyed : {&side, &other}) {
    if (keyed == &other && !SignaturesOf(side).empty()) break;
    std::vector<std::string> words =
        WithTensorNames(keyed->first().main(), SignaturesOf(*keyed), {.constants = {word}})
            .constants;
    std::erase_if(words, [&](const std::string& named) { return !HasOpenTensor(side, named); });
    if (!words.empty()) return words;
  }
  return {};
}

// One model may have been made from the other with these very flags, and so lack their inputs.
absl::StatusOr<std::array<LoadOptions, 2>> OptionsOfSides(const Workspace& workspace,
                                                          const std::array<Source, 2>& sources,
                                                          const LoadOptions& options) {
  if (options.interface.constants.empty() && options.interface.shapes.empty())
    return std::array{options, options};
  LoadOptions plain = options;
  plain.interface.constants.clear();
  plain.interface.shapes.clear();
  ASSIGN_OR_RETURN(const OpenModel first, LoadSide(workspace, sources[0], plain));
  ASSIGN_OR_RETURN(const OpenModel second, LoadSide(workspace, sources[1], plain));
  std::array sides = {plain, plain};
  for (const auto flag : {&Interface::constants, &Interface::shapes}) {
    for (const std::string& word : options.interface.*flag) {
      std::array words = {WordsFor(first, second, word), WordsFor(second, first, word)};
      // Loading then says what is wrong with it.
      if (words[0].empty() && words[1].empty()) words[0] = {word};
      for (const size_t side : {0, 1})
        std::ranges::copy(words[side], std::back_inserter(sides[side].interface.*flag));
    }
  }
  return sides;
}

std::string FormatError(double error) { return absl::StrFormat("%.3g", error); }

std::string Explanation(const Comparison& comparison) {
  if (comparison.parting_node.empty()) return comparison.reason;
  return Concat(comparison.reason, "; they first part at node ", Quoted(comparison.parting_node));
}

std::string Agreement(const Comparison& comparison) {
  double largest = 0;
  for (const ComparedResult& result : comparison.results)
    largest = std::max(largest, result.deviation.relative());
  return Concat("same results in ", comparison.runs, comparison.runs == 1 ? " run" : " runs",
                "; the largest relative error is ", FormatError(largest),
                comparison.is_widened ? Concat(", within the ", FormatError(comparison.tolerance),
                                               " that is allowed for computing with 16-bit floats")
                                      : "");
}

void PrintComparison(const Comparison& comparison) {
  Table table("llrrl");
  table.Row("result", "type", "absolute", "relative", "");
  for (const ComparedResult& result : comparison.results) {
    table.Row(Concat(result.signature, result.signature.empty() ? "" : ": ", result.name),
              Concat(result.type, result.other_type.empty() ? "" : " and ", result.other_type),
              FormatError(result.deviation.absolute), FormatError(result.deviation.relative()),
              result.is_same ? "same" : "different");
  }
  if (!comparison.results.empty()) table.Print("");
  if (comparison.verdict == Verdict::kSame) PrintLine(Agreement(comparison));
}

Json ComparisonToJson(const Comparison& comparison) {
  constexpr const char* kVerdicts[] = {"same", "undecided", "different"};
  Json json = {{"verdict", kVerdicts[static_cast<int>(comparison.verdict)]},
               {"tolerance", comparison.tolerance},
               {"runs", comparison.runs},
               {"results", Json::array()},
               {"unmatched", comparison.unmatched}};
  for (const ComparedResult& result : comparison.results) {
    json["results"].push_back({{"signature", result.signature},
                               {"name", result.name},
                               {"same", result.is_same},
                               {"absolute_error", result.deviation.absolute},
                               {"relative_error", result.deviation.relative()}});
  }
  if (!comparison.reason.empty()) json["reason"] = comparison.reason;
  if (!comparison.parting_node.empty()) json["first_node"] = comparison.parting_node;
  return json;
}

// Runs ever fewer or more of the steps over a fresh copy of graph `index`, as --bisect does.
absl::StatusOr<std::string> FindGuiltyStep(const Workspace& workspace, const Source& source,
                                           const LoadOptions& load, size_t index,
                                           const NamedModel& original,
                                           const CompareOptions& options) {
  std::vector<const Pass*> passes;
  const auto differs_after = [&](int64_t steps) -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const auto graphs, LoadModels(source, workspace.registry().ops(), load));
    RunSettings settings = workspace.settings();
    if (steps >= 0) settings.bisect = steps;
    settings.before_pass = [&](const Pass& pass, int64_t number, bool runs) {
      if (runs && number > std::ssize(passes)) passes.push_back(&pass);
    };
    const auto analysis = workspace.Analyse(*graphs[index].model);
    RETURN_IF_ERROR(Runner(*analysis, settings).Run(workspace.pipeline().root).status());
    ASSIGN_OR_RETURN(const Comparison comparison,
                     CompareModels(workspace, original, {"the result", graphs[index]}, options));
    return comparison.verdict == Verdict::kDifferent;
  };
  ASSIGN_OR_RETURN(const bool differs_again, differs_after(-1));
  if (!differs_again || passes.empty()) return Error("a second run did not do the same");
  int64_t right = 0;
  int64_t wrong = std::ssize(passes);
  while (wrong - right > 1) {
    const int64_t middle = (right + wrong) / 2;
    ASSIGN_OR_RETURN(const bool differs, differs_after(middle));
    (differs ? wrong : right) = middle;
  }
  const Pass& pass = *passes[wrong - 1];
  return Concat("step ", wrong, ", the pass ", Quoted(pass.name), ",",
                (pass.gives_up_parts & GRAPNEL_GIVES_UP_VALUES) != 0
                    ? " which gives up values and may need a wider --tolerance,"
                    : "");
}

}  // namespace

absl::Status Verify(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments, /*is_lazy=*/true));
  RETURN_IF_ERROR(workspace->Configure(arguments));
  ASSIGN_OR_RETURN(const CompareOptions options, CompareOptionsOf(arguments));
  const std::vector<std::string>& paths = arguments.operands;
  std::array<Source, 2> sources;
  for (const size_t side : {0, 1}) {
    ASSIGN_OR_RETURN(sources[side], Source::Open(paths[side]));
  }
  ASSIGN_OR_RETURN(const auto sides, OptionsOfSides(*workspace, sources, arguments.load));
  ASSIGN_OR_RETURN(const OpenModel first, LoadSide(*workspace, sources[0], sides[0]));
  ASSIGN_OR_RETURN(const OpenModel second, LoadSide(*workspace, sources[1], sides[1]));
  ASSIGN_OR_RETURN(const Comparison comparison,
                   CompareModels(*workspace, {paths[0], first.graphs[0]},
                                 {paths[1], second.graphs[0]}, options));
  if (!comparison.unmatched.empty()) {
    Warn(Concat(paths[1], " lacks ", comparison.unmatched.size(),
                " of the tensors that nothing reads in ", paths[0], ", such as ",
                Quoted(comparison.unmatched[0]), "; --fetch names the results"));
  }
  arguments.json ? Write(DumpJson(ComparisonToJson(comparison))) : PrintComparison(comparison);
  if (comparison.verdict == Verdict::kSame) return absl::OkStatus();
  return comparison.verdict == Verdict::kDifferent ? Error("different: ", Explanation(comparison))
                                                   : Unsupported("undecided: ", comparison.reason);
}

absl::StatusOr<std::string> VerifyOptimized(const Arguments& arguments, const Workspace& workspace,
                                            const OpenModel& optimized, const LoadOptions& load) {
  ASSIGN_OR_RETURN(const CompareOptions options, CompareOptionsOf(arguments));
  ASSIGN_OR_RETURN(const auto originals, workspace.LoadOriginals(optimized.source, load));
  Comparison total;
  for (size_t index = 0; index < originals.size(); ++index) {
    const NamedModel original = {arguments.input, originals[index]};
    ASSIGN_OR_RETURN(
        const Comparison comparison,
        CompareModels(workspace, original, {"the result", optimized.graphs[index]}, options));
    if (comparison.verdict == Verdict::kUndecided)
      return Unsupported("--verify is undecided, so nothing was written: ", comparison.reason);
    if (comparison.verdict == Verdict::kDifferent) {
      const absl::StatusOr<std::string> step =
          FindGuiltyStep(workspace, optimized.source, load, index, original, options);
      return Error("--verify: ", step.value_or("the pipeline"),
                   " changed a result, so nothing was written: ", Explanation(comparison));
    }
    total.runs += comparison.runs;
    total.tolerance = std::max(total.tolerance, comparison.tolerance);
    total.is_widened |= comparison.is_widened;
    std::ranges::copy(comparison.results, std::back_inserter(total.results));
  }
  return Agreement(total);
}

}  // namespace grapnel::host
