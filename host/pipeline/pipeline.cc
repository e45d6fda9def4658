#include "host/pipeline/pipeline.h"

#include <nlohmann/json.hpp>

#include "host/pipeline/config_reader.h"
#include "host/pipeline/options.h"
#include "host/pipeline/patch.h"
#include "host/values/suggestions.h"

namespace grapnel::host {
namespace {

// Turns the names in a pipeline into what is registered under them.
class Binder {
 public:
  explicit Binder(LoadedPlugins& plugins) : plugins_(plugins) {}

  absl::Status Bind(PipelineStep& step) {
    if (step.kind == PipelineStep::kPass) return At(step.origin, BindPass(step));
    for (PipelineStep& inner : step.steps) RETURN_IF_ERROR(Bind(inner));
    return absl::OkStatus();
  }

  absl::Status Set(std::string_view assignment, PipelineStep& root) {
    const size_t equals = assignment.find('=');
    const size_t dot = assignment.rfind('.', equals);
    if (equals == std::string_view::npos || dot == std::string_view::npos)
      return UsageError("expected PASS.OPTION=VALUE");
    ASSIGN_OR_RETURN(const Pass* pass, FindPass(assignment.substr(0, dot)));
    ASSIGN_OR_RETURN(const size_t index,
                     FindOption(*pass, assignment.substr(dot + 1, equals - dot - 1)));
    ASSIGN_OR_RETURN(const OptionValue value,
                     ParseOption(pass->options[index], assignment.substr(equals + 1)));
    bool is_run = false;
    ForEachNamedStep(root, [&](PipelineStep& step) {
      if (step.pass != pass) return;
      step.options[index] = value;
      is_run = true;
    });
    return is_run ? absl::OkStatus() : UsageError("the pipeline does not run that pass");
  }

  absl::StatusOr<const Handler*> FindCostHandler(std::string_view name) const {
    const std::string_view what = HandlerKindName(GRAPNEL_COST_HANDLER);
    RETURN_IF_ERROR(CheckUnambiguous(what, name));
    if (const Handler* handler = plugins_.registry.FindHandler(GRAPNEL_COST_HANDLER, name))
      return handler;
    std::vector<std::string_view> known;
    for (const Handler& each : plugins_.registry.handlers()) {
      if (each.kind == GRAPNEL_COST_HANDLER) known.push_back(each.name);
    }
    return NoSuch(what, name, known);
  }

  // The error, and the libraries that could not be loaded, since what is missing may be in one.
  absl::Status WithFailures(const absl::Status& status) const {
    if (status.ok()) return status;
    std::string message(status.message());
    for (const std::string& failure : plugins_.failures)
      message += Concat(" (it may be in ", failure, ")");
    return UsageError(message);
  }

 private:
  absl::Status BindPass(PipelineStep& step) {
    ASSIGN_OR_RETURN(step.pass, FindPass(step.name));
    for (const Option& option : step.pass->options) step.options.push_back(option.default_value);
    if (!step.given_options) return absl::OkStatus();
    for (const auto& item : step.given_options->items()) {
      ASSIGN_OR_RETURN(const size_t index, At("options", FindOption(*step.pass, item.key())));
      ASSIGN_OR_RETURN(
          step.options[index],
          At("options", OptionFromJson(step.pass->options[index], item.value(), step.folder)));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<const Pass*> FindPass(std::string_view name) {
    plugins_.Require(name);
    RETURN_IF_ERROR(CheckUnambiguous("pass", name));
    if (const Pass* pass = plugins_.registry.FindPass(name)) return pass;
    for (const auto& [library, why] : plugins_.passed_over()) {
      if (!library->passes.contains(std::string(name))) continue;
      return UsageError("the pass ", Quoted(name), " is in ", library->file.string(),
                        ", which is passed over: ", why);
    }
    std::vector<std::string_view> known = {kEstimateCosts};
    for (const auto& entry : plugins_.registry.passes()) known.push_back(entry.first);
    return NoSuch("pass", name, known);
  }

  absl::Status CheckUnambiguous(std::string_view what, std::string_view name) const {
    for (const Clash& clash : plugins_.registry.clashes()) {
      if (clash.what == what && clash.name == name)
        return Error(clash.Message(), "; remove one of them");
    }
    return absl::OkStatus();
  }

  absl::Status NoSuch(std::string_view what, std::string_view name,
                      const std::vector<std::string_view>& known) const {
    return WithFailures(UsageError("no ", what, " ", Quoted(name), DidYouMean(name, known)));
  }

  LoadedPlugins& plugins_;
};

absl::StatusOr<PipelineStep> ReadRequested(const PipelineRequest& request, ConfigReader& reader) {
  PipelineStep group;
  if (!request.pipeline.empty()) {
    ASSIGN_OR_RETURN(group.steps.emplace_back(), reader.Read(request.pipeline));
  }
  for (const std::string& pass : request.passes) group.steps.push_back(NamedStep(pass, "--passes"));
  if (!request.last_pass.empty() && !NamesIn(group).contains(request.last_pass))
    group.steps.push_back(NamedStep(request.last_pass, "the command"));
  Patch patch;
  for (const std::string& pass : request.without) {
    RETURN_IF_ERROR(At(request.without_label, CheckIsIn(group, pass)));
    patch[pass].replacement.emplace();
  }
  RETURN_IF_ERROR(ApplyPatch(patch, group));
  return group;
}

}  // namespace

absl::StatusOr<Pipeline> ReadPipeline(const PipelineRequest& request,
                                      const std::vector<Path>& folders, LoadedPlugins& plugins) {
  Pipeline pipeline;
  ConfigReader reader(folders, pipeline);
  for (const std::string& pass : request.edits)
    pipeline.root.steps.push_back(NamedStep(pass, "the flags"));
  if (!request.before.empty()) {
    ASSIGN_OR_RETURN(pipeline.root.steps.emplace_back(), reader.Read(request.before));
  }
  ASSIGN_OR_RETURN(pipeline.root.steps.emplace_back(), ReadRequested(request, reader));

  Binder binder(plugins);
  RETURN_IF_ERROR(binder.WithFailures(plugins.Select(pipeline.requirements)));
  for (const auto& [name, origin] : reader.cost_handlers()) {
    ASSIGN_OR_RETURN(pipeline.cost_handlers.emplace_back(),
                     At(origin, binder.FindCostHandler(name)));
  }
  RETURN_IF_ERROR(binder.Bind(pipeline.root));
  for (const std::string& setting : request.settings)
    RETURN_IF_ERROR(At(Concat(request.settings_label, " ", Quoted(setting)),
                       binder.Set(setting, pipeline.root)));
  return pipeline;
}

std::vector<const Plugin*> PluginsUsed(const Pipeline& pipeline, const Registry& registry) {
  std::set<const Plugin*> runs;
  ForEachNamedStep(pipeline.root, [&](const PipelineStep& step) {
    if (step.pass != nullptr) runs.insert(step.pass->plugin);
  });
  for (const Handler& handler : registry.handlers()) runs.insert(handler.plugin);
  std::vector<const Plugin*> used;
  for (const Plugin& plugin : registry.plugins()) {
    if (runs.contains(&plugin) || !plugin.op_signatures.empty() ||
        std::ranges::count(pipeline.requirements, plugin.name, &Requirement::plugin) > 0) {
      used.push_back(&plugin);
    }
  }
  std::ranges::stable_sort(used, {}, &Plugin::name);
  return used;
}

}  // namespace grapnel::host
