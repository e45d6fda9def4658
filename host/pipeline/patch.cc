#include "host/pipeline/patch.h"

#include "absl/strings/str_join.h"
#include "host/values/suggestions.h"

namespace grapnel::host {
namespace {

// `added` counts the steps that were put in so far.
absl::Status PatchSteps(const Patch& patch, PipelineStep& group, size_t& added) {
  const auto insert = [&](const std::vector<PipelineStep>& steps) {
    for (const PipelineStep& step : steps) added += CountSteps(group.steps.emplace_back(step));
  };
  for (PipelineStep& step : std::exchange(group.steps, {})) {
    const auto found = step.name.empty() ? patch.end() : patch.find(step.name);
    if (found == patch.end()) {
      RETURN_IF_ERROR(PatchSteps(patch, step, added));
      group.steps.push_back(std::move(step));
      continue;
    }
    const PatchEntry& entry = found->second;
    insert(entry.before);
    entry.replacement ? insert(*entry.replacement) : group.steps.push_back(std::move(step));
    insert(entry.after);
    if (added > kMaxSteps) return UsageError("the pipeline has more than ", kMaxSteps, " steps");
  }
  return absl::OkStatus();
}

}  // namespace

std::set<std::string_view> NamesIn(const PipelineStep& step) {
  std::set<std::string_view> names;
  ForEachNamedStep(step, [&](const PipelineStep& each) { names.insert(each.name); });
  return names;
}

absl::Status CheckIsIn(const PipelineStep& step, std::string_view pass) {
  const std::set<std::string_view> names = NamesIn(step);
  if (names.contains(pass)) return absl::OkStatus();
  const std::vector<std::string> all(names.begin(), names.end());
  const std::string hint = DidYouMean(pass, {names.begin(), names.end()});
  return UsageError("the pipeline does not run ", Quoted(pass),
                    !hint.empty() || all.empty() ? hint : "; it runs " + absl::StrJoin(all, ", "));
}

absl::Status ApplyPatch(const Patch& patch, PipelineStep& group) {
  size_t added = 0;
  return patch.empty() ? absl::OkStatus() : PatchSteps(patch, group, added);
}

size_t CountSteps(const PipelineStep& step) {
  size_t count = 1;
  for (const PipelineStep& inner : step.steps) count += CountSteps(inner);
  return count;
}

}  // namespace grapnel::host
