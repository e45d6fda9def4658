// What the fuzz targets share. A target aborts on a finding, so the sanitizers' count with its own.
#ifndef GRAPNEL_TESTS_FUZZ_HARNESS_H_
#define GRAPNEL_TESTS_FUZZ_HARNESS_H_

#include "host/formats/model_file.h"
#include "host/pipeline/runner.h"

namespace grapnel::host::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  std::string_view name;
  // Returns whether the input was taken, as every seed must be.
  bool (*run)(std::string_view input);
  Seeds (*seeds)();
  // Its inputs are mostly mutated word by word.
  bool is_text = false;
};

extern const Target kGraph, kListing, kTensor, kCheckpoint, kOldCheckpoint, kConfig, kJournal,
    kPasses, kNpz, kInterpreter;
inline constexpr const Target* kTargets[] = {&kGraph,         &kListing,    &kTensor,  &kCheckpoint,
                                             &kOldCheckpoint, &kConfig,     &kJournal, &kPasses,
                                             &kNpz,           &kInterpreter};

void Require(bool holds, std::string_view what);
void Require(const absl::Status& status, std::string_view what);
template <typename T>
T Must(absl::StatusOr<T> result, std::string_view what) {
  Require(result.status(), what);
  return *std::move(result);
}

// The bundled plugins and configs.
LoadedPlugins& Plugins();
std::vector<Path> ConfigFolders(std::string_view kind);
std::unique_ptr<Analysis> Analyse(Model& model);

// The contents of the project's files with this extension, under this folder of the source tree.
Seeds ReadAll(std::string_view folder, std::string_view extension);
// The listings of the text cases.
Seeds CaseListings();

// The models hold on to the message.
absl::StatusOr<std::vector<LoadedModel>> Load(Message message, const LoadOptions& options = {});
absl::StatusOr<std::vector<LoadedModel>> LoadListing(std::string_view text,
                                                     const LoadOptions& options = {});
// What is written of `model` must be read back as a valid graph of as many nodes.
void CheckRoundTrip(Model& model);

// A file in a folder that is this process's own, and goes when it ends.
Path WriteScratch(std::string_view name, std::string_view content);

}  // namespace grapnel::host::fuzz

#endif  // GRAPNEL_TESTS_FUZZ_HARNESS_H_
